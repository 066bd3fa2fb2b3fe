//! A process as the settings describe it, and the test of whether it is hung.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use probehost_core::size::KIB;
use probehost_core::words;
use tokio::time::Instant;
use url::Url;

use crate::platform::Context;
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::net::{Reach, Request};

const KEYS: &[&str] = &[
    "name",
    "command",
    "pid_file",
    "folder",
    "cwd",
    "env",
    "environment",
    "heartbeat_file",
    "heartbeat_seconds",
    "url",
];
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Process {
    pub(crate) name: String,
    pub(super) command: Vec<String>,
    pub(super) pid_file: Option<PathBuf>,
    pub(super) folder: PathBuf,
    pub(super) variables: Vec<(String, String)>,
    /// A file that it touches, and the longest that it may go without.
    heartbeat: Option<(PathBuf, Duration)>,
    url: Option<Url>,
}

impl FromNode for Process {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        node.only_keys(KEYS)?;
        let longest = node
            .get("heartbeat_seconds")?
            .map_or(Ok(300.0), |seconds| seconds.number(1.0..=604_800.0))?;
        Ok(Self {
            name: words::line(&node.required::<String>("name", "\"mail-watcher\"")?, 80),
            command: node.command("command")?,
            pid_file: node.field("pid_file")?,
            folder: node
                .first_of(&["folder", "cwd"])?
                .map(PathBuf::from_node)
                .transpose()?
                .unwrap_or_default(),
            variables: node.variables()?,
            heartbeat: node
                .field("heartbeat_file")?
                .map(|file| (file, Duration::from_secs_f64(longest))),
            url: node.field("url")?,
        })
    }
}

impl Process {
    /// How often it is worth testing, if it has a test.
    pub(crate) fn test_every(&self) -> Option<Duration> {
        let half = self.heartbeat.as_ref().map(|(_, longest)| *longest / 2);
        half.into_iter().chain(self.url.as_ref().map(|_| Duration::from_secs(60))).min()
    }

    /// Why it seems hung, if it does. One of this `age` may not have had to beat or to answer yet.
    pub(super) async fn hung(
        &self,
        context: &Context,
        age: Duration,
        start_up: Duration,
    ) -> Option<String> {
        if let Some((file, longest)) = self.heartbeat.as_ref().filter(|(_, longest)| age > *longest)
            && self
                .last_beat(context)
                .is_none_or(|beat| beat.elapsed().is_ok_and(|quiet| quiet > *longest))
        {
            return Some(format!(
                "it has not touched {} for over {}",
                file.display(),
                words::span(longest.as_secs() as i64)
            ));
        }
        if age > start_up {
            self.unanswered(context, ANSWER_WITHIN.min(start_up)).await
        } else {
            None
        }
    }

    /// Why it has not yet shown that it works, since it was started at that time.
    pub(super) async fn unproven(
        &self,
        context: &Context,
        started: SystemTime,
        within: Duration,
    ) -> Option<String> {
        // A file's time may be a tick behind the clock's.
        let since = started - Duration::from_millis(20);
        match &self.heartbeat {
            Some((file, _)) if self.last_beat(context).is_none_or(|beat| beat < since) => {
                Some(format!("it did not touch {}", file.display()))
            }
            _ => self.unanswered(context, ANSWER_WITHIN.min(within)).await,
        }
    }

    fn last_beat(&self, context: &Context) -> Option<SystemTime> {
        context.root.locate(&self.heartbeat.as_ref()?.0).metadata().ok()?.modified().ok()
    }

    async fn unanswered(&self, context: &Context, within: Duration) -> Option<String> {
        let request = Request::get(self.url.clone()?, Reach::Named);
        match context.network.send_patiently(&request, Instant::now() + within, KIB).await {
            Ok(response) if response.status().as_u16() < 400 => None,
            Ok(response) => Some(format!("its address answers {}", response.status().as_u16())),
            Err(error) => Some(format!("its address does not answer ({error})")),
        }
    }
}
