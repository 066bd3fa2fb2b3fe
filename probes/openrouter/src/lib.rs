//! OpenRouter, which tells a key's expiry and what is left of its spending caps.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, Value};

struct OpenRouter;
probehost_sdk::export_probe!(OpenRouter);

impl Probe for OpenRouter {
    const ABOUT: About = About::new("openrouter", "OpenRouter", "1.0.0")
        .icon("🔀")
        .secret("OPENROUTER_API_KEY")
        .key_help("Keys are managed at https://openrouter.ai/settings/keys.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["required_scopes"])?;
        Ok(Grant::new()
            .origin("https://openrouter.ai")
            .origin_variable("OPENROUTER_BASE_URL")
            .path_prefix("/api/v1")
            .bearer()
            .get("/api/v1/key")
            .get("/api/v1/models/user"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        // Its `label` shows part of the key, so that is left out.
        let key = get("/api/v1/key", "read itself")?;
        key.value("/data/usage")?;
        check.pass(Layer::Validity, "the key was accepted");
        key.time("/data/expires_at").into_iter().for_each(|at| check.expires(at));
        if let Some((remaining, limit)) = tightest_cap(&key.0["data"]) {
            check.balance(remaining, limit, "dollars");
            if remaining <= 0.0 {
                return Err(key.shows(Finding::out_of_credit(), "with nothing left of a cap"));
            }
        }
        if key.0["data"]["is_management_key"] == true {
            check.skip(Layer::Read, "a management key uses no models");
            return Ok(());
        }

        let models = get("/api/v1/models/user", "list models")?.list("/data")?.len();
        check.permissions_shown_by("listing its own models is allowed");
        check.pass(Layer::Discovery, format!("models listed: {models}"));
        check.capability("list models");
        check.skip(Layer::Read, "using a model would cost money");
        Ok(())
    }
}

/// Of the key's own limit and the budgets that it is under, the one with the least share left.
fn tightest_cap(key: &Value) -> Option<(f64, f64)> {
    let budgets = key["budgets"].as_array().into_iter().flatten();
    let budgets = budgets.map(|budget| (&budget["remaining_usd"], &budget["limit_usd"]));
    let caps = budgets.chain([(&key["limit_remaining"], &key["limit"])]);
    let caps = caps.filter_map(|(remaining, limit)| remaining.as_f64().zip(limit.as_f64()));
    let share =
        |&(remaining, limit): &(f64, f64)| if limit > 0.0 { remaining / limit } else { 0.0 };
    caps.min_by(|a, b| share(a).total_cmp(&share(b)))
}

fn get(path: &str, action: &str) -> Result<Reply, Finding> {
    let reply = Request::get(path).send()?;
    match reply.status == 402 && reply.find("/error/message").is_some() {
        true => Err(reply.shows(Finding::out_of_credit(), "")),
        false => reply.success(action),
    }
}
