//! Motion (motionapp.com, creative analytics), through its MCP server.

use probehost_sdk::mcp::{self, Session};
use probehost_sdk::{About, Check, Finding, Grant, Json, Layer, Probe, Settings, Value, json};

struct Motion;
probehost_sdk::export_probe!(Motion);

const CONTEXT: &str = "get_auth_context";
const BRAND: &str = "get_workspace_brand";
const INSIGHTS: &str = "get_creative_insights";

impl Probe for Motion {
    const ABOUT: About = About::new("motion", "Motion", "1.0.0")
        .icon("🎬")
        .secret("MOTION_TOKEN")
        .key_help("Sign in to Motion again to get a new key.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["workspace_id", "required_scopes"])?;
        let grant = Grant::new().origin("https://projects.motionapp.com").path_prefix("/mcp");
        Ok(mcp::allow(grant.bearer(), "/mcp", &[CONTEXT, BRAND, INSIGHTS]))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let mut session = Session::open("/mcp")?;
        let context = call(&mut session, CONTEXT, json!({}), "read its own account")?;
        let workspace = check.settings().text("workspace_id").or_else(|| workspace_in(&context));
        let Some(workspace) = workspace else {
            if !context.list("/workspaces").is_ok_and(<[_]>::is_empty) {
                return Err(Finding::not_understood()
                    .detail(format!("{CONTEXT} named no workspace"))
                    .remedy("Set settings.workspace_id."));
            }
            check.pass(Layer::Validity, "signed in");
            for layer in [Layer::Permissions, Layer::Discovery, Layer::Read] {
                check.skip(layer, "the account has no workspace");
            }
            return Ok(());
        };
        check.pass(Layer::Validity, format!("signed in to the workspace {workspace}"));

        call(&mut session, BRAND, json!({"workspaceId": workspace}), "read the workspace")?;
        check.permissions_shown_by("reading the workspace is allowed");
        check.capability("read the workspace");

        let tools = session.tools()?;
        if !tools.iter().any(|tool| tool == INSIGHTS) {
            return Err(Finding::not_allowed("read creative insights")
                .detail(format!("tools/list lacks {INSIGHTS}")));
        }
        check.pass(Layer::Discovery, format!("tools listed: {}", tools.len()));

        let query = json!({
            "workspaceId": workspace,
            "insightType": "SPEND",
            "datePreset": "LAST_30_DAYS",
            "limit": 1,
        });
        let insights = call(&mut session, INSIGHTS, query, "read creative insights")?;
        if !insights.0.is_object() && !insights.0.is_array() {
            return Err(Finding::not_understood().detail(format!("{INSIGHTS} gave no JSON")));
        }
        let goal = insights.find("/goalMetric").map(|goal| format!("; the goal is {goal}"));
        check.pass(Layer::Read, format!("read creative insights{}", goal.unwrap_or_default()));
        check.capability("read creative insights");
        Ok(())
    }
}

fn workspace_in(context: &Json) -> Option<String> {
    ["/workspaceId", "/workspace/id", "/workspaces/0/id", "/workspaces/0/workspaceId"]
        .into_iter()
        .find_map(|pointer| match context.0.pointer(pointer)? {
            Value::String(id) => Some(id.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => None,
        })
}

/// A tool that fails says why only in words.
fn call(session: &mut Session, tool: &str, input: Value, action: &str) -> Result<Json, Finding> {
    session.call(tool, input, action)?.map_err(|error| {
        let said = error.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let finding = if says(&["forbidden", "permission", "access denied", "scope"]) {
            Finding::not_allowed(action)
        } else if says(&[
            "unauthorized",
            "unauthenticated",
            "not authenticated",
            "expired",
            "invalid token",
        ]) {
            // After the first call the key is known to be alive.
            if tool == CONTEXT { Finding::key_rejected() } else { Finding::not_allowed(action) }
        } else if says(&["rate limit", "too many requests"]) {
            Finding::rate_limited()
        } else {
            Finding::warn("tool-failed", format!("It answers, but fails when asked to {action}."))
                .remedy("Look at the error with `host explain`, and at Motion's status page.")
        };
        finding.detail(format!("{tool} failed: {error:.200}"))
    })
}
