//! What a command's ending and output show. Pure. Nothing that is missing becomes a pass.

use probehost_core::{pattern, words};

use super::check::{CheckResult, Command, Domain, Fault, Meaning, Status};
use super::domains::counts::Counts;
use super::domains::scanners;
use crate::platform::process::{Capture, Ending};

/// `junit` is the report that the command was to write, or why there is none.
pub(super) fn judge(
    domain: Domain,
    command: &Command,
    ran: &Capture,
    junit: Option<Result<Counts, String>>,
) -> CheckResult {
    let status = match &ran.ending {
        Ending::Exited(status) => *status,
        Ending::TimedOut => {
            return CheckResult::unverified(format!(
                "it did not finish within {} s",
                command.time_limit.as_secs_f32()
            ));
        }
        ending => return CheckResult::unverified(format!("{} {ending}", command.arguments[0])),
    };
    let output = ran.output.as_str();
    let stated = command.meanings.get(&status).copied();
    let scans = domain.is_scan();
    let scanned = scans.then(|| scanners::read(&command.arguments, status, output)).flatten();
    let mut outcome = match (stated, scanned) {
        (None, _) if let Some(line) = missing_tool(status, output) => {
            CheckResult::unverified(format!("a program is missing: {}", words::line(line, 160)))
        }
        // A shell reports a signal that ended its command as 128 and the signal's number.
        (None, _) if [129, 130, 134, 135, 137, 139, 143].contains(&status) => {
            CheckResult::unverified(format!("what it ran was ended by signal {}", status - 128))
        }
        (None, Some(scanned))
            if ran.bytes_cut > 0
                && scanned.status == Status::Pass
                && scanned.observations.is_empty() =>
        {
            CheckResult::unverified("a refusal may be in the part that was cut")
        }
        (None, Some(scanned)) => scanned,
        (_, scanned)
            if scans
                && scanned.as_ref().is_none_or(|scanned| scanned.status == Status::Unverified)
                && let Some(offline) = scanners::offline(output) =>
        {
            offline
        }
        (None, None) if domain == Domain::Tests => tests(status == 0, status, command, ran, junit),
        (Some(Meaning::Pass | Meaning::Warn), _) if domain == Domain::Tests => {
            tests(true, status, command, ran, junit)
        }
        (None, None) if status == 0 => {
            CheckResult::new(Status::Pass, "it ended with exit status 0")
        }
        (None, None) => failure(status, output),
        (Some(meaning), _) => {
            let (own, failure) = match meaning {
                Meaning::Pass | Meaning::Warn => (Status::Pass, None),
                Meaning::Fail(fault) => (Status::Fail, Some(fault)),
                Meaning::Unverified => (Status::Unverified, None),
            };
            CheckResult {
                failure,
                ..CheckResult::new(
                    own,
                    format!("it ended with exit status {status}, whose meaning the project gives"),
                )
            }
        }
    };
    if domain == Domain::Debt && outcome.status == Status::Fail {
        outcome = CheckResult::unverified(outcome.summary);
    }
    if ran.bytes_cut > 0 {
        outcome.summary += &format!("; {} bytes of its output were cut", ran.bytes_cut);
    }
    let concern =
        outcome.concern || (stated == Some(Meaning::Warn) && outcome.status == Status::Pass);
    CheckResult { exit_code: Some(status), concern, ..outcome }
}

fn tests(
    succeeded: bool,
    status: i32,
    command: &Command,
    ran: &Capture,
    junit: Option<Result<Counts, String>>,
) -> CheckResult {
    let output = ran.output.as_str();
    let transcript = format!("{}\n{output}", words::shell_line(&command.arguments));
    // With no report, a summary may be in the part that was cut.
    let is_partial = ran.bytes_cut > 0 && junit.is_none();
    let counts = match (junit, Counts::in_output(&transcript)) {
        // Where the two disagree, the worse stands.
        (Some(Ok(Counts { failed: 0, .. })), Some(printed @ Counts { failed: 1.., .. })) => {
            Ok(printed)
        }
        (Some(reported), _) => reported,
        (None, printed) => printed
            .ok_or("its output has no count of tests; name a junit file in health.toml".into()),
    };
    let outcome = match &counts {
        Ok(counts @ Counts { failed: 1.., .. }) => CheckResult {
            summary: counts.to_string(),
            ..failure(status, if counts.passed == 0 { output } else { "" })
        },
        Ok(Counts { discovered: 0, .. })
            if succeeded
                || pattern!(r"(?i)no tests? (?:ran|found|to run|files found)").is_match(output) =>
        {
            CheckResult::unverified("no tests were found")
        }
        Ok(counts @ Counts { passed: 0, skipped: 1.., .. }) => {
            CheckResult::unverified(format!("every test was skipped: {counts}"))
        }
        _ if !succeeded => failure(status, output),
        Ok(_) if is_partial => CheckResult::unverified("the count of tests may be incomplete"),
        Ok(counts) => CheckResult::new(Status::Pass, counts.to_string()),
        Err(why) => CheckResult::unverified(why),
    };
    CheckResult { tests: counts.ok(), ..outcome }
}

fn failure(status: i32, output: &str) -> CheckResult {
    let set_up = pattern!(
        r"(?m)^.*(?:no matching package named|failed to download|--offline was specified|lock file .* needs to be updated|because --locked was passed|linker `.*` not found"
        r"|ModuleNotFoundError: No module named '|Cannot find (?:module|package) '[^./]|ENOTCACHED|module lookup disabled|missing go\.sum entry|No space left on device).*"
    );
    let (fault, line) = match set_up.find(output) {
        Some(line) => (Fault::SetUp, Some(line.as_str())),
        None => (
            Fault::Product,
            pattern!(r"(?mi)^.*error\b.*")
                .find(output)
                .map(|line| line.as_str())
                .or(output.lines().rfind(|line| !line.trim().is_empty())),
        ),
    };
    let said = line.map_or(String::new(), |line| format!(": {}", words::line(line, 160)));
    CheckResult {
        failure: Some(fault),
        ..CheckResult::new(Status::Fail, format!("exit status {status}{said}"))
    }
}

/// The line that says so, if a launcher ran and the tool behind it did not.
fn missing_tool(status: i32, output: &str) -> Option<&str> {
    let absent = pattern!(
        r"(?m)^(?:error: no such command.*|error: .* is not installed.*|\S*python\S*: No module named .*|.*Network access disabled by the environment.*)"
    );
    let by_shell = || {
        pattern!(r"(?m)^.*(?:not found|No such file).*")
            .find(output)
            .map_or("exit status 127", |line| line.as_str())
    };
    match status {
        0 => None,
        127 => Some(by_shell()),
        _ => absent.find(output).filter(|_| output.len() < 2000).map(|line| line.as_str()),
    }
}
