//! Rewriting a crontab's line so that `host exec` sees how its job really ends.

use super::shell::{self, Joint, Part};
use crate::words;

/// Commands that only decide whether the job runs.
const TESTS: [&str; 7] = ["test", "[", "[[", "!", "command", "which", "type"];
/// Commands that only set the stage for it.
const SETTINGS: [&str; 8] = ["cd", ".", "source", "export", "sleep", "set", "umask", "ulimit"];
const KEYWORDS: [&str; 5] = ["if", "for", "while", "until", "case"];

const BACKGROUND: &str = "It puts its job in the background with `&`, so it ends before the job does. \
    Cron does not need that: take it out, and ask again.";
const PERCENT: &str = "It has a `%`, at which Debian's cron and cronie end the command, and busybox and \
    supercronic do not. Move the command into a script, and ask again.";
const PERCENT_KEPT: &str =
    "Its `%` works under busybox and supercronic. Debian's cron and cronie need `\\%`.";
const TURNED_AWAY: &str = "A run that its test turns away counts as a good one.";
const LAST_ONLY: &str = "Only the last command that the line runs gives its result, so an earlier one can \
    fail unseen. To have each count, put them in a script that starts with `set -eo pipefail`.";

/// A job's line, in the parts that wrapping it needs.
#[derive(Clone, Debug)]
pub(crate) struct CronLine {
    pub(crate) number: usize,
    /// It already runs through `host exec`.
    pub(crate) wrapped: bool,
    /// It already pings.
    pub(crate) pings: bool,
    /// Whom a system file runs it as.
    pub(crate) user: Option<String>,
    /// All that comes before the command.
    pub(super) head: String,
    /// As written, with each `%` still escaped.
    pub(super) command: String,
    /// From the first bare `%` on, which most crons give the command as its input.
    pub(super) input: String,
    pub(super) shell: String,
}

pub(crate) struct Wrapped {
    pub(crate) line: String,
    /// What its reader should know.
    pub(crate) notes: Vec<&'static str>,
}

impl CronLine {
    /// It is one program and its arguments, so `host exec` can simply go in front.
    pub(crate) fn is_plain(&self) -> bool {
        let is_program = |part: &Part<'_>| {
            let word = part.program();
            !word.contains(['=', '(', '{'])
                && ![&TESTS[..], &SETTINGS, &["exec"]].concat().contains(&word)
        };
        matches!(shell::parts(&self.whole()).as_deref(), Some([only]) if is_program(only))
    }

    /// The command up to its `%` is no command, so its cron must be one that has no rule about `%`.
    pub(super) fn has_plain_percent(&self) -> bool {
        !self.input.is_empty()
            && shell::parts(&self.command).is_none()
            && shell::parts(&self.whole()).is_some()
    }

    pub(super) fn whole(&self) -> String {
        format!("{}{}", self.command, self.input)
    }

    /// The same job run through `exec`, which is the whole `host exec` command up to the `--`.
    /// `bash` is where that shell is, if it is anywhere. The error is why no line would do.
    pub(crate) fn wrapped_in(
        &self,
        exec: &str,
        bash: Option<&str>,
    ) -> Result<Wrapped, &'static str> {
        let (head, whole, mut notes) = (&self.head, self.whole(), Vec::new());
        let (command, input, exec) = if self.has_plain_percent() {
            notes.push(PERCENT_KEPT);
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
        let pipe_shell = if has_pipefail { Some(self.shell.as_str()) } else { bash };
        let parts = shell::parts(command).unwrap_or_default();
        if parts.iter().any(|part| part.joint == Joint::Background) && !command.contains("wait") {
            return Err(BACKGROUND);
        }
        let follows_pipes = pipe_shell.filter(|_| can_follow_pipes(&parts));
        let script = rewritten(&parts, follows_pipes.is_some(), &mut notes)
            .unwrap_or_else(|| command.into());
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
    let mut readers = (1..parts.len()).filter(|&at| parts[at - 1].joint == Joint::Pipe).peekable();
    let is_safe = |at: usize| match parts[at].program() {
        // These stop reading early, which the stage before them takes for a failure.
        "head" => false,
        _ if is_grep(&parts[at]) => {
            let is_in_last_pipe =
                parts[at..].iter().all(|part| matches!(part.joint, Joint::Pipe | Joint::End));
            let is_a_test = |word: &str| word.starts_with('-') && word.contains(['q', 'm']);
            is_in_last_pipe && !parts[at].text.split_whitespace().any(is_a_test)
        }
        _ => true,
    };
    readers.peek().is_some()
        && readers.all(is_safe)
        && parts.iter().all(|part| part.joint != Joint::Or && !KEYWORDS.contains(&part.program()))
}

fn is_grep(part: &Part<'_>) -> bool {
    matches!(part.program(), "grep" | "egrep" | "fgrep")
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
        let is_test = TESTS.contains(&part.program());
        let is_filter =
            follows_pipes && at > 0 && parts[at - 1].joint == Joint::Pipe && is_grep(part);
        let only_ands = |parts: &[Part<'_>]| {
            parts.iter().all(|part| matches!(part.joint, Joint::And | Joint::Pipe | Joint::End))
        };
        let comes_first =
            parts[..at].iter().all(|part| is_stage_setting(part) && part.joint != Joint::Or);
        if is_test && part.joint == Joint::And && comes_first && only_ands(&parts[at..]) {
            script += &format!("{{ {} || exit 0; }}", part.text);
            notes.push(TURNED_AWAY);
            is_changed = true;
        } else if is_filter {
            // Status 1 only says that no line was left.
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
    notes.dedup();
    is_changed.then_some(script)
}

fn is_stage_setting(part: &Part<'_>) -> bool {
    let word = part.program();
    TESTS.contains(&word) || SETTINGS.contains(&word) || (word.contains('=') && word == part.text)
}
