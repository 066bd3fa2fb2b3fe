//! Dropbox: user and team tokens. Access tokens last hours, so the host renews them.

use probehost_sdk::{
    About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, Value, json,
};

struct Dropbox;
probehost_sdk::export_probe!(Dropbox);

const SELECT_USER: &str = "Dropbox-API-Select-User";

impl Probe for Dropbox {
    const ABOUT: About =
        About::new("dropbox", "Dropbox", "1.0.0").icon("📦").secret("DROPBOX_TOKEN").key_help(
            "Apps are managed at https://www.dropbox.com/developers/apps. New permissions only \
             reach keys made afterwards. Access tokens last four hours, so give the monitor \
             DROPBOX_REFRESH_TOKEN and DROPBOX_CLIENT_ID.",
        );

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["member_id", "required_scopes"])?;
        Ok(Grant::new()
            .origin("https://api.dropboxapi.com")
            .origin_variable("DROPBOX_API_HOST")
            .path_prefix("/2")
            .bearer()
            .renewal("/oauth2/token", false)
            .header(SELECT_USER)
            .without_body("POST", "/2/users/get_current_account")
            .without_body("POST", "/2/users/get_space_usage")
            .without_body("POST", "/2/team/get_info")
            .post_json("/2/files/list_folder", json!({"path": "", "limit": 1}))
            .post_json("/2/files/get_metadata", json!({"path": "*"})))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let member = check.settings().text("member_id");
        let post = |route: &str, argument: Option<Value>| {
            let mut request = Request::post(format!("/2/{route}"));
            if let Some(member) = &member {
                request = request.header(SELECT_USER, member);
            }
            // A route without arguments refuses even an empty JSON body.
            argument.iter().fold(request, Request::json).send()
        };

        let account = post("users/get_current_account", None)?;
        if account.status == 400 && account.mentions("entire dropbox business team") {
            let team = judge(post("team/get_info", None)?, "read the team's details")?;
            check.pass(Layer::Validity, format!("signed in to the team {}", team.text("/name")?));
            check.permissions_shown_by("reading the team's details is allowed");
            for layer in [Layer::Discovery, Layer::Read] {
                check.skip(layer, "a team's key needs settings.member_id to read files");
            }
            return Ok(());
        }
        let account = judge(account, "read its own account")?;
        let id = account.text("/account_id")?;
        let name = account.find("/name/display_name").unwrap_or(id);
        check.pass(Layer::Validity, format!("signed in as {name}"));

        let root = json!({"path": "", "limit": 1});
        let listing = judge(post("files/list_folder", Some(root))?, "list files")?;
        let entry = listing.list("/entries")?.first();
        check.permissions_shown_by("listing files is allowed");
        check.pass(Layer::Discovery, "listed the top folder");
        check.capability("list files");

        match entry.and_then(|entry| entry["id"].as_str().or(entry["path_lower"].as_str())) {
            Some(path) => {
                let reply = post("files/get_metadata", Some(json!({"path": path})))?;
                judge(reply, "read files' details")?.text("/name")?;
                check.pass(Layer::Read, "read the first entry's details");
                check.capability("read file details");
            }
            None => {
                judge(post("users/get_space_usage", None)?, "read its usage")?.value("/used")?;
                check.pass(Layer::Read, "the account is empty; read its space usage");
            }
        }
        Ok(())
    }
}

/// A 401 can mean a live key without a permission, and a plain-text 400 a dead key.
fn judge(reply: Reply, action: &str) -> Result<Reply, Finding> {
    let tag = reply.find("/error/.tag").unwrap_or_default();
    let finding = match (reply.status, tag) {
        (200, _) => return Ok(reply),
        _ if reply.mentions("app is currently disabled") => {
            Finding::fail("app-disabled", "The app that the key belongs to has been disabled.")
                .remedy("Look at the app in Dropbox's App Console, or ask Dropbox to enable it.")
        }
        (401, "missing_scope" | "route_access_denied") => Finding::not_allowed(action),
        (401, "invalid_select_user" | "invalid_select_admin") => {
            Finding::fail("member-gone", "The team member whose files it reads is gone.")
                .remedy("Correct settings.member_id.")
        }
        (401, "user_suspended") => Finding::fail("suspended", "The account has been suspended.")
            .remedy("Ask the team's admin to restore the account."),
        (400, _) if reply.mentions("required scope") => Finding::not_allowed(action),
        (400, _) if reply.mentions("token is malformed") => Finding::key_rejected(),
        (400, _) if reply.mentions("invalid authorization value") => Finding::key_rejected(),
        _ => reply.usual_meaning(action),
    };
    let needed = reply.find("/error/required_scope").unwrap_or_default();
    Err(reply.shows(finding, &format!("{tag} {needed}")))
}
