//! Whether a message asks for a routine, and for what. Pure. In doubt it asks, or finds nothing.

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::doubt::Doubt;
use super::part::Part;
use super::phrases::{Sentence, phrase};
use super::when::When;
use crate::words;

/// A longer message is a pasted document.
const MAX_LENGTH: usize = 2000;

pub(super) enum Reading {
    /// It has nothing to do with routines.
    Unrelated,
    /// It speaks of something recurring without asking for it, for this reason.
    NoRequest(&'static str),
    Request(Wish),
}

/// A routine that someone asked for, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wish {
    /// What to do, in the requester's words less the schedule.
    pub task: String,
    pub when: When,
}

pub(super) fn read(message: &str) -> Reading {
    let sentences = if message.len() > MAX_LENGTH { Vec::new() } else { Sentence::split(message) };
    let signal = phrase!(
        r"\b(?:every|everyday|each|daily|nightly|hourly|weekly|monthly|quarterly|bi-?weekly|fortnightly|annually|yearly|weekdays?|weekends|\w+days|mon|m-f|mwf|\w+ings|\w*nights|routine|recurring|regular|regularly|periodic\w*|automatically|times an?|twice|once an?|of the month|schedule this|remind me|going forward|from now on)\b|DAY(?: to| through| and| &|-|/)|DAY, "
    );
    if !sentences.iter().any(|sentence| sentence.has(signal)) {
        return Reading::Unrelated;
    }
    let mut parts: Vec<_> = sentences.into_iter().map(Part::new).collect();
    let asks = parts
        .iter()
        .position(|part| part.is_recurring() && part.cue.is_some() && !part.when.is_empty());
    let Some(at) = asks.or_else(|| parts.iter().position(Part::is_recurring)) else {
        return Reading::NoRequest("it does not ask for anything to be repeated");
    };
    if let Some(why) = parts.iter().enumerate().find_map(|(n, part)| part.objection(n.cmp(&at))) {
        return Reading::NoRequest(why);
    }
    let main = parts.remove(at);
    let mut wish = Wish { task: main.task(), when: main.when.clone() };
    // "Send me the numbers. Every Monday, please."
    let before = at
        .checked_sub(1)
        .map(|before| &parts[before])
        .filter(|part| part.cue.is_some() && part.when.is_empty());
    match (main.cue, before) {
        (_, Some(before))
            if !wish.has_topic() && (main.cue.is_some() || main.is_only_schedule()) =>
        {
            wish.task = before.task()
        }
        (None, _) => return Reading::NoRequest("it describes something, and asks for nothing"),
        // "I need the inspection list. Send it every weekday."
        (Some(_), _) => {
            let refers_back = phrase!(r"^(?:\w+ ){1,2}(?:it|them|one)\b").is_match(&wish.task);
            let earlier = at.checked_sub(1).map(|before| &parts[before]).filter(|earlier| {
                let is_forgotten = earlier.whole.has(phrase!(r"\bforget"));
                (refers_back || is_forgotten) && topic_words(&earlier.task()).count() > 1
            });
            if let Some(earlier) = earlier.filter(|_| refers_back || !wish.has_topic()) {
                wish.task = format!("{}. {}", earlier.task(), wish.task);
            }
        }
    }
    for later in
        parts.drain(at..).filter(|part| !part.when.is_empty() || part.whole.has(correction()))
    {
        match later.is_only_schedule() && !later.when.repeats && !later.when.has_days() {
            true => wish.when.amend(later.when),
            false => wish.when.unclear = true,
        }
    }
    match main.doubt() {
        Some(Doubt::Probably) => wish.when.unclear = true,
        Some(Doubt::Not(why)) => return Reading::NoRequest(why),
        None => {}
    }
    Reading::Request(wish)
}

/// Whether a later message changes the schedule of an earlier request.
pub(super) fn corrects(message: &str) -> bool {
    let changes = |sentence: Sentence| {
        sentence.has(correction())
            && (sentence.has(phrase!(r"\bDAY")) || !Part::new(sentence).when.is_empty())
    };
    sentences(message).into_iter().any(changes)
}

fn sentences(message: &str) -> Vec<Sentence> {
    Sentence::split(&words::cut(message, MAX_LENGTH))
}

pub(super) fn withdrawal() -> &'static Regex {
    phrase!(
        r"\b(?:never ?mind|nvm|(?:scratch|scrap|cancel|ignore|forget|skip|disregard|drop|undo|belay|delete|remove|stop) (?:about )?(?:that|this|it|the above|what i|my last|the (?:\w+ )?(?:reminder|routine|request))"
        r"|don'?t (?:bother|worry|do (?:that|it|this)|set|need|want)|do not (?:bother|set|need|want)|no need(?: for|\W*$| any)|no longer|not (?:needed|necessary|any ?more|now|yet)|changed? (?:of|my) (?:mind|plans?)|second thoughts?"
        r"|(?:actually|wait|hmm+),? (?:no|nah|don'?t)|hold off|just kidding|jk|take (?:that|it) back|do (?:it|that|this) myself|leave it|already (?:have|got|set|do))\b|^\s*(?:stop|cancel|no|nope|nah)(?:,? thanks?(?: you)?)?\W*$"
    )
}

fn correction() -> &'static Regex {
    phrase!(
        r"\b(?:actually|instead|rather|make (?:it|that)|change (?:it|that)|i meant?|correction|better|sorry|oops)\b|\bnot (?:on |at )?(?:DAY|\d)"
    )
}

impl Wish {
    pub fn is_complete(&self) -> bool {
        self.has_topic() && self.when.cron().is_some()
    }

    pub(super) fn has_topic(&self) -> bool {
        self.topic_words().next().is_some()
    }

    /// What to ask for the detail that is missing.
    pub fn question(&self) -> &'static str {
        match (self.has_topic(), self.when.cron().is_some(), self.when.unclear) {
            (false, false, _) => "What should it do, and how often?",
            (false, true, _) => "What should it do?",
            (true, _, false) => "How often should it run? For example: every Monday at 9am.",
            (true, _, true) => {
                "When exactly should it run? I can keep to days of the week or of the month, such as every Monday at 9am."
            }
        }
    }

    /// The words that tell this routine from another.
    pub(super) fn topic_words(&self) -> impl Iterator<Item = String> {
        topic_words(&self.task)
    }

    /// Whether a later message takes it back, in so many words or by naming what is to stop.
    pub fn is_withdrawn_by(&self, message: &str) -> bool {
        let ends = phrase!(
            r"\b(?:stop|cancel|quit|drop|delete|remove|scrap|skip|don'?t|do not|no more|turn off)\b(.*)"
        );
        let names_it =
            |text: &str| topic_words(text).any(|word| self.topic_words().any(|own| own == word));
        let withdraws = |sentence: &Sentence| {
            sentence.has(withdrawal())
                || ends.captures(&sentence.rest).is_some_and(|found| names_it(&found[1]))
        };
        sentences(message).iter().any(withdraws)
    }

    /// A short name: the task without its "send me a".
    pub fn name(&self) -> String {
        let opening = phrase!(
            r"^(?i:(?:remind|send|give|dm|email|ping|nudge|tell|get|make) (?:me|us)(?: (?:to|about|with|of))? |(?:send|post|share|set up|create|schedule|add|do) )?(?i:(?:a|an|the) )?(?i:(?:recurring )?(?:routine|reminder) (?:that|to|for) )?"
        );
        let name = opening.replace(&self.task, "");
        let mut letters = name.chars();
        let capital = letters.next().into_iter().flat_map(char::to_uppercase);
        words::line(&capital.chain(letters).collect::<String>(), 60)
    }

    /// Takes the requester's answer to our question, and says whether it was one.
    pub fn complete(&mut self, answer: &str) -> bool {
        let before = self.clone();
        for part in sentences(answer).into_iter().map(Part::new) {
            let is_schedule = !part.when.is_empty()
                && (part.is_only_schedule() || (part.cue.is_some() && part.when.repeats));
            let chatter = part
                .whole
                .has(phrase!(r"\b(?:not sure|let me|i'll|later|think|don't know|dunno|hmm+|sorry|oops|wrong|lol|haha|no|not|nothing|help|status|hello|hi|hey|who)\b"))
                || (part.cue.is_none() && part.whole.has(phrase!(r"\?")));
            if chatter || part.objection(std::cmp::Ordering::Equal).is_some() {
                continue;
            }
            let words = topic_words(&part.task()).count();
            let names_a_thing = part.whole.has(phrase!(r"^\W*(?:the|my|our|an?|about) "))
                || (words > 1 && !part.whole.has(phrase!(r"\b(?:i|we|you|is|are|was|it)\b")));
            if !self.has_topic() && words > 0 && (part.cue.is_some() || names_a_thing) {
                self.task = part.task();
            } else if !is_schedule {
                continue;
            }
            if !part.when.is_empty() {
                self.when.amend(part.when);
            }
        }
        *self != before
    }
}

pub(super) fn topic_words(text: &str) -> impl Iterator<Item = String> {
    const EMPTY: &str = "a about again all also an and any are around at automatically be but by can check cheers could \
        create digest dm do email fine for from get give going good great here how i in is it just keep let like lol make me message \
        my need new nudge of ok okay on one or our over perfect ping please pls post recap recurring regular regularly periodically remind reminder \
        report routine run s same schedule send set should so some something sounds summary sure task tell thank thanks that the them thing \
        these this those thx to try up update updated us want way we what will with work would yeah yes you your";
    let stem = |word: &str| word.to_lowercase().trim_end_matches('s').to_owned();
    let is_empty = move |word: &String| {
        word.is_empty() || EMPTY.split(' ').any(|empty| empty.trim_end_matches('s') == word)
    };
    text.split(|c: char| !c.is_alphanumeric()).map(stem).filter(move |word| !is_empty(word))
}
