//! Child processes. No other module starts one, and no text is ever given to a shell to read.

mod capture;
mod daemon;
mod dialogue;
mod helper;
mod job;
mod table;
mod tee;

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

pub(crate) use self::capture::{Capture, Ending, Leftovers};
pub(crate) use self::daemon::Daemon;
pub(crate) use self::dialogue::Dialogue;
pub(crate) use self::helper::{Helper, HelperError};
pub(crate) use self::job::{become_job, run_job};
pub(crate) use self::table::{Identity, MARK, ignores_hangup};
pub(crate) use self::tee::{RELAY_COMMAND, relay};
use crate::platform::environment::Environment;

fn command(arguments: &[String], folder: &Path, environment: &Environment) -> Command {
    let (program, arguments) = arguments.split_first().expect("a command names its program");
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(environment.all()).current_dir(folder);
    command
}

/// Kills a child's process group and, if the child is still running, descendants that have left it.
struct KillOnDrop(Option<Pid>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let Some(child) = self.0 else { return };
        let descendants = Identity::of_child(child.as_raw_pid())
            .map(|child| child.descendants())
            .unwrap_or_default();
        let _ = kill_process_group(child, Signal::KILL);
        descendants.iter().for_each(|each| each.signal(Signal::KILL));
    }
}

fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

/// A command with each `{name}` in it replaced. A value never becomes more than part of one argument.
pub(crate) fn fill_in(command: &[String], values: &[(&str, &str)]) -> Vec<String> {
    command.iter().map(|argument| fill_in_one(argument, values)).collect()
}

/// In one pass, so that a value is never read for placeholders itself.
fn fill_in_one(argument: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = argument.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            values.iter().find(|(known, _)| *known == name).map(|(_, value)| (value, rest))
        });
        match known {
            Some((value, rest)) => text + value + rest,
            None => text + "{" + piece,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_looks_like_a_placeholder_stays_text() {
        let values = [("name", "{id}"), ("id", "7")];
        assert_eq!(
            fill_in_one(r#"{"n":"{name}","i":{id},{x}}"#, &values),
            r#"{"n":"{id}","i":7,{x}}"#
        );
    }
}
