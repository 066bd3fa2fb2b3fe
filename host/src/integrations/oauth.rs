//! Trading the operator's OAuth refresh token for an access token, outside the sandbox.

use serde::Deserialize;
use tokio::time::Instant;

use super::check::{forbidden, unreadable};
use super::report::{Finding, LayerStatus};
use crate::files::KIB;
use crate::grant::Renewal;
use crate::input::{FromNode, InputError, Node};
use crate::net::{BaseUrl, Reach, Request};
use crate::sandbox::Origin;
use crate::secrets::{Secret, SecretName};
use crate::tenant::Tenant;
use crate::words;

const CLIENT_ID: [&str; 2] = ["CLIENT_ID", "APP_KEY"];
const CLIENT_SECRET: [&str; 2] = ["CLIENT_SECRET", "APP_SECRET"];

/// An entry's `oauth` object. Each secret defaults to a sibling of the integration's key.
#[derive(Clone, Debug, Default)]
pub(crate) struct OAuthSettings {
    pub(super) refresh_token: Option<SecretName>,
    pub(super) client_id: Option<SecretName>,
    pub(super) client_secret: Option<SecretName>,
    token_url: Option<BaseUrl>,
}

impl FromNode for OAuthSettings {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        node.only_keys(&["refresh_token", "client_id", "client_secret", "token_url"])?;
        Ok(Self {
            refresh_token: node.field("refresh_token")?,
            client_id: node.field("client_id")?,
            client_secret: node.field("client_secret")?,
            token_url: node.field("token_url")?,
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
    client: Vec<(&'static str, Secret)>,
    url: url::Url,
    reach: Reach,
    rotates: bool,
}

#[derive(Default, Deserialize)]
struct Answer {
    access_token: Option<String>,
    refresh_token: Option<String>,
    error: Option<String>,
}

impl Refresh {
    /// `None` where there is no refresh token, or nowhere to trade one.
    pub(super) fn find(
        settings: &OAuthSettings,
        key: &SecretName,
        renewal: Option<&Renewal>,
        origin: &Origin,
        tenant: &Tenant,
    ) -> Result<Option<Self>, Box<Finding>> {
        let secrets = &tenant.secrets;
        let (url, reach, rotates) = match (&settings.token_url, renewal) {
            (Some(named), _) => (
                named.url().clone(),
                tenant.home.reach(named.url(), None).map_err(forbidden)?,
                true,
            ),
            (None, Some(renewal)) => {
                (origin.base.join(&renewal.path), origin.reach, renewal.rotates)
            }
            (None, None) => return Ok(None),
        };
        let name = settings.refresh_token.clone().unwrap_or_else(|| default_refresh_token(key));
        let Some(original) = secrets.get(&name).map_err(unreadable)? else { return Ok(None) };

        let mut client = Vec::new();
        for (field, named, suffixes) in [
            ("client_id", &settings.client_id, CLIENT_ID),
            ("client_secret", &settings.client_secret, CLIENT_SECRET),
        ] {
            let found = match named {
                Some(name) => secrets.get(name).transpose(),
                None => suffixes.iter().find_map(|end| secrets.get(&key.sibling(end)).transpose()),
            };
            client.extend(found.transpose().map_err(unreadable)?.map(|value| (field, value)));
        }
        Ok(Some(Self { name, original, client, url, reach, rotates }))
    }

    /// A fresh access token. A new refresh token is on the disk before this returns.
    pub(super) async fn renew(&self, tenant: &Tenant, dry_run: bool) -> Result<Secret, Finding> {
        let secrets = &tenant.secrets;
        let unsaved = |error: std::io::Error| {
            Finding::unknown("The key cannot be renewed, because the new one cannot be saved.")
                .detail(format!("writing under secrets/ failed: {error}"))
                .remedy("Make the root's secrets folder writable.")
        };
        let _turn = secrets.take_turn(&self.original).await;
        let current = secrets.successor(&self.original).map_err(|error| {
            Finding::unknown("The renewed key cannot be read.").detail(error.to_string())
        })?;
        if self.rotates && dry_run {
            return Err(Finding::unknown(
                "Renewing the key would replace it, so a dry run does not.",
            ));
        } else if self.rotates {
            // Finds out that the successor cannot be saved while this token still works.
            secrets.keep_successor(&self.original, &current).map_err(unsaved)?;
        }

        let (status, answer) = self.trade(&current, tenant).await?;
        let Some(access) = answer.access_token.filter(|_| status == 200) else {
            let error = secrets.redact(&answer.error.unwrap_or_default());
            // Some vendors put an explanation after the code.
            let code = error.split(':').next().unwrap_or_default();
            let detail = format!("renewal answered {status} {}", words::line(code, 60));
            return Err(self.refusal(status, code).detail(detail.trim_end()));
        };
        if let Some(next) = answer.refresh_token.filter(|next| next != current.expose()) {
            secrets.keep_successor(&self.original, &secrets.adopt(&next)).map_err(unsaved)?;
        }
        Ok(secrets.adopt(&access))
    }

    async fn trade(&self, token: &Secret, tenant: &Tenant) -> Result<(u16, Answer), Finding> {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token.expose())])
            .extend_pairs(self.client.iter().map(|(field, value)| (field, value.expose())))
            .finish();
        let request =
            Request::post(self.url.clone(), self.reach, "application/x-www-form-urlencoded", form);
        // A time limit of its own: giving up early on a single-use token would lose its successor.
        let deadline = Instant::now() + tenant.settings.limits.wall;
        let exchange = async {
            let mut response = tenant.network.send_patiently(&request, deadline, 256 * KIB).await?;
            Ok((response.status().as_u16(), response.body().await?))
        };
        let (status, body) = exchange.await.map_err(|error: crate::net::NetError| {
            Finding::unknown("It could not be reached.").detail(format!("renewal failed: {error}"))
        })?;
        if body.trim_ascii_start().starts_with(b"<") {
            return Err(
                not_understood().detail(format!("renewal answered {status} with a web page"))
            );
        }
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    fn refusal(&self, status: u16, code: &str) -> Finding {
        let passing = |cause, observation| Finding {
            passing: true,
            ..Finding::new(LayerStatus::Warn, cause, observation)
        };
        match (status, code) {
            (429, _) => passing("rate-limit", "It is turning away requests to renew the key."),
            (500.., _) | (_, "temporarily_unavailable" | "server_error") => {
                passing("server-fault", "It fails when asked to renew the key.")
            }
            (_, "invalid_grant") => {
                Finding::new(LayerStatus::Fail, "key-rejected", "The key can no longer be renewed.")
                    .remedy(format!("Authorise the app again, and replace {}.", self.name))
            }
            (_, "invalid_client" | "unauthorized_client") => {
                Finding::new(LayerStatus::Fail, "client-rejected", "Renewing the key was refused.")
                    .remedy("Check the OAuth app's client id and client secret.")
            }
            _ => not_understood(),
        }
    }
}

fn not_understood() -> Finding {
    Finding::unknown("The reply to renewing the key was not understood.")
}
