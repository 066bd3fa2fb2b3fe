//! Whether a request asks for what a routine, or an earlier request, already covers. Pure.

use std::collections::HashSet;

use super::{POSTSCRIPT, Request, reading};
use crate::routines::Routine;
use crate::words;

impl Request {
    /// The routine that already does what is asked: one on much the same topic, or one on the
    /// same schedule that came from the same conversation.
    pub fn met_by<'a>(&self, routines: &[&'a Routine]) -> Option<&'a Routine> {
        let cron = self.wish.when.cron();
        let meets = |routine: &&Routine| {
            let same_schedule = cron.as_ref().is_some_and(|cron| {
                routine
                    .timetable
                    .as_ref()
                    .is_ok_and(|own| cron.parse().as_ref() == Ok(&own.schedule))
            });
            let same_talk = routine.conversation.as_ref() == Some(&self.conversation);
            let content = routine.content.split(POSTSCRIPT).next().unwrap_or_default();
            let shared =
                self.shares_with(&format!("{} {}", routine.name, words::cut(content, 2000)));
            let needed = match (same_talk, same_schedule) {
                (true, true) => 0.0,
                (true, false) if !self.wish.has_topic() => 0.0,
                (true, false) | (false, true) => 0.5,
                (false, false) => 0.75,
            };
            let is_personal = self.wish.task.split(' ').any(|word| matches!(word, "me" | "my"));
            let another_persons = is_personal
                && routine
                    .creator
                    .as_ref()
                    .zip(self.requester.as_ref())
                    .is_some_and(|(a, b)| a != b);
            routine.id != self.routine_id()
                && !routine.is_monitor()
                && !another_persons
                && shared >= needed
        };
        routines.iter().copied().find(meets)
    }

    pub fn repeats(&self, earlier: &Self) -> bool {
        let same_person = self.conversation == earlier.conversation
            || (self.requester.is_some() && self.requester == earlier.requester);
        let same_routine = self.wish.when.cron() == earlier.wish.when.cron()
            && self.requester == earlier.requester;
        (same_person || same_routine) && self.shares_with(&earlier.wish.task) >= 0.75
    }

    /// How much of its topic is in a text.
    fn shares_with(&self, text: &str) -> f64 {
        let (own, other): (HashSet<_>, HashSet<_>) =
            (self.wish.topic_words().collect(), reading::topic_words(text).collect());
        own.intersection(&other).count() as f64 / own.len().max(1) as f64
    }
}
