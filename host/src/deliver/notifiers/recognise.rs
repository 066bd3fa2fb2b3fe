//! Telling a destination's kind from its address.

use url::Url;

use super::{discord, ntfy, slack_webhook, teams, webhook};

/// The kinds that need nothing but an address.
pub(crate) const KINDS: [&str; 5] = [
    ntfy::KIND.name,
    discord::KIND.name,
    slack_webhook::KIND.name,
    teams::KIND.name,
    webhook::KIND.name,
];

pub(crate) fn kind_of(url: &Url) -> &'static str {
    let domain = url.domain().unwrap_or_default();
    let is_under = |parents: &[&str]| {
        parents.iter().any(|parent| domain == *parent || domain.ends_with(&format!(".{parent}")))
    };
    if domain.starts_with("ntfy.") {
        ntfy::KIND.name
    } else if is_under(&["discord.com", "discordapp.com"]) {
        discord::KIND.name
    } else if is_under(&["hooks.slack.com", "hooks.slack-gov.com"]) {
        slack_webhook::KIND.name
    } else if is_under(&["webhook.office.com", "logic.azure.com", "api.powerplatform.com"]) {
        teams::KIND.name
    } else {
        webhook::KIND.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_known_by_its_domain() {
        for (address, kind) in [
            ("https://ntfy.sh/alerts", "ntfy"),
            ("https://ntfy.example.org/alerts", "ntfy"),
            ("https://canary.discord.com/api/webhooks/1/a", "discord"),
            ("https://hooks.slack.com/services/T/B/x", "slack_webhook"),
            ("https://prod-1.westus.logic.azure.com:443/workflows/a", "teams"),
            ("https://a.b.environment.api.powerplatform.com/powerautomate/a", "teams"),
            ("https://notdiscord.com/api/webhooks/1/a", "webhook"),
            ("http://127.0.0.1:9000/hooks.slack.com", "webhook"),
        ] {
            assert_eq!(kind_of(&address.parse().unwrap()), kind);
        }
    }
}
