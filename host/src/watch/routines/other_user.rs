//! What another user's job needs before it can report: to run this program, and to write its record.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use probehost_core::words::shell_word;

use super::record;
use crate::platform::root::Root;
use crate::platform::{Context, own_binary, root};

/// Not on the `PATH`, where it would hide the DNS tool of the same name.
const SHARED_BINARY: &str = "/usr/local/libexec/probehost/host";

pub(super) struct Access {
    /// `host exec` for the routine, as the user can run it after the steps.
    pub(super) exec: String,
    /// Commands for root.
    pub(super) steps: Vec<String>,
}

pub(super) fn access(context: &Context, user: Option<&str>, routine: &str) -> Access {
    let (binary, steps) = match user {
        Some(user) => prepare(user, own_binary(), &context.root, routine),
        None => (own_binary(), Vec::new()),
    };
    Access { exec: context.command_at(&binary, &format!("exec {}", shell_word(routine))), steps }
}

/// Where the user can run this program, and the steps that must come first.
fn prepare(user: &str, mut binary: PathBuf, root: &Root, routine: &str) -> (PathBuf, Vec<String>) {
    let mut steps = Vec::new();
    let uid = uzers::get_user_by_name(user).map(|found| found.uid());
    if uid == Some(rustix::process::geteuid().as_raw()) {
        return (binary, steps);
    }
    // Made now, or it would be that user's, and the monitor could add no record to it.
    let _ = root.make_confined(root::EXECUTIONS);
    if uid == Some(0) {
        return (binary, steps);
    }

    let word = |path: &Path| shell_word(&path.to_string_lossy()).into_owned();
    let may_pass = |path: &Path| {
        path.metadata().is_ok_and(|found| found.mode() & 1 != 0 || Some(found.uid()) == uid)
    };
    if !binary.ancestors().all(may_pass) {
        steps.push(format!("install -D -m 755 {} {SHARED_BINARY}", word(&binary)));
        binary = SHARED_BINARY.into();
    }
    let (records, user) = (root.path(root::EXECUTIONS), shell_word(user));
    let closed = Vec::from_iter(records.ancestors().filter(|folder| !may_pass(folder)).map(word));
    if !closed.is_empty() {
        // Those folders may be all that has kept the root's keys private.
        let private = [root::SECRETS, root::STATE].into_iter().filter(|folder| root.exists(folder));
        steps.extend(private.map(|folder| format!("chmod go= {}", word(&root.path(folder)))));
        steps.push(format!("setfacl -m u:{user}:x {}", closed.join(" ")));
    }
    let mut own = root.path(record::path(routine));
    own.pop();
    if !own.metadata().is_ok_and(|found| Some(found.uid()) == uid) {
        // The monitor removes the reports that it has saved.
        let mode = match rustix::process::geteuid().is_root() {
            true => "755".into(),
            false => format!("775 -g {}", rustix::process::getegid().as_raw()),
        };
        steps.push(format!("install -d -m {mode} -o {user} {}", word(&own)));
    }
    (binary, steps)
}
