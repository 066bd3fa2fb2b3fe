//! The places that alerts go to beside the Slack channel. Each kind is one file.

mod alertmanager;
mod command;
mod discord;
mod email;
mod letter;
mod ntfy;
mod pagerduty;
mod slack_webhook;
mod smtp;
mod teams;
mod telegram;
mod web;
mod webhook;

use self::command::Command;
use self::email::Email;
pub(crate) use self::letter::Letter;
use self::web::Web;
use crate::alerts::{Attempt, Message, Route, SLACK};
use crate::input::{self, InputError, Node};
use crate::secrets::SecretName;
use crate::tenant::Tenant;
use crate::{names, words};

const MOST_NOTIFIERS: usize = 50;
const SHARED_KEYS: [&str; 5] = ["type", "name", "statuses", "subjects", "fallback"];

/// One kind of notifier, as the settings name it.
struct Kind {
    name: &'static str,
    /// Its own keys. Those that end in `secret` name one.
    keys: &'static [&'static str],
    manner: Manner,
    read: fn(Node<'_>) -> Result<Channel, InputError>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Manner {
    /// People read along, at about a message a second.
    Chat,
    /// It keeps an incident for each subject, and wakes someone.
    Pager,
    Plain,
}

const KINDS: [Kind; 10] = [
    webhook::KIND,
    slack_webhook::KIND,
    discord::KIND,
    teams::KIND,
    telegram::KIND,
    ntfy::KIND,
    pagerduty::KIND,
    email::KIND,
    alertmanager::KIND,
    command::KIND,
];

#[derive(Debug)]
enum Channel {
    Web(Box<dyn Web>),
    Email(Box<Email>),
    Command(Command),
}

#[derive(Debug)]
pub(crate) struct Notifier {
    pub(crate) route: Route,
    manner: Manner,
    /// An entry that is wrong keeps its messages, parked, until it is put right.
    channel: Result<Channel, InputError>,
    written: String,
    secrets: Vec<SecretName>,
}

impl Notifier {
    pub(crate) fn read_all(top: Node<'_>) -> Result<Vec<Self>, InputError> {
        let mut all: Vec<_> =
            top.entries("notifiers", MOST_NOTIFIERS)?.into_iter().map(Self::read).collect();
        // A name keeps a notifier's queue its own, so it must not depend on its place in the list.
        let names: Vec<_> = all.iter().map(|each| each.route.name.clone()).collect();
        let mut taken = vec![SLACK.to_owned()];
        for Self { route: Route { name, .. }, written, .. } in &mut all {
            if names.iter().filter(|other| *other == name).count() > 1 || name == SLACK {
                *name = format!("{name}-{:.4}", names::fingerprint(written));
            }
            while taken.contains(name) {
                name.push('+');
            }
            taken.push(name.clone());
        }
        Ok(all)
    }

    pub(crate) fn mistake(&self) -> Option<&InputError> {
        self.channel.as_ref().err()
    }

    pub(crate) fn secrets(&self) -> &[SecretName] {
        &self.secrets
    }

    pub(crate) fn is_chat(&self) -> bool {
        self.manner == Manner::Chat
    }

    /// Changes whenever a setting or secret that could cure a refusal does.
    pub(crate) fn fingerprint(&self, tenant: &Tenant) -> String {
        let values = self.secrets.iter().filter_map(|name| tenant.secrets.get(name).ok()?);
        names::fingerprint(
            values.fold(self.written.clone(), |all, value| all + "\n" + value.expose()),
        )
    }

    /// One attempt. Where a message takes several requests, `parts_sent` counts those accepted.
    pub(crate) async fn send(
        &self,
        tenant: &Tenant,
        letter: &Letter<'_>,
        parts_sent: &mut usize,
    ) -> Attempt {
        let mut attempt = match &self.channel {
            Ok(Channel::Web(web)) => web::send(&**web, tenant, letter, parts_sent).await,
            Ok(Channel::Email(email)) => email.send(tenant, letter).await,
            Ok(Channel::Command(command)) => command.send(tenant, letter).await,
            Err(mistake) => Attempt::Refused(format!("is not set up correctly: {mistake}")),
        };
        if let Attempt::Later { why, .. } | Attempt::Refused(why) | Attempt::Partly(why) =
            &mut attempt
        {
            let said = words::line(why, 400);
            *why = format!("{} {}", self.route.name, said.trim_end_matches('.'));
        }
        attempt
    }

    /// Tells it again of the incidents that are open, if it needs that. The next cycle is the retry.
    pub(crate) async fn renew(&self, tenant: &Tenant, open: &[Message]) {
        let Ok(Channel::Web(web)) = &self.channel else { return };
        let letters =
            Vec::from_iter(open.iter().map(|each| Letter::new(tenant, each, &each.content)));
        let deadline = tenant.delivery_deadline();
        for request in web.renewals(tenant, &letters).unwrap_or_default() {
            if let Err(error) = tenant.network.send(&request, deadline, 0).await {
                return tracing::debug!("{} was not reminded: {error}", self.route.name);
            }
        }
    }

    fn fill_in(&mut self, node: Node<'_>) -> Result<Channel, InputError> {
        let names = words::list(&KINDS.map(|kind| kind.name), KINDS.len());
        let written = node
            .get("type")?
            .ok_or_else(|| node.error(format!("a notifier needs a type, one of {names}")))?;
        let name = match written.text()? {
            name if name.eq_ignore_ascii_case("slack") => slack_webhook::KIND.name,
            name if name.eq_ignore_ascii_case("smtp") => email::KIND.name,
            name => name,
        };
        let kind = KINDS.iter().find(|kind| input::same_key(name, kind.name));
        let kind =
            kind.ok_or_else(|| written.expected(&format!("one of {names}"), "\"webhook\""))?;
        self.route.name =
            node.field::<String>("name")?.map_or(kind.name.into(), |name| words::line(&name, 60));
        (self.manner, self.route.pages) = (kind.manner, kind.manner == Manner::Pager);
        self.route.statuses = node.field("statuses")?.unwrap_or_default();
        self.route.subjects = node.field("subjects")?.unwrap_or_default();
        self.route.fallback = node.field("fallback")?.unwrap_or(false);
        node.only_keys(&[&SHARED_KEYS, kind.keys].concat())?;
        for key in kind.keys.iter().filter(|key| key.ends_with("secret")) {
            self.secrets.extend(node.field(key)?);
        }
        let channel = (kind.read)(node)?;
        if let Channel::Web(web) = &channel {
            self.secrets.extend(web.key().filter(|key| !self.secrets.contains(key)).cloned());
        }
        Ok(channel)
    }

    fn read(node: Node<'_>) -> Self {
        let mut notifier = Self {
            route: Route { name: "notifier".into(), ..Route::default() },
            manner: Manner::Plain,
            channel: Err(node.error("")),
            written: node.to_json().to_string(),
            secrets: Vec::new(),
        };
        notifier.channel = notifier.fill_in(node);
        notifier
    }
}
