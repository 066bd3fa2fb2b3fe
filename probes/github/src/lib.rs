//! GitHub: personal, OAuth and installation tokens, on github.com or Enterprise Server.

mod scopes;

use chrono::{DateTime, NaiveDateTime};
use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Request, Settings, Value};

struct GitHub;
probehost_sdk::export_probe!(GitHub);

const INSTALLATION: &str = "ghs_";
/// How many repositories are tried, where the settings name none.
const MOST_TRIED: usize = 5;
const READ_COMMITS: &str = "read commits";

impl Probe for GitHub {
    const ABOUT: About = About::new("github", "GitHub", "1.0.0")
        .icon("🐙")
        .secret("GITHUB_TOKEN")
        .key_help("Keys are managed at https://github.com/settings/tokens.");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        settings.only(&["repo", "required_scopes"])?;
        configured_repo(settings)?;
        Ok(Grant::new()
            .origin("https://api.github.com")
            .origin_variable("GITHUB_API_URL")
            .host_variable("GH_HOST", "github.com", "https://api.*")
            .host_variable("GH_HOST", "ghe.com", "https://api.*")
            // For its own servers, `gh` takes the key from another variable. Other tools do not.
            .doubtful_host_variable("GH_HOST", "https://*/api/v3")
            .bearer()
            .key_prefix(INSTALLATION)
            .header("X-GitHub-Api-Version")
            .get("/user")
            .get("/user/repos?per_page")
            .get("/installation/repositories?per_page")
            .get("/repos/*/*/commits?per_page")
            // Where a renamed repository redirects to.
            .get("/repositories/*/commits?per_page"))
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        // An installation's token may not call /user, so its listing is the evidence.
        let installation = probehost_sdk::key_prefix().as_deref() == Some(INSTALLATION);
        let first = if installation {
            let repos = read("/installation/repositories?per_page=10", "list repositories")?;
            repos.list("/repositories")?;
            check.pass(Layer::Validity, "an app installation's token was accepted");
            repos
        } else {
            let user = read("/user", "read its own account")?;
            check.pass(Layer::Validity, format!("signed in as {}", user.text("/login")?));
            user
        };
        if let Some(at) = expiry(&first) {
            check.expires(at);
        }

        let scopes = first.header("X-OAuth-Scopes");
        if let Some(scopes) = &scopes {
            check.permissions_listed(scopes, scopes::covers);
        }
        let (repos, list) = match installation {
            true => (first, "/repositories"),
            false => (read("/user/repos?per_page=10", "list repositories")?, ""),
        };
        let listed = repos.first(list, "/full_name")?;
        if scopes.is_none() {
            check.permissions_shown_by("listing repositories is allowed");
        }
        let configured = configured_repo(check.settings()).unwrap_or_default();
        if listed.is_none() && configured.is_none() && repos.header("X-GitHub-SSO").is_some() {
            return Err(repos.shows(not_signed_on(), "with partial results"));
        }
        check.pass(Layer::Discovery, format!("sees {}", listed.unwrap_or("no repositories")));
        check.capability("list repositories");

        let detail = match configured {
            Some(repo) => Some(read_commits(&repo)?),
            None => read_any(repos.list(list)?)?,
        };
        match detail {
            Some(detail) => {
                check.pass(Layer::Read, detail);
                check.capability("read commits");
            }
            None if listed.is_none() => check.skip(Layer::Read, "there is no repository to read"),
            None => check
                .skip(Layer::Read, "none of the first repositories may be read; name one in repo"),
        }
        Ok(())
    }
}

/// A repository that nobody named lowers nothing by being closed to the key, unless the key's own
/// permissions close every one.
fn read_any(repos: &[Value]) -> Result<Option<String>, Finding> {
    let mut repos = Vec::from_iter(repos);
    // Anyone can read a public one, so that shows less.
    repos.sort_by_key(|repo| repo["private"] != true);
    let mut refusals = Vec::new();
    for repo in repos.iter().filter_map(|repo| repo["full_name"].as_str()).take(MOST_TRIED) {
        match read_commits(repo) {
            Err(closed)
                if ["repository-", "permission", "sso"]
                    .iter()
                    .any(|cause| closed.cause.starts_with(cause)) =>
            {
                refusals.push(closed)
            }
            read => return read.map(Some),
        }
    }
    let lacking = Finding::not_allowed(READ_COMMITS).cause;
    let lacks_it = refusals.iter().all(|closed| closed.cause == lacking);
    refusals.pop().filter(|_| lacks_it).map_or(Ok(None), Err)
}

fn read_commits(repo: &str) -> Result<String, Finding> {
    let commits = get(&format!("/repos/{repo}/commits?per_page=1"))?;
    // Any other refusal is about the repository or its organisation, and not about the key.
    let action =
        if commits.mentions("not accessible by") { READ_COMMITS } else { "read that repository" };
    match commits.status {
        409 => Ok(format!("{repo} is empty")),
        404 if commits.find("/message").is_some() => Err(commits.shows(gone(repo), "")),
        403 | 451 if commits.status == 451 || commits.mentions("access blocked") => {
            let blocked = Finding::fail(
                "repository-blocked",
                format!("GitHub has blocked the repository {repo}."),
            );
            Err(commits.shows(blocked.remedy("Look at the repository's page for the reason."), ""))
        }
        _ => Ok(match judge(commits, action)?.first("", "/sha")? {
            Some(sha) => format!("read commit {sha:.7} of {repo}"),
            None => format!("{repo} has no commits"),
        }),
    }
}

fn get(path: &str) -> Result<Reply, Finding> {
    Request::get(path)
        .header("Accept", "application/vnd.github+json")
        .header("X-GitHub-Api-Version", "2022-11-28")
        .send()
}

fn read(path: &str, action: &str) -> Result<Reply, Finding> {
    judge(get(path)?, action)
}

/// GitHub answers 403 for rate limits, single sign-on and missing permissions alike.
fn judge(reply: Reply, action: &str) -> Result<Reply, Finding> {
    let limited = reply.header("X-RateLimit-Remaining").is_some_and(|left| left == "0")
        || reply.header("Retry-After").is_some()
        || reply.mentions("rate limit")
        || reply.mentions("login attempts");

    let finding = match reply.status {
        403 if reply.find("/message").is_some() && reply.mentions("suspended") => {
            Finding::fail("suspended", "The key's account or installation has been suspended.")
                .remedy("Ask its owner, or GitHub, to lift the suspension.")
        }
        403 if limited => Finding::rate_limited(),
        403 if reply.header("X-GitHub-SSO").is_some() || reply.mentions("saml enforcement") => {
            not_signed_on()
        }
        _ => return reply.success(action),
    };
    Err(reply.shows(finding, ""))
}

fn not_signed_on() -> Finding {
    Finding::warn(
        "sso",
        "The key works, but the organisation has not authorised it for single sign-on.",
    )
    .remedy("Choose \"Configure SSO\" beside the key in GitHub's settings.")
}

fn gone(repo: &str) -> Finding {
    Finding::fail(
        "repository-gone",
        format!("The repository {repo} is gone, or hidden from the key."),
    )
    .remedy("Give the key access to the repository, or correct its name in the settings.")
}

/// `owner/name`, which may have been pasted as the repository's address.
fn configured_repo(settings: &Settings) -> Result<Option<String>, String> {
    let Some(written) = settings.text("repo") else { return Ok(None) };
    let path = written.split_once("://").and_then(|(_, rest)| rest.split_once('/'));
    let repo = path.map_or(&*written, |(_, path)| path).trim_matches('/').trim_end_matches(".git");
    let plain =
        |part: &str| !matches!(part, "" | "." | "..") && probehost_sdk::escape(part) == part;
    match repo.split_once('/') {
        Some((owner, name)) if plain(owner) && plain(name) => Ok(Some(repo.into())),
        _ => Err("the repository must be written as owner/name, such as acme/site".into()),
    }
}

fn expiry(reply: &Reply) -> Option<i64> {
    let header = reply.header("GitHub-Authentication-Token-Expiration")?.replace("UTC", "+0000");
    let at = DateTime::parse_from_str(&header, "%Y-%m-%d %H:%M:%S %z").ok()?.timestamp();
    // GitHub has been seen to send the current time here for fine-grained tokens.
    let server_time = reply
        .header("Date")
        .and_then(|date| NaiveDateTime::parse_from_str(&date, "%a, %d %b %Y %T GMT").ok())
        .map_or_else(probehost_sdk::now, |date| date.and_utc().timestamp());
    (at.abs_diff(server_time) > 120).then_some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_may_be_pasted_as_its_address() {
        let repo =
            |text: &str| configured_repo(&Settings::parse(&format!(r#"{{"repo":"{text}"}}"#)));
        assert_eq!(repo("https://github.com/acme/site.git"), Ok(Some("acme/site".into())));
        assert!(repo("acme").is_err() && repo("acme/../x").is_err() && repo("a/b?c").is_err());
    }
}
