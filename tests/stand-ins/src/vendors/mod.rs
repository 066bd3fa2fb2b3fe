//! How each vendor answers. An error is a complaint about the request's form.

mod anthropic;
mod cloudflare;
mod discord;
mod dropbox;
mod gemini;
mod github;
mod gitlab;
mod google_workspace;
mod jira;
mod launchdarkly;
mod linear;
mod microsoft_graph;
mod motion;
mod notion;
mod openai;
mod openrouter;
mod sentry;
mod slack;
mod stripe;
mod telegram;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::{KEY, Mood, Reply, Request};

/// Each type that has a stand-in, with the name of its default secret.
pub const TYPES: [(&str, &str); 20] = [
    ("motion", "MOTION_TOKEN"),
    ("github", "GITHUB_TOKEN"),
    ("slack", "SLACK_BOT_TOKEN"),
    ("notion", "NOTION_TOKEN"),
    ("linear", "LINEAR_TOKEN"),
    ("dropbox", "DROPBOX_TOKEN"),
    ("openai", "OPENAI_API_KEY"),
    ("launchdarkly", "LAUNCHDARKLY_TOKEN"),
    ("anthropic", "ANTHROPIC_API_KEY"),
    ("gemini", "GEMINI_API_KEY"),
    ("openrouter", "OPENROUTER_API_KEY"),
    ("stripe", "STRIPE_SECRET_KEY"),
    ("gitlab", "GITLAB_TOKEN"),
    ("jira", "JIRA_API_TOKEN"),
    ("discord", "DISCORD_BOT_TOKEN"),
    ("telegram", "TELEGRAM_BOT_TOKEN"),
    ("cloudflare", "CLOUDFLARE_API_TOKEN"),
    ("sentry", "SENTRY_AUTH_TOKEN"),
    ("google_workspace", "GOOGLE_WORKSPACE_TOKEN"),
    ("microsoft_graph", "MICROSOFT_GRAPH_TOKEN"),
];

type Answer = Result<Reply, String>;

pub(crate) fn answer(kind: &str, request: &Request, mood: Mood, posted: &mut Vec<Value>) -> Answer {
    require(!request.header("user-agent").is_empty(), "a User-Agent")?;
    let key = sent_key(request);
    let mood = if key.is_empty() || key.ends_with(KEY) { mood } else { Mood::DeadKey };
    match kind {
        "anthropic" => anthropic::answer(request, mood),
        "cloudflare" => cloudflare::answer(request, mood),
        "discord" => discord::answer(request, mood),
        "dropbox" => dropbox::answer(request, mood),
        "gemini" => gemini::answer(request, mood),
        "github" => github::answer(request, mood),
        "gitlab" => gitlab::answer(request, mood),
        "google_workspace" => google_workspace::answer(request, mood),
        "microsoft_graph" => microsoft_graph::answer(request, mood),
        "jira" => jira::answer(request, mood),
        "launchdarkly" => launchdarkly::answer(request, mood),
        "linear" => linear::answer(request, mood),
        "motion" => motion::answer(request, mood),
        "notion" => notion::answer(request, mood),
        "openai" => openai::answer(request, mood),
        "openrouter" => openrouter::answer(request, mood),
        "sentry" => sentry::answer(request, mood),
        "slack" => slack::answer(request, mood, posted),
        "stripe" => stripe::answer(request, mood),
        "telegram" => telegram::answer(request, mood),
        _ => panic!("there is no stand-in for {kind}"),
    }
}

/// What is in the header that has the key, or nothing.
fn sent_key(request: &Request) -> String {
    let sent = ["authorization", "x-goog-api-key"].map(|name| request.header(name)).concat();
    let login = sent.strip_prefix("Basic ").and_then(|pair| BASE64_STANDARD.decode(pair).ok());
    login.and_then(|login| String::from_utf8(login).ok()).unwrap_or(sent)
}

fn require(met: bool, what: &str) -> Result<(), String> {
    met.then_some(()).ok_or_else(|| format!("expected {what}"))
}

fn bearer(request: &Request) -> Result<&str, String> {
    let key = request.header("authorization").strip_prefix("Bearer ");
    key.ok_or_else(|| "expected a Bearer key".into())
}

fn ok(body: Value) -> Reply {
    Reply::json(200, body)
}

fn no_route() -> Answer {
    Err("no such route".into())
}

/// A list of one item, or of none in an empty account.
fn listing(mood: Mood, item: Value) -> Value {
    if mood == Mood::Empty { json!([]) } else { json!([item]) }
}
