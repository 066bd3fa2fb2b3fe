//! What a routine is allowed: how late it may start, how long it may run, and how it may fail.

use crate::time::Seconds;

/// Each is learned, or has a default, where it is not set.
#[derive(Clone, Debug, Default)]
pub struct RunLimits {
    pub grace: Option<Seconds>,
    pub max_run: Option<Seconds>,
    pub failed_runs_before_alert: Option<u32>,
    /// Beside 0.
    pub ok_exit_codes: Option<Vec<u8>>,
}

impl RunLimits {
    /// These, and for the rest those.
    pub fn or(&self, those: &Self) -> Self {
        Self {
            grace: self.grace.or(those.grace),
            max_run: self.max_run.or(those.max_run),
            failed_runs_before_alert: self
                .failed_runs_before_alert
                .or(those.failed_runs_before_alert),
            ok_exit_codes: self.ok_exit_codes.as_ref().or(those.ok_exit_codes.as_ref()).cloned(),
        }
    }

    pub(super) fn failures_needed(&self) -> u32 {
        self.failed_runs_before_alert.unwrap_or(1)
    }

    pub(super) fn allows_exit(&self, code: u8) -> bool {
        self.ok_exit_codes.iter().flatten().any(|&allowed| allowed == code)
    }
}
