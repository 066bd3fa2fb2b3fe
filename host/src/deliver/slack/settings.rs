//! The `slack` section of the settings.

use probehost_core::base_url::BaseUrl;

use crate::platform::input::{InputError, Node};
use crate::platform::secrets::SecretName;

#[derive(Debug)]
pub(crate) struct SlackSettings {
    pub(crate) channel: Option<String>,
    pub(crate) base_url: Option<BaseUrl>,
    pub(crate) secret: SecretName,
    /// For Socket Mode.
    pub(crate) app_secret: SecretName,
    /// For the Events API.
    pub(crate) signing_secret: SecretName,
    /// Each cycle reads the open threads.
    pub(crate) read_threads: bool,
}

impl SlackSettings {
    pub(crate) fn read(top: Node<'_>, warnings: &mut Vec<InputError>) -> Result<Self, InputError> {
        let mut slack = Self {
            channel: top.field("alert_channel_override")?,
            base_url: None,
            secret: SecretName::known("SLACK_BOT_TOKEN"),
            app_secret: SecretName::known("SLACK_APP_TOKEN"),
            signing_secret: SecretName::known("SLACK_SIGNING_SECRET"),
            read_threads: true,
        };
        if let Some(section) = top.get("slack")? {
            warnings.extend(section.unknown_keys(&[
                "base_url",
                "secret",
                "app_secret",
                "signing_secret",
                "read_threads",
            ]));
            slack.base_url = section.field("base_url")?;
            slack.secret = section.field("secret")?.unwrap_or(slack.secret);
            slack.app_secret = section.field("app_secret")?.unwrap_or(slack.app_secret);
            slack.signing_secret = section.field("signing_secret")?.unwrap_or(slack.signing_secret);
            slack.read_threads = section.field("read_threads")?.unwrap_or(true);
        }
        Ok(slack)
    }
}
