//! Google's Gemini API. No call costs money.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct Gemini;
probehost_sdk::export_probe!(Gemini);

impl Probe for Gemini {
    const ABOUT: About = About::new("gemini", "Gemini", "1.0.0")
        .icon("✨")
        .secret("GEMINI_API_KEY")
        .key_help("Keys are managed at https://aistudio.google.com/apikey.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["required_scopes"])?;
        Ok(Grant::new()
            .origin("https://generativelanguage.googleapis.com")
            .origin_variable("GOOGLE_GEMINI_BASE_URL")
            .path_prefix("/v1")
            .key_in_header("x-goog-api-key", "")
            .get("/v1/models?pageSize")
            .get("/v1/models/*"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let listing = get("/v1/models?pageSize=1", "list models")?;
        let first =
            listing.first("/models", "/name")?.map(|name| name.trim_start_matches("models/"));
        check.pass(Layer::Validity, "the key was accepted");
        check.permissions_shown_by("listing models is allowed");
        check.pass(Layer::Discovery, format!("sees {}", first.unwrap_or("no models")));
        check.capability("list models");

        let Some(id) = first.filter(|id| escape(id) == *id) else {
            check.skip(Layer::Read, "there is no model to read");
            return Ok(());
        };
        get(&format!("/v1/models/{id}"), "read models")?.text("/name")?;
        check.pass(Layer::Read, format!("read the model {id}"));
        Ok(())
    }
}

fn get(path: &str, action: &str) -> Result<Reply, Finding> {
    let reply = Request::get(path).send()?;
    let details = reply.list("/error/details").unwrap_or_default();
    let reason = details.iter().find_map(|detail| detail["reason"].as_str()).unwrap_or_default();
    let finding = match (reply.status, reason) {
        (200, _) => return Ok(reply),
        // It comes with a 400.
        (_, "API_KEY_INVALID") => Finding::key_rejected(),
        (403, _) if reply.mentions("reported as leaked") => {
            Finding::fail("leaked", "Google has blocked the key, because it was found in public.")
                .remedy("Make a new key.")
        }
        (_, "SERVICE_DISABLED") => {
            Finding::fail("disabled", "The Gemini API is switched off in the key's project.")
                .remedy("Enable the Generative Language API there.")
        }
        (_, "CONSUMER_SUSPENDED") => {
            Finding::fail("suspended", "The key's project has been suspended.")
                .remedy("Look for Google's message about it in the Cloud console.")
        }
        (402, _) if reply.find("/error/message").is_some() => Finding::out_of_credit(),
        (400, _) if reply.mentions("location is not supported") => {
            Finding::unknown("It does not answer requests from this machine's country.")
                .remedy("Run the monitor where the automations run.")
        }
        _ => reply.usual_meaning(action),
    };
    Err(reply.shows(finding, reason))
}
