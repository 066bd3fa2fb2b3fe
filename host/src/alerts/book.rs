//! Everything that alerting remembers, which is saved as one with each decision.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::outbox::{Attempt, Kind, MessageId, Outbox};
use super::state::{AlertState, AlertView};
use crate::subject::SubjectId;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AlertBook {
    /// A subject with nothing to remember has no entry.
    pub(crate) subjects: BTreeMap<SubjectId, AlertState>,
    /// The monitor's own troubles that have had their notice, and whether it was queued.
    pub(crate) notices: BTreeMap<SubjectId, bool>,
    pub(crate) outbox: Outbox,
}

impl AlertBook {
    pub(crate) fn view(&self, subject: &SubjectId) -> AlertView {
        self.subjects.get(subject).map(AlertView::from).unwrap_or_default()
    }

    /// Carries a subject's incident and queued messages over to its new id.
    pub(crate) fn rename(&mut self, old: &SubjectId, new: &SubjectId) {
        if let Some(state) = self.subjects.remove(old) {
            self.subjects.insert(new.clone(), state);
        }
        let queued = self.outbox.queue.iter_mut().flat_map(|message| &mut message.subjects);
        queued.filter(|subject| *subject == old).for_each(|subject| *subject = new.clone());
    }

    /// Notes how an attempt to deliver ended, and stamps the incidents that it speaks of.
    pub(super) fn settle(&mut self, id: MessageId, attempt: Attempt, settings: &str, now: Time) {
        let Some(message) = self.outbox.settle(id, attempt, settings, now) else { return };
        for subject in &message.subjects {
            if message.kind == Kind::Restored {
                self.subjects.entry(subject.clone()).or_default().restored_sent_at = Some(now);
                continue;
            }
            let state = self.subjects.get_mut(subject);
            for incident in state.into_iter().flat_map(AlertState::incidents_mut) {
                // An adopted incident has no first message of ours for a reminder to name.
                let followed =
                    incident.message.is_none_or(|first| message.follows.contains(&first));
                if incident.message == Some(id) || (message.kind == Kind::Reminder && followed) {
                    incident.first_sent_at.get_or_insert(now);
                    incident.last_sent_at = Some(now);
                    incident.last_message_at = now;
                }
            }
        }
        self.drop_finished_threads();
    }

    fn drop_finished_threads(&mut self) {
        let open = self.subjects.values().flat_map(AlertState::incidents).filter_map(|i| i.message);
        let awaited = self.outbox.queue.iter().flat_map(|message| message.follows.iter().copied());
        let needed: HashSet<_> = open.chain(awaited).collect();
        self.outbox.threads.retain(|first, _| needed.contains(first));
    }
}
