//! GitLab: personal, project and group tokens, on gitlab.com or a server of one's own.

use probehost_sdk::{
    About, Check, Finding, Grant, Json, Layer, Probe, Reply, Request, Settings, json,
};

struct GitLab;
probehost_sdk::export_probe!(GitLab);

impl Probe for GitLab {
    const ABOUT: About = About::new("gitlab", "GitLab", "1.0.0")
        .icon("🦊")
        .secret("GITLAB_TOKEN")
        .key_help("Keys are managed in GitLab, under your preferences.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["required_scopes"])?;
        Ok(Grant::new()
            .origin("https://gitlab.com")
            .origin_variable("GITLAB_HOST")
            .origin_variable("GITLAB_URL")
            .path_prefix("/api/v4")
            .bearer()
            .get("/api/v4/personal_access_tokens/self")
            .get("/api/v4/user")
            .get("/api/v4/projects?membership&simple&per_page")
            .get("/api/v4/projects/*"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let own = get("personal_access_tokens/self")?;
        // An OAuth token cannot ask about itself.
        if own.status == 400 && own.find("/message").is_some() {
            let user = get("user")?.success("read its own account")?;
            check.pass(Layer::Validity, format!("signed in as {}", user.text("/username")?));
            check.permissions_shown_by("reading its own account is allowed");
            return read_a_project(check);
        }
        let own = own.success("read itself")?;
        let scopes = Vec::from_iter(own.list("/scopes")?.iter().filter_map(|scope| scope.as_str()));
        check.pass(Layer::Validity, format!("the key is called {}", own.text("/name")?));
        // It stops as that day begins.
        let day = own.find("/expires_at").map(|day| Json(json!(format!("{day}T00:00:00Z"))));
        day.and_then(|day| day.time("")).into_iter().for_each(|at| check.expires(at));
        check.permissions_listed(&scopes.join(","), covers);

        if !scopes.iter().any(|scope| matches!(*scope, "api" | "read_api")) {
            check.skip(Layer::Discovery, "it is not a key for the API");
            return Ok(());
        }
        read_a_project(check)
    }
}

fn read_a_project(check: &mut Check) -> Result<(), Finding> {
    // Without `membership` it would list public projects.
    let projects =
        get("projects?membership=true&simple=true&per_page=1")?.success("list projects")?;
    let first = projects.first("", "/path_with_namespace")?;
    check.pass(Layer::Discovery, format!("sees {}", first.unwrap_or("no projects")));
    check.capability("list projects");
    let Some((name, id)) = first.zip(projects.0[0]["id"].as_u64()) else {
        check.skip(Layer::Read, "there is no project to read");
        return Ok(());
    };
    get(&format!("projects/{id}"))?.success("read projects")?.value("/id")?;
    check.pass(Layer::Read, format!("read {name}"));
    Ok(())
}

fn covers(held: &str, wanted: &str) -> bool {
    let by_api = [
        "read_api",
        "read_user",
        "read_repository",
        "write_repository",
        "read_registry",
        "write_registry",
    ];
    (held == "api" && by_api.contains(&wanted))
        || (held, wanted) == ("write_repository", "read_repository")
}

fn get(path: &str) -> Result<Reply, Finding> {
    Request::get(format!("/api/v4/{path}")).send()
}
