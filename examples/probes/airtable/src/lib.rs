//! A third-party probe: Airtable's personal access tokens.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Request, Settings, escape};

struct Airtable;
probehost_sdk::export_probe!(Airtable);

impl Probe for Airtable {
    const ABOUT: About = About::new("airtable", "Airtable", "1.0.0")
        .secret("AIRTABLE_TOKEN")
        .key_help("Keys are managed at https://airtable.com/create/tokens.");

    fn grant(_: &Settings) -> Result<Grant, String> {
        Ok(Grant::new()
            .origin("https://api.airtable.com")
            .path_prefix("/v0")
            .bearer()
            .get("/v0/meta/whoami")
            .get("/v0/meta/bases")
            .get("/v0/meta/bases/*/tables"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = Request::get("/v0/meta/whoami").send()?.success("read its own account")?;
        check.pass(Layer::Validity, format!("signed in as {}", me.text("/id")?));

        let bases = Request::get("/v0/meta/bases").send()?.success("list bases")?;
        let first = bases.first("/bases", "/id")?;
        check.permissions_shown_by("listing bases is allowed");
        check.pass(Layer::Discovery, format!("sees {}", first.unwrap_or("no bases")));

        let Some(base) = first else {
            check.skip(Layer::Read, "there is no base to read");
            return Ok(());
        };
        let tables = Request::get(format!("/v0/meta/bases/{}/tables", escape(base)));
        tables.send()?.success("read tables")?.list("/tables")?;
        check.pass(Layer::Read, format!("read the tables of {base}"));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use probehost_sdk::{Status, fake::Host};

    use super::*;

    #[test]
    fn a_key_that_may_not_list_bases_lacks_a_permission() {
        let host = Host::new().reply("GET /v0/meta/whoami", 200, r#"{"id": "usr1"}"#).reply(
            "GET /v0/meta/bases",
            403,
            r#"{"error": {"type": "INVALID_PERMISSIONS"}}"#,
        );
        let check = host.check::<Airtable>("{}");
        assert_eq!(
            [Layer::Validity, Layer::Permissions].map(|l| check.status(l)),
            [Status::Pass, Status::Warn]
        );
    }
}
