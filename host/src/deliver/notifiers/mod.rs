//! The places that alerts go to beside the Slack channel. Each kind is one file.

mod alertmanager;
mod command;
mod discord;
mod email;
mod notification;
mod ntfy;
mod pagerduty;
pub(crate) mod recognise;
mod slack_webhook;
mod smtp;
mod teams;
mod telegram;
mod web;
mod webhook;

use probehost_core::alerts::{Attempt, Content, Message, Route, SLACK};
use probehost_core::{names, words};

use self::command::Command;
use self::email::Email;
use self::notification::Notification;
use self::web::Web;
use crate::platform::input::{InputError, Node};
use crate::platform::secrets::SecretName;
use crate::platform::{Context, files, input};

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
    /// Its `type`.
    pub(crate) kind: &'static str,
    manner: Manner,
    /// An entry that is wrong keeps its messages, parked, until it is put right.
    channel: Result<Channel, InputError>,
    written: String,
    instance_name: Option<String>,
    secrets: Vec<SecretName>,
}

impl Notifier {
    pub(crate) fn read_all(top: Node<'_>) -> Result<Vec<Self>, InputError> {
        let mut all: Vec<_> =
            top.entries("notifiers", MOST_NOTIFIERS)?.into_iter().map(Self::read).collect();
        let instance_name = top.field("instance_name")?;
        all.iter_mut().for_each(|each| each.instance_name.clone_from(&instance_name));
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
    pub(crate) fn fingerprint(&self, context: &Context) -> String {
        let values = self.secrets.iter().filter_map(|name| context.secrets.get(name).ok()?);
        names::fingerprint(
            values.fold(self.written.clone(), |all, value| all + "\n" + value.expose()),
        )
    }

    /// One attempt. Where a message takes several requests, `parts_sent` counts those accepted.
    pub(crate) async fn send(
        &self,
        context: &Context,
        message: &Message,
        content: &Content,
        parts_sent: &mut usize,
    ) -> Attempt {
        let notification = &Notification { message, content, source: &self.source(context) };
        let mut attempt = match &self.channel {
            Ok(Channel::Web(web)) => web::send(&**web, context, notification, parts_sent).await,
            Ok(Channel::Email(email)) => email.send(context, notification).await,
            Ok(Channel::Command(command)) => command.send(context, notification).await,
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
    pub(crate) async fn renew(&self, context: &Context, open: &[Message]) {
        let Ok(Channel::Web(web)) = &self.channel else { return };
        let source = &self.source(context);
        let notifications = Vec::from_iter(open.iter().map(|message| Notification {
            message,
            content: &message.content,
            source,
        }));
        let deadline = context.delivery_deadline();
        for request in web.renewals(context, &notifications).unwrap_or_default() {
            if let Err(error) = context.network.send(&request, deadline, 0).await {
                return tracing::debug!("{} was not reminded: {error}", self.route.name);
            }
        }
    }

    /// Tells this root's subjects from those of another that shares the destination.
    fn source(&self, context: &Context) -> String {
        match (&self.instance_name, context.home.name.as_str()) {
            (Some(name), _) => name.clone(),
            (None, "") => {
                let root = names::fingerprint(
                    files::resolved(context.root.folder()).as_os_str().as_encoded_bytes(),
                );
                format!("{}-{root:.8}", rustix::system::uname().nodename().to_string_lossy())
            }
            (None, name) => name.into(),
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
        self.kind = kind.name;
        (self.manner, self.route.pages) = (kind.manner, kind.manner == Manner::Pager);
        self.route.statuses = node.field("statuses")?.unwrap_or_default();
        self.route.subjects = node.field("subjects")?.unwrap_or_default();
        self.route.fallback = node.field("fallback")?.unwrap_or(false);
        node.only_keys(&[&SHARED_KEYS, kind.keys].concat())?;
        for key in kind.keys.iter().filter(|key| key.ends_with("secret")) {
            self.secrets.extend(node.field(key)?);
        }
        let channel = (kind.read)(node)?;
        let key = match &channel {
            Channel::Web(web) => web.key(),
            Channel::Email(email) => email.key(),
            Channel::Command(_) => None,
        };
        if let Some(key) = key
            && !self.secrets.contains(key)
        {
            self.secrets.push(key.clone());
        }
        Ok(channel)
    }

    fn read(node: Node<'_>) -> Self {
        let mut notifier = Self {
            route: Route { name: "notifier".into(), ..Route::default() },
            kind: "",
            manner: Manner::Plain,
            channel: Err(node.error("")),
            written: node.to_json().to_string(),
            secrets: Vec::new(),
            instance_name: None,
        };
        notifier.channel = notifier.fill_in(node);
        notifier
    }
}
