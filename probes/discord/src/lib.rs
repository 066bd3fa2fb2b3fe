//! Discord: a bot's token.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct Discord;
probehost_sdk::export_probe!(Discord);

impl Probe for Discord {
    const ABOUT: About = About::new("discord", "Discord", "1.0.0")
        .icon("👾")
        .secret("DISCORD_BOT_TOKEN")
        .key_help("Keys are managed at https://discord.com/developers/applications.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["required_scopes"])?;
        Ok(Grant::new()
            .origin("https://discord.com")
            .path_prefix("/api/v10")
            .key_in_header("Authorization", "Bot ")
            .header("User-Agent")
            .get("/api/v10/users/@me")
            .get("/api/v10/gateway/bot")
            .get("/api/v10/users/@me/guilds?limit")
            .get("/api/v10/guilds/*/channels"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = get("users/@me", "read its own account")?;
        check.pass(Layer::Validity, format!("signed in as {}", me.text("/username")?));

        // A bot that uses up the day's logins has its key reset.
        let gateway = get("gateway/bot", "connect to the gateway")?;
        let logins = gateway.value("/session_start_limit")?;
        if let Some((remaining, total)) = logins["remaining"].as_f64().zip(logins["total"].as_f64())
        {
            check.balance(remaining, total, "logins for the day");
        }
        check.permissions_shown_by("connecting is allowed");

        let servers = get("users/@me/guilds?limit=1", "list its servers")?;
        let first = servers.first("", "/id")?;
        check.pass(
            Layer::Discovery,
            format!("is in {}", servers.find("/0/name").unwrap_or("no server")),
        );
        let Some(id) = first else {
            check.skip(Layer::Read, "it is in no server");
            return Ok(());
        };
        let channels = get(&format!("guilds/{}/channels", escape(id)), "list a server's channels")?;
        check.pass(Layer::Read, format!("channels listed: {}", channels.list("")?.len()));
        check.capability("list channels");
        Ok(())
    }
}

fn get(path: &str, action: &str) -> Result<Reply, Finding> {
    // Its firewall may block any other form of agent.
    let request = Request::get(format!("/api/v10/{path}"))
        .header("User-Agent", "DiscordBot (probehost, 1.0.0)");
    request.send()?.success(action)
}
