//! An agent's conversations, and who in Slack had each.

use probehost_core::size::MIB;
use probehost_core::slack::SlackId;
use probehost_core::time::Time;

use crate::platform::input::{InputError, Node};
use crate::platform::{Context, root};
use crate::store::{Conversation, Conversations};

const MAX_COPY: usize = 32 * MIB;
const SLACK_KEYS: [&str; 3] = ["slackUserId", "slackId", "slack"];

pub(crate) struct Transcripts {
    conversations: Conversations,
    file: String,
    /// Each user's id, and their id in Slack.
    people: Vec<(String, SlackId)>,
}

impl Transcripts {
    /// `None` where there is no conversations database.
    pub(crate) fn open(
        context: &Context,
        path: Option<&std::path::Path>,
    ) -> Result<Option<Self>, InputError> {
        let Some(path) = path else { return Ok(None) };
        let path = root::resolve(path);
        let shown = context.root.shown(path);
        let conversations = match context.home.is_trusted() {
            true => Conversations::open(&context.root.path(path)),
            false => open_copy(&context.root, path),
        };
        let conversations = conversations.map_err(|why| InputError::new(&shown, why))?;
        let mut people = Vec::new();
        for file in root::USER_MAPS {
            if let Some(map) = context.root.read(file, 8 * MIB)? {
                map.json(|top| {
                    collect(top, &mut people);
                    Ok(())
                })?;
            }
        }
        Ok(Some(Self { conversations, file: shown, people }))
    }

    pub(crate) fn creator(&self, conversation: &str) -> Option<SlackId> {
        self.slack_id(&self.conversations.user_of(conversation)?)
    }

    pub(crate) fn slack_id(&self, user: &str) -> Option<SlackId> {
        self.people.iter().find(|(id, _)| id == user).map(|(_, slack)| slack.clone())
    }

    pub(crate) fn conversations_since(&self, time: Time) -> Result<Vec<Conversation>, InputError> {
        let unreadable = |error| InputError::new(&self.file, format!("cannot be read: {error}"));
        self.conversations.since(time).map_err(unreadable)
    }
}

fn open_copy(root: &root::Root, path: &std::path::Path) -> Result<Conversations, String> {
    let read = |path| root.read_bytes(path, MAX_COPY).map_err(|error| error.to_string());
    let database = read(path.to_owned())?.ok_or("there is no such file")?;
    let log = read(format!("{}-wal", path.display()).into())?;
    Conversations::open_copy(&database, &log.unwrap_or_default())
}

/// These maps have no fixed shape. Either id may be the key, with the other as its value or in
/// its fields, or both may be fields, at any depth.
fn collect(node: Node<'_>, people: &mut Vec<(String, SlackId)>) {
    let field = |keys: &[&str]| node.first_of(keys).ok()??.text().ok();
    let value = node.text().ok();
    let user = field(&["mondrianUserId", "userId", "id"]);
    let slack = field(&SLACK_KEYS);
    let looks_like_slack =
        |id: &&str| id.starts_with(['U', 'W']) && !id.contains(char::is_lowercase);
    let pairs =
        [(user, slack), (Some(node.key()), slack.or(value)), (user.or(value), Some(node.key()))];
    for (user, slack) in pairs {
        people.extend(
            user.map(String::from).zip(slack.filter(looks_like_slack).and_then(SlackId::new)),
        );
    }
    let children =
        node.all_members().into_iter().flatten().chain(node.items().into_iter().flatten());
    children.for_each(|child| collect(child, people));
}
