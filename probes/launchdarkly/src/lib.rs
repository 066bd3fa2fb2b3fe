//! LaunchDarkly: API access tokens. Environments are never read, since they hold SDK keys.

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, escape};

struct LaunchDarkly;
probehost_sdk::export_probe!(LaunchDarkly);

impl Probe for LaunchDarkly {
    const ABOUT: About = About::new("launchdarkly", "LaunchDarkly", "1.0.0")
        .icon("🚩")
        .secret("LAUNCHDARKLY_TOKEN")
        .key_help("Keys are managed in LaunchDarkly under Organization settings, Authorization.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["project", "required_scopes"])?;
        Ok(Grant::new()
            .origin("https://app.launchdarkly.com")
            .origin_variable("LAUNCHDARKLY_API_HOST")
            .path_prefix("/api/v2")
            .key_in_header("Authorization", "")
            .key_prefix("sdk-")
            .key_prefix("mob-")
            .header("LD-API-Version")
            .get("/api/v2/caller-identity")
            .get("/api/v2/projects?limit")
            .get("/api/v2/flags/*?limit&summary"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let caller = get("caller-identity")?.success("read its own identity")?;
        // Every field is optional, but a reply with none of them is not LaunchDarkly's.
        let known = ["/tokenName", "/tokenId", "/accountId", "/authKind", "/environmentId"];
        let Some(name) = known.into_iter().find_map(|field| caller.find(field)) else {
            return Err(caller.shows(Finding::not_understood(), "with no identity"));
        };
        check.pass(Layer::Validity, format!("signed in as {name}"));
        if probehost_sdk::key_prefix().is_some() {
            return Err(Finding::not_allowed("list projects")
                .detail("this is an SDK or mobile key, which cannot use the REST API")
                .remedy("Use an API access key, which starts with api-."));
        }

        let projects = permitted(get("projects?limit=1")?, "list projects")?;
        let listed = projects.first("/items", "/key")?;
        check.permissions_shown_by("listing projects is allowed");
        check.pass(Layer::Discovery, format!("sees {}", listed.unwrap_or("no projects")));
        check.capability("list projects");

        let configured = check.settings().text("project");
        let Some(project) = configured.as_deref().or(listed) else {
            check.skip(Layer::Read, "there is no project to read");
            return Ok(());
        };
        let flags = get(&format!("flags/{}?limit=1&summary=true", escape(project)))?;
        if configured.is_some() && flags.find("/code") == Some("not_found") {
            let gone = format!("The project {project} is gone, or hidden from the key.");
            let gone = Finding::fail("project-gone", gone).remedy("Correct settings.project.");
            return Err(flags.shows(gone, ""));
        }
        permitted(flags, "read flags")?.list("/items")?;
        check.pass(Layer::Read, format!("read the flags of {project}"));
        check.capability("read flags");
        Ok(())
    }
}

fn get(route: &str) -> Result<Reply, Finding> {
    Request::get(format!("/api/v2/{route}")).header("LD-API-Version", "20240415").send()
}

/// Once the key is known to be alive, a 401 means a missing permission.
fn permitted(reply: Reply, action: &str) -> Result<Reply, Finding> {
    match reply.status {
        401 if reply.find("/code").is_some() => Err(reply.shows(Finding::not_allowed(action), "")),
        _ => reply.success(action),
    }
}
