//! The components that ship inside the binary. `probes/build.sh` builds them.

pub(super) struct BuiltIn {
    pub(super) id: &'static str,
    pub(super) wasm: &'static [u8],
    /// The key that it describes as its default, so that looking for keys compiles nothing.
    pub(super) default_secret: Option<&'static str>,
}

macro_rules! embedded {
    ($id:literal, $default_secret:expr) => {
        BuiltIn {
            id: $id,
            wasm: include_bytes!(concat!("../../builtin/", $id, ".wasm")),
            default_secret: $default_secret,
        }
    };
}

pub(super) static PROBES: [BuiltIn; 10] = [
    embedded!("motion", Some("MOTION_TOKEN")),
    embedded!("github", Some("GITHUB_TOKEN")),
    embedded!("slack", Some("SLACK_BOT_TOKEN")),
    embedded!("notion", Some("NOTION_TOKEN")),
    embedded!("linear", Some("LINEAR_TOKEN")),
    embedded!("dropbox", Some("DROPBOX_TOKEN")),
    embedded!("openai", Some("OPENAI_API_KEY")),
    embedded!("launchdarkly", Some("LAUNCHDARKLY_TOKEN")),
    embedded!("http", None),
    embedded!("mcp", None),
];

pub(super) static ROUTINES: BuiltIn = embedded!("routines", None);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::{CacheUse, Sandbox};

    #[tokio::test]
    async fn the_list_agrees_with_what_each_probe_says_of_itself() {
        let sandbox = Sandbox::new(None, CacheUse::ReadOnly);
        for listed in &PROBES {
            let probe = sandbox.probe(listed.id).await.unwrap().unwrap();
            let secret = probe.description.default_secret.as_ref().map(ToString::to_string);
            assert_eq!(probe.description.id, listed.id);
            assert_eq!(secret.as_deref(), listed.default_secret);
        }
    }
}
