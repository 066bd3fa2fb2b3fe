//! Asking a vendor's token route for an access token, in whichever way it wants to be asked.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use http::header::{ACCEPT, AUTHORIZATION};
use probehost_core::grant::Grant;
use probehost_core::integrations::Finding;
use probehost_core::size::KIB;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::{Url, form_urlencoded};

use super::check::{forbidden, unreadable};
use super::oauth::{CLIENT_ID, CLIENT_SECRET, OAuthSettings};
use crate::platform::net::{NetError, Reach, Request};
use crate::platform::secrets::{Secret, SecretName};
use crate::platform::{Context, net};
use crate::sandbox::Origin;

/// What says how one integration gets an access token.
#[derive(Clone, Copy)]
pub(super) struct OAuthContext<'a> {
    pub(super) context: &'a Context,
    pub(super) settings: &'a OAuthSettings,
    /// The integration's key, whose siblings the other secrets are by default.
    pub(super) key: &'a SecretName,
    pub(super) grant: &'a Grant,
    pub(super) origin: &'a Origin,
}

pub(super) struct TokenRoute {
    pub(super) url: Url,
    pub(super) reach: Reach,
    /// It replaces the refresh token on each use.
    pub(super) rotates: bool,
    pub(super) resource: Option<String>,
    pub(super) client_id: Option<Secret>,
    pub(super) client_secret: Option<Secret>,
}

/// Where the client's id and secret go, and what the body is.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Form,
    BasicAndForm,
    BasicAndJson,
}

#[derive(Default)]
pub(super) struct TokenResponse {
    pub(super) status: u16,
    pub(super) is_web_page: bool,
    pub(super) access_token: Option<String>,
    pub(super) refresh_token: Option<String>,
    /// Without the explanation that some vendors put after it.
    pub(super) code: String,
}

/// The `grant_type`, and the fields that go with it.
type Offer<'a> = [(&'a str, &'a str)];

impl TokenRoute {
    /// The one that the entry names, or else the probe's.
    pub(super) fn find(oauth: OAuthContext<'_>) -> Result<Option<Self>, Box<Finding>> {
        let OAuthContext { context, settings, key, grant, origin } = oauth;
        let renewal = grant.renewal.as_ref();
        let (url, reach, rotates) = match (&settings.token_url, renewal) {
            (Some(named), _) => (
                named.url().clone(),
                context.home.reach(named.url(), None).map_err(forbidden)?,
                true,
            ),
            (None, Some(renewal)) => {
                let Origin { base, reach } = origin.for_renewal(grant);
                (base.join(&renewal.path), reach, renewal.rotates)
            }
            (None, None) => return Ok(None),
        };
        let client = |named: &Option<SecretName>, suffixes: [&str; 2]| match named {
            Some(name) => context.secrets.get(name),
            None => suffixes
                .iter()
                .find_map(|end| context.secrets.get(&key.sibling(end)).transpose())
                .transpose(),
        };
        Ok(Some(Self {
            url,
            reach,
            rotates,
            resource: renewal.and_then(|renewal| renewal.resource.clone()),
            client_id: client(&settings.client_id, CLIENT_ID).map_err(unreadable)?,
            client_secret: client(&settings.client_secret, CLIENT_SECRET).map_err(unreadable)?,
        }))
    }

    pub(super) async fn ask(
        &self,
        offer: &Offer<'_>,
        context: &Context,
    ) -> Result<TokenResponse, NetError> {
        let first = self.ask_in(Style::Form, offer, context).await?;
        if self.client_secret.is_none() || !first.may_want_another_style() {
            return Ok(first);
        }
        for style in [Style::BasicAndForm, Style::BasicAndJson] {
            let answer = self.ask_in(style, offer, context).await?;
            if !answer.may_want_another_style() {
                return Ok(answer);
            }
        }
        Ok(first)
    }

    async fn ask_in(
        &self,
        style: Style,
        offer: &Offer<'_>,
        context: &Context,
    ) -> Result<TokenResponse, NetError> {
        let request = self.request(style, offer);
        // A time limit of its own: giving up early on a single-use token would lose its successor.
        let (network, deadline) = (&context.network, Instant::now() + context.time_limit);
        let mut response = match self.rotates {
            true => network.send(&request, deadline, 256 * KIB).await?,
            false => network.send_patiently(&request, deadline, 256 * KIB).await?,
        };
        Ok(TokenResponse::read(response.status().as_u16(), &response.body().await?))
    }

    fn request(&self, style: Style, offer: &Offer<'_>) -> Request {
        let [id, secret] =
            [&self.client_id, &self.client_secret].map(|each| each.as_ref().map(Secret::expose));
        let mut fields = offer.to_vec();
        if style == Style::Form {
            fields.extend(id.map(|id| ("client_id", id)));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
        }
        fields.extend(self.resource.as_deref().map(|resource| ("resource", resource)));
        let (content_type, body) = match style {
            Style::BasicAndJson => {
                ("application/json", json!(BTreeMap::from_iter(fields)).to_string())
            }
            _ => {
                let form =
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
                ("application/x-www-form-urlencoded", form)
            }
        };
        let mut request = Request::post(self.url.clone(), self.reach, content_type, body);
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        if style != Style::Form {
            let pair = STANDARD.encode(format!(
                "{}:{}",
                id.unwrap_or_default(),
                secret.unwrap_or_default()
            ));
            request.headers.extend(
                net::secret_header(&format!("Basic {pair}")).map(|value| (AUTHORIZATION, value)),
            );
        }
        request
    }
}

impl TokenResponse {
    /// JSON, or the form that some routes answer with whatever they are asked for.
    fn read(status: u16, body: &[u8]) -> Self {
        let form = || Value::from_iter(form_urlencoded::parse(body.trim_ascii()).into_owned());
        let fields = serde_json::from_slice(body).unwrap_or_else(|_| form());
        let text = |key: &str| fields[key].as_str().filter(|text| !text.is_empty());
        let error = text("error").or(text("code")).unwrap_or_default();
        Self {
            status,
            is_web_page: body.trim_ascii_start().starts_with(b"<"),
            access_token: text("access_token").map(Into::into),
            refresh_token: text("refresh_token").map(Into::into),
            code: error.split(':').next().unwrap_or_default().into(),
        }
    }

    pub(super) fn rejects_the_token(&self) -> bool {
        let codes = [
            "invalid_grant",
            "invalid_refresh_token",
            "bad_refresh_token",
            "token_revoked",
            "token_expired",
        ];
        codes.contains(&self.code.as_str())
    }

    /// It refused the request before it looked at the token, which is therefore not spent.
    fn may_want_another_style(&self) -> bool {
        matches!(self.status, 400 | 401 | 415) && !self.is_web_page && !self.rejects_the_token()
    }
}
