//! Changing a crontab, with a copy of what it was.

use std::os::unix::fs::MetadataExt;

use probehost_core::names;
use probehost_core::time::Time;

use super::settings::Format;
use super::{MAX_SIZE, RoutineSource};
use crate::platform::files::Keep;
use crate::platform::{Context, Program};

impl RoutineSource {
    pub(crate) fn is_crontab(&self) -> bool {
        matches!(self.format, Format::Crontab { .. })
    }

    /// Empty if there is no such crontab.
    pub(crate) async fn crontab_text(&self, context: &Context) -> Result<Vec<u8>, String> {
        let text = match self.file() {
            Some(file) => {
                context.root.read_bytes(file, MAX_SIZE).map_err(|error| error.to_string())
            }
            None => self.own_crontab_text(context).await.map_err(|error| error.message),
        };
        text.map(Option::unwrap_or_default)
    }

    /// Gives where the copy of `before` is.
    pub(crate) async fn replace_crontab(
        &self,
        context: &Context,
        before: &[u8],
        after: &[u8],
        now: Time,
    ) -> Result<String, String> {
        // Cron passes over a crontab whose owner has changed.
        let owner = self.file().and_then(|file| context.root.path(file).metadata().ok());
        if owner.is_some_and(|file| file.uid() != rustix::process::geteuid().as_raw()) {
            return Err("it belongs to another user".into());
        }
        let (state, day) = (&context.home.state, now.utc().format("%Y-%m-%d"));
        let backup = format!("crontab-backups/{day}-{:.8}", names::fingerprint(before));
        let kept = state.replace(&backup, Keep::Private, |file| file.write_all(before));
        kept.map_err(|error| format!("no copy of it could be kept: {error}"))?;
        match self.file() {
            Some(file) => {
                let written =
                    context.root.replace(file, Keep::Flushed, |file| file.write_all(after));
                written.map_err(|error| error.to_string())?;
            }
            None => {
                let installed = context
                    .output_of(Program { input: after, ..Program::new(&["crontab", "-"]) })
                    .await;
                installed
                    .map_err(|error| format!("crontab {}", error.account(&context.secrets)))?;
            }
        }
        Ok(state.shown(backup))
    }
}
