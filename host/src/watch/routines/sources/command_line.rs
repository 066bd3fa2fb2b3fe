//! What can safely be learned from a shell command line about its use of `host`, and its pings.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::LazyLock;

use probehost_core::scrub::looks_like_a_key;
use probehost_core::{names, pattern, words};

use crate::platform::{files, own_binary};

pub(super) fn shell_words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(Into::into).collect())
}

/// The arguments after a `host` that wraps a job, records one or runs a cycle.
fn host_command(all: &[String]) -> Option<(Vec<&str>, Option<&str>)> {
    // People rename it, since `host` is also a DNS tool.
    static OWN_NAME: LazyLock<OsString> =
        LazyLock::new(|| own_binary().file_name().unwrap_or_default().into());
    let is_host = |name: &OsStr| name == "host" || name == "probehost" || name == *OWN_NAME;
    // A folder or a lock file may have that name too.
    let starts = (0..all.len()).filter(|&n| Path::new(&all[n]).file_name().is_some_and(is_host));
    starts
        .map(|start| arguments_of(&all[start + 1..]))
        .find(|(plain, _)| matches!(plain.first(), Some(&("exec" | "record" | "run"))))
}

/// The subcommand's words, and the root that is named.
fn arguments_of(words: &[String]) -> (Vec<&str>, Option<&str>) {
    let mut arguments = words.iter().map(String::as_str).take_while(|word| *word != "--");
    let (mut plain, mut root) = (Vec::new(), None);
    while let Some(argument) = arguments.next() {
        match argument {
            "--root" => root = arguments.next(),
            "--output" | "--now" | "--fail-on" | "--status" | "--error" | "--exit-code"
            | "--grace" | "--max-run" | "--ok-exit" => {
                arguments.next();
            }
            _ if argument.starts_with('-') => root = argument.strip_prefix("--root=").or(root),
            _ => plain.push(argument),
        }
    }
    (plain, root)
}

/// The routine that `host exec` is given, and the words of the job inside it.
pub(super) fn wrapper(all: &[String]) -> Option<(String, Vec<String>)> {
    let ["exec", id, ..] = host_command(all)?.0[..] else { return None };
    let inner = match &all[all.iter().position(|word| word == "--")? + 1..] {
        [shell, flag, script, ..] | [shell, _, _, flag, script, ..]
            if shell.ends_with("sh") && flag == "-c" =>
        {
            shell_words(script)
        }
        inner => inner.to_vec(),
    };
    Some((words::line(id, 200), inner))
}

/// The name that the line gives `host record`.
pub(super) fn recorded_as(all: &[String]) -> Option<String> {
    let ["record", name, ..] = host_command(all)?.0[..] else { return None };
    Some(words::line(name.trim_end_matches(';'), 200))
}

/// What a line that pings is known by.
pub(super) enum PingName {
    Slug(String),
    Uuid(String),
}

/// From an address such as `/ping/KEY/SLUG`, or from the flags of `runitor`.
pub(super) fn pinged_as(command: &str) -> Option<PingName> {
    // A folder may be called `ping` too.
    let address = pattern!(
        r#"(?:://|\b(?:curl|wget)\b[^;&|]*?[\s'"][\w$])[^\s'"]*?/ping/([^/\s'"?;&|)]+)(?:/([^/\s'"?;&|)]+))?"#
    )
    .captures(command);
    let flag =
        || pattern!(r#"\brunitor\b.*?\s--?(?:slug|uuid)[= ]+['"]?([\w.-]+)"#).captures(command);
    let name = match address {
        Some(found) if names::is_uuid(&found[1]) => found[1].to_owned(),
        Some(found) => found.get(2)?.as_str().to_owned(),
        None => flag()?[1].to_owned(),
    };
    // After a UUID in a variable comes a signal, and no slug.
    let is_slug = pattern!(r"^[\w-]{1,200}$").is_match(&name)
        && !pattern!(r"^(?:start|fail|log|\d+)$").is_match(&name)
        && !looks_like_a_key(&name);
    match names::is_uuid(&name) {
        true => Some(PingName::Uuid(name.to_ascii_lowercase())),
        false => is_slug.then_some(PingName::Slug(name)),
    }
}

pub(super) fn names_another_root(all: &[String], root: &Path) -> bool {
    let named = host_command(all).and_then(|(_, named)| named).map(Path::new);
    named
        .is_some_and(|named| named.is_absolute() && files::resolved(named) != files::resolved(root))
}

/// `home` is that of the line's user, if it is known.
pub(super) fn runs_monitor(all: &[String], root: &Path, home: Option<&Path>) -> bool {
    let is_ours = |named: &str| {
        let under_home =
            ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| named.strip_prefix(start));
        let named = home.zip(under_home).map_or(named.into(), |(home, rest)| home.join(rest));
        named.is_absolute() && files::resolved(&named) == files::resolved(root)
    };
    host_command(all).is_some_and(|(plain, named)| plain[0] == "run" && named.is_none_or(is_ours))
}
