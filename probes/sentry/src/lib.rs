//! Sentry: personal, integration and organization tokens, on sentry.io or a server of one's own.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct Sentry;
probehost_sdk::export_probe!(Sentry);

impl Probe for Sentry {
    const ABOUT: About = About::new("sentry", "Sentry", "1.0.0")
        .icon("🚨")
        .secret("SENTRY_AUTH_TOKEN")
        .key_help("Keys are managed in Sentry, under Settings.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["required_scopes"])?;
        Ok(Grant::new()
            .origin("https://sentry.io")
            .origin_variable("SENTRY_URL")
            .path_prefix("/api/0")
            .bearer()
            .get("/api/0/")
            .get("/api/0/organizations/")
            .get("/api/0/organizations/*/projects/?per_page"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let index = get("", "read itself")?;
        // It answers a stranger too.
        if index.value("/auth")?.is_null() {
            return Err(index.shows(Finding::key_rejected(), "as to a stranger"));
        }
        let scopes =
            Vec::from_iter(index.list("/auth/scopes")?.iter().filter_map(|scope| scope.as_str()));
        check.pass(Layer::Validity, "the key was accepted");
        check.permissions_listed(&scopes.join(","), covers);
        if !scopes.iter().any(|&held| held == "org:read" || covers(held, "org:read")) {
            check.skip(Layer::Discovery, "it is not a key for reading an organization");
            return Ok(());
        }

        let organizations = get("organizations/", "list organizations")?;
        let first = organizations.first("", "/slug")?;
        check.pass(Layer::Discovery, format!("sees {}", first.unwrap_or("no organization")));
        let Some(slug) = first else {
            check.skip(Layer::Read, "there is no organization to read");
            return Ok(());
        };
        get(&format!("organizations/{}/projects/?per_page=1", escape(slug)), "list projects")?
            .list("")?;
        check.pass(Layer::Read, format!("listed the projects of {slug}"));
        check.capability("list projects");
        Ok(())
    }
}

/// `admin` holds `write`, which holds `read`.
fn covers(held: &str, wanted: &str) -> bool {
    let Some(((thing, level), (other, needed))) = held.split_once(':').zip(wanted.split_once(':'))
    else {
        return false;
    };
    thing == other && matches!((level, needed), ("admin", "write" | "read") | ("write", "read"))
}

fn get(path: &str, action: &str) -> Result<Reply, Finding> {
    Request::get(format!("/api/0/{path}")).send()?.success(action)
}
