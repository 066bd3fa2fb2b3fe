//! Carrying out what the scan planned: creating a routine, asking for a detail, and stopping one.

use probehost_core::alerts::{Audience, Message, Text};
use probehost_core::intents::{
    Created, Finding, POSTSCRIPT, Plan, Request, Scan, Tally, message_key,
};
use probehost_core::routines::{Known, Routine};
use probehost_core::schedule::Timetable;
use probehost_core::slack::{SlackId, Thread};
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use probehost_core::time::{DAY, Time};

use super::settings::IntentSettings;
use super::talk;
use crate::platform::audit::{Log, Record};
use crate::platform::input::InputError;
use crate::watch::conversations::Transcripts;
use crate::watch::routines::record;
use crate::watch::routines::sources::{Listing, NewRoutine, Sources};

/// A scan that finds more than this has probably misread something. The rest wait for the next.
const MOST_AT_ONCE: usize = 20;

pub(crate) struct IntentScan<'a> {
    pub(crate) sources: Sources<'a>,
    pub(crate) settings: &'a IntentSettings,
    pub(crate) audience: &'a Audience<'a>,
    pub(crate) now: Time,
}

impl IntentScan<'_> {
    /// The findings in the last day's conversations, or since the last scan if that is longer.
    pub(crate) async fn findings(&self, state: &State) -> Result<Vec<Finding>, InputError> {
        let (Sources { context, settings, .. }, now) = (self.sources, self.now);
        let listings = self.sources.read_all(&state.routines).await;
        let routines = &listed(&listings)?;
        let transcripts = Transcripts::open(context, settings.conversations_db.as_deref())?;
        let transcripts =
            transcripts.ok_or_else(|| InputError::new("conversations_db", "it is not set"))?;
        let since = state.intents.scanned_at.unwrap_or(now).clamp(now - 7 * DAY, now - DAY);
        let mut scan = Scan { intents: &state.intents, routines, findings: Vec::new() };
        for conversation in transcripts.conversations_since(since)? {
            let origin = talk::origin(&conversation, self.settings, &transcripts, &context.secrets);
            let said = talk::users_messages(&conversation, since, &context.secrets);
            scan.read(&Request { at: now, ..origin }, &said);
        }
        Ok(scan.findings)
    }

    /// Acts on the findings, and gives the messages that it raised.
    pub(crate) async fn act(&self, findings: Vec<Finding>, state: &mut State) -> Vec<Message> {
        let (mut tally, mut raised) = (Tally::default(), Vec::new());
        for Finding { plan, request, .. } in findings {
            if raised.len() >= MOST_AT_ONCE {
                break;
            }
            match plan {
                Plan::Nothing(_) => tally.uncertain += 1,
                Plan::AlreadyThere(_) => tally.already_there += 1,
                Plan::Create => tally.clear += 1,
                Plan::Ask => tally.incomplete += 1,
            }
            if !matches!(plan, Plan::Nothing(_)) || !request.wish.task.is_empty() {
                state.intents.seen.insert(request.key.clone(), self.now);
            }
            if matches!(plan, Plan::Create | Plan::Ask) {
                // It takes the place of any question that is open in its conversation.
                state.intents.requests.retain(|old| {
                    old.created.is_some()
                        || old.conversation != request.conversation
                        || old.requester != request.requester
                        || old.at == self.now
                });
                let (message, created) = self.pursue(request, state).await;
                tally.created += usize::from(created);
                raised.push(message);
            }
        }
        let intents = &mut state.intents;
        (intents.scanned_at, intents.error, intents.tally) = (Some(self.now), None, Some(tally));
        raised
    }

    /// Takes something said in a thread as the answer to our question there, if it is one.
    pub(crate) async fn answer(
        &self,
        thread: &Thread,
        user: &SlackId,
        text: &str,
        state: &mut State,
    ) -> Option<Message> {
        let may_answer = |asked: &Request| {
            let by_admin = !asked.in_slack && self.audience.admins.contains(user);
            asked.created.is_none()
                && asked.is_in(thread)
                && (by_admin || asked.requester.as_ref().map_or(asked.in_slack, |own| own == user))
        };
        let at = state.intents.requests.iter().position(may_answer)?;
        if state.intents.requests[at].wish.is_withdrawn_by(text) {
            state.intents.requests.remove(at);
            let text = Text::default().plain("All right, I won't set it up.");
            return Some(state.alerts.say(text, Some(thread), self.audience, self.now));
        }
        if !state.intents.requests[at].wish.complete(text) {
            return None;
        }
        let mut request = state.intents.requests.remove(at);
        // The agent's database has the answer too, where it must not be taken for a new request.
        state.intents.seen.insert(message_key(&request.conversation, text), self.now);
        let listings = self.sources.read_all(&state.routines).await;
        if let Some(routine) = listed(&listings).ok().and_then(|routines| request.met_by(&routines))
        {
            let text = Text::default()
                .strong(&routine.name)
                .plain(" does that already, so I have added nothing.");
            return Some(state.alerts.say(text, Some(thread), self.audience, self.now));
        }
        request.requester.get_or_insert_with(|| user.clone());
        request.at = self.now;
        Some(self.pursue(request, state).await.0)
    }

    /// Removes a routine that the scan created.
    pub(crate) async fn stop(
        &self,
        created: &Created,
        state: &mut State,
    ) -> Result<(), InputError> {
        let gone = || InputError::new(&created.name, "its source is no longer set");
        let listings = self.sources.read_all(&state.routines).await;
        let Listing { source, routines, .. } = listings
            .into_iter()
            .find(|each| each.source.key() == created.source)
            .ok_or_else(gone)?;
        if routines?.iter().any(|routine| routine.id == created.id) {
            source.remove(self.sources.context, &created.id).await?;
            let left = self.sources.read(&source, &mut Vec::new()).await?.unwrap_or_default();
            if left.iter().any(|routine| routine.id == created.id) {
                return Err(InputError::new(&created.name, "its scheduler still lists it"));
            }
        }
        state
            .intents
            .requests
            .retain(|request| request.created.as_ref().is_none_or(|other| other.id != created.id));
        let said = format!("The routine {} was removed.", created.name);
        self.sources.context.audit(|| Record::new(Log::Actions, "routine_stopped", said, self.now));
        Ok(())
    }

    /// Creates the routine or asks for what is missing, and says so. Also tells whether it created one.
    async fn pursue(&self, mut request: Request, state: &mut State) -> (Message, bool) {
        let outcome = match request.wish.is_complete() {
            true => self.create(&request, state).await.map(Some),
            false => self.can_create(state).await.map(|()| None),
        };
        let text = match &outcome {
            Ok(Some((created, schedule))) => self.announcement(&request, created, schedule),
            Ok(None) => self.inquiry(&request),
            Err(error) => {
                let text = self.failure(&request, error);
                return (state.alerts.say(text, None, self.audience, self.now), false);
            }
        };
        let message = state.alerts.say(
            text,
            request.thread.as_ref().filter(|_| self.has_slack()),
            self.audience,
            self.now,
        );
        request.message = request.since.is_none().then_some(message.id);
        request.created = outcome.ok().flatten().map(|(created, _)| created);
        let created = request.created.is_some();
        state.intents.requests.push(request);
        (message, created)
    }

    pub(crate) async fn can_create(&self, state: &State) -> Result<(), InputError> {
        writable(&self.sources.read_all(&state.routines).await).map(drop)
    }

    /// Gives the routine and its schedule in words, once its scheduler lists it.
    async fn create(
        &self,
        request: &Request,
        state: &mut State,
    ) -> Result<(Created, String), InputError> {
        let (Sources { context, settings, .. }, now) = (self.sources, self.now);
        let listings = self.sources.read_all(&state.routines).await;
        let (before, source) = (listed(&listings)?, &writable(&listings)?.source);
        let (id, name, cron) = (
            &request.routine_id(),
            &request.wish.name(),
            &request.wish.when.cron().unwrap_or_default(),
        );
        let mut content = format!("{}.{POSTSCRIPT}Asked for", request.wish.task);
        if let Some(user) = &request.requester {
            content += &format!(" by Slack member {}", user.as_str());
        }
        content += &format!(" in conversation {}.", request.conversation);
        if source.takes_ids() {
            let record = context.root.path(record::path(id));
            content += &format!(
                " Afterwards, write last_run_status (ok or failed) and last_successful_run_at (now, in UTC) as JSON to {}.",
                record.display()
            );
        }
        let new = NewRoutine {
            id,
            name,
            content: &(content + ")"),
            cron,
            timezone: request.wish.when.zone.as_deref().unwrap_or(settings.timezone.name()),
            creator: request.requester.as_ref().map(SlackId::as_str),
            conversation: Some(&request.conversation),
            now,
        };
        if before.iter().all(|routine| routine.id != *id) {
            source.add(context, new).await?;
        }
        let after = self.sources.read(source, &mut Vec::new()).await?.unwrap_or_default();
        let is_ours = |routine: &Routine| {
            routine.id == *id
                || (routine.name == *name && before.iter().all(|old| old.id != routine.id))
        };
        let routine = after
            .into_iter()
            .find(is_ours)
            .ok_or_else(|| InputError::new(name, "its scheduler took it, and does not list it"))?;

        let said = format!("The routine {name} was created, at {cron}.");
        context.audit(|| {
            Record::new(Log::Actions, "routine_created", said, now)
                .about(&SubjectId::routine(&routine.id))
                .with("user", &request.requester)
        });

        let known = Known::just_created(&routine, source.key(), request.requester.clone(), now);
        state.routines.entry(routine.id.clone()).or_insert(Box::new(known));
        let schedule = routine.timetable.as_ref().map_or(cron.clone(), Timetable::to_string);
        Ok((Created { id: routine.id, name: name.clone(), source: source.key() }, schedule))
    }
}

/// An error unless every list was read whole, since the routine may be in the one that was not.
fn listed(listings: &[Listing]) -> Result<Vec<&Routine>, InputError> {
    let lists: Result<Vec<_>, _> =
        listings.iter().map(|listing| listing.routines.as_ref()).collect();
    Ok(lists.map_err(Clone::clone)?.into_iter().flatten().collect())
}

fn writable(listings: &[Listing]) -> Result<&Listing, InputError> {
    let none = || InputError::new("routine_sources", "none of them can be written");
    listings.iter().find(|listing| listing.source.can_add()).ok_or_else(none)
}
