//! Slack: bot and user tokens. Slack reports most failures with status 200.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings};

struct Slack;
probehost_sdk::export_probe!(Slack);

impl Probe for Slack {
    const ABOUT: About = About::new("slack", "Slack", "1.0.0")
        .icon("💬")
        .secret("SLACK_BOT_TOKEN")
        .key_help("See \"OAuth & Permissions\" for the app at https://api.slack.com/apps.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["channel", "required_scopes"])?;
        Ok(Grant::new()
            .origin("https://slack.com")
            .origin_variable("SLACK_API_URL")
            .path_prefix("/api")
            .bearer()
            .post("/api/auth.test")
            .post("/api/auth.teams.list")
            .post("/api/conversations.list")
            .post("/api/conversations.history"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = call("auth.test", &[], "sign in")?;
        let name = |pointer| me.find(pointer).unwrap_or("(unnamed)");
        check.pass(Layer::Validity, format!("signed in to {} as {}", name("/team"), name("/user")));
        if let Some(seconds) = me.0["expires_in"].as_i64() {
            check.expires(probehost_sdk::now().saturating_add(seconds));
        }

        let scopes = me.header("X-OAuth-Scopes");
        if let Some(scopes) = &scopes {
            check.permissions_listed(scopes, |_, _| false);
        }
        let configured = check.settings().text("channel");
        let listing = match list_channels(&me, scopes.as_deref()) {
            // A channel whose id is known can be read without that.
            Err(refusal)
                if refusal.cause.starts_with("permission")
                    && configured.as_deref().is_some_and(is_id) =>
            {
                None
            }
            listing => listing?,
        };
        let channels = listing.as_ref().map(|listing| listing.list("/channels")).transpose()?;
        match channels {
            Some(channels) => {
                check.pass(
                    Layer::Discovery,
                    format!("channels on the first page: {}", channels.len()),
                );
                check.capability("list channels");
            }
            None => check.skip(Layer::Discovery, "it has no channels that it may list"),
        }
        match (&scopes, channels) {
            (Some(_), _) => {}
            (None, Some(_)) => check.permissions_shown_by("listing channels is allowed"),
            (None, None) => check.skip(Layer::Permissions, "its permissions are not listed"),
        }

        let channels = channels.unwrap_or_default();
        let channel = match &configured {
            Some(wanted) => {
                let name = wanted.trim_start_matches('#');
                let named = channels.iter().find(|channel| channel["name"] == name);
                named.and_then(|channel| channel["id"].as_str()).or(Some(wanted))
            }
            None => channels.iter().find(|c| c["is_member"] == true).and_then(|c| c["id"].as_str()),
        };
        let Some(channel) = channel else {
            check.skip(Layer::Read, "the app has joined none of the listed channels");
            return Ok(());
        };
        if !is_id(channel) {
            // A name that was not listed may be private or on a later page, so this does not show that it is gone.
            return Err(Finding::unknown(format!("The channel {channel} could not be looked up."))
                .remedy("Set settings.channel to the channel's id, such as C0123456789."));
        }
        let query = [("channel", channel), ("limit", "1")];
        call("conversations.history", &query, "read messages")?.list("/messages")?;
        check.pass(Layer::Read, format!("read the history of {channel}"));
        check.capability("read messages");
        Ok(())
    }
}

fn is_id(channel: &str) -> bool {
    channel.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

/// `None` for an organisation-wide token that has been added to no workspace.
fn list_channels(me: &Reply, scopes: Option<&str>) -> Result<Option<Reply>, Finding> {
    let mut query = vec![("limit", "100"), ("exclude_archived", "true")];
    if scopes.is_some_and(|held| held.contains("groups:read") && !held.contains("channels:read")) {
        query.push(("types", "private_channel"));
    }
    // Such a token must say which workspace it means, and its own `team_id` is the organisation's.
    let teams;
    if me.0["is_enterprise_install"] == true
        || me.find("/team_id").is_some_and(|id| id.starts_with('E'))
    {
        teams = call("auth.teams.list", &[("limit", "1")], "list its workspaces")?;
        let Some(team) = teams.first("/teams", "/id")? else { return Ok(None) };
        query.push(("team_id", team));
    }
    call("conversations.list", &query, "list channels").map(Some)
}

fn call(method: &str, fields: &[(&str, &str)], action: &str) -> Result<Reply, Finding> {
    let reply = Request::post(format!("/api/{method}")).form(fields).send()?;
    if reply.0["ok"] == true {
        return Ok(reply);
    }
    let code = reply.find("/error").unwrap_or_default();
    let finding = match code {
        "invalid_auth" if method == "auth.teams.list" => Finding::not_allowed(action),
        "not_authed" | "invalid_auth" | "token_expired" | "token_revoked" | "account_inactive" => {
            Finding::key_rejected()
        }
        "missing_scope"
        | "not_allowed_token_type"
        | "no_permission"
        | "access_denied"
        | "accesslimited"
        | "ekm_access_denied"
        | "enterprise_is_restricted"
        | "two_factor_setup_required" => Finding::not_allowed(action),
        "not_in_channel" => Finding::warn(code, "The app is not a member of the channel.")
            .remedy("Invite the app to the channel."),
        "channel_not_found" => Finding::fail(code, "The channel is gone, or hidden from the app.")
            .remedy("Invite the app to the channel, or correct settings.channel."),
        "ratelimited" | "rate_limited" => Finding::rate_limited(),
        "internal_error"
        | "fatal_error"
        | "service_unavailable"
        | "request_timeout"
        | "org_login_required"
        | "team_added_to_org" => Finding::server_fault(),
        // Slack itself never answers 401 or 403.
        _ if matches!(reply.status, 401 | 403) => Finding::not_understood(),
        _ => reply.usual_meaning(action),
    };
    let needed = reply.find("/needed").map(|scope| format!(" (needs {scope})")).unwrap_or_default();
    Err(reply.shows(finding, &format!("{code}{needed}")))
}
