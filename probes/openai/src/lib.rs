//! OpenAI: project, service-account and restricted keys. No call costs money.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct OpenAi;
probehost_sdk::export_probe!(OpenAi);

const HEADERS: [(&str, &str); 2] =
    [("organization", "OpenAI-Organization"), ("project", "OpenAI-Project")];

/// The 429s that waiting does not cure.
const BILLING: [&str; 5] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
];

impl Probe for OpenAi {
    const ABOUT: About = About::new("openai", "OpenAI", "1.0.0")
        .icon("🤖")
        .secret("OPENAI_API_KEY")
        .key_help("Keys are managed at https://platform.openai.com/api-keys.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["organization", "project", "required_scopes"])?;
        let grant = Grant::new()
            .origin("https://api.openai.com")
            .origin_variable("OPENAI_BASE_URL")
            .origin_variable("OPENAI_API_BASE")
            .path_prefix("/v1")
            .bearer()
            .get("/v1/models")
            .get("/v1/models/*");
        Ok(HEADERS.into_iter().fold(grant, |grant, (_, header)| grant.header(header)))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let listing = get(check, "/v1/models", "list models")?;
        let models = listing.list("/data")?;
        check.pass(Layer::Validity, "the key was accepted");
        check.permissions_shown_by("listing models is allowed");
        check.pass(Layer::Discovery, format!("models listed: {}", models.len()));
        check.capability("list models");

        // Gateways list ids such as `vendor/model`, which are not one path segment.
        let mut ids = models.iter().filter_map(|model| model["id"].as_str());
        let Some(id) = ids.find(|id| escape(id) == *id) else {
            check.skip(Layer::Read, "there is no model to read");
            return Ok(());
        };
        get(check, &format!("/v1/models/{id}"), "read models")?.text("/id")?;
        check.pass(Layer::Read, format!("read the model {id}"));
        check.capability("read models");
        Ok(())
    }
}

fn get(check: &Check, path: &str, action: &str) -> Result<Reply, Finding> {
    let mut request = Request::get(path);
    for (setting, header) in HEADERS {
        if let Some(value) = check.settings().text(setting) {
            request = request.header(header, &value);
        }
    }
    let reply = request.send()?;
    let kinds = ["/error/code", "/error/type"].map(|at| reply.find(at).unwrap_or_default());
    let finding = match (reply.status, kinds[0]) {
        (200, _) => return Ok(reply),
        _ if kinds.iter().any(|kind| BILLING.contains(kind)) => Finding::out_of_credit(),
        (401 | 403, _) if reply.mentions("missing scopes") => Finding::not_allowed(action),
        (404, "model_not_found") => Finding::not_allowed(action),
        (401, "mismatched_organization" | "invalid_organization") => mismatch("organization"),
        (401, "mismatched_project" | "invalid_project") => mismatch("project"),
        (401, "ip_not_authorized") => {
            Finding::fail("address-refused", "The key may not be used from this machine's address.")
                .remedy("Add this machine to the project's IP allowlist.")
        }
        (403, "unsupported_country_region_territory") => {
            Finding::unknown("It does not answer requests from this machine's country.")
                .remedy("Run the monitor where the automations run.")
        }
        _ => reply.usual_meaning(action),
    };
    Err(reply.shows(finding, kinds[0]))
}

fn mismatch(setting: &str) -> Finding {
    Finding::fail(
        setting,
        format!("The key does not belong to the {setting} in settings.{setting}."),
    )
    .remedy(format!("Correct settings.{setting}, or leave it out."))
}
