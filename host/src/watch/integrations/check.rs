//! Checking an integration: find the probe and the key, and run the one with the other.

use std::sync::Arc;

use probehost_core::base_url::BaseUrl;
use probehost_core::grant::{Elsewhere, Grant, Waiting};
use probehost_core::integrations::{CREDENTIAL, Finding, LayerStatus, Observed, Report, VALIDITY};
use probehost_core::program::HOST;
use probehost_core::time::Time;
use probehost_core::{names, words};
use tokio::time::Instant;

use super::client_login::ClientLogin;
use super::list::{Connection, Entry};
use super::oauth;
use super::oauth::Refresh;
use super::settings::IntegrationSettings;
use super::token_route::OAuthContext;
use crate::platform::Context;
use crate::platform::audit::Record;
use crate::platform::input::InputError;
use crate::platform::secrets::{Secret, SecretName};
use crate::sandbox::{
    Catalog, Credential, Description, Fault, Gateway, Instance, Limits, Memo, Origin, Trace,
    Unusable,
};
use crate::store::{Document, Store};

#[derive(Clone)]
pub(crate) struct Checker {
    pub(crate) context: Arc<Context>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) settings: IntegrationSettings,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) now: Time,
    pub(crate) dry_run: bool,
    pub(crate) trace: Option<Trace>,
}

/// A check that has everything it needs, and has sent nothing yet.
struct Ready {
    instance: Instance,
    grant: Arc<Grant>,
    origin: Origin,
    key: Key,
}

enum Key {
    Unneeded,
    Given(SecretName, Secret),
    Renewable(Refresh),
    Client(ClientLogin),
}

impl Checker {
    /// What would stop a check before it sent anything.
    pub(crate) async fn obstacle(&self, entry: &Entry) -> Option<Finding> {
        self.prepare(entry).await.err().map(|finding| *finding)
    }

    pub(crate) async fn check(&self, entry: Entry) -> Observed {
        let probe = self.catalog.probe(&entry.kind).await;
        let has_probe = !matches!(probe, Err(Unusable::NoProbe));
        let report = match entry.monitored {
            true => Some(self.report(&entry).await),
            false => None,
        };
        self.context.home.note_progress();
        let probe = probe.ok().map(|probe| probe.description.clone());
        // The probe's name suits `github`, but would not tell `github-ci` from it.
        let namesake = probe.as_ref().filter(|probe| probe.id.eq_ignore_ascii_case(&entry.id));
        let own_interval = entry.own_interval().cloned();
        Observed {
            name: entry
                .name
                .or(namesake.map(|probe| probe.name.clone()))
                .unwrap_or(entry.id.clone()),
            at: self.now,
            id: entry.id,
            kind: entry.kind,
            discovered: entry.discovered,
            own_interval,
            is_valid: entry.connection.is_ok(),
            balance_warning: entry
                .connection
                .as_ref()
                .ok()
                .and_then(|own| own.balance_warning)
                .unwrap_or(self.settings.balance_warning),
            expiry_warning: entry.connection.ok().and_then(|connection| connection.expiry_warning),
            has_probe,
            probe_version: probe.as_ref().map(|probe| probe.version.clone()),
            icon: probe.and_then(|probe| probe.icon),
            report,
        }
    }

    async fn report(&self, entry: &Entry) -> Report {
        let (connection, ready) = match self.prepare(entry).await {
            Ok(prepared) => prepared,
            Err(finding) => return Report::stopped(CREDENTIAL, *finding),
        };
        let (status, detail) = match &ready.key {
            Key::Unneeded => (LayerStatus::Skipped, "no key is used".into()),
            Key::Given(name, _)
            | Key::Renewable(Refresh { name, .. })
            | Key::Client(ClientLogin { name, .. }) => {
                (LayerStatus::Pass, format!("{name} is set"))
            }
        };
        let mut report = self
            .run(entry, connection, ready)
            .await
            .unwrap_or_else(|stop| Report::stopped(VALIDITY, *stop));
        report.layers[CREDENTIAL].get_or_insert(Finding { status, detail, ..Finding::default() });
        report
    }

    async fn prepare<'a>(&self, entry: &'a Entry) -> Result<(&'a Connection, Ready), Box<Finding>> {
        let connection = entry.connection.as_ref().map_err(|error| {
            Finding::unknown(format!("Its entry is not valid: {}", error.message))
                .detail(error.to_string())
                .remedy(format!("Correct the entry. `{HOST} validate` checks it."))
        })?;
        let kind = &entry.kind;
        let probe = self.catalog.probe(kind).await.map_err(|why| self.unusable(kind, why))?;
        self.catalog.permits(kind, None).map_err(|why| self.waiting(kind, why))?;
        let mut instance = probe.start(Limits::of(&self.context), self.now).await?;
        let grant = probe.grant(&mut instance, &connection.settings).await?;
        self.catalog.permits(kind, Some(&grant)).map_err(|why| self.waiting(kind, why))?;
        let (origin, key) = self.destination(entry, connection, &probe.description, &grant)?;
        Ok((connection, Ready { instance, grant, origin, key }))
    }

    /// Where a component's requests go, and the key that goes with them.
    fn destination(
        &self,
        entry: &Entry,
        connection: &Connection,
        component: &Description,
        grant: &Grant,
    ) -> Result<(Origin, Key), Box<Finding>> {
        let base_url = self.base_url(entry, connection, component, grant)?;
        let origin =
            Origin::choose(grant, base_url.as_ref(), &self.context.home).map_err(forbidden)?;
        let origin = origin.ok_or_else(|| {
            Finding::unknown("Its entry does not say where the service is.")
                .remedy("Add a base_url to the entry.")
        })?;
        let key = match connection.key_name(component).filter(|_| grant.key.is_some()) {
            Some(name) => self.find_key(entry, connection, name, grant, &origin)?,
            None if grant.key.is_some() && connection.oauth.token_url.is_some() => {
                return Err(Finding::unknown("Its entry does not say what to trade for a key.")
        .remedy(r#"Name a secret, or give oauth a client_secret and "grant": "client_credentials"."#)
        .into());
            }
            None => Key::Unneeded,
        };
        Ok((origin, key))
    }

    async fn credential(
        &self,
        connection: &Connection,
        grant: &Grant,
        key: Key,
    ) -> Result<Credential, Box<Finding>> {
        let secret = match key {
            Key::Unneeded => return Ok(connection.credential.clone().unwrap_or_default()),
            Key::Given(_, secret) => secret,
            Key::Renewable(refresh) => refresh.renew(self).await?,
            Key::Client(client) => client.log_in(&self.context).await?,
        };
        Ok(Credential::new(grant, &secret).ok_or_else(unsendable)?)
    }

    /// The way out for a component that is no probe, by the same rules for addresses and keys.
    pub(crate) async fn gateway(
        &self,
        entry: &Entry,
        connection: &Connection,
        component: &Description,
        grant: Grant,
        limits: Limits,
    ) -> Result<Gateway, Box<Finding>> {
        let (origin, key) = self.destination(entry, connection, component, &grant)?;
        let credential = self.credential(connection, &grant, key).await?;
        let deadline = Instant::now() + limits.wall.mul_f32(0.9);
        Ok(self.new_gateway(grant.into(), origin, credential, limits, deadline))
    }

    fn new_gateway(
        &self,
        grant: Arc<Grant>,
        origin: Origin,
        credential: Credential,
        limits: Limits,
        deadline: Instant,
    ) -> Gateway {
        let network = self.context.network.clone();
        let mut gateway = Gateway::new(network, grant, origin, credential, limits, deadline);
        gateway.trace.clone_from(&self.trace);
        gateway
    }

    /// Where the environment sends a vendor's default key, if that key is there too.
    pub(crate) async fn elsewhere(&self, kind: &str) -> Option<Elsewhere> {
        let probe = self.catalog.probe(kind).await.ok()?;
        let mut instance = probe.start(Limits::of(&self.context), self.now).await.ok()?;
        let grant = probe.grant(&mut instance, "{}").await.ok()?;
        self.redirected(probe.description.default_secret.as_ref()?, &grant)
    }

    fn redirected(&self, key: &SecretName, grant: &Grant) -> Option<Elsewhere> {
        let elsewhere = grant.elsewhere(|name| self.context.secrets.variable_beside(key, name))?;
        let is_there = |name: &SecretName| self.context.secrets.in_environment(name).is_some();
        (is_there(key) || is_there(&oauth::default_refresh_token(key))).then_some(elsewhere)
    }

    /// A key from the environment goes only where its owner's tools would send it.
    fn base_url(
        &self,
        entry: &Entry,
        connection: &Connection,
        probe: &Description,
        grant: &Grant,
    ) -> Result<Option<BaseUrl>, Box<Finding>> {
        let key = connection.key_name(probe).filter(|_| connection.base_url.is_none());
        match key.and_then(|key| self.redirected(key, grant)) {
            None => Ok(connection.base_url.clone()),
            Some(Elsewhere { address: Some(address), is_sure: true, .. })
                if key == probe.default_secret.as_ref() =>
            {
                Ok(Some(address))
            }
            Some(Elsewhere { variable, address, .. }) => {
                let all =
                    address.iter().map(ToString::to_string).chain(grant.default_origin.clone());
                let choices = Vec::from_iter(all).join(" or ");
                let how = match entry.discovered {
                    true => {
                        format!("Run `{}`, and check its entry's", self.context.command("init"))
                    }
                    false => "Give its entry a".into(),
                };
                let observation =
                    format!("{variable} is set, so it is not plain which server its key is for.");
                Err(Finding::unknown(observation)
                    .remedy(format!("{how} base_url: {choices}."))
                    .into())
            }
        }
    }

    fn unusable(&self, kind: &str, why: Unusable) -> Box<Finding> {
        match why {
            Unusable::Faulty(None, fault) => fault.into(),
            Unusable::Faulty(Some(file), fault) => {
                let remedy = match self.context.home.is_trusted() {
                    true => "Replace the file in the root's probes folder.",
                    false => "Replace the file, or ask the host's operator to.",
                };
                Finding::unknown(format!("The probe {file} {fault}.")).remedy(remedy).into()
            }
            Unusable::NoProbe => {
                let types = self.catalog.types();
                let nearest = words::suggestion(kind, types.iter().map(String::as_str));
                let remedy = "Add one, set a type that has one (\"http\" suits most APIs), \
                              or set health_monitored to false.";
                Finding::unknown(format!("There is no probe for the type \"{kind}\"{nearest}."))
                    .remedy(remedy)
                    .into()
            }
        }
    }

    fn waiting(&self, kind: &str, why: Waiting) -> Finding {
        let approve = self.context.command(&format!("probes approve {kind}"));
        Finding::unknown(format!("Its probe {why}.")).remedy(format!("Run `{approve}`."))
    }

    fn find_key(
        &self,
        entry: &Entry,
        connection: &Connection,
        name: &SecretName,
        grant: &Grant,
        origin: &Origin,
    ) -> Result<Key, Box<Finding>> {
        let (context, settings) = (&*self.context, &connection.oauth);
        let oauth = OAuthContext { context, settings, key: name, grant, origin };
        if !settings.is_client_only {
            if let Some(refresh) = Refresh::find(oauth, &*self.store)? {
                return Ok(Key::Renewable(refresh));
            }
            let found = connection.key.clone().unwrap_or_else(|| self.context.secrets.get(name));
            if let Some(secret) = found.map_err(unreadable)? {
                return Ok(Key::Given(name.clone(), secret));
            }
        }
        if let Some(client) = ClientLogin::find(oauth)? {
            return Ok(Key::Client(client));
        }
        let file = self.context.root.path(name.file());
        let remedy = match self.context.home.is_trusted() {
            true => {
                format!("Set {name} in the environment, or save the key as {}.", file.display())
            }
            false => format!("Save the key as {}.", name.file()),
        };
        let (observation, remedy) = match entry.discovered {
            false => ("There is no key for it.", remedy),
            true => (
                "The key that was there before can no longer be found.",
                format!(
                    "{remedy} If it was removed on purpose, run `{}`.",
                    self.context.command(&format!("forget {}", entry.id))
                ),
            ),
        };
        let finding = Finding::new(LayerStatus::Fail, "no-key", observation);
        Err(finding.detail(format!("{name} is not set")).remedy(remedy).into())
    }

    async fn run(
        &self,
        entry: &Entry,
        connection: &Connection,
        ready: Ready,
    ) -> Result<Report, Box<Finding>> {
        let Ready { instance, grant, origin, key } = ready;
        let deadline = instance.network_deadline();
        let is_renewed = matches!(key, Key::Renewable(_) | Key::Client(_));
        let credential = self.credential(connection, &grant, key).await?;
        let memo_key = memo_key(entry, connection, &origin);
        let (store, key) = (self.store.clone(), memo_key.clone());
        let mut memo = Memo::new(move || store.json(Document::Memo(&key)).ok().flatten());
        let limits = Limits::of(&self.context);
        let gateway = self.new_gateway(grant, origin, credential, limits, deadline);
        let report = instance.check(&connection.settings, gateway, &mut memo).await;
        if let Some(text) = memo.change().filter(|_| !self.dry_run) {
            let saved = self.store.write_json(Document::Memo(&memo_key), text);
            saved.unwrap_or_else(|error| {
                tracing::warn!("the memo of {} is lost: {error}", entry.id)
            });
        }
        if let Err(fault @ Fault::Denied(_)) = &report
            && !self.dry_run
        {
            let said =
                || self.context.secrets.scrub(format!("The probe for {} {fault}.", entry.id));
            self.context.audit(|| Record::denial(said(), self.now));
        }
        // A probe may quote its service, whose replies may hold other secrets than this key.
        let mut report =
            report.unwrap_or_else(|fault| Report::stopped(VALIDITY, *Box::from(fault)));
        report.scrub(&self.context.secrets.redactor());
        // The next check gets another.
        report.expires_at = report.expires_at.filter(|_| !is_renewed).or(connection.expires);
        Ok(report)
    }
}

/// Another address or other settings start with no memo.
fn memo_key(entry: &Entry, connection: &Connection, origin: &Origin) -> String {
    let whose = format!("{} {} {} {}", entry.id, entry.kind, origin.base, connection.settings);
    names::fingerprint(whose)
}

impl From<Fault> for Box<Finding> {
    fn from(fault: Fault) -> Self {
        let remedy = match fault {
            Fault::Settings(_) => {
                format!("Correct the entry's settings. `{HOST} validate` checks them.")
            }
            _ => {
                format!("`{HOST} run --dry-run --verbose` shows each request that the probe makes.")
            }
        };
        Finding::unknown(format!("The probe {fault}."))
            .detail(fault.to_string())
            .remedy(remedy)
            .into()
    }
}

pub(super) fn forbidden(why: String) -> Finding {
    Finding::unknown(format!("It may not be checked: {why}."))
        .remedy("Ask the host's operator to allow that address.")
}

pub(super) fn unreadable(error: InputError) -> Finding {
    Finding::unknown("Its key could not be read.")
        .detail(error.to_string())
        .remedy("Make the key a plain file that the monitor's user can read.")
}

fn unsendable() -> Finding {
    Finding::new(LayerStatus::Fail, "key-garbled", "The saved key has characters that no key has.")
        .detail("the key has a line break, a control character or non-ASCII text inside it")
        .remedy("Save the key again, alone on one line.")
}
