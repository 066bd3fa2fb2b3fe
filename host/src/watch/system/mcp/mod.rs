//! MCP servers: a real handshake and a listing of tools, over stdio or through the `mcp` probe.

mod entry;
mod stdio;
mod variables;
mod web;

use futures_util::{StreamExt, stream};
use probehost_core::check::Checked;
use probehost_core::subject::{Kind, Status, SubjectId};
use probehost_core::words;

pub(super) use self::entry::ServerEntry;
use self::entry::{Server, Transport};
use self::variables::Variables;
use crate::platform::input::InputError;
use crate::platform::root::Root;
use crate::watch::integrations::Checker;

const AT_ONCE: usize = 8;

/// Also gives what was wrong with any file of servers, whose own are then not among the checks.
pub(super) async fn check_all(
    checker: &Checker,
    entries: &[ServerEntry],
) -> (Vec<Checked>, Vec<InputError>) {
    let (mut servers, mut errors) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry.servers(&checker.context.root) {
            Ok(found) => servers.extend(found),
            Err(error) => errors.push(error),
        }
    }
    let mut names = std::collections::HashSet::new();
    servers.retain(|server| names.insert(server.name.clone()));
    let checks: Vec<_> = servers.iter().map(|server| check(checker, server)).collect();
    (stream::iter(checks).buffered(AT_ONCE).collect().await, errors)
}

/// What is wrong with the files of servers, and with the entries in them.
pub(super) fn mistakes(root: &Root, entries: &[ServerEntry]) -> Vec<String> {
    let in_entry = |entry: &ServerEntry| match entry.servers(root) {
        Ok(servers) => servers.into_iter().filter_map(|server| server.transport.err()).collect(),
        Err(error) => vec![error.to_string()],
    };
    entries.iter().flat_map(in_entry).collect()
}

async fn check(checker: &Checker, server: &Server) -> Checked {
    let checked = Checked::healthy(SubjectId::new(Kind::Mcp, &server.name), &server.name);
    let found = try_to_check(checker, server, checked.clone()).await;
    found.unwrap_or_else(|why| checked.unknown(format!("Its entry cannot be used: {why}.")))
}

async fn try_to_check(
    checker: &Checker,
    server: &Server,
    checked: Checked,
) -> Result<Checked, String> {
    let context = &checker.context;
    let tools = match server.transport.as_ref()? {
        Transport::Web { url, headers } => {
            return web::check(checker, server, url, headers, checked).await;
        }
        Transport::Stdio(launch) => {
            let variables = Variables { context, scope: server.scope.as_ref() };
            stdio::Program::new(launch, &variables)?.list_tools(&context.secrets).await
        }
    };
    let tools = match tools {
        Ok(tools) => tools,
        Err(why) => {
            let reason = words::line(&format!("It {why}."), 500);
            let remedy = "Run its command by hand, and see what it prints.";
            return Ok(checked.failing(Status::Broken, reason, remedy));
        }
    };
    let missing = Vec::from_iter(server.expected_tools.iter().filter(|tool| !tools.contains(tool)));
    if missing.is_empty() {
        return Ok(checked.noting(words::count(tools.len(), "tool")));
    }
    let reason = format!("It no longer offers {}.", words::list(&missing, 10));
    Ok(checked.failing(Status::Degraded, reason, "Check the server's version."))
}
