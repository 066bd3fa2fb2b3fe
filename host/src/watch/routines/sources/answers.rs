//! What each scheduler behind an API last said. Asking takes time, so it is done apart from judging.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use futures_util::future::join_all;
use probehost_core::routines::Routine;

use super::RoutineSource;
use super::api::Unlisted;
use super::settings::Place;
use crate::platform::input::InputError;
use crate::platform::{Context, locked};
use crate::watch::integrations::Checker;

/// By each source's key.
#[derive(Default)]
pub(crate) struct Answers(Mutex<HashMap<String, Answer>>);

struct Answer {
    routines: Result<Vec<Routine>, Unlisted>,
    /// The last asking failed, in a way that may pass. `routines` is from the one before.
    is_in_doubt: bool,
}

/// Which sources to ask.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ask {
    Unasked,
    Again,
}

impl Answers {
    /// Those of the sources that are to be asked. Asking again also forgets any other source.
    pub(crate) fn due(&self, mut sources: Vec<RoutineSource>, which: Ask) -> Vec<RoutineSource> {
        let mut all = self.all();
        if which == Ask::Again {
            all.retain(|key, _| sources.iter().any(|source| source.key() == *key));
        }
        sources.retain(|source| all.contains_key(&source.key()) == (which == Ask::Again));
        sources
    }

    pub(crate) async fn ask(&self, sources: &[RoutineSource], checker: &Checker) {
        let ask = async |source: &RoutineSource| {
            if let Place::Api(api) = &source.place {
                self.note(source.key(), api.list(checker, source.time_limit).await);
            }
        };
        join_all(sources.iter().map(ask)).await;
    }

    fn note(&self, key: String, mut routines: Result<Vec<Routine>, Unlisted>) {
        let mut all = self.all();
        if let (Some(before), Err(unlisted)) = (all.get_mut(&key), &mut routines) {
            if unlisted.may_pass && before.routines.is_ok() && !before.is_in_doubt {
                before.is_in_doubt = true;
                return;
            }
            unlisted.may_pass = false;
        }
        all.insert(key, Answer { routines, is_in_doubt: false });
    }

    pub(crate) fn has_any(&self) -> bool {
        !self.all().is_empty()
    }

    /// Whether a fault is waiting to be confirmed.
    pub(crate) fn are_in_doubt(&self) -> bool {
        self.all().values().any(|answer| answer.is_in_doubt || answer.may_pass())
    }

    pub(super) fn may_pass(&self, source: &RoutineSource) -> bool {
        matches!(source.place, Place::Api(_))
            && self.all().get(&source.key()).is_none_or(Answer::may_pass)
    }

    pub(super) fn of(
        &self,
        source: &RoutineSource,
        context: &Context,
    ) -> Result<Vec<Routine>, InputError> {
        let why = match self.all().get(&source.key()).map(|answer| &answer.routines) {
            Some(Ok(routines)) => return Ok(routines.clone()),
            Some(Err(unlisted)) => context.secrets.scrub(unlisted.why.as_str()),
            None => "it has not been asked yet".into(),
        };
        Err(InputError::new(source.label(context), why))
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Answer>> {
        locked(&self.0)
    }
}

impl Answer {
    fn may_pass(&self) -> bool {
        self.routines.as_ref().is_err_and(|unlisted| unlisted.may_pass)
    }
}
