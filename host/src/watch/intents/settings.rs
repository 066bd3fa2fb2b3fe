//! The settings of the intent scan.

use crate::platform::input::{InputError, Node};

#[derive(Debug)]
pub(crate) struct IntentSettings {
    pub(crate) enabled: bool,
    pub(super) channel_paths: Vec<String>,
    pub(super) thread_paths: Vec<String>,
    /// With `{id}` for the conversation's.
    pub(super) link: Option<String>,
}

impl IntentSettings {
    pub(crate) const KEYS: [&str; 4] = [
        "intent_scan_enabled",
        "conversation_channel_path",
        "conversation_thread_path",
        "conversation_url",
    ];

    pub(crate) fn read(top: Node<'_>) -> Result<Self, InputError> {
        let paths = |key, field: &str| {
            let usual = || vec![field.into(), format!("origin.{field}")];
            top.field(key).map(|paths| paths.unwrap_or_else(usual))
        };
        Ok(Self {
            enabled: top.field("intent_scan_enabled")?.unwrap_or(false),
            channel_paths: paths("conversation_channel_path", "channelId")?,
            thread_paths: paths("conversation_thread_path", "threadTs")?,
            link: top.field("conversation_url")?,
        })
    }
}
