//! Finding the subject that a person means by a name.

use super::Usage;
use crate::integrations::IntegrationHealth;
use crate::routines::Known;
use crate::store::State;
use crate::subject::{Status, SubjectId};
use crate::words;

#[derive(clap::Args)]
pub(super) struct Name {
    /// An id, or a name in any letter case
    #[arg(required = true)]
    name: Vec<String>,
}

impl Name {
    pub(super) fn find<'a>(&self, state: &'a State) -> Result<Subject<'a>, Usage> {
        Subject::find(state, &self.name.join(" "))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Integration(&'a IntegrationHealth),
    Routine(&'a Known),
}

impl<'a> Subject<'a> {
    pub(super) fn id(self) -> SubjectId {
        match self {
            Self::Integration(health) => SubjectId::integration(&health.id),
            Self::Routine(known) => SubjectId::routine(&known.health.short_id),
        }
    }

    pub(super) fn name(self) -> &'a str {
        match self {
            Self::Integration(health) => &health.name,
            Self::Routine(known) => &known.health.name,
        }
    }

    pub(super) fn status(self) -> Status {
        match self {
            Self::Integration(health) => health.status,
            Self::Routine(known) => known.health.status,
        }
    }

    /// The subject with this id or, failing that, this name in any letter case.
    fn find(state: &'a State, wanted: &str) -> Result<Self, Usage> {
        let routines = state.routines.values().map(|known| Self::Routine(known));
        let all: Vec<_> =
            state.integrations.values().map(Self::Integration).chain(routines).collect();
        let folded = wanted.to_lowercase();
        let tests: [&dyn Fn(Self) -> bool; 2] = [
            &|subject| [subject.id().as_str(), subject.id().local()].contains(&wanted),
            &|subject| {
                [subject.name(), subject.id().local()].map(str::to_lowercase).contains(&folded)
            },
        ];
        for test in tests {
            match all.iter().copied().filter(|&subject| test(subject)).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => return Ok(only),
                ref several => {
                    let ids: Vec<_> =
                        several.iter().map(|subject| subject.id().to_string()).collect();
                    return Err(Usage(format!(
                        "\"{wanted}\" fits {}; give one",
                        words::list(&ids, 10)
                    )));
                }
            }
        }
        Err(Usage(match words::nearest(wanted, all.iter().map(|subject| subject.name())) {
            Some(nearest) => {
                format!("nothing is called \"{wanted}\"; the nearest is \"{nearest}\"")
            }
            None => "nothing has been checked yet; `host run` comes first".into(),
        }))
    }
}
