//! Replies from a file in place of a network, for trying out a probe.

use http::header::{HeaderMap, HeaderName, HeaderValue};

use super::Request;
use crate::platform::input::{FromNode, InputError, Node};

/// One entry of a replies file.
pub(crate) struct Canned {
    /// Such as `GET /items`. Without a query it matches any.
    request: String,
    /// Text that the request's body must hold.
    when_body_has: String,
    status: http::StatusCode,
    headers: HeaderMap,
    body: String,
}

impl FromNode for Canned {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        node.only_keys(&["request", "when_body_has", "status", "headers", "body"])?;
        let request = node.field("request")?;
        let status =
            node.get("status")?.map_or(Ok(200.0), |status| status.number(100.0..=599.0))?;
        let mut headers = HeaderMap::new();
        for header in node.get("headers")?.map(Node::members).transpose()?.into_iter().flatten() {
            let (name, value) =
                (HeaderName::try_from(header.key()), HeaderValue::from_str(header.text()?));
            headers.extend([name
                .ok()
                .zip(value.ok())
                .ok_or_else(|| header.error("this is not a valid header"))?]);
        }
        let body = node.get("body")?.map(|body| match body.to_json() {
            serde_json::Value::String(text) => text,
            json => json.to_string(),
        });
        Ok(Self {
            request: request.ok_or_else(|| {
                node.error(r#"a reply needs a request. Example: "request": "GET /me""#)
            })?,
            when_body_has: node.field("when_body_has")?.unwrap_or_default(),
            status: http::StatusCode::from_u16(status as u16).unwrap_or_default(),
            headers,
            body: body.unwrap_or_default(),
        })
    }
}

/// The first reply that fits.
pub(super) fn answer(replies: &[Canned], request: &Request) -> Option<reqwest::Response> {
    let plain = format!("{} {}", request.method, request.url.path());
    let full = format!("{plain}?{}", request.url.query().unwrap_or_default());
    let body = String::from_utf8_lossy(&request.body);
    let reply = replies.iter().find(|reply| {
        [&plain, &full].contains(&&reply.request) && body.contains(&reply.when_body_has)
    })?;
    let mut response = http::Response::new(reply.body.clone());
    (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers.clone());
    Some(response.into())
}
