//! Motion (motionapp.com, creative analytics), through its MCP server.

use probehost_sdk::mcp::{self, Session};
use probehost_sdk::{About, Check, Finding, Grant, Json, Layer, Probe, Settings, Value, json};

struct Motion;
probehost_sdk::export_probe!(Motion);

/// How often a report that is still being made is asked for.
const POLLS: usize = 3;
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
        let grant = Grant::new()
            .origin("https://projects.motionapp.com")
            .path_prefix("/mcp")
            .renewal("/api/auth/oauth2/token", true)
            .renewal_resource("https://projects.motionapp.com/mcp");
        Ok(mcp::allow(grant.bearer(), "/mcp", &[CONTEXT, BRAND, INSIGHTS]))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let mut session = Session::open("/mcp")?;
        let context = call(&mut session, CONTEXT, json!({}), "read its own account")?;
        let Some((organization, workspace)) =
            workspace_in(&context, check.settings().text("workspace_id"))?
        else {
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

        let mut query = json!({
            "workspaceId": workspace,
            "insightType": "SPEND",
            "datePreset": "LAST_30_DAYS",
            "limit": 1,
        });
        if let Some(organization) = organization {
            query["organizationId"] = organization;
        }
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

/// The id of a workspace, the `wanted` one or else the first, after that of its organisation.
fn workspace_in(
    context: &Json,
    wanted: Option<String>,
) -> Result<Option<(Option<Value>, String)>, Finding> {
    let id = |item: &Value| {
        item["id"].as_str().map(String::from).or(item["id"].as_i64().map(|id| id.to_string()))
    };
    let organizations = context.list("/organizations");
    let holders = organizations.as_deref().unwrap_or(std::slice::from_ref(&context.0));
    let mut all = holders.iter().flat_map(|holder| {
        let workspaces = holder["workspaces"].as_array().into_iter().flatten().filter_map(id);
        workspaces.map(|workspace| (holder.get("id").cloned(), workspace))
    });
    match (all.find(|(_, id)| wanted.as_ref().is_none_or(|wanted| wanted == id)), wanted) {
        (Some(found), _) => Ok(Some(found)),
        (None, Some(wanted)) => {
            Ok(Some((holders.first().and_then(|first| first.get("id").cloned()), wanted)))
        }
        (None, None) if holders.iter().all(|holder| holder["workspaces"] == json!([])) => Ok(None),
        (None, None) => Err(Finding::not_understood()
            .detail(format!("{CONTEXT} named no workspace"))
            .remedy("Set settings.workspace_id.")),
    }
}

/// The `data` of a reply whose `status` is `success`.
fn call(session: &mut Session, tool: &str, input: Value, action: &str) -> Result<Json, Finding> {
    for _ in 0..POLLS {
        let reply = session
            .call(tool, input.clone(), action)?
            .map_err(|error| failure(tool, &error, action))?;
        match reply.find("/status") {
            None => return Ok(reply),
            Some("success") => return Ok(Json(reply.0["data"].clone())),
            Some("waiting") => {}
            Some(_) => return Err(failure(tool, &reply.0.to_string(), action)),
        }
    }
    Err(Finding::unknown(format!("It was still at work when asked to {action}."))
        .detail(format!("{tool} answered \"waiting\" {POLLS} times")))
}

/// A tool that fails says why only in words.
fn failure(tool: &str, error: &str, action: &str) -> Finding {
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
            .remedy("Look at Motion's status page, and at the error in the evidence.")
    };
    finding.detail(format!("{tool} failed: {error:.200}"))
}
