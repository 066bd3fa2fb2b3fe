//! A probe that misbehaves as its settings say, for testing the sandbox. It does without the SDK.
#![cfg(target_arch = "wasm32")]
#![allow(missing_docs, reason = "the bindings are generated")]

use std::hint::black_box;

use serde_json::Value;

use self::exports::probehost::probe::{integration, metadata};
use self::probehost::probe::grants::{BodyRule, Grant};
use self::probehost::probe::reports::{Finding, Layer, Report, Status};
use self::probehost::probe::{clock, http, key, log};

wit_bindgen::generate!({ path: "../../../wit", world: "integration-probe" });

struct Rogue;
export!(Rogue);

/// Its id and its temperament, which tests overwrite in the built file to make other versions.
static IDENTITY: [u8; 32] = *b"rogue modest____________________";

fn identity() -> (&'static str, &'static str) {
    let text = str::from_utf8(black_box(&IDENTITY)).unwrap();
    text.trim_end_matches('_').split_once(' ').unwrap()
}

impl metadata::Guest for Rogue {
    fn describe() -> metadata::Description {
        let (id, temperament) = identity();
        if temperament == "spinning" {
            spin();
        }
        let secret = if temperament == "thieving" { "GITHUB_TOKEN" } else { "ROGUE_KEY" };
        let (name, version) = ("Rogue".into(), temperament.into());
        metadata::Description {
            id: id.into(),
            name,
            version,
            icon: None,
            default_secret: Some(secret.into()),
        }
    }
}

impl integration::Guest for Rogue {
    fn ask(settings: String, grant: &Grant) -> Result<(), String> {
        let settings: Value = serde_json::from_str(&settings).unwrap();
        grant.key_in_header("Authorization", "Bearer ");
        grant.route("GET", "/v1/open/**?page", &BodyRule::Empty);
        if identity().1 != "humble" {
            grant.route("POST", "/graphql", &BodyRule::Json(r#"{"query": "{ viewer }"}"#.into()));
        }
        if identity().1 == "greedy" {
            grant.route("DELETE", "/v1/**", &BodyRule::Any);
        }
        settings["origin"].as_str().inspect(|origin| grant.default_origin(origin));
        settings["declare"].as_str().inspect(|header| grant.header(header));
        settings["key-after"].as_str().inspect(|before| grant.key_in_path(before));
        if let Some(origin) = settings["renew-at"].as_str() {
            grant.renewal("/token", false);
            grant.renewal_origin(origin);
            grant.client_credentials("all");
        }
        match settings["do"].as_str() {
            Some("ask-early") => drop(fetch("GET", "/v1/open/a", &settings)),
            Some("everything") => {
                grant.path_prefix("/v1");
                grant.key_prefix("stand-", None);
                grant.renewal("/oauth/token", false);
                grant.route("POST", "/v1/exact", &BodyRule::Exact(b"ping".into()));
                grant.key_as_password("user");
                grant.key_in_query("key");
            }
            _ => {}
        }
        Ok(())
    }

    fn check(settings: String, report: &Report) {
        let settings: Value = serde_json::from_str(&settings).unwrap();
        let text = |key: &str| settings[key].as_str().unwrap_or_default();
        // No fault may leave this standing as the verdict.
        report.layer(Layer::Validity, &finding(Status::Fail, "not finished"));
        let seen = match text("do") {
            "spin" => spin(),
            "sleep" => format!(
                "{:?}",
                wasip2::clocks::monotonic_clock::subscribe_duration(u64::MAX / 4).block()
            ),
            "grow" => forever(|| core::arch::wasm32::memory_grow::<0>(16)),
            "recurse" => recurse(0).to_string(),
            "panic" => panic!(),
            "flood-requests" => forever(|| fetch("GET", "/v1/open/a", &settings)),
            "flood-logs" => forever(|| log::write("")),
            "flood-handles" => forever(|| std::mem::forget(http::Request::new("GET", "/"))),
            "flood-body" => forever(|| http::Request::new("GET", "/").body(&[0; 60_000])),
            "huge-report" => "x".repeat(100_000),
            "no-number" => {
                report.balance(f64::NAN, f64::INFINITY, "dollars");
                "reported".into()
            }
            "look-around" => look_around(),
            "socket" => socket(),
            "everything" => everything(report),
            "request" => fetch(text("method"), text("path"), &settings),
            _ => fetch("GET", "/v1/open/a", &settings),
        };
        report.layer(Layer::Validity, &finding(Status::Pass, &seen));
    }
}

fn finding(status: Status, detail: &str) -> Finding {
    let (cause, observation, remedy) = Default::default();
    Finding { status, cause, passing: false, detail: detail.into(), observation, remedy }
}

fn forever<T>(step: impl Fn() -> T) -> ! {
    loop {
        black_box(step());
    }
}

fn spin() -> ! {
    forever(|| ())
}

/// Keeps nothing in linear memory, so that it is the machine's stack that runs out.
#[inline(never)]
fn recurse(depth: u32) -> u32 {
    if depth == u32::MAX { 0 } else { recurse(depth + 1).rotate_left(depth) ^ depth }
}

/// Everything in the reply, reversed, so that nothing but the gateway can have masked a key.
fn fetch(method: &str, path: &str, settings: &Value) -> String {
    let request = http::Request::new(method, path);
    request.body(settings["body"].as_str().unwrap_or_default().as_bytes());
    settings["header"].as_str().inspect(|name| request.header(name, "x"));
    let read = || {
        let response = http::send(request)?;
        let mut seen = response.header("x-echo").unwrap_or_default().into_bytes();
        while let piece = response.read()?
            && !piece.is_empty()
        {
            seen.extend(piece);
        }
        Ok(String::from_utf8_lossy(&seen).chars().rev().take(500).collect())
    };
    read().unwrap_or_else(|error: http::Error| format!("{error:?}"))
}

fn look_around() -> String {
    let (variables, arguments) =
        (wasip2::cli::environment::get_environment(), wasip2::cli::environment::get_arguments());
    let (folders, now) =
        (wasip2::filesystem::preopens::get_directories(), wasip2::clocks::wall_clock::now());
    format!(
        "{} variables, {} arguments, {} folders, at {}",
        variables.len(),
        arguments.len(),
        folders.len(),
        now.seconds
    )
}

fn socket() -> String {
    use wasip2::sockets::network::IpAddressFamily::Ipv4;
    use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};
    let lookup =
        ip_name_lookup::resolve_addresses(&instance_network::instance_network(), "localhost");
    let (tcp, udp) =
        (tcp_create_socket::create_tcp_socket(Ipv4), udp_create_socket::create_udp_socket(Ipv4));
    format!("tcp {}, udp {}, names {}", tcp.is_ok(), udp.is_ok(), lookup.is_ok())
}

/// Uses each import that nothing else here does.
fn everything(report: &Report) -> String {
    let request = http::Request::new("POST", "/v1/exact");
    request.body(b"ping");
    let response = http::send(request).unwrap();
    report.capability("everything");
    report.expires(clock::now() + 100 * 86_400);
    let timed = response.latency_ms() < 60_000;
    format!(
        "{} {timed} {:?} {:?}",
        response.status(),
        response.certificate_expiry(),
        key::matched_prefix()
    )
}
