//! Requests through the host, and the reading of statuses that most vendors share.

use std::fmt::Write;

use crate::glue::probe::probehost::probe::http::Error;
use crate::{Finding, Json, Value, host};

/// A request to the integration's origin. The host attaches the key.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    method: String,
    path: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    stops_at_redirect: bool,
}

impl Request {
    /// `path` starts with `/` and may have a query. Put outside text through [`escape`].
    pub fn new(method: &str, path: impl Into<String>) -> Self {
        let (headers, body) = Default::default();
        Self { method: method.into(), path: path.into(), headers, body, stops_at_redirect: false }
    }

    /// A GET.
    pub fn get(path: impl Into<String>) -> Self {
        Self::new("GET", path)
    }

    /// A POST.
    pub fn post(path: impl Into<String>) -> Self {
        Self::new("POST", path)
    }

    /// A GraphQL query, as [`Grant::graphql`](crate::Grant::graphql) allows.
    ///
    /// ```
    /// # use probehost_sdk::{Request, fake::Host};
    /// let refusal = r#"{"errors": [{"extensions": {"code": "UNAUTHENTICATED"}}]}"#;
    /// Host::new().reply("POST /graphql", 200, refusal).install();
    ///
    /// let reply = Request::graphql("/graphql", "{ viewer { id } }").send().unwrap();
    /// assert_eq!(reply.graphql_data("read its account").unwrap_err().cause, "key-rejected");
    /// ```
    pub fn graphql(path: impl Into<String>, query: &str) -> Self {
        Self::post(path).json(&crate::json!({"query": query}))
    }

    /// Sets a header that the grant declares. `Accept` and `Content-Type` need no declaring.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Makes a redirect the reply, where the host would follow it.
    pub fn stop_at_redirect(self) -> Self {
        Self { stops_at_redirect: true, ..self }
    }

    /// Sets a JSON body.
    pub fn json(self, body: &Value) -> Self {
        self.header("Content-Type", "application/json").body(body.to_string())
    }

    /// Sets a form as the body.
    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        let fields: Vec<_> = fields.iter().map(|(k, v)| format!("{k}={}", escape(v))).collect();
        self.header("Content-Type", "application/x-www-form-urlencoded").body(fields.join("&"))
    }

    /// Sends the request and reads the whole reply. A web page is not an API's reply, whatever
    /// its status, so it ends the check as `unknown`.
    pub fn send(self) -> Result<Reply, Finding> {
        self.open()?.finish()?.unless_web_page()
    }

    /// Sends the request, and leaves the body to be read in pieces.
    pub fn open(self) -> Result<Stream, Finding> {
        let label = format!("{} {}", self.method, self.path);
        match host::send(
            &self.method,
            &self.path,
            &self.headers,
            &self.body,
            self.stops_at_redirect,
        ) {
            Ok(response) => Ok(Stream { label, response }),
            Err(error) => Err(no_answer(&label, error)),
        }
    }
}

/// A reply whose body has not been read yet.
pub struct Stream {
    label: String,
    response: host::Response,
}

impl Stream {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.response.status()
    }

    /// A header's value.
    pub fn header(&self, name: &str) -> Option<String> {
        self.response.header(name)
    }

    /// The next piece of the body, or `None` at its end.
    pub fn read(&mut self) -> Result<Option<Vec<u8>>, Finding> {
        let piece = self.response.read().map_err(|error| no_answer(&self.label, error))?;
        Ok((!piece.is_empty()).then_some(piece))
    }

    /// Reads the rest of the body.
    pub fn finish(mut self) -> Result<Reply, Finding> {
        let mut body = Vec::new();
        while let Some(piece) = self.read()? {
            body.extend(piece);
        }
        Ok(self.with_body(&body))
    }

    pub(crate) fn with_body(self, body: &[u8]) -> Reply {
        let body = String::from_utf8_lossy(body).into_owned();
        let json = serde_json::from_str(body.trim_start_matches('\u{feff}')).unwrap_or_default();
        Reply { status: self.status(), json: Json(json), body, stream: self }
    }
}

/// A whole reply. It dereferences to its [`Json`], which is `null` if the body is not JSON.
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The body as text.
    pub body: String,
    json: Json,
    stream: Stream,
}

impl Reply {
    /// A header's value.
    pub fn header(&self, name: &str) -> Option<String> {
        self.stream.header(name)
    }

    /// How long the headers took to arrive.
    pub fn latency_ms(&self) -> u32 {
        self.stream.response.latency_ms()
    }

    /// When the server's certificate runs out, in seconds since 1970.
    pub fn certificate_expiry(&self) -> Option<i64> {
        self.stream.response.certificate_expiry()
    }

    /// Whether the body has a phrase, in any letter case. Give the phrase in lower case.
    pub fn mentions(&self, phrase: &str) -> bool {
        self.body.to_ascii_lowercase().contains(phrase)
    }

    /// The request and its status, such as `GET /user answered 401`.
    pub fn evidence(&self) -> String {
        format!("{} answered {}", self.stream.label, self.status)
    }

    /// Gives a finding this reply as its evidence, with the vendor's error code if there is one.
    /// Vendors' messages are best left out: some echo part of the key.
    pub fn shows(&self, finding: Finding, code: &str) -> Finding {
        finding.detail(format!("{} {code}", self.evidence()).trim_end())
    }

    /// What the status usually means, where the request was an attempt to do `action`.
    pub fn usual_meaning(&self, action: &str) -> Finding {
        // Proxies and firewalls refuse requests too, but not in JSON and not as OAuth does.
        let challenge = self.header("WWW-Authenticate").map(|value| value.to_ascii_lowercase());
        let from_api =
            self.json.0.is_object() || challenge.as_ref().is_some_and(|c| c.contains("bearer"));
        match self.status {
            401 if from_api || challenge.is_none() => Finding::unauthorised(),
            403 if from_api => Finding::not_allowed(action),
            429 => Finding::rate_limited(),
            500..=599 => Finding::server_fault(),
            _ => Finding::not_understood(),
        }
    }

    /// The reply if its status is 2xx, and otherwise its [usual meaning](Self::usual_meaning).
    pub fn success(self, action: &str) -> Result<Self, Finding> {
        match self.status {
            200..=299 => Ok(self),
            _ => Err(self.shows(self.usual_meaning(action), "")),
        }
    }

    /// The `data` of a GraphQL reply, whose errors may come under any status. They are read by
    /// the `extensions.code` that most servers use.
    pub fn graphql_data(self, action: &str) -> Result<Json, Finding> {
        if self.list("/errors").unwrap_or_default().is_empty() {
            return self.success(action)?.value("/data").cloned().map(Json);
        }
        let code = self.find("/errors/0/extensions/code").unwrap_or("errors");
        let finding = match code {
            "UNAUTHENTICATED" => Finding::key_rejected(),
            "FORBIDDEN" => Finding::not_allowed(action),
            "RATE_LIMITED" | "THROTTLED" => Finding::rate_limited(),
            "INTERNAL_SERVER_ERROR" => Finding::server_fault(),
            _ => self.usual_meaning(action),
        };
        Err(self.shows(finding, &format!("with {code}")))
    }

    /// Refuses an HTML page, which comes from a proxy or a sign-in wall and not from an API.
    pub fn unless_web_page(self) -> Result<Self, Finding> {
        match self.body.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with('<') {
            true => Err(self.shows(Finding::not_understood(), "with a web page")),
            false => Ok(self),
        }
    }
}

impl std::ops::Deref for Reply {
    type Target = Json;

    fn deref(&self) -> &Json {
        &self.json
    }
}

fn no_answer(label: &str, error: Error) -> Finding {
    let (observation, detail) = match error {
        Error::Timeout => ("It did not answer in time.", "timed out".into()),
        Error::Unreachable(why) => ("It could not be reached.", why),
        Error::Denied(why) => ("The probe made a request that it is not allowed.", why),
        Error::Other(why) => ("Its reply could not be read.", why),
    };
    Finding::unknown(observation)
        .detail(format!("{label}: {detail}"))
        .remedy("Check this machine's network and the vendor's status page.")
}

/// Percent-encodes text for one path segment or one query value.
///
/// ```
/// assert_eq!(probehost_sdk::escape("a b&c"), "a%20b%26c");
/// ```
pub fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut out, byte| {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
        out
    })
}
