//! Stripe: secret and restricted keys.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings};

struct Stripe;
probehost_sdk::export_probe!(Stripe);

/// No call suits every restricted key, so each of these may be refused. None gives a customer's data.
const READS: [(Layer, &str, &str); 3] = [
    (Layer::Permissions, "/v1/account", "read the account"),
    (Layer::Discovery, "/v1/products?limit=1", "list products"),
    (Layer::Read, "/v1/balance", "read the balance"),
];

impl Probe for Stripe {
    const ABOUT: About = About::new("stripe", "Stripe", "1.0.0")
        .icon("💳")
        .secret("STRIPE_SECRET_KEY")
        .key_help("Keys are managed at https://dashboard.stripe.com/apikeys.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&[])?;
        let grant = Grant::new().origin("https://api.stripe.com").path_prefix("/v1").bearer();
        Ok(READS.into_iter().fold(grant, |grant, (_, path, _)| grant.get(path)))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        for (layer, path, action) in READS {
            let reply = get(path, action)?;
            check.pass(Layer::Validity, "the key was accepted");
            if reply.is_some() {
                check.pass(layer, format!("it may {action}"));
                check.capability(action);
            } else {
                check.skip(layer, format!("it is restricted, and may not {action}"));
            }
        }
        Ok(())
    }
}

/// `None` for a 403, which only a live key gets. Its message has part of the key, so that is left out.
fn get(path: &str, action: &str) -> Result<Option<Reply>, Finding> {
    let reply = Request::get(path).send()?;
    let code = reply.find("/error/code").unwrap_or_default();
    let finding = match (reply.status, code) {
        (200, _) => {
            reply.text("/object")?;
            return Ok(Some(reply));
        }
        (_, "secret_key_required") => {
            Finding::fail("publishable", "It is a publishable key, which can read nothing.")
                .remedy("Use a secret or a restricted key.")
        }
        (_, "api_key_expired") => Finding::key_rejected(),
        (_, "rate_limit") => Finding::rate_limited(),
        (403, _) if reply.find("/error/type").is_some() => return Ok(None),
        _ => reply.usual_meaning(action),
    };
    Err(reply.shows(finding, code))
}
