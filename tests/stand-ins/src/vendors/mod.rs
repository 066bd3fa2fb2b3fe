//! How each vendor answers. An error is a complaint about the request's form.

mod dropbox;
mod github;
mod launchdarkly;
mod linear;
mod motion;
mod notion;
mod openai;
mod slack;

use serde_json::{Value, json};

use crate::{KEY, Mood, Reply, Request};

/// Each type that has a stand-in, with the name of its default secret.
pub const TYPES: [(&str, &str); 8] = [
    ("motion", "MOTION_TOKEN"),
    ("github", "GITHUB_TOKEN"),
    ("slack", "SLACK_BOT_TOKEN"),
    ("notion", "NOTION_TOKEN"),
    ("linear", "LINEAR_TOKEN"),
    ("dropbox", "DROPBOX_TOKEN"),
    ("openai", "OPENAI_API_KEY"),
    ("launchdarkly", "LAUNCHDARKLY_TOKEN"),
];

type Answer = Result<Reply, String>;

pub(crate) fn answer(kind: &str, request: &Request, mood: Mood, posted: &mut Vec<Value>) -> Answer {
    require(!request.header("user-agent").is_empty(), "a User-Agent")?;
    let key = request.header("authorization");
    let mood = if key.is_empty() || key.ends_with(KEY) { mood } else { Mood::DeadKey };
    match kind {
        "dropbox" => dropbox::answer(request, mood),
        "github" => github::answer(request, mood),
        "launchdarkly" => launchdarkly::answer(request, mood),
        "linear" => linear::answer(request, mood),
        "motion" => motion::answer(request, mood),
        "notion" => notion::answer(request, mood),
        "openai" => openai::answer(request, mood),
        "slack" => slack::answer(request, mood, posted),
        _ => panic!("there is no stand-in for {kind}"),
    }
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
