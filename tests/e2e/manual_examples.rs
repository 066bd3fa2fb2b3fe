//! Every example in the manual is run or validated, as the opening of its block says:
//!
//! - `console` is a transcript. It is run, and `…` in its output stands for anything.
//! - `sh` needs a vendor, a terminal or a server. Its `host` commands are parsed by a test in `cli/`,
//!   and `manual_guides` runs those that a stand-in or a server is enough for.
//! - `json PATH`, `toml PATH` and `text PATH` are files, which later transcripts find in their root.
//! - `json output` and a bare `text` are what the program prints.
//!
//! A setting in a sentence must be one that a schema has, or that the `http` probe takes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::harness::*;
use crate::manual::{schema, validate, validate_at};

/// Their steps build on each other. On other pages each section starts with an empty root.
const GUIDES: [&str; 5] =
    ["watch-a-server", "watch-an-agent", "add-a-probe", "run-a-fleet", "from-healthchecks"];

/// JSON in sentences that is neither a setting nor a request: it comes from a vendor or an agent.
const OTHERS_JSON: [&str; 4] = [r#"{"left":"#, r#"{"status":"#, r#"{"role":"#, r#""type": "text""#];

pub(crate) fn pages() -> Vec<PathBuf> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = files_under(&project.join("docs"));
    pages.push(project.join("README.md"));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages
}

#[test]
fn every_example_in_the_manual_holds() {
    let (mut pages, only) = (pages(), std::env::var("MANUAL_PAGE").ok());
    pages.retain(|page| only.as_ref().is_none_or(|only| page.file_stem().unwrap() == &**only));
    assert!(!pages.is_empty());
    let faults = Vec::from_iter(pages.iter().flat_map(|page| faults_on(page)));
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

#[test]
fn a_setting_in_a_sentence_must_have_a_known_name_and_the_right_type() {
    assert_eq!(check_inline(r#""silence_hours": 4"#), Ok(()));
    for wrong in [r#""silence_hour": 4"#, r#"{"silence_hours": []}"#, r#"{"id": acme}"#] {
        assert!(check_inline(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn a_transcript_must_match_but_for_its_ellipses() {
    let printed = "one\ntwo 2\nthree\n";
    for shown in ["one\ntwo 2\nthree", "one\ntwo …\n…", "…\nthree", "one\n…\ntwo 2\n…"] {
        assert!(matches(shown, printed), "{shown}");
    }
    for shown in ["", "one", "one…three", "…\ntwo 3\n…", "one\ntwo 2\nthree\nfour"] {
        assert!(!matches(shown, printed), "{shown}");
    }
}

fn faults_on(page: &Path) -> Vec<String> {
    let name = page.file_stem().unwrap().to_str().unwrap();
    let markdown = fs::read_to_string(page).unwrap();
    let (mut site, mut faults) = (offline_site(), Vec::new());
    let mut events = Parser::new(&markdown).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let checked = match event {
            Event::Start(Tag::Heading { level: HeadingLevel::H2, .. })
                if !GUIDES.contains(&name) =>
            {
                site = offline_site();
                Ok(())
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(opening))) => {
                check(&site, &opening, &rest_of_block(events.by_ref().map(|(event, _)| event)))
            }
            Event::Code(code) => check_inline(&code),
            _ => Ok(()),
        };
        if let Err(why) = checked {
            let line = markdown[..span.start].matches('\n').count() + 1;
            faults.push(format!("{name}.md:{line}: {why}"));
        }
    }
    faults
}

pub(crate) fn rest_of_block<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let texts = events.map_while(|event| match event {
        Event::Text(text) => Some(text.into_string()),
        _ => None,
    });
    texts.collect()
}

/// Requests go to a proxy that cannot be listening, so no example can reach a real vendor.
pub(crate) fn offline_site() -> Site {
    let mut site = Site::new();
    symlink(HOST, site.path("../bin/host")).unwrap();
    site.variable("PATH", format!("{}:/usr/bin:/bin", site.path("../bin").display()));
    site.variable("ALL_PROXY", "http://127.0.0.1:0");
    // This user's own crontab and timers are no part of any example.
    site.program("crontab", "echo no crontab for you >&2; exit 1");
    site.program("systemctl", "exit 1");
    site
}

fn check(site: &Site, opening: &str, content: &str) -> Result<(), String> {
    let parsed = |language| match language {
        "json" => serde_json::from_str::<Value>(content).map_err(|error| error.to_string()),
        _ => toml::from_str(content).map_err(|error| error.to_string()),
    };
    match Vec::from_iter(opening.split(' '))[..] {
        ["console"] => run_transcript(site, content),
        ["sh"] => {
            let ran = Ran::from(Command::new("bash").args(["-n", "-c", content]).output().unwrap());
            if ran.code == Some(0) { Ok(()) } else { Err(ran.stderr) }
        }
        ["json", "output"] => parsed("json").map(drop),
        [language @ ("json" | "toml"), path] => {
            site.write(path, content);
            validate(schema_of(path)?, &parsed(language)?)
        }
        ["text", path] => {
            site.write(path, content);
            if path.ends_with(".json") { parsed("json").map(drop) } else { Ok(()) }
        }
        ["text" | "rust" | "python" | "yaml"] => Ok(()),
        _ => Err(format!("no test knows what to do with a block of `{opening}`")),
    }
}

fn schema_of(path: &str) -> Result<&str, String> {
    match Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default() {
        "config" => Ok("admin-config"),
        name @ ("connected-integrations"
        | "health"
        | "health-config"
        | "last-run"
        | "policy"
        | "routines") => Ok(name),
        _ => Err(format!(
            "{path} has no schema; if it needs none, open its block with `text {path}`"
        )),
    }
}

/// An object, or members of one. With `…` in it, it shows only a shape.
fn check_inline(code: &str) -> Result<(), String> {
    let is_shape = ["…", "...", "NAME"].iter().any(|gap| code.contains(gap));
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^\{?"\w+": "#).unwrap());
    if !MEMBER.is_match(code) || is_shape || OTHERS_JSON.iter().any(|start| code.starts_with(start))
    {
        return Ok(());
    }
    let object = if code.starts_with('{') { code.into() } else { format!("{{{code}}}") };
    let members: Map<_, _> =
        serde_json::from_str(&object).map_err(|error| format!("`{code}`: {error}"))?;
    static SCHEMAS: LazyLock<[Value; 3]> = LazyLock::new(|| {
        let site = offline_site();
        let api = site.serve(&[]).get("/api/v1/openapi.json").is(200);
        [schema("health-config"), schema("connected-integrations"), api]
    });
    if SCHEMAS.iter().any(|whole| has_members(whole, "", &members))
        || http_probe_takes(members.into())
    {
        return Ok(());
    }
    Err(format!("no schema has `{code}`, nor does the http probe"))
}

/// A probe's settings are in no schema. These may say how the key is sent, or be part of a request.
fn http_probe_takes(members: Value) -> bool {
    let request = merged(json!({"path": "/"}), members.clone());
    [json!({"auth": members}), json!({"read": request})].into_iter().any(|settings| {
        let mut site = offline_site();
        site.list(json!({"id": "api", "type": "http", "base_url": "https://api.example.com", "secret": "API_KEY", "settings": settings}));
        site.host(&["validate"]).code == Some(0)
    })
}

/// Whether an object that is described at or below `pointer` takes all of them.
fn has_members(whole: &Value, pointer: &str, members: &Map<String, Value>) -> bool {
    let takes = |(key, value): (&String, _)| {
        let place = format!("{pointer}/properties/{key}");
        whole.pointer(&place).is_some() && validate_at(whole, &place, value).is_ok()
    };
    let below: Vec<String> = match whole.pointer(pointer) {
        Some(Value::Object(object)) => object.keys().cloned().collect(),
        Some(Value::Array(items)) => (0..items.len()).map(|n| n.to_string()).collect(),
        _ => return false,
    };
    members.iter().all(takes)
        || below.iter().any(|key| has_members(whole, &format!("{pointer}/{key}"), members))
}

fn run_transcript(site: &Site, transcript: &str) -> Result<(), String> {
    let transcript = format!("\n{}\n", transcript.replace("\\\n", ""));
    let steps = Vec::from_iter(transcript.split("\n$ ").skip(1));
    if steps.is_empty() {
        return Err("a transcript has no command".into());
    }
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let mut shell = site.command("/bin/sh");
        shell.current_dir(site.path("")).args(["-c", &format!("exec 2>&1; {command}")]);
        let Ran { code, stdout: printed, .. } = shell.output().unwrap().into();
        // An ellipsis must not hide that it was refused.
        let hides_error = printed.contains("error:") && !shown.contains("error:");
        let is_refused = code == Some(127) || (code == Some(2) && hides_error);
        if is_refused || !matches(shown, &printed) {
            return Err(format!("`{command}` printed\n{printed}"));
        }
    }
    Ok(())
}

pub(crate) fn matches(shown: &str, printed: &str) -> bool {
    let pattern = |line: &str| match line.trim_end() {
        "…" => "(.*\n)*".into(),
        line => regex::escape(line).replace('…', ".*") + " *\n",
    };
    let pattern = String::from_iter(shown.trim_end().lines().map(pattern));
    let printed = String::from_iter(printed.trim_end().lines().map(|line| format!("{line}\n")));
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(&printed)
}
