//! The components that ship inside the binary. `probes/build.sh` builds them.

pub(super) struct BuiltIn {
    pub(super) id: &'static str,
    pub(super) wasm: &'static [u8],
    /// These two are as it describes itself, so that looking for keys compiles nothing.
    pub(super) name: &'static str,
    pub(super) default_secret: Option<&'static str>,
}

macro_rules! embedded {
    ($id:literal, $name:literal, $default_secret:expr) => {
        BuiltIn {
            id: $id,
            name: $name,
            wasm: include_bytes!(concat!("../../builtin/", $id, ".wasm")),
            default_secret: $default_secret,
        }
    };
}

pub(super) static PROBES: [BuiltIn; 22] = [
    embedded!("motion", "Motion", Some("MOTION_TOKEN")),
    embedded!("github", "GitHub", Some("GITHUB_TOKEN")),
    embedded!("slack", "Slack", Some("SLACK_BOT_TOKEN")),
    embedded!("notion", "Notion", Some("NOTION_TOKEN")),
    embedded!("linear", "Linear", Some("LINEAR_TOKEN")),
    embedded!("dropbox", "Dropbox", Some("DROPBOX_TOKEN")),
    embedded!("openai", "OpenAI", Some("OPENAI_API_KEY")),
    embedded!("launchdarkly", "LaunchDarkly", Some("LAUNCHDARKLY_TOKEN")),
    embedded!("anthropic", "Anthropic", Some("ANTHROPIC_API_KEY")),
    embedded!("gemini", "Gemini", Some("GEMINI_API_KEY")),
    embedded!("openrouter", "OpenRouter", Some("OPENROUTER_API_KEY")),
    embedded!("stripe", "Stripe", Some("STRIPE_SECRET_KEY")),
    embedded!("gitlab", "GitLab", Some("GITLAB_TOKEN")),
    embedded!("jira", "Jira", Some("JIRA_API_TOKEN")),
    embedded!("discord", "Discord", Some("DISCORD_BOT_TOKEN")),
    embedded!("telegram", "Telegram", Some("TELEGRAM_BOT_TOKEN")),
    embedded!("cloudflare", "Cloudflare", Some("CLOUDFLARE_API_TOKEN")),
    embedded!("sentry", "Sentry", Some("SENTRY_AUTH_TOKEN")),
    embedded!("google_workspace", "Google Workspace", Some("GOOGLE_WORKSPACE_TOKEN")),
    embedded!("microsoft_graph", "Microsoft Graph", Some("MICROSOFT_GRAPH_TOKEN")),
    embedded!("http", "HTTP API", None),
    embedded!("mcp", "MCP server", None),
];

/// A key that is never checked unasked: its name leaves doubt about its vendor or its server, or is
/// not the default one.
pub(crate) struct DoubtfulKey {
    pub(crate) secret: &'static str,
    pub(crate) kind: &'static str,
    /// What would have it checked.
    pub(crate) entry: &'static str,
}

pub(crate) static DOUBTFUL_KEYS: [DoubtfulKey; 8] = [
    DoubtfulKey {
        secret: "MICROSOFT_GRAPH_CLIENT_SECRET",
        kind: "microsoft_graph",
        entry: r#"{"id":"microsoft_graph","settings":{"tenant_id":"YOUR-TENANT"}}"#,
    },
    DoubtfulKey {
        secret: "GOOGLE_REFRESH_TOKEN",
        kind: "google_workspace",
        entry: r#"{"id":"google_workspace","secret":"GOOGLE_TOKEN"}"#,
    },
    DoubtfulKey {
        secret: "AZURE_CLIENT_SECRET",
        kind: "microsoft_graph",
        entry: r#"{"id":"microsoft_graph","secret":"AZURE_TOKEN","settings":{"tenant_id":"YOUR-TENANT"}}"#,
    },
    DoubtfulKey {
        secret: "GOOGLE_API_KEY",
        kind: "gemini",
        entry: r#"{"id":"gemini","secret":"GOOGLE_API_KEY"}"#,
    },
    DoubtfulKey {
        secret: "STRIPE_API_KEY",
        kind: "stripe",
        entry: r#"{"id":"stripe","secret":"STRIPE_API_KEY"}"#,
    },
    DoubtfulKey {
        secret: "GITLAB_TOKEN",
        kind: "gitlab",
        entry: r#"{"id":"gitlab","base_url":"https://YOUR-GITLAB"}"#,
    },
    DoubtfulKey {
        secret: "SENTRY_AUTH_TOKEN",
        kind: "sentry",
        entry: r#"{"id":"sentry","base_url":"https://YOUR-SENTRY"}"#,
    },
    DoubtfulKey {
        secret: "JIRA_API_TOKEN",
        kind: "jira",
        entry: r#"{"id":"jira","base_url":"https://YOUR-SITE.atlassian.net","settings":{"email":"YOUR-EMAIL"}}"#,
    },
];

pub(super) static SOURCES: [BuiltIn; 3] = [
    embedded!("kubernetes", "Kubernetes", Some("KUBERNETES_TOKEN")),
    embedded!("github_actions", "GitHub Actions", Some("GITHUB_TOKEN")),
    embedded!("n8n", "n8n", Some("N8N_API_KEY")),
];

pub(super) static ROUTINES: BuiltIn = embedded!("routines", "Routines", None);

#[cfg(test)]
mod tests {
    use super::super::Sandbox;
    use super::super::cache::CacheUse;
    use super::*;

    #[tokio::test]
    async fn the_list_agrees_with_what_each_probe_says_of_itself() {
        let sandbox = Sandbox::new(None, CacheUse::ReadOnly);
        for listed in &PROBES {
            let probe = sandbox.probe(listed.id).await.unwrap().unwrap();
            let secret = probe.description.default_secret.as_ref().map(ToString::to_string);
            assert_eq!([&probe.description.id, &probe.description.name], [listed.id, listed.name]);
            assert_eq!(secret.as_deref(), listed.default_secret);
        }
    }
}
