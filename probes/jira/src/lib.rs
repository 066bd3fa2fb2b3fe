//! Jira Cloud: an API token, with its owner's email.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct Jira;
probehost_sdk::export_probe!(Jira);

impl Probe for Jira {
    const ABOUT: About =
        About::new("jira", "Jira", "1.0.0").icon("🎫").secret("JIRA_API_TOKEN").key_help(
            "Keys are managed at https://id.atlassian.com/manage-profile/security/api-tokens.",
        );

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["email", "required_scopes"])?;
        let email = settings.text("email").ok_or("it needs the email of the key's owner")?;
        Ok(Grant::new()
            .path_prefix("/rest/api/3")
            .key_as_password(&email)
            .get("/rest/api/3/myself")
            .get("/rest/api/3/project/search?maxResults")
            .get("/rest/api/3/project/*"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = get("myself", "read its own account")?;
        check.pass(Layer::Validity, format!("signed in as {}", me.text("/displayName")?));

        let projects = get("project/search?maxResults=1", "list projects")?;
        let first = projects.first("/values", "/key")?;
        check.permissions_shown_by("listing projects is allowed");
        check.pass(Layer::Discovery, format!("sees {}", first.unwrap_or("no projects")));
        check.capability("list projects");
        let Some(key) = first else {
            check.skip(Layer::Read, "there is no project to read");
            return Ok(());
        };
        get(&format!("project/{}", escape(key)), "read projects")?.text("/key")?;
        check.pass(Layer::Read, format!("read {key}"));
        Ok(())
    }
}

fn get(path: &str, action: &str) -> Result<Reply, Finding> {
    let request = Request::get(format!("/rest/api/3/{path}")).header("Accept", "application/json");
    let reply = request.open()?.finish()?;
    // With a dead key it answers as it would a stranger, often with a 200 and an empty list.
    if reply.header("X-Seraph-LoginReason").is_some_and(|reason| reason.contains("FAILED")) {
        return Err(reply.shows(Finding::key_rejected(), "as to a stranger"));
    }
    if reply.status == 401 && reply.mentions("scope does not match") {
        return Err(reply.shows(Finding::not_allowed(action), ""));
    }
    reply.unless_web_page()?.success(action)
}
