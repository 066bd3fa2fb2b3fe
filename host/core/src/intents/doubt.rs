//! Whether a schedule may belong to something that a request only mentions. Pure.

use super::cue::Cue;
use super::part::Part;
use super::phrases::{TAKEN, phrase};
use super::reading::topic_words;
use super::when::Period;

pub(super) enum Doubt {
    Probably,
    Not(&'static str),
}

const MENTION: Doubt = Doubt::Not("the schedule is only part of what it asks about");

impl Part {
    pub(super) fn doubt(&self) -> Option<Doubt> {
        if self.asks_once() {
            Some(Doubt::Not("it asks for something once"))
        } else if self.is_in_a_name() || self.is_in_the_topic() {
            Some(MENTION)
        } else if self.when.adjective {
            self.doubt_of_adjective()
        } else {
            self.doubt_of_phrase()
        }
    }

    fn asks_once(&self) -> bool {
        self.rest.has(phrase!(
            r"\b(?:remind|ping|tell|nudge) (?:me|us) (?:tomorrow|tonight|today|later|next|this|in \d|in an?)\b"
            r"|^\W*(?:tomorrow|tonight|today)\b|\b(?:just|only) (?:this )?once\b"
        ))
    }

    /// "Go through every Monday entry". And "Rent - every month - ask" is a note.
    fn is_in_a_name(&self) -> bool {
        let qualifies = phrase!(r"(?:^\w+|\b(?:through|over|in|of|from|at)) \x01+ (\w+)");
        let no_noun = phrase!(
            r"^(?:the|an?|my|our|to|that|if|wh\w+|how|for|with|and|so|about|any|all|in|on|please|pls)$"
        );
        let has_a_noun =
            qualifies.captures(&self.rest.rest).is_some_and(|found| !no_noun.is_match(&found[1]));
        (has_a_noun && !self.comes_first() && !self.is_precise())
            || self.rest.has(phrase!(r"\w - \x01+ - "))
    }

    /// "The opening hours on weekends". With no "every", days are the request's own only if they
    /// come first, or if it asks to be reminded. Unless it is an inquiry, a time makes them so too,
    /// and so does an order to send or run something that has no hours of its own.
    fn is_in_the_topic(&self) -> bool {
        let lead = self.lead();
        let reminds = phrase!(
            r"^\W*schedule an? |\b(?:remind|reminder|nudge|ping|nag|poke|bug|wake|routine|recurring)\b"
        );
        let inquires = phrase!(
            r"\b(?:tell (?:me|us) about|look up|find out|(?:look for|find|search(?: for)?)(?: me| us)? (?:an?|the)|book|reserve|explain|help)\b"
        );
        let orders = phrase!(r"\b(?:send|post|e-?mail|share|publish|run|sync|back up|export)\b")
            .is_match(lead)
            && !phrase!(
                r"\b(?:hours|times?|timetable|schedule|rota|prices?|rates?|fares?|open\w*)\b"
            )
            .is_match(lead);
        self.when.is_implied
            && !self.comes_first()
            && !reminds.is_match(lead)
            && (inquires.is_match(lead)
                || lead.ends_with(" for ")
                || !(orders || self.when.has_time()))
    }

    /// "A weekly report" may be a single one, that covers a week.
    fn doubt_of_adjective(&self) -> Option<Doubt> {
        let is_delivered = self.whole.has(phrase!(
            r"\b(?:digest|summary|report|reminder|recap|update|round-?up|rundown|overview|snapshot|list"
            r"|check|briefing|email|ping|nudge|routine|alert|month)\b"
        ));
        let is_one_piece = self.rest.has(phrase!(
            r"\b(?:template|format|breakdown|(?:for|of|from) (?:last|this|q\d|the (?:last|past))|today|now|asap|(?:for|of|from) MONTH)\b"
            r"|\b(?:create|prepare|generate|put together|pull(?: together| up)?|compile)(?: me| us)? an? \x01"
        ));
        let has_article = self.whole.has(phrase!(
            r"\ban? (?:\w+ )?\w+ly\b|\bof the month|^\w+ly (?:\w+(?: \w+)? (?:of|on) |.*\b(?:please|pls)\W*$)"
        ));
        let is_named = self
            .whole
            .has(phrase!(r"\b(?:routine|reminder|recurring|going forward|from now on)\b"));
        let is_errand = self.cue == Some(Cue::Errand);
        match self.cue {
            Some(_) if is_named => None,
            _ if self.when.has_time() && !is_errand => None,
            Some(Cue::Wish | Cue::Order) if is_delivered && has_article && !is_one_piece => None,
            _ if is_delivered && !is_errand => Some(Doubt::Probably),
            _ => Some(Doubt::Not("it asks for one piece of work")),
        }
    }

    /// In "list the jobs that run every night", the schedule is the jobs'.
    fn doubt_of_phrase(&self) -> Option<Doubt> {
        let Some((before, clause)) = self.enclosing_clause() else {
            return self.doubt_of_main_clause();
        };
        let describes = phrase!(
            r"^why|\b(?:i|we|they|you|he|she|it)\b"
            r"|\b(?:is|are|was|were|\w*(?:run|happen|meet|fire|fail|crash|occur|repeat|recur|come|arrive|goe?|open|close|log in|post|send|sent|use|visit)(?:s|d|ed|ning|ing)?(?: out| in| down| off)?) $"
        );
        // "Ask me what I did" and "tell me which are late" put a question each time.
        let asks_us = self.cue == Some(Cue::Order)
            && phrase!(r"\b(?:ask|quiz|prompt) (?:\w+ ){1,2}$").is_match(before);
        let asks_it = self.cue != Some(Cue::Errand)
            && phrase!(r"^(?:wh(?:at|ich|o|ether)|if|how m)\w* .*\b(?:is|are|has|have) \w")
                .is_match(clause);
        if asks_us {
            None
        } else if describes.is_match(clause) {
            Some(MENTION)
        } else if asks_it {
            None
        } else if self.is_precise() {
            self.doubt_of_main_clause()
        } else {
            Some(Doubt::Probably)
        }
    }

    fn doubt_of_main_clause(&self) -> Option<Doubt> {
        let (lead, follows) = (self.lead(), !self.comes_first());
        let is_a_habit = phrase!(r"\b(?:i|we|they) (?:\w+ ){1,3}$").is_match(lead);
        let books_a_meeting =
            self.rest.has(phrase!(r"\b(?:meeting|invite|calendar event|1:1) (?:with|for|to)\b"))
                && self.rest.has(phrase!(r"\b(?:schedule|book|set up|create|add)\b"));
        let names_a_routine = phrase!("routine|reminder|recurring").is_match(lead);
        match self.cue {
            cue if follows && is_a_habit && cue != Some(Cue::Wish) => Some(MENTION),
            _ if books_a_meeting => Some(Doubt::Probably),
            Some(Cue::Chore) if follows && !is_its_theme(lead) => {
                (!self.is_precise() && !self.when.has_days()).then_some(Doubt::Probably)
            }
            Some(Cue::Chore | Cue::Errand) if follows && !names_a_routine => {
                Some(if self.is_precise() { Doubt::Probably } else { MENTION })
            }
            _ => None,
        }
    }

    /// The lead, split where a subordinate clause starts that runs up to the schedule.
    fn enclosing_clause(&self) -> Option<(&str, &str)> {
        let lead = self.lead();
        let starts =
            phrase!(r"\b(?:that|which|who|why|how|what|whether|if|because|since|when|where)\b.*");
        let found = starts.find(lead)?;
        let (before, clause) = (&lead[..found.start()], found.as_str());
        let defines_the_routine =
            phrase!(r"\b(?:routine|reminder|job|task|something|automation) $").is_match(before);
        (!clause.starts_with("if you ") && !defines_the_routine && !lead.ends_with(", "))
            .then_some((before, clause))
    }

    /// The words before the schedule.
    fn lead(&self) -> &str {
        self.rest.rest.split(TAKEN).next().unwrap_or_default()
    }

    fn comes_first(&self) -> bool {
        topic_words(self.lead()).next().is_none()
    }

    fn is_precise(&self) -> bool {
        let is_interval = matches!(self.when.period, Some(Period::Minutes(_) | Period::Hours(_)));
        self.when.has_time() || is_interval || (self.when.adjective && self.when.has_days())
    }
}

/// Whether a schedule that follows these words belongs to a thing to be written, and not to the writing.
fn is_its_theme(lead: &str) -> bool {
    let theme = phrase!(
        r"\b(?:about|telling|that|because|since|script|code|function|program|policy|rule|formula|poem|story|on \w+ing (?:\w+ )?$)\b"
        r"|\b(?:for|to|on \w+ing) $"
    );
    theme.is_match(lead)
}
