//! A running `host serve`, and a plain HTTP client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::harness::*;

pub(crate) struct Serving {
    process: Running,
    pub(crate) address: String,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Answer {
    /// The body of one that must have this status.
    #[track_caller]
    pub(crate) fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap_or(Value::String(self.body))
    }
}

impl Site {
    /// One of a single root's issued keys, such as `accessKey`.
    pub(crate) fn issued(&self, name: &str) -> String {
        text(&self.host(&["keys"]).exits(0).json()[name]).into()
    }
    /// Serves on a free loopback port.
    pub(crate) fn serve(&self, arguments: &[&str]) -> Serving {
        let mut command = self.command(HOST);
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(arguments);
        let mut process =
            Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address =
            line.trim().strip_prefix("Serving at http://").expect("it did not start").into();
        Serving { process, address }
    }
}

impl Serving {
    pub(crate) fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub(crate) fn request(&self, line: &str, headers: &str, body: &str) -> Answer {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let host = if headers.contains("Host:") {
            String::new()
        } else {
            format!("Host: {}\r\n", self.address)
        };
        let request = format!(
            "{line} HTTP/1.0\r\n{host}{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        // The server may answer and close before it has read all of a request that it refuses.
        let mut reply = Vec::new();
        let _ = (stream.write_all(request.as_bytes()), stream.read_to_end(&mut reply));
        let reply = String::from_utf8(reply).unwrap();
        let (head, body) =
            reply.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no answer to {line}"));
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        self.request(&format!("GET {path}"), "", "")
    }

    pub(crate) fn get_with(&self, key: &str, path: &str) -> Answer {
        self.request(&format!("GET {path}"), &format!("Authorization: Bearer {key}\r\n"), "")
    }

    /// Sends JSON, or with null nothing. It waits out the limit on the rate.
    pub(crate) fn call(&self, key: &str, line: &str, body: Value) -> Answer {
        let headers = format!(
            "X-Api-Key: {key}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        );
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut answer = None;
        wait_until("it is within the rate", || {
            answer.insert(self.request(line, &headers, &body)).status != 429
        });
        answer.unwrap()
    }

    pub(crate) fn ask(&self, key: &str, line: &str) -> Answer {
        self.call(key, line, Value::Null)
    }

    /// Calls a tool over HTTP. `path` is `/mcp` and any query.
    pub(crate) fn tool(&self, key: &str, path: &str, name: &str, arguments: Value) -> Answer {
        let params = serde_json::json!({"name": name, "arguments": arguments});
        let call = serde_json::json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        self.call(key, &format!("POST {path}"), call)
    }

    /// Waits until the status that a key opens meets a condition, and gives it.
    #[track_caller]
    pub(crate) fn status_when(&self, key: &str, what: &str, met: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        wait_until(what, || {
            std::thread::sleep(std::time::Duration::from_millis(60));
            status = serde_json::from_str(&self.get_with(key, "/api/v1/status").body)
                .unwrap_or_default();
            met(&status)
        });
        status
    }

    #[track_caller]
    pub(crate) fn after_a_cycle(&self, key: &str) -> Value {
        self.status_when(key, "a cycle has run", |status| status["runAt"].is_string())
    }

    pub(crate) fn ask_to_stop(&self) {
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
    }

    /// Sends SIGTERM, and expects a clean stop.
    #[track_caller]
    pub(crate) fn stop(mut self) {
        self.ask_to_stop();
        assert_eq!(self.process.0.wait().unwrap().code(), Some(0));
    }
}
