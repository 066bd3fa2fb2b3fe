//! Any MCP server over Streamable HTTP: it connects, has the expected tools, and can run one.

use probehost_sdk::mcp::{self, Session};
use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Settings, Value, json};

struct Mcp;
probehost_sdk::export_probe!(Mcp);

impl Probe for Mcp {
    const ABOUT: About = About::new("mcp", "MCP server", "1.0.0").icon("🔌");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["auth", "path", "expected_tools", "call"])?;
        let (path, call) = (path(settings), call(settings)?);
        let tools = Vec::from_iter(call.iter().map(|(tool, _)| tool.as_str()));
        mcp::allow(Grant::new().path_prefix(path.trim_end_matches('/')), &path, &tools)
            .key_as_set_in(settings)
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let asks_for_more = !check.settings().list("expected_tools").is_empty()
            || check.settings().value("call").is_some();
        match look(check) {
            Err(finding) if finding.cause == mcp::SIGN_IN_WANTED => {
                check.pass(Layer::Validity, "it is reachable; the agent holds the sign-in");
                let unseen =
                    Finding::unknown("It answers, but its tools cannot be checked without a key.");
                if asks_for_more { Err(unseen.remedy(finding.remedy)) } else { Ok(()) }
            }
            outcome => outcome,
        }
    }
}

fn look(check: &mut Check) -> Result<(), Finding> {
    let mut session = Session::open(&path(check.settings()))?;
    check.pass(Layer::Validity, format!("connected with protocol {}", session.version()));

    let tools = session.tools()?;
    check.pass(Layer::Permissions, "listing tools is allowed");
    let mut missing = check.settings().list("expected_tools");
    missing.retain(|tool| !tools.contains(tool));
    let listed = format!("tools listed: {}", tools.len());
    if missing.is_empty() {
        check.pass(Layer::Discovery, listed);
    } else {
        let observation = format!("It no longer offers these tools: {}.", missing.join(", "));
        let finding = Finding::warn(&missing.join(","), observation).detail(listed);
        check.set(
            Layer::Discovery,
            finding.remedy("Check the server's version, and what the key may use."),
        );
    }
    tools.iter().take(50).for_each(|tool| check.capability(tool));

    let Some((tool, arguments)) = call(check.settings()).map_err(Finding::unknown)? else {
        check.skip(
            Layer::Read,
            "settings.call names no tool, so the server's own keys are not tried",
        );
        return Ok(());
    };
    session.call(&tool, arguments, &format!("call {tool}"))?.map_err(|error| {
        Finding::fail("tool-failed", format!("It answers, but its tool {tool} fails."))
            .detail(format!("{tool} failed: {error:.300}"))
            .remedy("Check the keys and services that the server itself depends on.")
    })?;
    check.pass(Layer::Read, format!("called {tool}"));
    Ok(())
}

fn path(settings: &Settings) -> String {
    settings.text("path").map_or("/mcp".into(), |path| format!("/{}", path.trim_start_matches('/')))
}

/// The tool that the operator knows to be read-only, and its arguments.
fn call(settings: &Settings) -> Result<Option<(String, Value)>, String> {
    let Some(call) = settings.section("call")? else { return Ok(None) };
    call.only(&["tool", "arguments"])?;
    let tool = call.text("tool").filter(|tool| tool != "*").ok_or("call must name a tool")?;
    Ok(Some((tool, call.value("arguments").cloned().unwrap_or(json!({})))))
}
