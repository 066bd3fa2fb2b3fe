//! The `${…}` that editors and agents fill in when they read a file of MCP servers.

use std::path::{Path, PathBuf};

use probehost_core::pattern;

use crate::platform::Context;
use crate::platform::secrets::SecretName;

/// What a file's place says about the variables in it.
#[derive(Clone, Debug)]
pub(super) struct Scope {
    /// The folder that holds the file or, for one such as `.vscode/mcp.json`, holds its dot-folder.
    workspace: PathBuf,
    /// Its agent runs commands in the workspace.
    is_an_editors: bool,
    /// Gemini's files may say `$NAME`.
    has_bare_names: bool,
}

impl Scope {
    pub(super) fn of(file: &Path) -> Self {
        let folder = file.parent().unwrap_or(file);
        let is_hidden = |path: &&Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        // A project's own `.mcp.json` is at its top, wherever that is.
        let dot_folder = folder.ancestors().take(2).find(is_hidden).filter(|_| !is_hidden(&file));
        Self {
            workspace: dot_folder.and_then(Path::parent).unwrap_or(folder).into(),
            is_an_editors: dot_folder.is_some() || is_hidden(&file),
            has_bare_names: dot_folder.is_some_and(|folder| folder.ends_with(".gemini")),
        }
    }
}

pub(super) struct Variables<'a> {
    pub(super) context: &'a Context,
    pub(super) scope: Option<&'a Scope>,
}

impl Variables<'_> {
    /// Where a command runs unless its entry says otherwise.
    pub(super) fn usual_folder(&self) -> &Path {
        self.scope
            .filter(|scope| scope.is_an_editors)
            .map_or(self.context.root.folder(), |scope| &scope.workspace)
    }

    /// The error names what only the agent knows.
    pub(super) fn expand(&self, text: &str) -> Result<String, String> {
        let braced = match self.scope.is_some_and(|scope| scope.has_bare_names) {
            true => pattern!(r"\$([A-Za-z_]\w*)").replace_all(text, "$${$1}"),
            false => text.into(),
        };
        self.context.secrets.expand_with(&braced, |name| self.value(name))
    }

    fn value(&self, name: &str) -> Option<Result<String, String>> {
        let Context { home, secrets, root, .. } = self.context;
        let workspace = self.scope.map_or(root.folder(), |scope| &scope.workspace);
        let asked_for = name.strip_prefix("input:").or(name.strip_prefix("user_config."));
        Some(match name {
            "workspaceFolder" | "workspaceRoot" | "CLAUDE_PLUGIN_ROOT" | "CLAUDE_PROJECT_DIR"
            | "extensionPath" => Ok(workspace.display().to_string()),
            "workspaceFolderBasename" => {
                Ok(workspace.file_name().unwrap_or_default().display().to_string())
            }
            "pathSeparator" | "/" => Ok("/".into()),
            "userHome" => {
                home.environment.get("HOME").map(Into::into).ok_or("HOME is not set".into())
            }
            _ if let Some(id) = asked_for.and_then(SecretName::new) => {
                secrets.require(&id).map(|secret| secret.expose().into()).map_err(|_| {
                    format!(
                        "only the agent knows ${{{name}}}. To have it checked, save that as {}",
                        id.file()
                    )
                })
            }
            _ if pattern!(r"^(?:input|command|config|file):").is_match(name) => {
                Err(format!("only the agent knows ${{{}:…}}", name.split(':').next()?))
            }
            _ => return None,
        })
    }
}
