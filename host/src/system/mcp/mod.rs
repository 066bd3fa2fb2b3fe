//! MCP servers: a real handshake and a listing of tools, over stdio or through the `mcp` probe.

mod entry;
mod stdio;

use futures_util::{StreamExt, stream};
use serde_json::json;
use url::Url;

pub(super) use self::entry::ServerEntry;
use self::entry::{Server, Transport};
use crate::check::Checked;
use crate::input::InputError;
use crate::integrations::{self, Checker, Entry};
use crate::net;
use crate::subject::{Kind, Status, SubjectId};
use crate::words;

const AT_ONCE: usize = 8;
const KEY: &str = "MCP_SERVER_KEY";

/// Also gives what was wrong with any file of servers, whose own are then not among the checks.
pub(super) async fn check_all(
    checker: &Checker,
    entries: &[ServerEntry],
) -> (Vec<Checked>, Vec<InputError>) {
    let (mut servers, mut errors) = (Vec::new(), Vec::new());
    for entry in entries {
        entry
            .servers(&checker.tenant.root)
            .map_or_else(|error| errors.push(error), |found| servers.extend(found));
    }
    let mut names = std::collections::HashSet::new();
    servers.retain(|server| names.insert(server.name.clone()));
    let checks: Vec<_> = servers.iter().map(|server| check(checker, server)).collect();
    (stream::iter(checks).buffered(AT_ONCE).collect().await, errors)
}

async fn check(checker: &Checker, server: &Server) -> Checked {
    let checked = Checked::healthy(SubjectId::new(Kind::Mcp, &server.name), &server.name);
    let tenant = &checker.tenant;
    let tools = match &server.transport {
        Err(why) => return checked.unknown(format!("Its entry cannot be used: {why}.")),
        Ok(Transport::Web { url, header }) => {
            return through_probe(checker, server, url, header.as_ref(), checked.clone())
                .await
                .unwrap_or_else(|why| {
                    checked.unknown(format!("Its entry cannot be used: {why}."))
                });
        }
        Ok(Transport::Stdio(launch)) => stdio::list_tools(tenant, launch).await,
    };
    match tools {
        Err(why) => checked.failing(
            Status::Broken,
            words::line(&tenant.secrets.scrub(&format!("It {why}.")), 500),
            "Run its command by hand, and see what it prints.",
        ),
        Ok(tools) => {
            match Vec::from_iter(server.expected_tools.iter().filter(|tool| !tools.contains(tool)))
            {
                missing if missing.is_empty() => checked.noting(words::count(tools.len(), "tool")),
                missing => checked.failing(
                    Status::Degraded,
                    format!("It no longer offers {}.", words::list(&missing, 10)),
                    "Check the server's version.",
                ),
            }
        }
    }
}

async fn through_probe(
    checker: &Checker,
    server: &Server,
    url: &str,
    header: Option<&(String, String)>,
    checked: Checked,
) -> Result<Checked, String> {
    let secrets = &checker.tenant.secrets;
    let url =
        Url::parse(&secrets.expand(url)?).map_err(|error| format!("its url has an {error}"))?;
    let mut own_key = None;
    let mut auth = json!("none");
    if let Some((name, value)) = header {
        let value = secrets.expand(value)?;
        let (scheme, key) = value
            .split_once(' ')
            .filter(|_| name.eq_ignore_ascii_case("authorization"))
            .unwrap_or(("", &value));
        auth = json!({"header": name, "prefix": scheme});
        own_key = Some(secrets.adopt(key));
    } else if let Some((name, key)) = url.query_pairs().next() {
        auth = json!({"query": name});
        own_key = Some(secrets.adopt(&key));
    }
    let settings =
        json!({"path": url.path(), "auth": auth, "expected_tools": server.expected_tools});
    let entry = json!({
        "id": server.name,
        "type": "mcp",
        "base_url": url.origin().ascii_serialization(),
        "secret": KEY,
        "settings": settings,
    });
    let mut entry = Entry::unlisted("mcp_servers", &entry, &checker.tenant.settings)
        .map_err(|error| error.message)?;
    if let Ok(connection) = &mut entry.connection {
        connection.key = Some(Ok(own_key.filter(|key| !key.expose().is_empty())));
    }
    let observed = checker.check(entry).await;

    let (health, _) = integrations::judge(observed, None, 0, checker.now);
    let remedy = health.remedy().unwrap_or("Check that the server is running.");
    let reason = secrets.redact(health.degradation_summary.as_deref().unwrap_or_default());
    Ok(match health.status {
        Status::Healthy => checked,
        // No network lies between us and a server on this machine, so its silence is its own.
        Status::Unknown if net::is_loopback(&url) => {
            checked.failing(Status::Broken, reason, remedy)
        }
        Status::Unknown => checked.unknown(reason),
        status => checked.failing(status, reason, remedy),
    })
}
