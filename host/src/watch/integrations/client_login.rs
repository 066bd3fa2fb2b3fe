//! Trading an OAuth client's id and secret alone for an access token, outside the sandbox.

use probehost_core::integrations::{Finding, LayerStatus};

use super::oauth::{CLIENT_ID, CLIENT_SECRET, access_token};
use super::token_route::{OAuthContext, TokenRoute};
use crate::platform::Context;
use crate::platform::secrets::{Secret, SecretName};

pub(super) struct ClientLogin {
    /// Of the client's secret.
    pub(super) name: SecretName,
    scope: Option<String>,
    audience: Option<String>,
    route: TokenRoute,
}

impl ClientLogin {
    /// `None` unless the entry asks for it, or the probe offers it and there is a client's secret.
    pub(super) fn find(oauth: OAuthContext<'_>) -> Result<Option<Self>, Box<Finding>> {
        let OAuthContext { settings, key, grant, .. } = oauth;
        let offered = grant.renewal.as_ref().and_then(|renewal| renewal.client_scope.as_ref());
        if !settings.is_client_only && offered.is_none() {
            return Ok(None);
        }
        let route = TokenRoute::find(oauth)?.ok_or_else(|| {
            Finding::unknown("Its entry does not say where to get a key.")
                .remedy("Add oauth.token_url to the entry.")
        })?;
        let [id, name] =
            [(&settings.client_id, CLIENT_ID[0]), (&settings.client_secret, CLIENT_SECRET[0])]
                .map(|(named, suffix)| named.clone().unwrap_or_else(|| key.sibling(suffix)));
        let missing = match (&route.client_id, &route.client_secret) {
            (Some(_), Some(_)) => {
                let scope = settings.scope.as_ref().or(offered).cloned();
                // Nothing is spent, so it may be asked again.
                let route = TokenRoute { rotates: false, ..route };
                return Ok(Some(Self { name, scope, audience: settings.audience.clone(), route }));
            }
            (None, None) if !settings.is_client_only => return Ok(None),
            (None, _) => id,
            (_, None) => name,
        };
        Err(Finding::new(
            LayerStatus::Fail,
            "no-key",
            "Its OAuth client's id or secret is missing.",
        )
        .detail(format!("{missing} is not set"))
        .remedy(format!("Save it as {}.", missing.file()))
        .into())
    }

    pub(super) async fn log_in(&self, context: &Context) -> Result<Secret, Finding> {
        let mut offer = vec![("grant_type", "client_credentials")];
        offer.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        offer.extend(self.audience.as_deref().map(|audience| ("audience", audience)));
        let answer = self.route.ask(&offer, context).await;
        access_token(answer, None, &context.secrets)
    }
}
