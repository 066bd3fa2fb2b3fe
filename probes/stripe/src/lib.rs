//! Stripe: secret and restricted keys.

use probehost_sdk::{About, Check, Finding, Grant, Probe, Request, Service, Settings};

struct Stripe;
probehost_sdk::export_probe!(Stripe);

/// No call suits every restricted key. None of these gives a customer's data.
const SERVICES: [Service; 3] = [
    Service { name: "account", action: "read the account", path: "/v1/account" },
    Service { name: "products", action: "list products", path: "/v1/products?limit=1" },
    Service { name: "balance", action: "read the balance", path: "/v1/balance" },
];

impl Probe for Stripe {
    const ABOUT: About = About::new("stripe", "Stripe", "1.0.0")
        .icon("💳")
        .secret("STRIPE_SECRET_KEY")
        .key_help("Keys are managed at https://dashboard.stripe.com/apikeys.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["services"])?;
        let grant = Grant::new().origin("https://api.stripe.com").path_prefix("/v1").bearer();
        Ok(SERVICES.iter().fold(grant, |grant, service| grant.get(service.path)))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        check.read_services(&SERVICES, is_allowed)
    }
}

/// Only a live key gets a 403. Its message has part of the key, so that is left out.
fn is_allowed(service: &Service) -> Result<bool, Finding> {
    let reply = Request::get(service.path).send()?;
    let code = reply.find("/error/code").unwrap_or_default();
    let finding = match (reply.status, code) {
        (200, _) => return reply.text("/object").map(|_| true),
        (_, "secret_key_required") => {
            Finding::fail("publishable", "It is a publishable key, which can read nothing.")
                .remedy("Use a secret or a restricted key.")
        }
        (_, "api_key_expired") => Finding::key_rejected(),
        (_, "rate_limit") => Finding::rate_limited(),
        (403, _) if reply.find("/error/type").is_some() => return Ok(false),
        _ => reply.usual_meaning(service.action),
    };
    Err(reply.shows(finding, code))
}
