//! A project's files, its revision, and a fingerprint of all that a check could have read.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ignore::WalkBuilder;
use probehost_core::size::MIB;
use probehost_core::{names, pattern};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::platform::input::{InputError, Source};
use crate::platform::process::Helper;
use crate::platform::{Environment, files};

const MOST_FILES: usize = 200_000;
const MAX_TEXT: usize = 8 * MIB;
/// What tools write. Nothing in them is the project's own, or an input.
const OUTPUTS: [&str; 11] = [
    ".git",
    "target",
    "dist",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".next",
    ".cache",
    ".vite",
    "coverage",
];
/// What package managers install.
const INSTALLED: [&str; 4] = ["node_modules", ".venv", "venv", ".tox"];

const MANIFESTS: [&str; 6] =
    ["Cargo.toml", "package.json", "pyproject.toml", "requirements.txt", "go.mod", "health.toml"];

pub(crate) struct Tree {
    pub(crate) top: PathBuf,
    /// Relative and in order, less what is ignored, built or installed.
    pub(super) files: Vec<PathBuf>,
    pub(super) environment: Environment,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Revision {
    pub(crate) revision: Option<String>,
    dirty: Option<bool>,
}

impl Tree {
    pub(crate) fn open(folder: &Path, environment: &Environment) -> Result<Self, InputError> {
        let top = folder
            .canonicalize()
            .and_then(|top| top.read_dir().map(|_| top))
            .map_err(|error| InputError::unreadable(folder.display(), &error))?;
        let mut walk = WalkBuilder::new(&top);
        walk.hidden(false).require_git(false).git_global(false).filter_entry(|entry| {
            entry.depth() == 0 || !(is_output(entry.path()) || is_in(&INSTALLED, entry.file_name()))
        });
        let entries = walk
            .build()
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        let mut files: Vec<PathBuf> = entries
            .filter_map(|entry| Some(entry.path().strip_prefix(&top).ok()?.into()))
            .take(MOST_FILES + 1)
            .collect();
        if files.len() > MOST_FILES {
            return Err(InputError::new(
                top.display(),
                format!("it has more than {MOST_FILES} files that are not ignored"),
            ));
        }
        files.sort();
        Ok(Self { top, files, environment: environment.clone() })
    }

    pub(super) fn read(&self, path: impl AsRef<Path>) -> Result<Option<Source>, InputError> {
        Source::from_read(path.as_ref().display(), files::read(&self.top.join(&path), MAX_TEXT))
    }

    /// The same, for a file that must be there.
    pub(super) fn require(&self, path: &Path) -> Result<Source, InputError> {
        self.read(path)?.ok_or_else(|| InputError::new(path.display(), "there is no such file"))
    }

    /// Empty for a file that cannot be read.
    pub(super) fn text(&self, path: impl AsRef<Path>) -> String {
        self.read(path).ok().flatten().map(|source| source.text().into()).unwrap_or_default()
    }

    pub(super) fn has(&self, path: impl AsRef<Path>) -> bool {
        self.top.join(path).exists()
    }

    /// The variables in each of a folder's `.env` files.
    pub(super) fn dotenvs(&self, folder: &Path) -> Vec<Environment> {
        let read = |name: String| Environment::from_dotenv(&self.text(folder.join(name)));
        let entries = self.top.join(folder).read_dir().into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        names
            .filter(|name| name.starts_with(".env") && !name.ends_with("example"))
            .map(read)
            .collect()
    }

    /// Where a program would be found, for a command that runs in `folder`.
    pub(super) fn program(&self, name: &str, folder: &Path) -> Option<PathBuf> {
        let on_path = std::env::split_paths(self.environment.get("PATH").unwrap_or_default())
            .map(|each| each.join(name));
        let places: Vec<_> = if name.contains('/') {
            vec![self.top.join(folder).join(name)]
        } else {
            on_path.collect()
        };
        places.into_iter().find(|path| {
            path.metadata()
                .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        })
    }

    /// What git prints, if this is a repository. It writes nothing, and runs none of its hooks.
    pub(super) async fn git(&self, arguments: &[&str]) -> Option<String> {
        let start =
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "--literal-pathspecs"];
        let arguments: &Vec<String> =
            &start.iter().chain(arguments).map(|&word| word.into()).collect();
        let (folder, environment) = (&self.top, &self.environment);
        let helper = Helper {
            arguments,
            input: &[],
            folder,
            environment,
            time_limit: Duration::from_secs(30),
            output_limit: 64 * MIB,
        };
        Some(String::from_utf8_lossy(&helper.output().await.ok()?).trim_end().into())
    }

    pub(super) async fn revision(&self) -> Revision {
        let dirty = self
            .git(&["status", "--porcelain", "--", "."])
            .await
            .map(|changes| !changes.is_empty());
        Revision { revision: self.git(&["rev-parse", "HEAD"]).await, dirty }
    }

    /// The folder that holds all that the checks may read: the repository, or else the project.
    /// `None` if a manifest shows that they read beyond it.
    fn extent(&self) -> Option<&Path> {
        let repository = self.top.ancestors().find(|folder| folder.join(".git").exists());
        let extent = repository.unwrap_or(&self.top);
        let leads_out = |manifest: &PathBuf| {
            let (text, own) = (self.text(manifest), self.top.join(manifest));
            let mut paths = pattern!(r"\.\./[\w./-]*").find_iter(&text);
            paths.any(|path| {
                !files::resolved(&own.with_file_name(path.as_str())).starts_with(extent)
            })
        };
        let mut manifests = self
            .files
            .iter()
            .filter(|file| is_in(&MANIFESTS, file.file_name().unwrap_or_default()));
        let is_a_member = MANIFESTS.iter().any(|name| extent.with_file_name(name).exists());
        (!is_a_member && !manifests.any(leads_out)).then_some(extent)
    }

    /// The folders of built files that a command in `folder` may have left for others.
    pub(super) fn outputs(&self, folder: &Path) -> Vec<PathBuf> {
        let all = OUTPUTS.iter().map(|name| folder.join(name));
        all.filter(|output| self.has(output)).collect()
    }

    /// Of every file, ignored ones too, and of the environment. `None` if that cannot be told.
    pub(super) fn fingerprint(&self) -> Option<String> {
        let (mut digest, mut count) = (Sha256::new(), 0);
        let mut walk = WalkBuilder::new(self.extent()?);
        walk.standard_filters(false)
            .follow_links(true)
            .sort_by_file_name(OsStr::cmp)
            .filter_entry(|entry| entry.depth() == 0 || !is_output(entry.path()));
        for entry in walk
            .build()
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        {
            count += 1;
            if count > MOST_FILES {
                return None;
            }
            // The time of the last change cannot be set back, so no edit hides behind an old date.
            let found = fs::metadata(entry.path()).ok()?;
            digest.update(format!(
                "{:?} {} {} {}.{}\n",
                entry.path(),
                found.ino(),
                found.len(),
                found.ctime(),
                found.ctime_nsec()
            ));
        }
        let steady = |name: &OsStr| !is_in(&["_", "PWD", "OLDPWD", "SHLVL"], name);
        self.environment
            .all()
            .filter(|(name, _)| steady(name))
            .for_each(|pair| digest.update(format!("{pair:?}\n")));
        Some(names::fingerprint(digest.finalize()))
    }
}

/// A folder of source may be called `target` or `coverage` too, so only one beside a manifest counts.
fn is_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let beside_manifest =
        || MANIFESTS.iter().any(|manifest| path.with_file_name(manifest).exists());
    is_in(&OUTPUTS, name)
        && (!name.as_encoded_bytes()[0].is_ascii_alphabetic() || beside_manifest())
}

fn is_in(names: &[&str], name: &OsStr) -> bool {
    names.iter().any(|known| name == *known)
}

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.revision, self.dirty) {
            (Some(revision), Some(false)) => write!(f, "{revision:.12}, clean"),
            (Some(revision), _) => write!(f, "{revision:.12}, dirty"),
            (None, Some(_)) => write!(f, "no commit yet"),
            (None, None) => write!(f, "not known to git"),
        }
    }
}
