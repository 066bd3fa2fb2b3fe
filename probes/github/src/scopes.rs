//! Which scopes imply which. GitHub's list of a token's scopes leaves out the implied ones.

pub(crate) fn covers(held: &str, wanted: &str) -> bool {
    let implied: &[&str] = match held {
        "repo" => {
            &["repo:status", "repo:invite", "repo_deployment", "public_repo", "security_events"]
        }
        "user" => &["read:user", "user:email", "user:follow"],
        "project" => &["read:project"],
        "codespace" => &["codespace:secrets"],
        "copilot" => &["manage_billing:copilot"],
        "audit_log" => &["read:audit_log"],
        _ => &[],
    };
    match (held.split_once(':'), wanted.split_once(':')) {
        (Some(("admin", a)), Some((_, b))) | (Some(("write", a)), Some(("read", b))) => a == b,
        (None, Some((_, "repo_hook"))) => held == "repo",
        _ => implied.contains(&wanted),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wider_scope_covers_the_narrower_and_not_the_reverse() {
        for (wide, narrow) in [
            ("repo", "public_repo"),
            ("repo", "repo:status"),
            ("repo", "read:repo_hook"),
            ("user", "user:email"),
            ("project", "read:project"),
            ("admin:org", "read:org"),
            ("admin:org", "manage_runners:org"),
            ("admin:enterprise", "manage_runners:enterprise"),
            ("admin:enterprise", "manage_billing:enterprise"),
            ("write:packages", "read:packages"),
        ] {
            assert!(covers(wide, narrow) && !covers(narrow, wide), "{wide} and {narrow}");
        }
        assert!(!covers("repo", "read:org") && !covers("admin:org", "read:gpg_key"));
    }
}
