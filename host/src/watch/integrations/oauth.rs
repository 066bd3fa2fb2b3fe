//! Trading the operator's OAuth refresh token for an access token, outside the sandbox.

use probehost_core::base_url::BaseUrl;
use probehost_core::integrations::{Finding, LayerStatus};
use probehost_core::words;

use super::check::{Checker, unreadable};
use super::token_route::{OAuthContext, TokenResponse, TokenRoute};
use crate::platform::input::{FromNode, InputError, Node, Source};
use crate::platform::net::NetError;
use crate::platform::secrets::{Secret, SecretName, Secrets};
use crate::store::{Document, Store};

pub(super) const CLIENT_ID: [&str; 2] = ["CLIENT_ID", "APP_KEY"];
pub(super) const CLIENT_SECRET: [&str; 2] = ["CLIENT_SECRET", "APP_SECRET"];

/// An entry's `oauth` object. Each secret defaults to a sibling of the integration's key.
#[derive(Clone, Debug, Default)]
pub(crate) struct OAuthSettings {
    pub(super) refresh_token: Option<SecretName>,
    pub(super) client_id: Option<SecretName>,
    pub(super) client_secret: Option<SecretName>,
    pub(super) token_url: Option<BaseUrl>,
    /// The client's id and secret alone are traded.
    pub(super) is_client_only: bool,
    pub(super) scope: Option<String>,
    pub(super) audience: Option<String>,
}

impl FromNode for OAuthSettings {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        node.only_keys(&[
            "refresh_token",
            "client_id",
            "client_secret",
            "token_url",
            "grant",
            "scope",
            "audience",
        ])?;
        let is_client_only = |grant: Node<'_>| match grant.text()?.to_lowercase().as_str() {
            "client_credentials" => Ok(true),
            "refresh_token" => Ok(false),
            _ => {
                Err(grant.expected("refresh_token or client_credentials", "\"client_credentials\""))
            }
        };
        Ok(Self {
            refresh_token: node.field("refresh_token")?,
            client_id: node.field("client_id")?,
            client_secret: node.field("client_secret")?,
            token_url: node.field("token_url")?,
            is_client_only: node.get("grant")?.map_or(Ok(false), is_client_only)?,
            scope: node.field("scope")?,
            audience: node.field("audience")?,
        })
    }
}

pub(super) fn default_refresh_token(key: &SecretName) -> SecretName {
    key.sibling("REFRESH_TOKEN")
}

/// Every secret that renewing `key` may use by default.
pub(super) fn default_secrets(key: &SecretName) -> impl Iterator<Item = SecretName> {
    let client = CLIENT_ID.into_iter().chain(CLIENT_SECRET).map(|suffix| key.sibling(suffix));
    std::iter::once(default_refresh_token(key)).chain(client)
}

/// A refresh token that the operator gave, and where to trade it.
pub(super) struct Refresh {
    pub(super) name: SecretName,
    original: Secret,
    route: TokenRoute,
}

impl Refresh {
    /// `None` where there is no refresh token that is ours to use, or nowhere to trade one.
    pub(super) fn find(
        oauth: OAuthContext<'_>,
        store: &dyn Store,
    ) -> Result<Option<Self>, Box<Finding>> {
        let OAuthContext { context, settings, key, grant, .. } = oauth;
        let secrets = &context.secrets;
        if settings.token_url.is_none() && grant.renewal.is_none() {
            return Ok(None);
        }
        let name = settings.refresh_token.clone().unwrap_or_else(|| default_refresh_token(key));
        let Some(original) = secrets.get(&name).map_err(unreadable)? else { return Ok(None) };

        // One that merely lies in the environment beside its key is another program's, which
        // would be locked out if we spent it.
        let is_named = settings.refresh_token.is_some() || settings.token_url.is_some();
        let is_anothers = secrets.in_environment(&name).is_some()
            && secrets.in_environment(key).is_some()
            && store.version_of(Document::RotatedToken(&original.fingerprint())).is_none();
        let route = TokenRoute::find(oauth)?;
        let route = route.filter(|route| is_named || !(route.rotates && is_anothers));
        Ok(route.map(|route| Self { name, original, route }))
    }

    /// A fresh access token. A new refresh token is on the disk before this returns.
    pub(super) async fn renew(&self, checker: &Checker) -> Result<Secret, Finding> {
        let Checker { context, store, dry_run, .. } = checker;
        let secrets = &context.secrets;
        let unsaved = |error: std::io::Error| {
            Finding::unknown("The key cannot be renewed, because the new one cannot be saved.")
                .detail(format!("writing under secrets/ failed: {error}"))
                .remedy("Make the root's secrets folder writable.")
        };
        let _turn = secrets.take_turn(&self.original).await;
        let line = self.original.fingerprint();
        let busy = || Finding::unknown("Another process is taking too long to renew the key.");
        let _claim = store.claim(&format!("renewal-{line}")).await.ok_or_else(busy)?;
        let rotated = Document::RotatedToken(&line);
        let stored = store.text(rotated).map_err(|error| {
            Finding::unknown("The renewed key cannot be read.").detail(error.to_string())
        })?;
        let successor = stored.as_ref().filter(|saved| !saved.is_blank());
        let current = successor.map_or(self.original.clone(), |saved| secrets.adopt(saved.text()));
        let token = current.fingerprint();
        let (sent, reusable) = (Document::SentToken(&token), Document::ReusableToken(&token));
        if store.version_of(sent).is_some() && store.version_of(reusable).is_none() {
            return Err(self.in_doubt(&store.place_of(sent)));
        }
        if self.route.rotates && *dry_run {
            return Err(Finding::unknown(
                "Renewing the key would replace it, so a dry run does not.",
            ));
        }

        // Written first, since this process may not live to hear the answer. That also finds out
        // that a successor could not be saved, while this token still works.
        let is_single_use = self.route.rotates && store.version_of(reusable).is_none();
        if is_single_use {
            store.create(sent, "").map_err(unsaved)?;
        }
        let offer = [("grant_type", "refresh_token"), ("refresh_token", current.expose())];
        let answer = self.route.ask(&offer, context).await;
        if let Ok(answer) = &answer {
            // Whatever else is wrong with an answer, a successor in it is the only one there is.
            let saved = match answer.refresh_token.as_ref().filter(|next| *next != current.expose())
            {
                Some(next) => {
                    let before = stored.as_ref().map(Source::text);
                    store.write_irreplaceable(rotated, before, secrets.adopt(next).expose())
                }
                None if is_single_use && answer.access_token.is_some() => {
                    store.write_irreplaceable(reusable, None, "")
                }
                None => Ok(()),
            };
            saved.map_err(unsaved)?;
        }
        if is_single_use && has_known_outcome(&answer) {
            store.remove(sent).map_err(unsaved)?;
        }
        access_token(answer, Some(&self.name), secrets)
    }

    /// A vendor that sees a spent token again may revoke every key of the app.
    fn in_doubt(&self, mark: &str) -> Finding {
        Finding::unknown(
            "An attempt to renew the key got no clear answer, and is not safe to repeat.",
        )
        .remedy(format!(
            "Authorise the app again, and replace {}. To have it sent again anyway, delete {mark}.",
            self.name
        ))
    }
}

/// What came of offering the secret called `refresh_token`, or else the client's id and secret alone.
pub(super) fn access_token(
    answer: Result<TokenResponse, NetError>,
    refresh_token: Option<&SecretName>,
    secrets: &Secrets,
) -> Result<Secret, Finding> {
    let answer = answer.map_err(|error| {
        Finding::unknown("It could not be reached.").detail(format!("renewal failed: {error}"))
    })?;
    if let Some(access) =
        answer.access_token.as_ref().filter(|_| (200..300).contains(&answer.status))
    {
        return Ok(secrets.adopt(access));
    }
    let code = words::line(&secrets.scrub(answer.code.as_str()), 60);
    let said = if answer.is_web_page { "with a web page" } else { &code };
    let detail = format!("renewal answered {} {said}", answer.status);
    Err(refusal(&answer, refresh_token).detail(detail.trim_end()))
}

fn refusal(answer: &TokenResponse, refresh_token: Option<&SecretName>) -> Finding {
    let passing = |cause, observation| Finding {
        passing: true,
        ..Finding::new(LayerStatus::Warn, cause, observation)
    };
    match (answer.status, answer.code.as_str()) {
        _ if answer.is_web_page => not_understood(),
        // There is nothing else that it could have rejected.
        (401, _) if refresh_token.is_none() => client_rejected(),
        (429, _) | (_, "ratelimited") => {
            passing("rate-limit", "It is turning away requests to renew the key.")
        }
        (500.., _) | (_, "temporarily_unavailable" | "server_error") => {
            passing("server-fault", "It fails when asked to renew the key.")
        }
        _ if answer.rejects_the_token() => match refresh_token {
            Some(name) => {
                Finding::new(LayerStatus::Fail, "key-rejected", "The key can no longer be renewed.")
                    .remedy(format!("Authorise the app again, and replace {name}."))
            }
            None => client_rejected(),
        },
        (
            _,
            "invalid_client"
            | "unauthorized_client"
            | "unauthorized"
            | "invalid_client_id"
            | "bad_client_secret"
            | "incorrect_client_credentials",
        ) => client_rejected(),
        _ => not_understood(),
    }
}

/// A 503 says that the request was not handled. Any other fault may have come after it was.
fn has_known_outcome(answer: &Result<TokenResponse, NetError>) -> bool {
    match answer {
        Ok(answer) => answer.status < 500 || answer.status == 503,
        Err(error) => matches!(error, NetError::Unreachable(_) | NetError::Forbidden(_)),
    }
}

fn client_rejected() -> Finding {
    Finding::new(LayerStatus::Fail, "client-rejected", "Renewing the key was refused.")
        .remedy("Check the OAuth app's client id and client secret. A secret may have expired.")
}

fn not_understood() -> Finding {
    Finding::unknown("The reply to renewing the key was not understood.")
        .remedy("Check the entry's oauth, and any tenant_id in its settings.")
}
