//! Telegram: a bot's token, which goes in the path. It never calls `getUpdates`, which would cut off
//! the bot's own poll.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct Telegram;
probehost_sdk::export_probe!(Telegram);

/// An error of the webhook's that is older than this is over.
const RECENT_SECONDS: i64 = 1800;

impl Probe for Telegram {
    const ABOUT: About = About::new("telegram", "Telegram", "1.0.0")
        .icon("✈️")
        .secret("TELEGRAM_BOT_TOKEN")
        .key_help("Keys are managed by writing to @BotFather.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["chat_id"])?;
        Ok(Grant::new()
            .origin("https://api.telegram.org")
            .key_in_path("/bot")
            .get("/getMe")
            .get("/getWebhookInfo")
            .get("/getChat?chat_id"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = get("/getMe", "read its own account")?;
        check.pass(Layer::Validity, format!("signed in as {}", me.text("/result/username")?));

        let hook = get("/getWebhookInfo", "read its webhook's state")?;
        let (state, since) = (hook.value("/result")?, probehost_sdk::now() - RECENT_SECONDS);
        let waiting = state["pending_update_count"].as_u64().unwrap_or(0);
        check.pass(Layer::Permissions, "reading its own settings is allowed");
        if waiting > 0 && state["last_error_date"].as_i64() > Some(since) {
            let failing =
                Finding::warn("webhook", "Telegram cannot hand its messages to the bot's webhook.");
            check.set(
                Layer::Discovery,
                hook.shows(failing, &format!("with {waiting} waiting"))
                    .remedy("See whether the bot is running."),
            );
        } else {
            check.pass(Layer::Discovery, format!("messages waiting: {waiting}"));
        }

        let Some(chat) = check.settings().text("chat_id") else {
            check.skip(Layer::Read, "no chat_id is set");
            return Ok(());
        };
        get(&format!("/getChat?chat_id={}", escape(&chat)), "see that chat")?
            .value("/result/id")?;
        check.pass(Layer::Read, format!("read the chat {chat}"));
        Ok(())
    }
}

fn get(path: &str, action: &str) -> Result<Reply, Finding> {
    let reply = Request::get(path).send()?;
    let finding = match reply.status {
        // A key of the wrong shape makes a path that does not exist.
        404 if reply.0["ok"] == false => Finding::key_rejected(),
        400 if reply.mentions("chat not found") => Finding::not_allowed(action),
        _ => return reply.success(action),
    };
    Err(reply.shows(finding, ""))
}
