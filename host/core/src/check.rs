//! A subject that is neither an integration nor a routine: a process, a disk, a project.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::alerts::{Problem, Verdict};
use crate::subject::{Status, SubjectId};

pub type Checks = BTreeMap<SubjectId, Check>;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Check {
    pub name: String,
    pub status: Status,
    pub reason: Option<String>,
    pub remedy: Option<String>,
}

/// What one pass found about it.
#[derive(Clone)]
pub struct Checked {
    pub subject: SubjectId,
    pub check: Check,
    /// `None` leaves its alerts as they are, as while it is being restarted.
    pub verdict: Option<Verdict>,
    /// What an alert says after its name, where "has stopped working" would not do.
    pub headline: Option<&'static str>,
    /// It is over, and is not listed any longer.
    pub is_over: bool,
}

impl Checked {
    pub fn healthy(subject: SubjectId, name: &str) -> Self {
        let check = Check { name: name.into(), status: Status::Healthy, ..Check::default() };
        Self { subject, check, verdict: Some(Verdict::Healthy), headline: None, is_over: false }
    }

    pub fn noting(mut self, note: String) -> Self {
        self.check.reason = Some(note);
        self
    }

    pub fn failing(mut self, status: Status, reason: String, remedy: &str) -> Self {
        (self.check.status, self.check.remedy) = (status, Some(remedy.into()));
        Self { verdict: Some(Verdict::Problem(Problem::new(status))), ..self.noting(reason) }
    }

    pub fn unknown(mut self, reason: String) -> Self {
        self.check.status = Status::Unknown;
        Self { verdict: Some(Verdict::Unknown { silent: false }), ..self.noting(reason) }
    }

    pub fn saying(self, headline: &'static str) -> Self {
        Self { headline: Some(headline), ..self }
    }

    pub fn without_alert(self) -> Self {
        Self { verdict: None, ..self }
    }

    pub fn for_the_last_time(self) -> Self {
        Self { is_over: true, ..self }
    }
}
