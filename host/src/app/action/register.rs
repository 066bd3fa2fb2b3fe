//! The actions on routines that are registered with the host.

use probehost_core::alerts::{Observation, Verdict};
use probehost_core::replies::report::name_of;
use probehost_core::routines::{Definition, Definitions};
use probehost_core::state::State;
use probehost_core::subject::SubjectId;

use super::{Actions, Done, Refusal};
use crate::store::Document;
use crate::watch::routines::{record, sources};

/// The register is written whole with each change.
const MOST_REGISTERED: usize = 10_000;

impl Actions<'_> {
    pub(super) fn register(
        &self,
        id: &str,
        definition: Definition,
        must_be_new: bool,
        state: &State,
    ) -> Result<Done, Refusal> {
        definition.validate(id).map_err(Refusal::Invalid)?;
        let mut all = self.registered()?;
        if all.get(id) == Some(&definition) && !must_be_new {
            return Ok(Done::Unchanged(format!("{id} is registered already, just so.")));
        }
        if !all.contains_key(id) {
            self.find_room(id, &all, state)?;
        } else if must_be_new {
            return Err(Refusal::Taken(id.into()));
        }
        let said = match all.insert(id.into(), definition) {
            None => format!("{id} is registered."),
            Some(_) => format!("{id} is changed."),
        };
        self.save_register(&all, said)
    }

    pub(super) fn pause(&self, id: &str, paused: bool, state: &State) -> Result<Done, Refusal> {
        let mut all = self.registered()?;
        let definition = all.get_mut(id).ok_or_else(|| not_registered(id, state))?;
        if std::mem::replace(&mut definition.paused, paused) == paused {
            let not = if paused { "paused already" } else { "not paused" };
            return Ok(Done::Unchanged(format!("{id} is {not}.")));
        }
        if !paused {
            definition.resumed_after =
                state.routines.get(id).map_or(0, |known| known.runs.last_number());
        }
        self.save_register(&all, format!("{id} is {}.", if paused { "paused" } else { "resumed" }))
    }

    pub(super) fn unregister(&self, id: &str, state: &mut State) -> Result<Done, Refusal> {
        let mut all = self.registered()?;
        all.remove(id).ok_or_else(|| not_registered(id, state))?;
        let subject = SubjectId::routine(id);
        let name = name_of(state, &subject);
        let done = self.save_register(&all, format!("{name} is removed, with its runs."))?;
        if let Err(error) = record::remove(&self.tenant.context.root, id) {
            tracing::warn!("the record of {id} could not be removed: {error}");
        }
        state.alerts.silences.remove(&subject);
        self.retire(Observation::new(subject, &name, Verdict::Closed("removed")), state);
        Ok(done)
    }

    pub(super) fn registered(&self) -> Result<Definitions, Refusal> {
        self.tenant.account.store.registered().map_err(Refusal::failed)
    }

    /// Routines from every source count against the quota.
    fn find_room(&self, id: &str, registered: &Definitions, state: &State) -> Result<(), Refusal> {
        let listed = || {
            let all = state.routines.values();
            all.filter(|known| !known.is_registered() && known.registration.dropped_at.is_none())
        };
        // Ids that differ only in their letter case would share one record.
        if listed().any(|known| known.health.short_id.eq_ignore_ascii_case(id)) {
            return Err(Refusal::Taken(id.into()));
        }
        let most = sources::most_routines(&self.tenant.context);
        if registered.len() + listed().count() >= most || registered.len() >= MOST_REGISTERED {
            return Err(Refusal::Full(most.min(MOST_REGISTERED)));
        }
        Ok(())
    }

    fn save_register(&self, all: &Definitions, said: String) -> Result<Done, Refusal> {
        self.tenant.account.store.write_json(Document::Registered, all).map_err(Refusal::failed)?;
        Ok(Done::Ended(said))
    }
}

fn not_registered(id: &str, state: &State) -> Refusal {
    match state.routines.get(id) {
        Some(known) => {
            Refusal::ListedElsewhere(known.health.name.clone(), known.health.defined_in.clone())
        }
        None => Refusal::NoSuch("routine"),
    }
}
