//! One layer's request, and what its reply must be.

use probehost_sdk::{Finding, Grant, Reply, Request, Settings, Value};

use crate::balance::Balance;
use crate::meaning::Meaning;
use crate::shape::Shape;

pub(crate) struct Step {
    method: String,
    path: String,
    /// Text is sent as it is, and anything else as JSON.
    body: Option<Value>,
    /// With no status, any 2xx.
    expected: Shape,
    max_latency_ms: Option<f64>,
    pub(crate) balance: Option<Balance>,
}

impl Step {
    pub(crate) fn read(settings: &Settings) -> Result<Self, String> {
        settings.only(&[
            "method",
            "path",
            "body",
            "status",
            "contains",
            "json",
            "max_latency_ms",
            "balance",
        ])?;
        let body = settings.value("body").cloned();
        let usual = if body.is_some() { "POST" } else { "GET" };
        let method =
            settings.text("method").map_or(usual.into(), |method| method.to_ascii_uppercase());
        if !["GET", "HEAD", "POST"].contains(&method.as_str()) {
            return Err("method must be GET, HEAD or POST, since probes only read".into());
        }
        let path = settings.text("path").unwrap_or_default();
        if path.contains("${") {
            return Err(
                r#"a path cannot hold ${NAME}. To send the key in it, use "auth": {"path": "/…"}"#
                    .into(),
            );
        }
        Ok(Self {
            method,
            path: format!("/{}", path.trim_start_matches('/')),
            body,
            expected: Shape::read(settings)?,
            balance: settings.section("balance")?.as_ref().map(Balance::read).transpose()?,
            max_latency_ms: settings.number("max_latency_ms")?,
        })
    }

    pub(crate) fn allow(&self, grant: Grant) -> Grant {
        grant.exact(&self.method, &self.path, self.body_text().as_bytes())
    }

    /// The reply, if it is all that was expected.
    pub(crate) fn send(
        &self,
        headers: &[(String, String)],
        meanings: &[Meaning],
    ) -> Result<Reply, Finding> {
        let mut request = Request::new(&self.method, &self.path).body(self.body_text());
        if self.body.as_ref().is_some_and(|body| !body.is_string()) {
            request = request.header("Content-Type", "application/json");
        }
        if self.expected.statuses.iter().any(|status| status / 100 == 3) {
            request = request.stop_at_redirect();
        }
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut reply = request.open()?.finish()?;
        if let Some(finding) = meanings.iter().find_map(|meaning| meaning.of(&reply)) {
            return Err(finding);
        }
        // A web page is a fair answer from a site, but not where JSON is expected.
        // An error page is the service's own, or that of the proxy in front of it.
        if !self.expected.conditions.is_empty() && !matches!(reply.status, 401 | 429 | 500..) {
            reply = reply.unless_web_page()?;
        }
        match self.fault(&reply) {
            Some((finding, evidence)) => Err(reply.shows(finding, &evidence)),
            None => Ok(reply),
        }
    }

    pub(crate) fn too_slow(&self, reply: &Reply) -> Option<Finding> {
        let (took, limit) = (reply.latency_ms(), self.max_latency_ms? as u32);
        (took > limit).then(|| {
            let slow = Finding::warn("slow", format!("It takes longer than {limit} ms to answer."));
            reply.shows(
                slow.passing().remedy("Look at the service's load."),
                &format!("in {took} ms"),
            )
        })
    }

    fn fault(&self, reply: &Reply) -> Option<(Finding, String)> {
        let wrong = |cause, observation: String| {
            Finding::fail(cause, observation)
                .remedy("Look at the service, or correct what the settings expect.")
        };
        let status = reply.status;
        let expected = if self.expected.statuses.is_empty() {
            status / 100 == 2
        } else {
            self.expected.statuses.contains(&status)
        };
        if !expected {
            let finding = match status {
                401 => Finding::unauthorised(),
                403 | 407 | 408 | 429 | 500.. => reply.usual_meaning("make this request"),
                _ => wrong("status", format!("It answers with the unexpected status {status}.")),
            };
            return Some((finding, String::new()));
        }
        if !self.expected.has_text(reply) {
            return Some((
                wrong("content", "Its reply lacks the expected text.".into()),
                "without it".into(),
            ));
        }
        if !self.expected.conditions.is_empty() && reply.0.is_null() {
            return Some((Finding::not_understood(), "with no JSON".into()));
        }
        let unmet = self.expected.unmet(reply)?;
        Some((
            wrong("content", "Its reply is not what is expected.".into()),
            format!("but {unmet}"),
        ))
    }

    fn body_text(&self) -> String {
        match &self.body {
            Some(Value::String(text)) => text.clone(),
            Some(json) => json.to_string(),
            None => String::new(),
        }
    }
}
