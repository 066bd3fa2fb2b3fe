//! The actions on routines that are registered with the host.

use probehost_core::alerts::{Observation, Verdict};
use probehost_core::replies::report::name_of;
use probehost_core::routines::{
    Definition, Definitions, Ping, RoutineHealth, ScrubbedPing, Signal,
};
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use probehost_core::words;

use super::{Actions, Done, Refusal};
use crate::platform::random;
use crate::store::Document;
use crate::store::keys::Keys;
use crate::watch::routines::{record, sources};

/// The register is written whole with each change.
const MOST_REGISTERED: usize = 10_000;

impl Actions<'_> {
    pub(super) fn register(
        &self,
        id: &str,
        mut definition: Definition,
        must_be_new: bool,
        state: &State,
    ) -> Result<Done, Refusal> {
        definition.validate(id).map_err(Refusal::Invalid)?;
        let secrets = &self.tenant.context.secrets;
        Keys::hide_from_readers(&*self.tenant.account.store, secrets);
        for text in [&mut definition.name, &mut definition.description]
            .into_iter()
            .chain(&mut definition.tags)
        {
            *text = secrets.scrub(text.as_str());
        }
        let mut all = self.registered()?;
        definition.salt = all.get(id).map_or_else(random::name, |before| before.salt.clone());
        check_names(id, &definition, &all, state)?;
        if all.get(id) == Some(&definition) && !must_be_new {
            return Ok(Done::Unchanged(format!("{id} is registered already, just so.")));
        }
        if !all.contains_key(id) {
            self.find_room(&all, state)?;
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
        let removed = all.remove(id).ok_or_else(|| not_registered(id, state))?;
        let is_it = |needed: &String| {
            [id, &removed.name].iter().any(|own| own.eq_ignore_ascii_case(needed))
        };
        if let Some((other, _)) = all.iter().find(|(_, other)| other.depends_on.iter().any(is_it)) {
            return Err(Refusal::Needed(id.into(), other.clone()));
        }
        let subject = SubjectId::routine(id);
        let name = name_of(state, &subject);
        let done = self.save_register(&all, format!("{name} is removed, with its runs."))?;
        let removed = match self.tenant.account.is_here() {
            true => record::remove(&self.tenant.context.root, id),
            false => {
                let ping = Ping::new(id.into(), Signal::Removed, self.now, random::ordered_name());
                self.tenant.account.store.add_pings(&[ScrubbedPing { ping, body: None }]).map(drop)
            }
        };
        if let Err(error) = removed {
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
    fn find_room(&self, registered: &Definitions, state: &State) -> Result<(), Refusal> {
        let most = sources::most_routines(&self.tenant.context);
        if registered.len() + listed(state).count() >= most || registered.len() >= MOST_REGISTERED {
            return Err(Refusal::Full(most.min(MOST_REGISTERED)));
        }
        Ok(())
    }

    fn save_register(&self, all: &Definitions, said: String) -> Result<Done, Refusal> {
        self.tenant.account.store.write_json(Document::Registered, all).map_err(Refusal::failed)?;
        Ok(Done::Ended(said))
    }
}

/// Those that a scheduler has.
fn listed(state: &State) -> impl Iterator<Item = &RoutineHealth> {
    let all = state.routines.values().filter(|known| !known.is_registered());
    all.filter(|known| known.registration.dropped_at.is_none()).map(|known| &known.health)
}

/// It must take no other routine's records or pings, and depend only on what is there.
fn check_names(
    id: &str,
    definition: &Definition,
    registered: &Definitions,
    state: &State,
) -> Result<(), Refusal> {
    for RoutineHealth { short_id, name, skill_name, .. } in listed(state) {
        let shares_record = [short_id, name]
            .into_iter()
            .chain(skill_name)
            .any(|theirs| theirs.eq_ignore_ascii_case(id));
        if (shares_record && !registered.contains_key(id)) || *short_id == definition.slug {
            return Err(Refusal::Taken(name.clone()));
        }
    }
    let is_there = |needed: &&String| {
        let listed = listed(state).flat_map(|health| [&health.short_id, &health.name]);
        let mut names = listed.chain(registered.iter().flat_map(|(id, other)| [id, &other.name]));
        names.any(|name| name.eq_ignore_ascii_case(needed))
    };
    match definition.depends_on.iter().find(|needed| !is_there(needed)) {
        Some(needed) => Err(Refusal::Invalid(format!(
            "It depends on \"{}\", which is no routine yet.",
            words::line(needed, 80)
        ))),
        None => Ok(()),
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
