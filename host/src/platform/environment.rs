//! The process's environment, captured once by the command line and passed down as a value.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use chrono_tz::Tz;
use probehost_core::pattern;

#[derive(Clone, Default)]
pub(crate) struct Environment(Arc<BTreeMap<OsString, OsString>>);

impl Environment {
    pub(crate) fn capture() -> Self {
        Self(Arc::new(std::env::vars_os().collect()))
    }

    /// An environment with one variable.
    pub(crate) fn of(name: &str, value: &str) -> Self {
        Self(Arc::new([(name.into(), value.into())].into()))
    }

    /// The variables of a `.env` file.
    pub(crate) fn from_dotenv(text: &str) -> Self {
        let assignment = pattern!(
            r#"(?m)^\s*(?:export )?([\w.]+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)\s*(?: #.*)?$)"#
        );
        Self::default().with(assignment.captures_iter(text).map(|found| {
            let (_, [name, value]) = found.extract();
            (name, value)
        }))
    }

    /// The same, with more variables or other values.
    pub(crate) fn with<N: Into<OsString>, V: Into<OsString>>(
        &self,
        more: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        let mut all = (*self.0).clone();
        all.extend(more.into_iter().map(|(name, value)| (name.into(), value.into())));
        Self(Arc::new(all))
    }

    /// A variable's value. A blank one counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.trim().is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// One of the machine's own files, such as `etc/crontab`. In a container they may be mounted
    /// elsewhere.
    pub(crate) fn system_file(&self, path: &str) -> PathBuf {
        self.path("HOST_SYSROOT").unwrap_or_else(|| "/".into()).join(path)
    }

    /// The zone that this machine's clock shows.
    pub(crate) fn machine_zone(&self) -> Tz {
        let named = self.get("TZ").and_then(|name| name.trim_start_matches(':').parse().ok());
        named.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok()).unwrap_or(Tz::UTC)
    }

    /// Where the root is when none is named.
    pub(crate) fn default_root(&self) -> Option<PathBuf> {
        self.xdg("XDG_DATA_HOME", ".local/share")
    }

    pub(crate) fn state_folder(&self) -> Option<PathBuf> {
        self.xdg("XDG_STATE_HOME", ".local/state")
    }

    pub(crate) fn cache_folder(&self) -> Option<PathBuf> {
        self.xdg("XDG_CACHE_HOME", ".cache")
    }

    /// Where this user's own systemd units are.
    pub(crate) fn user_units(&self) -> Option<PathBuf> {
        Some(self.xdg("XDG_CONFIG_HOME", ".config")?.with_file_name("systemd/user"))
    }

    /// This user's folders for state that the root cannot take. The second is in memory, since the
    /// first is often on the root's own disk.
    pub(crate) fn fallback_folders(&self) -> [PathBuf; 2] {
        let temporary = self.path("TMPDIR").unwrap_or_else(|| "/tmp".into());
        let own = format!("probehost-{}", rustix::process::geteuid().as_raw());
        [temporary, "/dev/shm".into()].map(|folder| folder.join(&own))
    }

    fn xdg(&self, variable: &str, under_home: &str) -> Option<PathBuf> {
        let absolute = |name| self.path(name).filter(|path| path.is_absolute());
        let base = absolute(variable).or_else(|| Some(absolute("HOME")?.join(under_home)))?;
        Some(base.join("probehost"))
    }
}
