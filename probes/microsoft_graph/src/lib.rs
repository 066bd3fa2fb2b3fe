//! Microsoft Graph: a user's OAuth token, or an app's own.

use probehost_sdk::{
    About, Check, Finding, Grant, Layer, Probe, Reply, Request, Service, Settings, escape,
};

struct Graph;
probehost_sdk::export_probe!(Graph);

const FOR_A_USER: [Service; 3] = [
    Service { name: "mail", action: "list mail folders", path: "/v1.0/me/mailFolders?$top=1" },
    Service { name: "calendar", action: "list calendars", path: "/v1.0/me/calendars?$top=1" },
    Service { name: "files", action: "list files", path: "/v1.0/me/drive/root/children?$top=1" },
];
const FOR_AN_APP: [Service; 2] = [
    Service { name: "organization", action: "read the organization", path: "/v1.0/organization" },
    Service { name: "users", action: "list users", path: "/v1.0/users?$top=1" },
];

impl Probe for Graph {
    const ABOUT: About = About::new("microsoft_graph", "Microsoft Graph", "1.0.0")
        .icon("🪟")
        .secret("MICROSOFT_GRAPH_TOKEN")
        .key_help("Apps are managed at https://entra.microsoft.com.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["tenant_id", "services"])?;
        let tenant = settings.text("tenant_id").unwrap_or("common".into());
        let grant = Grant::new()
            .origin("https://graph.microsoft.com")
            .path_prefix("/v1.0")
            .bearer()
            .renewal(&format!("/{}/oauth2/v2.0/token", escape(&tenant)), true)
            .renewal_origin("https://login.microsoftonline.com")
            .client_credentials("https://graph.microsoft.com/.default")
            .get("/v1.0/me");
        Ok(FOR_A_USER
            .iter()
            .chain(&FOR_AN_APP)
            .fold(grant, |grant, service| grant.get(service.path)))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let me = get("/v1.0/me")?;
        let (whose, services) = match (me.status, me.find("/error/code")) {
            (400 | 404, Some(_)) => ("it is an app's own key".into(), &FOR_AN_APP[..]),
            (403, Some(_)) => ("it is a user's key".into(), &FOR_A_USER[..]),
            _ => {
                let me = me.success("read its own account")?;
                (format!("signed in as {}", me.text("/userPrincipalName")?), &FOR_A_USER[..])
            }
        };
        check.pass(Layer::Validity, whose);
        check.read_services(services, is_allowed)
    }
}

fn is_allowed(service: &Service) -> Result<bool, Finding> {
    let reply = get(service.path)?;
    match reply.status {
        // The key has just been accepted. A user with no mailbox or licence gets any of these.
        400 | 401 | 403 | 404 => Ok(false),
        _ => reply.success(service.action)?.list("/value").map(|_| true),
    }
}

fn get(path: &str) -> Result<Reply, Finding> {
    let reply = Request::get(path).send()?;
    match reply.status == 402 && reply.find("/error/code").is_some() {
        true => Err(reply.shows(Finding::out_of_credit(), "")),
        false => Ok(reply),
    }
}
