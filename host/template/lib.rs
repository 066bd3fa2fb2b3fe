//! A probehost probe for PROBE_NAME.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Request, Settings, escape};

struct Service;
probehost_sdk::export_probe!(Service);

impl Probe for Service {
    const ABOUT: About =
        About::new("PROBE_ID", "PROBE_NAME", env!("CARGO_PKG_VERSION")).secret("PROBE_SECRET");

    /// Every request that the probe makes. The operator approves this list.
    fn grant(_: &Settings) -> Result<Grant, String> {
        Ok(Grant::new()
            .origin("https://api.example.com")
            .bearer()
            .get("/me")
            .get("/items?limit")
            .get("/items/*"))
    }

    /// Each `?` ends the check, with the problem on the layer that was being tried.
    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = Request::get("/me").send()?.success("read its own account")?;
        check.pass(Layer::Validity, format!("signed in as {}", me.text("/name")?));

        let items = Request::get("/items?limit=1").send()?.success("list items")?;
        let first = items.first("/items", "/id")?;
        check.permissions_shown_by("listing items is allowed");
        check.pass(Layer::Discovery, format!("sees {}", first.unwrap_or("no items")));

        let Some(id) = first else {
            check.skip(Layer::Read, "there is no item to read");
            return Ok(());
        };
        Request::get(format!("/items/{}", escape(id))).send()?.success("read items")?;
        check.pass(Layer::Read, format!("read {id}"));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use probehost_sdk::{Status, fake::Host};

    use super::*;

    #[test]
    fn a_working_key_reaches_the_last_layer() {
        let host = Host::new()
            .reply("GET /me", 200, r#"{"name": "monitor"}"#)
            .reply("GET /items?limit=1", 200, r#"{"items": [{"id": "a1"}]}"#)
            .reply("GET /items/a1", 200, "{}");
        assert_eq!(host.check::<Service>("{}").status(Layer::Read), Status::Pass);
    }

    #[test]
    fn a_rejected_key_fails() {
        let host = Host::new().reply("GET /me", 401, "{}");
        assert_eq!(host.check::<Service>("{}").status(Layer::Validity), Status::Fail);
    }
}
