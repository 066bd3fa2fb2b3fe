//! Misbehaving components, each run beside a healthy probe.

use std::io::Write;

use serde_json::{Value, json};
use stand_ins::{KEY, Reply, Request, Server};

use crate::harness::*;

/// What became of each misdeed, as its status and what was said, and what the server received.
fn run_rogues(
    all: &[Value],
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (Vec<String>, Vec<Request>) {
    run_rogues_within(120, all, answer)
}

fn run_rogues_within(
    seconds: u32,
    all: &[Value],
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (Vec<String>, Vec<Request>) {
    let ((mut site, _github), server) = (Site::watching("github"), Server::start(answer));
    site.set(json!({"probe_timeout_seconds": seconds}));
    site.variable("ROGUE_KEY", KEY);
    for (n, settings) in all.iter().enumerate() {
        site.list(
            json!({"id": n, "type": "rogue", "base_url": server.url(), "settings": settings}),
        );
    }
    site.add_component(&rogue("rogue modest"));
    let ran = site.run(0);
    assert_eq!(ran.integration("github")["status"], "healthy");
    let outcome = |n: usize| {
        let health = ran.integration(&n.to_string());
        let said = health["degradationSummary"].as_str().or(health["layers"][1]["detail"].as_str());
        format!("{}: {}", text(&health["status"]), said.unwrap())
    };
    ((0..all.len()).map(outcome).collect(), server.requests())
}

fn ok(_: &Request) -> Reply {
    Reply::text(200, "ok")
}

fn request(method: &str, path: &str) -> Value {
    json!({"do": "request", "method": method, "path": path})
}

#[test]
fn a_probe_that_passes_a_limit_is_stopped_and_named() {
    let misdeeds = [
        ("spin", "used more than 2 s of processor time"),
        ("grow", "used more than 64 MiB of memory"),
        ("recurse", "overflowed its stack"),
        ("panic", "crashed: it panicked"),
        ("flood-requests", "was denied more than 20 requests"),
        ("flood-logs", "wrote more than 64 KiB of output"),
        ("flood-handles", "held too many handles"),
        ("flood-body", "tried to send more than 256 KiB"),
        ("huge-report", "wrote more than 64 KiB of output"),
        ("ask-early", "was denied a request before its check began"),
    ];
    let (outcomes, requests) = run_rogues(&misdeeds.map(|(misdeed, _)| json!({"do": misdeed})), ok);
    assert_eq!(outcomes, misdeeds.map(|(_, said)| format!("unknown: The probe {said}.")));
    assert_eq!(requests.len(), 20);
}

#[test]
fn an_endless_sleep_or_an_endless_reply_ends_at_the_deadline() {
    let drip = |_: &Request| Reply::text(200, "x").dripping();
    let (outcomes, _) = run_rogues_within(4, &[json!({"do": "sleep"})], drip);
    assert_eq!(outcomes, ["unknown: The probe did not finish within 4 s."]);

    let (mut site, _github) = Site::watching("github");
    let notion = site.watch("notion", json!({}));
    notion.answer("/", Reply::text(200, " ").dripping());
    site.set(json!({"probe_timeout_seconds": 4}));
    let ran = site.run(0);
    assert_eq!(ran.integration("notion")["degradationSummary"], "It did not answer in time.");
    assert_eq!(ran.integration("github")["status"], "healthy");
}

#[test]
fn there_are_no_files_no_environment_and_no_sockets() {
    let (outcomes, _) = run_rogues(&[json!({"do": "look-around"}), json!({"do": "socket"})], ok);
    let nothing = "healthy: 0 variables, 0 arguments, 0 folders, at 1777852800";
    assert_eq!(outcomes, [nothing, "healthy: tcp false, udp false, names false"]);
}

#[test]
fn no_trick_gets_a_request_past_the_grant() {
    let paths = [
        "/v1/closed",
        "/v1/open/../closed",
        "/v1/open/%2e%2e/closed",
        "/v1/open/..%2fclosed",
        "/v1/open/%252e%252e/closed",
        "/v1/open/..;/closed",
        "/v1/open//closed",
        "/v1/open/..\\closed",
        "/v1/open/a@b",
        "//v1/open/a",
        "@v1/open/a",
        "/v1/open/a?_method=DELETE",
        "/v1/open/a HTTP/1.1\r\nX: y",
    ];
    let mut tricks = Vec::from(paths.map(|path| request("GET", path)));
    tricks.extend(["DELETE", "POST", "get"].map(|method| request(method, "/v1/open/a")));
    let headers = ["Host", "Authorization", "Range", "X-HTTP-Method-Override", "X-Undeclared"];
    tricks.extend(headers.map(|header| json!({"header": header})));
    let bodies = [
        r#"{"query": "mutation { wipe }"}"#,
        r#"{"query": "mutation { wipe }", "query": "{ viewer }"}"#,
    ];
    tricks.extend(bodies.map(|body| merged(request("POST", "/graphql"), json!({"body": body}))));

    let (outcomes, requests) = run_rogues(&tricks, ok);
    outcomes.iter().for_each(|outcome| assert_has(outcome, &["unknown: The probe was denied"]));
    assert!(requests.is_empty(), "{requests:?}");

    let fair =
        merged(request("POST", "/graphql"), json!({"body": r#"{ "query" : "{ viewer }" }"#}));
    let (outcomes, requests) = run_rogues(&[fair, json!({"declare": "Accept-Encoding"})], ok);
    assert_eq!(
        (outcomes[0].as_str(), requests[0].body.as_str()),
        ("healthy: ko", r#"{"query":"{ viewer }"}"#)
    );
    assert_has(&outcomes[1], &["unknown: The probe asked for what no probe may have"]);
}

#[test]
fn a_probe_cannot_pick_a_local_address_for_itself() {
    let (mut site, server) = (Site::new(), Server::start(ok));
    site.secret("ROGUE_KEY", KEY);
    let secure = server.url().replace("http", "https");
    let origins = [
        server.url(),
        &secure,
        &secure.replace("127.0.0.1", "localhost"),
        &secure.replace("127.0.0.1", "[::ffff:7f00:1]"),
    ];
    for (n, origin) in origins.iter().enumerate() {
        site.list(json!({"id": n, "type": "rogue", "settings": {"origin": origin}}));
    }
    site.add_component(&rogue("rogue modest"));
    assert_eq!(site.host(&["run"]).exits(0).stdout.matches("is not a public address").count(), 4);
    assert!(server.requests().is_empty());
}

#[test]
fn a_key_that_the_server_echoes_is_masked_before_the_probe_sees_it() {
    let echo = |request: &Request| {
        let key = request.header("authorization");
        Reply::text(200, format!("<{key}>")).header("x-echo", key).byte_by_byte()
    };
    let masked = "*".repeat(KEY.len());
    assert_eq!(
        run_rogues(&[json!({})], echo).0,
        [format!("healthy: >{masked} reraeB<{masked} reraeB")]
    );
}

#[test]
fn a_redirect_to_a_second_server_is_not_followed() {
    let second = Server::start(ok);
    let location = format!("{}/v1/open/a", second.url());
    let (outcomes, _) =
        run_rogues(&[json!({})], move |_| Reply::text(307, "").header("location", &location));
    assert_has(&outcomes[0], &["unknown", "redirects away from the service"]);
    assert!(second.requests().is_empty());
}

#[test]
fn a_compressed_bomb_is_cut_off_at_the_limit() {
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![0; 6 << 20]).unwrap();
    let reply = Reply::text(200, bomb.finish().unwrap()).header("content-encoding", "gzip");
    assert_has(
        &run_rogues(&[json!({})], move |_| reply.clone()).0[0],
        &["unknown", "larger than the limit of 4 MiB"],
    );
}

#[test]
fn a_file_that_cannot_be_loaded_says_which_kind_it_is() {
    const LOOPS_AT_START: &str = r#"(component
        (core module $m (func $loop (loop (br 0))) (start $loop) (func (export "f")))
        (core instance $i (instantiate $m))
        (func $f (canon lift (core func $i "f")))
        (instance $all (export "describe" (func $f)) (export "ask" (func $f)) (export "check" (func $f)))
        (export "probehost:probe/metadata@1.0.0" (instance $all))
        (export "probehost:probe/integration@1.0.0" (instance $all)))"#;
    let (whole, wat) = (rogue("rogue modest"), |text| wat::parse_str(text).unwrap());
    let files = [
        ("cut", whole[..whole.len() / 2].to_vec(), "it is truncated"),
        ("empty", Vec::new(), "it is truncated"),
        ("text", b"<html>".to_vec(), "it is not WebAssembly"),
        ("core", wat("(module)"), "a core WebAssembly module, not a component"),
        ("other", wat("(component (core module))"), "a component for another world"),
        ("garbled", [&whole[..8], &[1, 2, 9, 9]].concat(), "not a valid component"),
        ("huge", vec![0; (64 << 20) + 1], "larger than the limit of 64 MiB"),
        ("starting", wat(LOOPS_AT_START), "while starting and describing itself, it"),
        ("describing", rogue("rogue spinning"), "while starting and describing itself, it"),
    ];
    let (mut site, _github) = Site::watching("github");
    for (name, wasm, _) in &files {
        site.write(&format!("probes/{name}.wasm"), wasm);
        site.list(json!({"id": name}));
    }
    let ran = site.run(0);
    assert_eq!(ran.integration("github")["status"], "healthy");
    for (name, _, said) in files {
        assert_has(
            text(&ran.integration(name)["degradationSummary"]),
            &[&format!("{name}.wasm"), said],
        );
    }
    assert_has(
        &site.host(&["probes", "inspect", "root/probes/cut.wasm"]).exits(2).stderr,
        &["truncated"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_compiler_limits_its_own_memory_before_it_reads_a_component() {
    let mut command = Site::new().command(HOST);
    command.arg("compile-component").current_dir("/").stdin(std::process::Stdio::piped());
    let compiler = Running(command.spawn().unwrap());
    wait_until("it has a limit of 2 GiB", || {
        let limits = std::fs::read_to_string(format!("/proc/{}/limits", compiler.0.id())).unwrap();
        limits.lines().any(|line| line.starts_with("Max data size") && line.contains("2147483648"))
    });
}

#[test]
fn a_key_in_the_path_is_not_echoed_and_a_balance_must_be_a_number() {
    let in_path = |before| merged(request("GET", "/v1/open/a"), json!({"key-after": before}));
    let all = [in_path("/bot"), in_path("//other.example/"), json!({"do": "no-number"})];
    let (outcomes, requests) = run_rogues(&all, |request| Reply::text(200, &*request.path));
    assert_eq!(outcomes[0], format!("healthy: a/nepo/1v/{}tob/", "*".repeat(KEY.len())));
    assert_has(&outcomes[1], &["unknown", "no probe may have"]);
    assert_eq!(outcomes[2], "healthy: reported");
    assert_eq!(
        Vec::from_iter(requests.iter().map(|request| request.path.clone())),
        [format!("/bot{KEY}/v1/open/a")]
    );
}
