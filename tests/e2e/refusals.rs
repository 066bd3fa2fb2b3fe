//! What destinations say when they refuse a message, or a part of one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::json;
use stand_ins::{KEY, Mood, Reply, Server};

use crate::harness::*;

/// A mail server that knows nobody called `gone`. Gives its port, and each line that it is sent.
fn mail_server() -> (u16, mpsc::Receiver<String>) {
    let (listener, (heard, lines)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (reader, mut in_message) = (BufReader::new(stream.try_clone().unwrap()), false);
            let _ = stream.write_all(b"220 ready\r\n");
            for line in reader.lines().map_while(Result::ok) {
                let answer = match line.as_str() {
                    "." => "250 queued\r\n",
                    _ if in_message => "",
                    "DATA" => "354 go on\r\n",
                    _ if line.starts_with("RCPT TO:<gone") => "550 no such user\r\n",
                    _ => "250 ok\r\n",
                };
                in_message = line == "DATA" || (in_message && line != ".");
                let _ = (heard.send(line), stream.write_all(answer.as_bytes()));
            }
        }
    });
    (port, lines)
}

#[test]
fn one_wrong_recipient_stops_no_other_and_is_named() {
    let ((mut site, github), (port, heard)) = (Site::watching("github"), mail_server());
    let to = ["gone@example.com", "ops@example.com"];
    site.set(json!({"notifiers": [{"type": "email", "host": "127.0.0.1", "port": port, "from": "monitor@acme.example", "to": to}]}));
    github.set(Mood::DeadKey);
    assert_has(&site.try_run(0).exits(1).stderr, &["gone@example.com", "no such user"]);
    let conversation = Vec::from_iter(heard.try_iter()).join("\n");
    assert_has(
        &conversation,
        &["EHLO acme.example", "RCPT TO:<ops@example.com>\nDATA", "has stopped working"],
    );

    assert_eq!(site.run(30).alerts(), SILENCE);
    github.set(Mood::Healthy);
    site.try_run(60);
    assert_has(&Vec::from_iter(heard.try_iter()).join("\n"), &["working normally again"]);
}

#[test]
fn a_nested_reason_for_a_refusal_is_shown() {
    let server = Server::start(|request| {
        Reply::json(
            400,
            match request.path.as_str() {
                "/teams" => {
                    json!({"error": {"code": "WorkflowTriggerIsNotEnabled", "message": "The flow is off"}})
                }
                "/v2/enqueue" => {
                    json!({"message": "Event object is invalid", "errors": ["Length of 'routing_key' is incorrect"]})
                }
                _ => {
                    json!({"description": "group chat was upgraded", "parameters": {"migrate_to_chat_id": -1007}})
                }
            },
        )
    });
    let mut site = Site::new();
    site.secret("PAGERDUTY_ROUTING_KEY", KEY);
    site.secret("TELEGRAM_BOT_TOKEN", KEY);
    site.set(json!({"notifiers": [
        {"type": "teams", "url": format!("{}/teams", server.url())},
        {"type": "pagerduty", "base_url": server.url()},
        {"type": "telegram", "chat_id": 1, "base_url": server.url()},
    ]}));
    let said = site.host(&["alerts", "test"]).exits(1).stdout;
    assert_has(
        &said,
        &[
            "IsNotEnabled: The flow is off",
            "invalid: Length of 'routing_key'",
            "chat_id is now -1007",
        ],
    );
}
