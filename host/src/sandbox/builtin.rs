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

pub(super) static PROBES: [BuiltIn; 10] = [
    embedded!("motion", "Motion", Some("MOTION_TOKEN")),
    embedded!("github", "GitHub", Some("GITHUB_TOKEN")),
    embedded!("slack", "Slack", Some("SLACK_BOT_TOKEN")),
    embedded!("notion", "Notion", Some("NOTION_TOKEN")),
    embedded!("linear", "Linear", Some("LINEAR_TOKEN")),
    embedded!("dropbox", "Dropbox", Some("DROPBOX_TOKEN")),
    embedded!("openai", "OpenAI", Some("OPENAI_API_KEY")),
    embedded!("launchdarkly", "LaunchDarkly", Some("LAUNCHDARKLY_TOKEN")),
    embedded!("http", "HTTP API", None),
    embedded!("mcp", "MCP server", None),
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
