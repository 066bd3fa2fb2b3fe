//! One sentence of a message: whether it asks for something, and how sure that is. Pure.

use super::cue::{Cue, cue};
use super::phrases::{Sentence, phrase};
use super::reading::{topic_words, withdrawal};
use super::when::When;
use crate::words;

/// A sentence with its schedule taken out.
pub(super) struct Part {
    pub(super) whole: Sentence,
    pub(super) rest: Sentence,
    pub(super) when: When,
    pub(super) cue: Option<Cue>,
}

impl Part {
    pub(super) fn new(whole: Sentence) -> Self {
        let mut rest = whole.clone();
        let when = When::take_from(&mut rest);
        Self { cue: cue(&rest), whole, rest, when }
    }

    pub(super) fn is_recurring(&self) -> bool {
        if self.rest.has(phrase!(r"\b(?:the|my|our|this|that) recurring\b")) && self.when.is_empty()
        {
            return false;
        }
        let named = phrase!(
            r"\b(?:(?:an?|new|some) (?:\x01+ )?routine|recurring|regular (?:updates?|reports?|checks?|reminders?|summar(?:y|ies))|regularly|periodic\w*|on a schedule|schedule this|automatically (?:send|post|check|remind))\b"
        );
        self.when.repeats || self.when.adjective || (self.cue.is_some() && self.rest.has(named))
    }

    pub(super) fn is_only_schedule(&self) -> bool {
        topic_words(&self.rest.remainder()).all(|word| {
            ["actually", "instead", "say", "maybe", "ideally", "repeat"].contains(&&*word)
        })
    }

    /// Why the message asks for nothing. `place` is this sentence's, beside the one with the schedule.
    pub(super) fn objection(&self, place: std::cmp::Ordering) -> Option<&'static str> {
        let supposes = phrase!(
            r"\b(?:what if|hypothetical\w*|in theory|imagine|suppose|pretend|some ?day|one day|eventually|i wonder\w*|wondering (?:if|whether)|curious|thinking (?:about|of)|for example|e\.g\.|as an example"
            r"|is it possible|would it be (?:possible|better|worth|useful|helpful|weird|annoying|hard|a |ok)\w*|is there a way|are you able|(?:are you|you're) capable|do you (?:support|think)|(?:could|can|should|shall) (?:we|it)|should i|how (?:would|do|can|could) (?:i|we|you)|if (?:i|we) (?:asked|wanted|were|ever)|if you were)\b"
        );
        let hedges = phrase!(
            r"\b(?:maybe|perhaps|might|possibly|not sure|would be (?:cool|nice|neat) to)\b|^\W*if (?:you|i|we)\b|\b(?:can|could) you (?:even|actually|also do|do (?:things|stuff)|\w+ things)\b"
        );
        let reports = phrase!(
            r"\b(?:said|says|to say|saying|wrote|writes|told|tells|asked|asks|wants|cron(?:tab)?|regex|sentence|example)\b"
            r"|\b(?:an?|the) \w+(?: \w+)? telling\b|\b(?:translate|rephrase|reword|proofread)(?: (?:this|that|to|into|the following)\b| ?[:_])"
        );
        let denies = phrase!(
            r"\b(?:don'?t|do not|never|stop|cancel|pause|quit|disable|turn off|delete the|remove the|no more|not want|rather not|won't|shouldn't|unsubscribe)\b|\bnot \x01"
        );
        let is_main = place.is_eq();
        // After the request, "don't" and "never" only say how it is to be done.
        let manner = phrase!(
            r"don'?t (?:let me )?forget|so (?:that )?(?:i|we) .*|(?:remind|tell) (?:me|us) (?:not )?to .*"
        );
        let rest = manner.replace_all(&self.rest.rest, "");
        // After the schedule, "who said" and "that never" only describe what is to be looked for.
        let rest = match self.cue {
            Some(_) => phrase!(r"(\x01.*?)\b(?:that|which|who|what|whether|if|how|any\w*)\b[^,;]*")
                .replace(&rest, "$1")
                .into_owned()
                .into(),
            None => rest,
        };
        if self.whole.has(withdrawal()) && place.is_ge() {
            Some("it is taken back")
        } else if self.whole.has(supposes) || (is_main && self.whole.has(hedges)) {
            Some("it only wonders what is possible")
        } else if reports.is_match(&rest)
            && (is_main || (place.is_lt() && rest.trim_end().ends_with(':')))
        {
            Some("it quotes or reports someone's words")
        } else {
            (is_main && denies.is_match(&rest)).then_some("it asks for something not to happen")
        }
    }

    pub(super) fn task(&self) -> String {
        let mut rest = self.rest.clone();
        rest.take_all(phrase!(
            r"^(?:[\W]|(?:hey|hi|hello|yo|ok|okay|so|also|and|oh|btw|there|please|pls|just|(?:can|could|would|will) (?:you|u)(?: mind)?|i(?: want| need| would like|'d like|'d love) you to)\b)+"
            r"|\b(?:please|pls|plz|thanks|thank you|thx)\b|\b(?:for|on|at) \x01"
        ));
        words::line(&rest.remainder(), 500)
    }
}
