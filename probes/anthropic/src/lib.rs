//! Anthropic: workspace and admin keys. No call costs money.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct Anthropic;
probehost_sdk::export_probe!(Anthropic);

const ADMIN: &str = "sk-ant-admin";
const WORKSPACE: &str = "anthropic-workspace-id";

impl Probe for Anthropic {
    const ABOUT: About = About::new("anthropic", "Anthropic", "1.0.0")
        .icon("🧠")
        .secret("ANTHROPIC_API_KEY")
        .key_help("Keys are managed at https://console.anthropic.com/settings/keys.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["workspace_id", "required_scopes"])?;
        Ok(Grant::new()
            .origin("https://api.anthropic.com")
            .origin_variable("ANTHROPIC_BASE_URL")
            .path_prefix("/v1")
            .bearer()
            .key_prefix(ADMIN)
            .header("anthropic-version")
            .header(WORKSPACE)
            .get("/v1/models")
            .get("/v1/models/*")
            .get("/v1/organizations/me"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        // An admin key may not use the models.
        if probehost_sdk::key_prefix().is_some() {
            let organization = get(check, "/v1/organizations/me", "read its organization")?;
            check.pass(Layer::Validity, format!("an admin key of {}", organization.text("/name")?));
            return Ok(());
        }
        let listing = get(check, "/v1/models", "list models")?;
        let first = listing.first("/data", "/id")?;
        check.pass(Layer::Validity, "the key was accepted");
        check.permissions_shown_by("listing models is allowed");
        check.pass(Layer::Discovery, format!("sees {}", first.unwrap_or("no models")));
        check.capability("list models");

        // Gateways list ids such as `vendor/model`, which are not one path segment.
        let Some(id) = first.filter(|id| escape(id) == *id) else {
            check.skip(Layer::Read, "there is no model to read");
            return Ok(());
        };
        get(check, &format!("/v1/models/{id}"), "read models")?.text("/id")?;
        check.pass(Layer::Read, format!("read the model {id}"));
        Ok(())
    }
}

fn get(check: &Check, path: &str, action: &str) -> Result<Reply, Finding> {
    let mut request = Request::get(path).header("anthropic-version", "2026-10-21");
    if let Some(id) = check.settings().text("workspace_id") {
        request = request.header(WORKSPACE, &id);
    }
    let reply = request.send()?;
    let kind = reply.find("/error/type").unwrap_or_default();
    let is_about_money =
        ["credit balance", "usage limit", "spend limit"].iter().any(|said| reply.mentions(said));
    let finding = match reply.status {
        200 => return Ok(reply),
        402 if kind == "billing_error" => Finding::out_of_credit(),
        400 if is_about_money => Finding::out_of_credit(),
        // The month's cap, which waiting does not cure.
        429 if is_about_money && reply.header("retry-after").is_none() => Finding::out_of_credit(),
        400 if reply.mentions(WORKSPACE) => {
            Finding::unknown("The key is for several workspaces, and none is named.")
                .remedy("Give settings.workspace_id in its entry.")
        }
        _ => reply.usual_meaning(action),
    };
    Err(reply.shows(finding, kind))
}
