//! An MCP server at an address, checked by the `mcp` probe with the request that its entry gives.

use http::HeaderName;
use probehost_core::base_url::BaseUrl;
use probehost_core::check::Checked;
use probehost_core::integrations::{VALIDITY, judge};
use probehost_core::pattern;
use probehost_core::scrub::{looks_like_a_key, names_a_secret};
use probehost_core::subject::Status;
use serde_json::json;
use url::Url;

use super::entry::Server;
use super::variables::Variables;
use crate::platform::net;
use crate::platform::net::{Reach, Request};
use crate::platform::secrets::{Secret, Secrets};
use crate::sandbox::Credential;
use crate::watch::integrations::{Checker, Entry};

/// The error is why the entry cannot be used.
pub(super) async fn check(
    checker: &Checker,
    server: &Server,
    url: &str,
    headers: &[(String, String)],
    checked: Checked,
) -> Result<Checked, String> {
    let context = &checker.context;
    let variables = Variables { context, scope: server.scope.as_ref() };
    let url =
        Url::parse(&variables.expand(url)?).map_err(|error| format!("its url has an {error}"))?;
    let mut keys = keys_in(&url, &context.secrets);
    let Request { mut url, headers: mut sent, .. } = Request::get(url, Reach::Named);
    for (name, value) in headers {
        let value = variables.expand(value)?;
        let is_authorization = name.eq_ignore_ascii_case("authorization");
        let key =
            value.split_once(' ').filter(|_| is_authorization).map_or(&*value, |(_, key)| key);
        // An optional key that is left empty is no key.
        if key.trim().is_empty() || (is_authorization && key.eq_ignore_ascii_case("bearer")) {
            continue;
        }
        if names_a_secret(name) || looks_like_a_key(key) {
            keys.push(context.secrets.adopt(key));
        }
        let header = name.parse::<HeaderName>().ok().zip(net::secret_header(value.trim()));
        let (name, value) = header.ok_or("one of its headers has stray characters")?;
        sent.insert(name, value);
    }
    let credential = Credential::as_given(sent, url.query(), &keys);
    url.set_query(None);
    url.set_fragment(None);

    // The probe is told nothing of the address, whose path may be a key too.
    let settings = json!({"path": "/", "auth": "none", "expected_tools": server.expected_tools});
    let entry = json!({"id": server.name, "type": "mcp", "settings": settings});
    let mut entry =
        Entry::unlisted("mcp_servers", &entry, &checker.settings).map_err(|error| error.message)?;
    if let Ok(connection) = &mut entry.connection {
        connection.base_url =
            Some(BaseUrl::parse(url.as_str()).ok_or("its url is not http or https")?);
        connection.credential = Some(credential);
    }
    let (health, _) = judge(checker.check(entry).await, None, 0, checker.now);

    let remedy = health.remedy().unwrap_or("Check that the server is running.");
    let reason = health.degradation_summary.clone().unwrap_or_default();
    Ok(match health.status {
        Status::Healthy => match health.layers.get(VALIDITY).and_then(|layer| layer.detail.clone())
        {
            Some(detail) => checked.noting(detail),
            None => checked,
        },
        // No network lies between us and a server on this machine, so its silence is its own.
        Status::Unknown if net::is_loopback(&url) => {
            checked.failing(Status::Broken, reason, remedy)
        }
        Status::Unknown => checked.unknown(reason),
        status => checked.failing(status, reason, remedy),
    })
}

/// Whether a parameter says what is wanted, as `project_ref` does, however long its value.
fn names_a_place(parameter: &str) -> bool {
    pattern!(r"(?i)(?:id|ref|account|org|organi[sz]ation|profile|project|team|tenant|workspace)s?$")
        .is_match(parameter)
}

fn keys_in(url: &Url, secrets: &Secrets) -> Vec<Secret> {
    let in_query = url.query_pairs().filter(|(name, value)| {
        names_a_secret(name) || (looks_like_a_key(value) && !names_a_place(name))
    });
    let in_path = url.path().split('/').filter(|segment| looks_like_a_key(segment));
    let all = in_query.map(|(_, value)| value).chain(in_path.chain(url.password()).map(Into::into));
    all.filter(|key| !key.is_empty()).map(|key| secrets.adopt(&key)).collect()
}
