//! Notion: integration and personal tokens.

use probehost_sdk::{
    About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, Value, escape, json,
};

struct Notion;
probehost_sdk::export_probe!(Notion);

impl Probe for Notion {
    const ABOUT: About = About::new("notion", "Notion", "1.0.0")
        .icon("📝")
        .secret("NOTION_TOKEN")
        .key_help("Keys are managed at https://www.notion.so/profile/integrations.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["required_scopes"])?;
        Ok(Grant::new()
            .origin("https://api.notion.com")
            .path_prefix("/v1")
            .bearer()
            .header("Notion-Version")
            .get("/v1/users/me")
            .post_json("/v1/search", search())
            .get("/v1/pages/*"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = call(Request::get("/v1/users/me"), "read its own account")?;
        let id = me.text("/id")?;
        let workspace = me.find("/bot/workspace_name").unwrap_or(id);
        check.pass(Layer::Validity, format!("signed in to {workspace}"));

        let found = call(Request::post("/v1/search").json(&search()), "search for pages")?;
        let shared = found.list("/results")?;
        check.permissions_shown_by("searching is allowed");
        if shared.is_empty() {
            let nothing = "The key works, but no pages have been shared with it.";
            return Err(found
                .shows(Finding::warn("nothing-shared", nothing), "with no results")
                .remedy(
                    "In Notion, open a page's menu, choose Connections, and add the integration.",
                ));
        }
        check.pass(Layer::Discovery, "search finds shared content");
        check.capability("search");

        let page = shared.iter().find(|item| item["object"] == "page");
        let Some(id) = page.and_then(|page| page["id"].as_str()) else {
            check.skip(Layer::Read, "the first results are databases, not pages");
            return Ok(());
        };
        call(Request::get(format!("/v1/pages/{}", escape(id))), "read pages")?.text("/id")?;
        check.pass(Layer::Read, format!("read page {id}"));
        check.capability("read pages");
        Ok(())
    }
}

fn search() -> Value {
    json!({"page_size": 5})
}

fn call(request: Request, action: &str) -> Result<Reply, Finding> {
    let reply = request.header("Notion-Version", "2025-09-03").send()?;
    let code = reply.find("/code").unwrap_or_default();
    let finding = match (reply.status, code) {
        (200, _) => return Ok(reply),
        // Notion also says this of a page that exists and is not shared.
        (404, "object_not_found") => Finding::not_allowed(action),
        (529, _) => Finding::rate_limited(),
        _ => reply.usual_meaning(action),
    };
    Err(reply.shows(finding, code))
}
