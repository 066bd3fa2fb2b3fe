//! Linear: API keys and OAuth tokens, over GraphQL.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, Value};

struct Linear;
probehost_sdk::export_probe!(Linear);

// Sent apart, because one refused field can void the whole answer.
const VIEWER: &str = "{ viewer { id name } }";
const TEAMS: &str = "{ teams(first:1) { nodes { id key } } }";
const ISSUES: &str = "{ issues(first:1) { nodes { id identifier } } }";

impl Probe for Linear {
    const ABOUT: About = About::new("linear", "Linear", "1.0.0")
        .icon("📐")
        .secret("LINEAR_TOKEN")
        .key_help("Keys are managed in Linear under Settings, Security & access.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["required_scopes"])?;
        Ok(Grant::new()
            .origin("https://api.linear.app")
            .path_prefix("/graphql")
            .bearer()
            .bare_key_prefix("lin_api_")
            .renewal("/oauth/token", true)
            .graphql("/graphql", VIEWER)
            .graphql("/graphql", TEAMS)
            .graphql("/graphql", ISSUES))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = query(VIEWER, "read its own account")?;
        let id = me.text("/data/viewer/id")?;
        let name = me.find("/data/viewer/name").unwrap_or(id);
        check.pass(Layer::Validity, format!("signed in as {name}"));

        let teams = query(TEAMS, "list teams")?;
        let any = !teams.list("/data/teams/nodes")?.is_empty();
        check.permissions_shown_by("listing teams is allowed");
        check.pass(Layer::Discovery, if any { "sees a team" } else { "sees no teams" });
        check.capability("list teams");

        let issues = query(ISSUES, "read issues")?;
        let any = !issues.list("/data/issues/nodes")?.is_empty();
        check.pass(Layer::Read, if any { "read an issue" } else { "there are no issues" });
        check.capability("read issues");
        Ok(())
    }
}

/// Errors come under any status, and beside partial data, so the body is read first.
fn query(query: &str, action: &str) -> Result<Reply, Finding> {
    let reply = Request::graphql("/graphql", query).send()?;
    let errors = reply.list("/errors").unwrap_or_default();
    match errors.iter().find_map(|error| meaning(error, action)) {
        Some((finding, kind)) => Err(reply.shows(finding, kind)),
        None if errors.is_empty() => reply.success(action),
        None => Err(reply.shows(reply.usual_meaning(action), "with errors")),
    }
}

fn meaning(error: &Value, action: &str) -> Option<(Finding, &'static str)> {
    let text = |pointer| error.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let said = [text("/extensions/type"), text("/extensions/code"), text("/message")]
        .join("\n")
        .to_ascii_lowercase()
        .replace('_', " ");
    [
        ("authentication error", Finding::key_rejected()),
        ("authentication required", Finding::key_rejected()),
        ("ratelimited", Finding::rate_limited()),
        ("usage limit exceeded", Finding::out_of_credit()),
        ("forbidden", Finding::not_allowed(action)),
        ("scope", Finding::not_allowed(action)),
        ("feature not accessible", Finding::not_allowed(action)),
        ("internal error", Finding::server_fault()),
        ("network error", Finding::server_fault()),
        ("lock timeout", Finding::server_fault()),
    ]
    .into_iter()
    .find_map(|(kind, finding)| said.contains(kind).then_some((finding, kind)))
}
