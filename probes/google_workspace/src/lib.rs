//! Google Workspace: a user's OAuth token for Gmail, Calendar or Drive. No mail or file is read.

use probehost_sdk::{About, Check, Finding, Grant, Probe, Request, Service, Settings};

struct Workspace;
probehost_sdk::export_probe!(Workspace);

const SERVICES: [Service; 3] = [
    Service { name: "gmail", action: "list Gmail's labels", path: "/gmail/v1/users/me/labels" },
    Service {
        name: "calendar",
        action: "list calendars",
        path: "/calendar/v3/users/me/calendarList?maxResults=1",
    },
    Service { name: "drive", action: "list files in Drive", path: "/drive/v3/files?pageSize=1" },
];

impl Probe for Workspace {
    const ABOUT: About = About::new("google_workspace", "Google Workspace", "1.0.0")
        .icon("📬")
        .secret("GOOGLE_WORKSPACE_TOKEN")
        .key_help("While its app is in Testing, Google ends a grant after 7 days.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["services"])?;
        let grant = Grant::new()
            .origin("https://www.googleapis.com")
            .bearer()
            .renewal("/token", false)
            .renewal_origin("https://oauth2.googleapis.com");
        Ok(SERVICES.iter().fold(grant, |grant, service| grant.get(service.path)))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        check.read_services(&SERVICES, is_allowed)
    }
}

fn is_allowed(service: &Service) -> Result<bool, Finding> {
    let reply = Request::get(service.path).send()?;
    let reason = reply.find("/error/errors/0/reason").unwrap_or_default();
    let finding = match (reply.status, reason) {
        (200, _) => return reply.value("/labels").or_else(|_| reply.value("/kind")).map(|_| true),
        // These come with a 403.
        (
            _,
            "rateLimitExceeded" | "userRateLimitExceeded" | "dailyLimitExceeded" | "quotaExceeded",
        ) => Finding::rate_limited(),
        // A scope that it lacks, an API that is off, or an account with no mailbox.
        (403, _) | (400, "failedPrecondition") if reply.find("/error/message").is_some() => {
            return Ok(false);
        }
        _ => reply.usual_meaning(service.action),
    };
    Err(reply.shows(finding, reason))
}
