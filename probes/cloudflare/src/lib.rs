//! Cloudflare: a user's or an account's API token.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct Cloudflare;
probehost_sdk::export_probe!(Cloudflare);

impl Probe for Cloudflare {
    const ABOUT: About = About::new("cloudflare", "Cloudflare", "1.0.0")
        .icon("☁️")
        .secret("CLOUDFLARE_API_TOKEN")
        .key_help("Keys are managed at https://dash.cloudflare.com/profile/api-tokens.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["account_id"])?;
        Ok(Grant::new()
            .origin("https://api.cloudflare.com")
            .origin_variable("CLOUDFLARE_BASE_URL")
            .path_prefix("/client/v4")
            .bearer()
            .get("/client/v4/user/tokens/verify")
            .get("/client/v4/accounts?per_page")
            .get("/client/v4/accounts/*/tokens/verify")
            .get("/client/v4/zones?per_page")
            .get("/client/v4/zones/*"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let key = verify(check.settings())?;
        if key.text("/result/status")? != "active" {
            return Err(key.shows(Finding::key_rejected(), "that it is not active"));
        }
        check.pass(Layer::Validity, "the key is active");
        key.time("/result/expires_on").into_iter().for_each(|at| check.expires(at));
        check.skip(Layer::Permissions, "Cloudflare does not list a key's permissions");

        // Many a key is for something other than zones.
        let zones = get("zones?per_page=5")?;
        if is_refusal(&zones) {
            check.skip(Layer::Discovery, "it may not list zones");
            return Ok(());
        }
        let zones = zones.success("list zones")?;
        let first = zones.first("/result", "/id")?;
        check.pass(
            Layer::Discovery,
            format!("sees {}", zones.find("/result/0/name").unwrap_or("no zones")),
        );
        let Some(id) = first else {
            check.skip(Layer::Read, "there is no zone to read");
            return Ok(());
        };
        let zone = get(&format!("zones/{}", escape(id)))?.success("read zones")?;
        check.pass(Layer::Read, format!("read {}", zone.text("/result/name")?));
        check.capability("read zones");
        Ok(())
    }
}

/// An account's key is refused where a user's is verified, and the other way round.
fn verify(settings: &Settings) -> Result<Reply, Finding> {
    let as_users = get("user/tokens/verify")?;
    if !is_refusal(&as_users) {
        return as_users.success("verify itself");
    }
    let rejected = as_users.shows(Finding::key_rejected(), "");
    let account = match settings.text("account_id") {
        Some(id) => id,
        None => {
            let accounts = get("accounts?per_page=5")?;
            if is_refusal(&accounts) {
                return Err(rejected);
            }
            let unnamed = Finding::unknown("It is an account's key, and does not say whose.")
                .remedy("Give settings.account_id in its entry.");
            accounts.success("list accounts")?.first("/result", "/id")?.ok_or(unnamed)?.into()
        }
    };
    let as_accounts = get(&format!("accounts/{}/tokens/verify", escape(&account)))?;
    if is_refusal(&as_accounts) { Err(rejected) } else { as_accounts.success("verify itself") }
}

fn is_refusal(reply: &Reply) -> bool {
    matches!(reply.status, 400 | 401 | 403) && reply.0["success"] == false
}

fn get(path: &str) -> Result<Reply, Finding> {
    Request::get(format!("/client/v4/{path}")).send()
}
