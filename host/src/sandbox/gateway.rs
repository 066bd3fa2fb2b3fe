//! A probe's only way out: checks each request, attaches the key, retries, and masks the reply.

use std::sync::{Arc, Mutex};

use http::{Method, StatusCode};
use probehost_core::base_url::BaseUrl;
use probehost_core::grant::{Admitted, Grant, Wanted};
use probehost_core::scrub::{Redactor, StreamRedactor};
use probehost_core::words;
use tokio::time::Instant;

use super::credential::Credential;
use super::limits::{Fault, Limits};
use crate::platform::net::{NetError, Network, Reach};
use crate::platform::{Home, locked, net};

const MAX_REDIRECTS: usize = 3;

/// The one place that an integration's requests go to.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) base: BaseUrl,
    pub(crate) reach: Reach,
}

impl Origin {
    /// The entry's `base_url` if the tenant may reach it, else the probe's default.
    pub(crate) fn choose(
        grant: &Grant,
        base_url: Option<&BaseUrl>,
        home: &Home,
    ) -> Result<Option<Self>, String> {
        let usual = grant.default_origin.as_deref();
        let Some(named) = base_url else {
            return Ok(usual
                .and_then(BaseUrl::parse)
                .map(|base| Self { base, reach: Reach::Public }));
        };
        Ok(Some(Self {
            base: named.without_suffix(&grant.path_prefix),
            reach: home.reach(named.url(), usual)?,
        }))
    }

    /// Keys for an API that has been moved are not sent to its vendor to be renewed.
    pub(crate) fn for_renewal(&self, grant: &Grant) -> Self {
        let parse = |origin: &Option<String>| BaseUrl::parse(origin.as_deref()?);
        let is_usual = parse(&grant.default_origin)
            .is_some_and(|usual| usual.url().origin() == self.base.url().origin());
        match grant.renewal.as_ref().and_then(|renewal| parse(&renewal.origin)) {
            Some(base) if is_usual => Self { base, reach: Reach::Public },
            _ => Self { base: self.base.clone(), reach: self.reach },
        }
    }
}

pub(super) enum SendError {
    Denied(String),
    Net(NetError),
    /// The probe goes on asking past its limit, and is stopped.
    Flood(Fault),
}

/// A line for each request, saying whether it was allowed and how it ended.
#[derive(Clone, Default)]
pub(crate) struct Trace(Arc<Mutex<Vec<String>>>);

impl Trace {
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut *locked(&self.0))
    }
}

/// One check's access to the network.
pub(crate) struct Gateway {
    network: Arc<Network>,
    grant: Arc<Grant>,
    origin: Origin,
    credential: Credential,
    limits: Limits,
    deadline: Instant,
    requests: usize,
    denial: Option<String>,
    /// A path, and the same with or without a closing slash, as the server has said it wants it.
    respelt: Option<(String, String)>,
    pub(crate) trace: Option<Trace>,
}

impl Gateway {
    pub(crate) fn new(
        network: Arc<Network>,
        grant: Arc<Grant>,
        origin: Origin,
        credential: Credential,
        limits: Limits,
        deadline: Instant,
    ) -> Self {
        Self {
            network,
            grant,
            origin,
            credential,
            limits,
            deadline,
            requests: 0,
            denial: None,
            respelt: None,
            trace: None,
        }
    }

    pub(super) fn key_prefix(&self) -> Option<&str> {
        self.credential.prefix.as_deref()
    }

    pub(super) fn has_key(&self) -> bool {
        self.credential.has_key
    }

    /// The first thing that the probe was denied.
    pub(super) fn into_denial(self) -> Option<String> {
        self.denial
    }

    pub(super) async fn send(&mut self, wanted: Wanted) -> Result<Reply, SendError> {
        let (method, target) = (wanted.method.clone(), wanted.target.clone());
        let label = || words::line(&format!("{method} {target}"), 200);
        let outcome = self.follow(wanted).await;
        if let Err(SendError::Denied(why)) = &outcome {
            self.denial.get_or_insert_with(|| format!("{}: {why}", label()));
        }
        let line = || match &outcome {
            Ok(reply) => {
                format!("allowed  {}: answered {}", label(), reply.response.status().as_u16())
            }
            Err(SendError::Net(error)) => format!("allowed  {}: {error}", label()),
            Err(SendError::Denied(why)) => format!("DENIED   {}: {why}", label()),
            Err(SendError::Flood(fault)) => format!("DENIED   {}: the probe {fault}", label()),
        };
        tracing::debug!("{}", line());
        if let Some(trace) = &self.trace {
            locked(&trace.0).push(line());
        }
        outcome
    }

    /// Each redirect is a new request, and must pass the grant as one.
    async fn follow(&mut self, mut wanted: Wanted) -> Result<Reply, SendError> {
        for redirects in 0..=MAX_REDIRECTS {
            self.requests += 1;
            if self.requests > self.limits.requests {
                let limit = self.limits.requests;
                return Err(SendError::Flood(Fault::Denied(format!("more than {limit} requests"))));
            }
            let admitted = self.grant.admit(&wanted).map_err(|why| match redirects {
                0 => SendError::Denied(why),
                _ => SendError::Denied(format!("it redirects to where {why}")),
            })?;
            let request = self.prepare(&wanted.target, admitted);
            let sending = self.network.send_patiently(&request, self.deadline, self.limits.reply);
            let response = sending.await.map_err(|error| match error {
                NetError::Forbidden(why) => SendError::Denied(why),
                error => SendError::Net(error),
            })?;

            let redirected = matches!(response.status().as_u16(), 301..=303 | 307 | 308)
                && !wanted.stops_at_redirect;
            let Some(location) = response.header("location").filter(|_| redirected) else {
                return Ok(Reply::new(response, self.credential.redactor.clone()));
            };
            let away = || SendError::Denied("it redirects away from the service".into());
            let (from, mut to) = (&request.url, request.url.join(&location).map_err(|_| away())?);
            // Behind a TLS proxy a server names itself with http, so only the host is compared.
            if to.host() == from.host()
                && to.path() != from.path()
                && to.path().trim_end_matches('/') == from.path().trim_end_matches('/')
                && response.status() != StatusCode::SEE_OTHER
            {
                self.respelt = Some((from.path().into(), to.path().into()));
                continue;
            }
            self.credential.detach(&mut to);
            let target = self.origin.base.target_of(&to).ok_or_else(away)?;
            wanted.target = self.credential.within(&target).ok_or_else(away)?.into();
            if response.status() == StatusCode::SEE_OTHER {
                (wanted.method, wanted.body) = (Method::GET.to_string(), Vec::new());
            }
        }
        Err(SendError::Denied(format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    fn prepare(&self, target: &str, admitted: Admitted) -> net::Request {
        let Admitted { method, mut headers, body } = admitted;
        let mut url = self.origin.base.join(&self.credential.around(target));
        if let Some((_, path)) = self.respelt.as_ref().filter(|(path, _)| path == url.path()) {
            url.set_path(path);
        }
        self.credential.attach(&mut url, &mut headers);
        net::Request { method, url, reach: self.origin.reach, headers, body: body.into() }
    }
}

/// A response as a probe may see it.
#[expect(unreachable_pub, reason = "the generated bindings re-export it")]
pub struct Reply {
    pub(super) response: net::Response,
    redactor: Arc<Redactor>,
    body: StreamRedactor,
}

impl Reply {
    fn new(response: net::Response, redactor: Arc<Redactor>) -> Self {
        Self { response, body: StreamRedactor::new(redactor.clone()), redactor }
    }

    pub(super) fn header(&self, name: &str) -> Option<String> {
        Some(self.redactor.text(&self.response.header(name)?))
    }

    /// The next piece of the body. Empty only at its end.
    pub(super) async fn read(&mut self) -> Result<Vec<u8>, NetError> {
        while let Some(piece) = self.response.piece().await? {
            let safe = self.body.push(&piece);
            if !safe.is_empty() {
                return Ok(safe);
            }
        }
        Ok(self.body.finish())
    }
}

#[cfg(test)]
mod tests {
    use probehost_core::grant::Renewal;

    use super::*;

    #[test]
    fn only_a_key_for_the_vendors_own_api_is_renewed_at_its_sign_in_server() {
        let origin = Some("https://login.example.com".into());
        let grant = Grant {
            default_origin: Some("https://api.example.com".into()),
            renewal: Some(Renewal { origin, ..Renewal::default() }),
            ..Grant::default()
        };
        let renewed_at = |base| {
            let api = Origin { base: BaseUrl::parse(base).unwrap(), reach: Reach::Public };
            api.for_renewal(&grant).base.join("/token").to_string()
        };
        assert_eq!(renewed_at("https://api.example.com/v1"), "https://login.example.com/token");
        assert_eq!(renewed_at("https://own.example.org/a"), "https://own.example.org/a/token");
    }
}
