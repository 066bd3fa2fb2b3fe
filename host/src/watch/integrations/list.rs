//! Which integrations there are: the operator's list, or else the keys that can be found.

use std::collections::{BTreeSet, HashSet};

use futures_util::future::join_all;
use probehost_core::base_url::BaseUrl;
use probehost_core::integrations::{Integrations, OwnInterval};
use probehost_core::size::MIB;
use probehost_core::time::{Seconds, Time};
use probehost_core::{names, words};

use super::check::Checker;
use super::oauth;
use super::oauth::OAuthSettings;
use super::settings::IntegrationSettings;
use crate::platform::input::{InputError, Node, Source};
use crate::platform::secrets::{Secret, SecretName, Secrets};
use crate::platform::{Context, root};
use crate::sandbox::{Catalog, Credential, Description};

const MAX_FILE: usize = 8 * MIB;
const MAX_ENTRIES: usize = 10_000;
const KEYS: &[&str] = &[
    "id",
    "name",
    "type",
    "health_monitored",
    "secret",
    "base_url",
    "settings",
    "oauth",
    "expiry_warning_days",
    "expires",
    "balance_warning_percent",
    "check_interval_minutes",
];

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) name: Option<String>,
    pub(crate) kind: String,
    pub(crate) monitored: bool,
    pub(crate) discovered: bool,
    /// An entry that is wrong is still listed, and becomes `unknown`.
    pub(crate) connection: Result<Connection, InputError>,
}

/// How to reach an integration.
#[derive(Clone, Debug)]
pub(crate) struct Connection {
    pub(crate) secret: Option<SecretName>,
    /// What came of looking for its key, if that has been done.
    pub(crate) key: Option<Result<Option<Secret>, InputError>>,
    pub(crate) base_url: Option<BaseUrl>,
    /// Sent in place of a key, where another program's entry says exactly what to send.
    pub(crate) credential: Option<Credential>,
    pub(super) oauth: OAuthSettings,
    pub(crate) expiry_warning: Option<Seconds>,
    /// For a key whose vendor does not tell.
    pub(super) expires: Option<Time>,
    pub(super) balance_warning: Option<f64>,
    own_interval: Option<OwnInterval>,
    /// The probe's own settings, as a JSON object.
    pub(crate) settings: String,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) entries: Vec<Entry>,
    pub(crate) warnings: Vec<InputError>,
    /// Keys that it leaves out are watched too, once they are found.
    pub(crate) discovers: bool,
}

impl Listing {
    /// The operator's list. If there is none, or it asks for them, also the vendors whose default
    /// keys can be found, and those whose keys were found before.
    pub(crate) async fn load(checker: &Checker, known: &Integrations) -> Result<Self, InputError> {
        Self::from_list(read_list(&checker.context, &checker.settings), checker, known).await
    }

    /// The same, from a list that has been read.
    pub(crate) async fn from_list(
        list: Result<Option<Self>, InputError>,
        Checker { context, settings, catalog, .. }: &Checker,
        known: &Integrations,
    ) -> Result<Self, InputError> {
        let list = list?;
        let has_list = list.is_some();
        if !has_list && known.values().any(|health| !health.discovered) {
            let file = context.root.shown(root::INTEGRATIONS);
            let advice = "it is missing. To watch no integrations, put [] in it";
            return Err(InputError::new(file, advice));
        }
        let mut listing = list.unwrap_or_default();
        if has_list && !listing.discovers {
            return Ok(listing);
        }

        let found = discover(&context.secrets, catalog).await;
        let earlier = known.values().filter(|health| health.discovered);
        let mut kinds = BTreeSet::from_iter(earlier.map(|health| health.kind.clone()));
        for key in found {
            // With no list, Slack's key is checked even though alerts are sent with it.
            if listing.leaves_out(&key, settings) || (!has_list && key.kind == "slack") {
                kinds.insert(key.kind);
            }
        }
        for entry in &listing.entries {
            kinds.remove(&entry.kind);
            kinds.remove(&entry.id);
        }
        listing.entries.extend(kinds.iter().map(|kind| Entry::discovered(kind, settings)));
        Ok(listing)
    }

    /// Whether neither an entry nor the sending of alerts has a use for a key. A notifier's key
    /// may be for a server of its own.
    pub(crate) fn leaves_out(&self, key: &FoundKey, settings: &IntegrationSettings) -> bool {
        let connections = self.entries.iter().flat_map(|entry| &entry.connection);
        let mut named = connections.flat_map(Connection::secrets).chain(&settings.alert_secrets);
        self.entries.iter().all(|entry| entry.kind != key.kind)
            && !named.any(|name| key.secrets.contains(name))
    }

    /// Reads the keys on this thread. Checks run on threads that all tenants share, and one that
    /// waited there for the disk would hold up the others.
    pub(crate) async fn read_keys(&mut self, secrets: &Secrets, catalog: &Catalog) {
        for entry in self.entries.iter_mut().filter(|entry| entry.monitored) {
            if let Ok(connection) = &mut entry.connection
                && let Ok(probe) = catalog.probe(&entry.kind).await
            {
                connection.key =
                    connection.key_name(&probe.description).map(|name| secrets.get(name));
            }
        }
        secrets.read_all();
    }
}

/// A vendor whose default key is there.
pub(crate) struct FoundKey {
    pub(crate) kind: String,
    pub(crate) name: String,
    /// The secrets that were found for it.
    pub(crate) secrets: Vec<SecretName>,
}

pub(crate) async fn discover(secrets: &Secrets, catalog: &Catalog) -> Vec<FoundKey> {
    let look = async |kind: String| {
        catalog.permits(&kind, None).ok()?;
        let key = &catalog.sure_secret(&kind)?;
        // A file that cannot be read counts as found, so that the check reports it.
        let present = |name: &SecretName| !matches!(secrets.get(name), Ok(None));
        if !present(key) && !present(&oauth::default_refresh_token(key)) {
            return None;
        }
        let all = std::iter::once(key.clone()).chain(oauth::default_secrets(key));
        let name = catalog.probe(&kind).await.ok()?.description.name.clone();
        Some(FoundKey { kind, name, secrets: all.filter(present).collect() })
    };
    join_all(catalog.types().into_iter().map(look)).await.into_iter().flatten().collect()
}

/// The operator's list, if there is one.
pub(crate) fn read_list(
    context: &Context,
    settings: &IntegrationSettings,
) -> Result<Option<Listing>, InputError> {
    let source = context.root.read(root::INTEGRATIONS, MAX_FILE)?;
    source.map(|source| source.json(|top| read_entries(top, context, settings))).transpose()
}

fn read_entries(
    top: Node<'_>,
    context: &Context,
    settings: &IntegrationSettings,
) -> Result<Listing, InputError> {
    // Taking a misspelt or empty wrapper for "none" would close every open incident.
    let wrapped =
        top.has("integrations") || top.members().is_ok_and(|mut all| all.any(Node::is_list));
    let all = if wrapped { top.get("integrations")? } else { Some(top) };
    let nodes: Vec<_> =
        match all.ok_or_else(|| top.error("it has no list called \"integrations\""))? {
            list if list.is_list() => list.items()?.map(|item| (None, item)).collect(),
            map if map.is_object() => map.members()?.map(|item| (Some(item.key()), item)).collect(),
            other => return Err(other.expected("a list of integrations", r#"[{"id": "github"}]"#)),
        };
    if nodes.len() > MAX_ENTRIES {
        return Err(top.error(format!("it lists more than {MAX_ENTRIES} integrations")));
    }

    let (mut listing, mut taken) = (Listing::default(), HashSet::new());
    listing.discovers = wrapped && top.field("discover")? == Some(true);
    for (position, (key, node)) in (1..).zip(nodes) {
        let mut entry = Entry::read(node, key, position, settings);
        if let Some(fence) = &context.home.fence
            && position > fence.quotas.max_integrations
        {
            let most = fence.quotas.max_integrations;
            entry.connection =
                Err(node.error(format!("this host checks only the first {most} integrations")));
        }
        if !taken.insert(entry.id.clone()) {
            entry.connection = Err(node.error(format!("the id \"{}\" is used twice", entry.id)));
            entry.id = format!("{}#{position}", entry.id);
        }
        listing.warnings.extend(node.unknown_keys(KEYS));
        listing.entries.push(entry);
    }
    Ok(listing)
}

impl Entry {
    /// The entry that a vendor has when its default key is found.
    pub(crate) fn discovered(kind: &str, settings: &IntegrationSettings) -> Self {
        Self {
            id: kind.into(),
            name: None,
            kind: kind.into(),
            monitored: true,
            discovered: true,
            connection: Ok(Connection::plain(kind, settings)),
        }
    }

    pub(crate) fn own_interval(&self) -> Option<&OwnInterval> {
        self.connection.as_ref().ok().filter(|_| self.monitored)?.own_interval.as_ref()
    }

    /// The same for all entries whose requests go to one place.
    pub(crate) fn origin_key(&self) -> String {
        let named =
            self.connection.as_ref().ok().and_then(|connection| connection.base_url.as_ref());
        named.map_or_else(|| self.kind.clone(), |url| url.url().origin().ascii_serialization())
    }

    /// One that the host puts together from `origin`, and that is held to the same rules.
    pub(crate) fn unlisted(
        origin: &str,
        entry: &serde_json::Value,
        settings: &IntegrationSettings,
    ) -> Result<Self, InputError> {
        Source::new(origin, entry.to_string().into())
            .json(|top| Ok(Self::read(top, None, 1, settings)))
    }

    /// `key` is its key in a map, and `position` its place in the file.
    fn read(
        node: Node<'_>,
        key: Option<&str>,
        position: usize,
        settings: &IntegrationSettings,
    ) -> Entry {
        let visible = |text: &str| Some(words::line(text, 200)).filter(|line| !line.is_empty());
        let text = |key| visible(&node.field::<String>(key).ok()??);
        let id = text("id").or(key.and_then(visible)).or_else(|| text("type"));
        let kind = text("type").or(id.clone()).unwrap_or_default().to_lowercase();
        let monitored = node.field("health_monitored");
        let connection = || {
            ["id", "name", "type"]
                .into_iter()
                .try_for_each(|key| node.field::<String>(key).map(drop))?;
            id.as_ref().ok_or_else(|| {
                node.error(r#"an integration needs an id. Example: "id": "github""#)
            })?;
            monitored.clone()?;
            Connection::read(node, &kind, settings)
        };
        Entry {
            connection: connection(),
            id: id.unwrap_or_else(|| format!("#{position}")),
            name: text("name"),
            monitored: monitored.ok().flatten().unwrap_or(true),
            discovered: false,
            kind,
        }
    }
}

impl Connection {
    pub(super) fn key_name<'a>(&'a self, probe: &'a Description) -> Option<&'a SecretName> {
        let client = self.oauth.client_secret.as_ref().filter(|_| self.oauth.is_client_only);
        self.secret.as_ref().or(probe.default_secret.as_ref()).or(client)
    }

    /// The secrets that the entry names.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        let OAuthSettings { refresh_token, client_id, client_secret, .. } = &self.oauth;
        [&self.secret, refresh_token, client_id, client_secret].into_iter().flatten()
    }

    fn plain(kind: &str, settings: &IntegrationSettings) -> Self {
        Self {
            secret: None,
            key: None,
            credential: None,
            base_url: None,
            oauth: OAuthSettings::default(),
            expiry_warning: None,
            expires: None,
            balance_warning: None,
            own_interval: None,
            settings: probe_settings(kind, None, settings),
        }
    }

    fn read(
        node: Node<'_>,
        kind: &str,
        settings: &IntegrationSettings,
    ) -> Result<Self, InputError> {
        let own = node.get("settings")?;
        if let Some(own) = own.filter(|own| !own.is_object()) {
            return Err(own.expected("an object", r#"{"repo": "acme/site"}"#));
        }
        Ok(Self {
            secret: node.field("secret")?,
            key: None,
            credential: None,
            base_url: node.field("base_url")?,
            oauth: node.field("oauth")?.unwrap_or_default(),
            expiry_warning: super::expiry_warning(node)?,
            expires: node.get("expires")?.map_or(Ok(None), expiry)?,
            balance_warning: super::balance_warning(node)?,
            own_interval: super::check_interval(node)?.map(|seconds| OwnInterval {
                seconds,
                entry: names::fingerprint(node.to_json().to_string()),
            }),
            settings: probe_settings(kind, own, settings),
        })
    }
}

/// A date alone counts from its start, in UTC.
fn expiry(node: Node<'_>) -> Result<Option<Time>, InputError> {
    let text = node.text()?;
    if text.eq_ignore_ascii_case("never") {
        return Ok(None);
    }
    let time = text.parse().or_else(|_| format!("{text} 00:00").parse());
    time.map(Some).map_err(|_| node.expected("a date", "\"2027-03-01\""))
}

fn probe_settings(kind: &str, own: Option<Node<'_>>, settings: &IntegrationSettings) -> String {
    let mut json = own.map_or_else(|| serde_json::json!({}), Node::to_json);
    for default in settings.probe_defaults.iter().filter(|default| default.kind == kind) {
        if own.is_none_or(|own| matches!(own.get(default.key), Ok(None))) {
            json[default.key] = default.value.as_str().into();
        }
    }
    json.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watch::integrations::ProbeDefault;

    fn entry(text: &str, key: Option<&str>) -> Result<Entry, InputError> {
        let settings = IntegrationSettings {
            expiry_warning: 0,
            balance_warning: 10.0,
            probe_defaults: vec![ProbeDefault { kind: "github", key: "repo", value: "a/b".into() }],
            alert_secrets: Vec::new(),
        };
        Source::new("list", text.into()).json(|top| Ok(Entry::read(top, key, 1, &settings)))
    }

    #[test]
    fn an_id_that_cannot_be_seen_counts_as_missing() {
        for (text, key) in
            [(r#"{"id": "\u0010"}"#, None), (r#"{"type": "\u0000"}"#, None), ("{}", Some(""))]
        {
            let entry = entry(text, key).unwrap();
            assert_eq!(entry.id, "#1");
            assert!(entry.connection.unwrap_err().message.contains("needs an id"));
        }
    }

    #[test]
    fn a_fuzzed_entry_has_an_id_and_gives_its_probe_an_object() {
        let samples = [
            r#"{"id": "github", "settings": {"required_scopes": ["repo"]}, "expires": "2027-03-01"}"#,
            r#"{"id": "ghe", "type": "github", "secret": "GHE", "base_url": "https://example.com/v3"}"#,
            r#"{"type": "notion", "health_monitored": "no", "check_interval_minutes": 60}"#,
            r#"{"id": "orders", "type": "http", "oauth": {"grant": "client_credentials",
                "token_url": "https://example.com/token", "client_id": "ID", "client_secret": "KEY"}}"#,
        ];
        crate::testing::fuzz(&samples, |text| {
            let Ok(entry) = entry(text, None) else { return false };
            assert!(!entry.id.is_empty() && !entry.id.contains('\n'));
            let Ok(connection) = entry.connection else { return false };
            assert!(connection.settings.parse::<serde_json::Value>().unwrap().is_object());
            true
        });
    }
}
