//! What a component may call. WIT types become domain types here, and every call is paid for.

use probehost_core::grant::{
    BodyRule, Grant, OriginVariable, Pattern, Placement, Renewal, Route, Wanted,
};
use probehost_core::integrations::{Balance, Finding, LayerStatus, Report};
use probehost_core::size::KIB;
use probehost_core::time::Time;
use probehost_core::words;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::probe::probehost::probe::{clock, grants, http, key, log, memo, reports};
use super::gateway::{Reply, SendError};
use super::guest::Guest;
use super::limits::Fault;
use crate::platform::net::NetError;

impl clock::Host for Guest {
    fn now(&mut self) -> Result<i64> {
        Ok(self.now.epoch())
    }
}

impl log::Host for Guest {
    fn write(&mut self, message: String) -> Result<()> {
        self.output.spend_on(&[&message])?;
        tracing::debug!("component: {}", words::line(&message, 1000));
        Ok(())
    }
}

impl key::Host for Guest {
    fn is_attached(&mut self) -> Result<bool> {
        Ok(self.gateway.as_ref().is_some_and(|gateway| gateway.has_key()))
    }

    fn matched_prefix(&mut self) -> Result<Option<String>> {
        Ok(self.gateway.as_ref().and_then(|gateway| gateway.key_prefix().map(Into::into)))
    }
}

impl memo::Host for Guest {
    fn get(&mut self) -> Result<Option<String>> {
        Ok(self.memo.get())
    }

    fn set(&mut self, text: String) -> Result<()> {
        self.output.spend_on(&[&text])?;
        if text.len() > KIB {
            return Err(Fault::Denied("a memo of over 1 KiB".into()).into());
        }
        self.memo.set(text);
        Ok(())
    }
}

impl http::Host for Guest {
    async fn send(
        &mut self,
        request: Resource<Wanted>,
    ) -> Result<Result<Resource<Reply>, http::Error>> {
        let wanted = self.table.delete(request)?;
        let gateway = self.gateway.as_mut();
        let gateway = gateway.ok_or(Fault::Denied("a request before its check began".into()))?;
        Ok(match gateway.send(wanted).await {
            Ok(reply) => Ok(self.table.push(reply)?),
            Err(SendError::Denied(why)) => Err(http::Error::Denied(why)),
            Err(SendError::Net(error)) => Err(error.into()),
            Err(SendError::Flood(fault)) => return Err(fault.into()),
        })
    }
}

impl From<NetError> for http::Error {
    fn from(error: NetError) -> Self {
        match error {
            NetError::Timeout => Self::Timeout,
            NetError::NoReply => Self::Other(error.to_string()),
            NetError::Unreachable(why) | NetError::Interrupted(why) => Self::Unreachable(why),
            NetError::Forbidden(_) | NetError::TooLarge(_) => Self::Denied(error.to_string()),
        }
    }
}

impl http::HostRequest for Guest {
    fn new(&mut self, method: String, target: String) -> Result<Resource<Wanted>> {
        self.sent.spend_on(&[&method, &target])?;
        Ok(self.table.push(Wanted { method, target, ..Wanted::default() })?)
    }

    fn header(&mut self, request: Resource<Wanted>, name: String, value: String) -> Result<()> {
        self.sent.spend_on(&[&name, &value])?;
        self.table.get_mut(&request)?.headers.push((name, value));
        Ok(())
    }

    fn body(&mut self, request: Resource<Wanted>, bytes: Vec<u8>) -> Result<()> {
        self.sent.spend(bytes.len())?;
        self.table.get_mut(&request)?.body = bytes;
        Ok(())
    }

    fn stop_at_redirect(&mut self, request: Resource<Wanted>) -> Result<()> {
        self.table.get_mut(&request)?.stops_at_redirect = true;
        Ok(())
    }

    fn drop(&mut self, request: Resource<Wanted>) -> Result<()> {
        self.release(request)
    }
}

impl http::HostResponse for Guest {
    fn status(&mut self, reply: Resource<Reply>) -> Result<u16> {
        Ok(self.table.get(&reply)?.response.status().as_u16())
    }

    fn header(&mut self, reply: Resource<Reply>, name: String) -> Result<Option<String>> {
        Ok(self.table.get(&reply)?.header(&name))
    }

    async fn read(&mut self, reply: Resource<Reply>) -> Result<Result<Vec<u8>, http::Error>> {
        match self.table.get_mut(&reply)?.read().await {
            Err(error @ NetError::TooLarge(_)) => {
                Err(Fault::Denied(format!("more of a reply: {error}")).into())
            }
            piece => Ok(piece.map_err(Into::into)),
        }
    }

    fn latency_ms(&mut self, reply: Resource<Reply>) -> Result<u32> {
        Ok(self.table.get(&reply)?.response.latency.as_millis().try_into().unwrap_or(u32::MAX))
    }

    fn certificate_expiry(&mut self, reply: Resource<Reply>) -> Result<Option<i64>> {
        Ok(self.table.get(&reply)?.response.certificate_expiry().map(Time::epoch))
    }

    fn drop(&mut self, reply: Resource<Reply>) -> Result<()> {
        self.release(reply)
    }
}

impl grants::Host for Guest {}

impl grants::HostGrant for Guest {
    fn default_origin(&mut self, grant: Resource<Grant>, origin: String) -> Result<()> {
        self.write_to(&grant, &[&origin])?.default_origin = Some(origin.clone());
        Ok(())
    }

    fn path_prefix(&mut self, grant: Resource<Grant>, prefix: String) -> Result<()> {
        self.write_to(&grant, &[&prefix])?.path_prefix = prefix.clone();
        Ok(())
    }

    fn route(
        &mut self,
        grant: Resource<Grant>,
        method: String,
        pattern: String,
        body: grants::BodyRule,
    ) -> Result<()> {
        let invalid = |why: &dyn std::fmt::Display| {
            Fault::Grant(format!("the route {}, where {why}", words::line(&pattern, 80)))
        };
        let body = match body {
            grants::BodyRule::Empty => BodyRule::Empty,
            grants::BodyRule::Any => BodyRule::Any,
            grants::BodyRule::Exact(bytes) => {
                self.output.spend(bytes.len())?;
                BodyRule::Exact(bytes)
            }
            grants::BodyRule::Json(template) => {
                self.output.spend(template.len())?;
                BodyRule::Json(serde_json::from_str(&template).map_err(|error| invalid(&error))?)
            }
        };
        let routes = &mut self.write_to(&grant, &[&method, &pattern])?.routes;
        routes.push(Route {
            method,
            body,
            pattern: Pattern::parse(&pattern).map_err(|why| invalid(&why))?,
        });
        Ok(())
    }

    fn header(&mut self, grant: Resource<Grant>, name: String) -> Result<()> {
        self.write_to(&grant, &[&name])?.headers.insert(name.to_ascii_lowercase());
        Ok(())
    }

    fn key_in_header(
        &mut self,
        grant: Resource<Grant>,
        name: String,
        scheme: String,
    ) -> Result<()> {
        let grant = self.write_to(&grant, &[&name, &scheme])?;
        grant.key = Some(Placement::Header { name: name.to_ascii_lowercase(), scheme });
        Ok(())
    }

    fn key_in_query(&mut self, grant: Resource<Grant>, name: String) -> Result<()> {
        self.write_to(&grant, &[&name])?.key = Some(Placement::Query { name: name.clone() });
        Ok(())
    }

    fn key_in_path(&mut self, grant: Resource<Grant>, before: String) -> Result<()> {
        self.write_to(&grant, &[&before])?.key = Some(Placement::Path { before: before.clone() });
        Ok(())
    }

    fn key_as_password(&mut self, grant: Resource<Grant>, user: String) -> Result<()> {
        self.write_to(&grant, &[&user])?.key = Some(Placement::Password { user: user.clone() });
        Ok(())
    }

    fn key_prefix(
        &mut self,
        grant: Resource<Grant>,
        prefix: String,
        scheme: Option<String>,
    ) -> Result<()> {
        let grant = self.write_to(&grant, &[&prefix, scheme.as_deref().unwrap_or_default()])?;
        grant.key_prefixes.insert(prefix, scheme);
        Ok(())
    }

    fn renewal(&mut self, grant: Resource<Grant>, path: String, rotates: bool) -> Result<()> {
        self.write_to(&grant, &[&path])?.renewal =
            Some(Renewal { path: path.clone(), rotates, ..Renewal::default() });
        Ok(())
    }

    fn renewal_resource(&mut self, grant: Resource<Grant>, resource: String) -> Result<()> {
        if let Some(renewal) = &mut self.write_to(&grant, &[&resource])?.renewal {
            renewal.resource = Some(resource);
        }
        Ok(())
    }

    fn renewal_origin(&mut self, grant: Resource<Grant>, origin: String) -> Result<()> {
        if let Some(renewal) = &mut self.write_to(&grant, &[&origin])?.renewal {
            renewal.origin = Some(origin);
        }
        Ok(())
    }

    fn client_credentials(&mut self, grant: Resource<Grant>, scope: String) -> Result<()> {
        if let Some(renewal) = &mut self.write_to(&grant, &[&scope])?.renewal {
            renewal.client_scope = Some(scope);
        }
        Ok(())
    }

    fn origin_variable(
        &mut self,
        grant: Resource<Grant>,
        name: String,
        domain: String,
        address: String,
        is_sure: bool,
    ) -> Result<()> {
        let grant = self.write_to(&grant, &[&name, &domain, &address])?;
        grant.origin_variables.push(OriginVariable { name, domain, address, is_sure });
        Ok(())
    }

    fn drop(&mut self, grant: Resource<Grant>) -> Result<()> {
        self.release(grant)
    }
}

impl From<&reports::Finding> for Finding {
    fn from(said: &reports::Finding) -> Self {
        Self {
            status: match said.status {
                reports::Status::Pass => LayerStatus::Pass,
                reports::Status::Fail => LayerStatus::Fail,
                reports::Status::Warn => LayerStatus::Warn,
                reports::Status::Unknown => LayerStatus::Unknown,
                reports::Status::Skipped => LayerStatus::Skipped,
            },
            passing: said.passing,
            cause: words::line(&said.cause, 200),
            detail: words::line(&said.detail, 1000),
            observation: words::line(&said.observation, 300),
            remedy: words::line(&said.remedy, 500),
        }
    }
}

impl reports::Host for Guest {}

impl reports::HostReport for Guest {
    fn layer(
        &mut self,
        report: Resource<Report>,
        layer: reports::Layer,
        said: reports::Finding,
    ) -> Result<()> {
        let texts = [&*said.cause, &said.detail, &said.observation, &said.remedy];
        self.write_to(&report, &texts)?.layers[layer as usize] = Some(Finding::from(&said));
        Ok(())
    }

    fn capability(&mut self, report: Resource<Report>, name: String) -> Result<()> {
        self.write_to(&report, &[&name])?.capabilities.push(words::line(&name, 100));
        Ok(())
    }

    fn expires(&mut self, report: Resource<Report>, at: i64) -> Result<()> {
        self.write_to(&report, &[])?.expires_at = Some(Time::from_epoch(at));
        Ok(())
    }

    fn balance(
        &mut self,
        report: Resource<Report>,
        remaining: f64,
        limit: f64,
        unit: String,
    ) -> Result<()> {
        // JSON has no way to write any other number.
        let is_plain = remaining.abs() < 1e15 && (0.0..1e15).contains(&limit);
        let balance = Balance { remaining, limit, unit: words::line(&unit, 30) };
        self.write_to(&report, &[&unit])?.balance = is_plain.then_some(balance);
        Ok(())
    }

    fn drop(&mut self, report: Resource<Report>) -> Result<()> {
        self.release(report)
    }
}

impl Guest {
    /// The value behind a handle, once the text that is about to go into it has been paid for.
    pub(super) fn write_to<T: 'static>(
        &mut self,
        handle: &Resource<T>,
        texts: &[&str],
    ) -> Result<&mut T> {
        self.output.spend_on(texts)?;
        Ok(self.table.get_mut(handle)?)
    }

    pub(super) fn release<T: 'static>(&mut self, handle: Resource<T>) -> Result<()> {
        self.table.delete(handle)?;
        Ok(())
    }
}
