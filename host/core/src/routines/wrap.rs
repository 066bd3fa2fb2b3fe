//! Rewriting a crontab's line so that `host exec` sees how its job really ends.

use super::shell;
use super::shell::{Joint, Part};
use crate::schedule::Dialect;
use crate::{pattern, words};

/// Commands that only decide whether the job runs.
const TESTS: [&str; 11] = [
    "test",
    "[",
    "[[",
    "!",
    "command",
    "which",
    "type",
    "mountpoint",
    "pgrep",
    "pidof",
    "on_ac_power",
];
/// Commands whose status 1 only says what they found.
const FILTERS: [&str; 5] = ["grep", "egrep", "fgrep", "zgrep", "diff"];
/// Commands that only set the stage for it.
const SETTINGS: [&str; 8] = ["cd", ".", "source", "export", "sleep", "set", "umask", "ulimit"];
const KEYWORDS: [&str; 5] = ["if", "for", "while", "until", "case"];

const BACKGROUND: &str = "It puts its job in the background with `&`, so it ends before the job does. \
    Cron does not need that: take it out, and ask again.";
const BASH_ONLY: &str = "It has `&>` or `|&`, which are bash's. Many a cron's shell takes that `&` for the \
    background, or for a mistake. Write `>FILE 2>&1` or `2>&1 |`, and ask again.";
const UNDER_BASH: &str = "It then runs under bash, which sees how each stage of its pipe ends.";
const PERCENT: &str = "It has a `%`, at which Debian's cron and cronie end the command, and busybox and \
    supercronic do not. Move the command into a script, and ask again.";
const PERCENT_KEPT: &str =
    "Its `%` works under busybox and supercronic. Debian's cron and cronie need `\\%`.";
const TURNED_AWAY: &str = "A run that its test turns away counts as a good one.";
const LAST_ONLY: &str = "Only the last command that the line runs gives its result, so an earlier one can \
    fail unseen, and a last `grep` can fail a good run. To have each count, put them in a script that starts \
    with `set -eo pipefail`.";

/// A job's line, in the parts that wrapping it needs.
#[derive(Clone, Debug)]
pub struct CronLine {
    pub number: usize,
    /// It already runs through `host exec`.
    pub wrapped: bool,
    /// It already pings.
    pub pings: bool,
    /// It does one of those, and not plainly for another monitor.
    pub reports_here: bool,
    /// Whom a system file runs it as.
    pub user: Option<String>,
    /// All that comes before the command.
    pub head: String,
    /// As written, with each `%` still escaped.
    pub command: String,
    /// From the first bare `%` on, which most crons give the command as its input.
    pub input: String,
    pub shell: String,
    pub dialect: Dialect,
}

pub struct Wrapped {
    pub line: String,
    /// What its reader should know.
    pub notes: Vec<&'static str>,
}

impl CronLine {
    /// It is one program and its arguments, so `host exec` can simply go in front.
    pub fn is_plain(&self) -> bool {
        let is_program = |part: &Part<'_>| {
            let word = part.program();
            !word.contains(['=', '(', '{'])
                && ![&TESTS[..], &SETTINGS, &["exec"]].concat().contains(&word)
        };
        matches!(shell::parts(&self.whole()).as_deref(), Some([only]) if is_program(only))
    }

    /// The command up to its `%` is no command, so its cron must be one that has no rule about `%`.
    pub fn has_plain_percent(&self) -> bool {
        !self.input.is_empty()
            && shell::parts(&self.command).is_none()
            && shell::parts(&self.whole()).is_some()
    }

    pub fn whole(&self) -> String {
        format!("{}{}", self.command, self.input)
    }

    /// The same job run through `exec`, which is the whole `host exec` command up to the `--`.
    /// `bash` is where that shell is, if it is anywhere. The error is why no line would do.
    pub fn wrapped_in(&self, exec: &str, bash: Option<&str>) -> Result<Wrapped, &'static str> {
        let (head, whole, mut notes) = (&self.head, self.whole(), Vec::new());
        let (command, input, exec) = if self.has_plain_percent() {
            notes.push(PERCENT_KEPT);
            (whole.as_str(), "", exec.to_owned())
        } else if !self.dialect.has_percent_rule() {
            (whole.as_str(), "", exec.to_owned())
        } else if self.input.is_empty() || self.command.contains("\\%") {
            (self.command.as_str(), self.input.as_str(), exec.replace('%', "\\%"))
        } else if self.is_plain() && !exec.contains('%') {
            // With no quotes added, every cron reads it as it did before.
            return Ok(Wrapped { line: format!("{head} {exec} -- {whole}"), notes });
        } else {
            return Err(PERCENT);
        };

        let has_pipefail =
            ["bash", "zsh", "ksh", "/ash"].iter().any(|name| self.shell.ends_with(name));
        let parts = shell::parts(command).unwrap_or_default();
        let quoted = pattern!(r#"'[^']*'|"[^"]*""#);
        if !has_pipefail && pattern!(r"&>|\|&").is_match(&quoted.replace_all(command, "")) {
            return Err(BASH_ONLY);
        }
        let waits = parts.iter().any(|part| part.program() == "wait");
        if !waits
            && parts.iter().any(|part| part.joint == Joint::Background)
            && !command.contains("|&")
        {
            return Err(BACKGROUND);
        }
        // The `echo` of bash prints a backslash as it is, and that of dash does not.
        let bash = bash.filter(|_| !pattern!(r"\becho\b.*\\[^%]").is_match(command));
        let pipe_shell = if has_pipefail { Some(self.shell.as_str()) } else { bash };
        let follows_pipes = pipe_shell.filter(|_| can_follow_pipes(&parts));
        notes.extend((follows_pipes.is_some() && !has_pipefail).then_some(UNDER_BASH));
        notes.extend(parts.iter().any(hides_commands).then_some(LAST_ONLY));
        let script = rewritten(&parts, follows_pipes.is_some(), &mut notes)
            .unwrap_or_else(|| command.into());
        notes.sort_unstable();
        notes.dedup();
        let (shell, option) =
            follows_pipes.map_or((self.shell.as_str(), ""), |shell| (shell, " -o pipefail"));
        let shell = words::shell_word(shell).replace('%', "\\%");
        let script = script.replace('\'', "'\\''");
        Ok(Wrapped {
            line: format!("{head} {exec} -- {shell}{option} -c '{script}'{input}"),
            notes,
        })
    }
}

/// Whether it has a pipe whose stages can all count, with no change to what the line does.
fn can_follow_pipes(parts: &[Part<'_>]) -> bool {
    let Some(first) = parts.iter().position(|part| part.joint == Joint::Pipe) else { return false };
    // Whatever comes after `&&` would then be run in fewer cases.
    parts[first..].iter().all(|part| matches!(part.joint, Joint::Pipe | Joint::Then | Joint::End))
        && parts[first].program() != "yes"
        && !parts[first + 1..].iter().any(stops_early)
        && parts.iter().all(|part| part.joint != Joint::Or && !KEYWORDS.contains(&part.program()))
}

/// The stage before it would take that for a failure.
fn stops_early(part: &Part<'_>) -> bool {
    match part.program() {
        "head" => true,
        "sed" => pattern!(r"[\d/;{ ][qQ]\b").is_match(part.text),
        "awk" | "gawk" | "mawk" => part.text.contains("exit"),
        _ => {
            is_filter(part) && pattern!(r"\s-\w*[qml]|\s--(?:quiet|silent|max)").is_match(part.text)
        }
    }
}

fn is_filter(part: &Part<'_>) -> bool {
    FILTERS.contains(&part.program())
}

fn is_test(part: &Part<'_>) -> bool {
    TESTS.contains(&part.program())
        || (is_filter(part) && pattern!(r"\s-\w*q|\s--quiet").is_match(part.text))
}

/// Whether it is a group, a branch or another shell's script, with commands that are not looked into.
fn hides_commands(part: &Part<'_>) -> bool {
    let has_pipe =
        part.joint == Joint::Pipe && pattern!(r"^(?:then|else|do)\s").is_match(part.text);
    has_pipe
        || pattern!(r"(?:^[({]|(?:sh|flock|su|runuser)\b.*\s-\w*c\s).*(?:\||;\s*[^\s}])")
            .is_match(part.text)
}

/// The line with its tests and filters kept from deciding its result. `None` if it has none.
fn rewritten(
    parts: &[Part<'_>],
    follows_pipes: bool,
    notes: &mut Vec<&'static str>,
) -> Option<String> {
    if parts.iter().any(|part| KEYWORDS.contains(&part.program())) {
        return None;
    }
    let (mut script, mut is_changed) = (String::new(), false);
    for (at, part) in parts.iter().enumerate() {
        let is_piped = part.joint == Joint::Pipe || (at > 0 && parts[at - 1].joint == Joint::Pipe);
        let only_ands = |parts: &[Part<'_>]| {
            parts.iter().all(|part| matches!(part.joint, Joint::And | Joint::Pipe | Joint::End))
        };
        let comes_first =
            parts[..at].iter().all(|part| is_stage_setting(part) && part.joint != Joint::Or);
        if is_test(part) && part.joint == Joint::And && comes_first && only_ands(&parts[at..]) {
            script += &format!("{{ {} || exit 0; }}", part.text);
            notes.push(TURNED_AWAY);
            is_changed = true;
        } else if follows_pipes && is_piped && is_filter(part) {
            script += &format!("{{ {}; [ $? -le 1 ]; }}", part.text);
            is_changed = true;
        } else {
            script += part.text;
        }
        script += part.joint.as_str();

        let hides_failure = match part.joint {
            Joint::Pipe => !follows_pipes,
            Joint::Or => !is_stage_setting(part) && parts[at + 1].program() != "exit",
            Joint::Then | Joint::Background => !is_stage_setting(part) && part.program() != "exit",
            Joint::And | Joint::End => false,
        };
        notes.extend(hides_failure.then_some(LAST_ONLY));
    }
    is_changed.then_some(script)
}

fn is_stage_setting(part: &Part<'_>) -> bool {
    let word = part.program();
    is_test(part) || SETTINGS.contains(&word) || (word.contains('=') && word == part.text)
}
