//! Whether a sentence is put as a request, going by how its clauses open. Pure.

use regex::Regex;

use super::phrases::{Sentence, TAKEN, phrase};

/// How a sentence asks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cue {
    /// "Set up…", "I'd like…".
    Wish,
    /// "Remind me…", "can you post…".
    Order,
    /// "Draft…", and verbs that are not listed: work that may well be repeated.
    Chore,
    /// "Plan…", "help…": verbs whose object is often about a schedule.
    Errand,
}

pub(super) fn cue(sentence: &Sentence) -> Option<Cue> {
    let text = &sentence.rest;
    std::iter::successors(Clause::at(text, 0), |clause| Clause::at(text, clause.opening.len()))
        .find(Clause::asks)
        .map(|clause| clause.cue)
        .or_else(|| is_a_bare_order(sentence).then_some(Cue::Order))
}

struct Clause<'a> {
    /// The sentence before it.
    earlier: &'a str,
    /// The sentence as far as the end of its verb.
    opening: &'a str,
    /// It has "please", "can you" or the like.
    is_asked_for: bool,
    cue: Cue,
    /// What stands in the verb's place, if that is in none of the lists.
    unlisted: Option<&'a str>,
    after: &'a str,
}

impl<'a> Clause<'a> {
    /// The first one from this offset on.
    fn at(text: &'a str, from: usize) -> Option<Self> {
        let found = pattern().captures_at(text, from)?;
        let after = found.name("after")?;
        let cue = [("wish", Cue::Wish), ("order", Cue::Order), ("errand", Cue::Errand)]
            .into_iter()
            .find(|(group, _)| found.name(group).is_some());
        Some(Self {
            earlier: &text[..found.get_match().start()],
            opening: &text[..after.start()],
            is_asked_for: found.name("asking").is_some(),
            cue: cue.map_or(Cue::Chore, |(_, cue)| cue),
            unlisted: found.name("other").map(|word| word.as_str()),
            after: after.as_str(),
        })
    }

    fn asks(&self) -> bool {
        self.unlisted.is_none_or(|word| is_an_order(word, self.is_asked_for, self.after))
            && !self.is_own_affair()
            && !self.is_a_gerund()
            && (self.is_direct() || !self.is_a_statement())
    }

    /// "Please send…", "send me…", "check the…".
    fn is_direct(&self) -> bool {
        let has_an_object = phrase!(
            r"^(?:(?: \w+)?(?: to)? (?:me|us)|(?: up| through| out)? (?:the|my|our|all|any|them))\b"
        );
        self.is_asked_for || has_an_object.is_match(self.after)
    }

    /// "Backup runs nightly", "I wake up, check my mail…".
    fn is_a_statement(&self) -> bool {
        let subordinate = phrase!(
            r"\b(?:that|which|who|how|what|whatever|whether|if|when|so|and|nobody|no one|anyone|we|i)\b"
        );
        let states = phrase!(
            r"\b(?:is|are|was|were|runs|happens|goes|comes|moved|moves|takes|starts|has|have|will|gets|seems|looks|keeps|arrives|works|\w+n't)\b|\bfail(?:s|ed) \x01|^(?:-| (?:you|we|i|they)\b)"
        );
        subordinate.split(self.after).next().is_some_and(|main| states.is_match(main))
            || self.after.trim_matches([' ', TAKEN]).is_empty()
            || phrase!(r"\b(?:i|we|they|he|she)\b").is_match(self.earlier)
    }

    /// "I need to go every day", unlike "I need to be reminded".
    fn is_own_affair(&self) -> bool {
        let is_served =
            phrase!(r"^ to (?:be (?:reminded|notified|sent|told)|get an?|receive|see|know)\b");
        self.cue == Cue::Wish && self.after.starts_with(" to ") && !is_served.is_match(self.after)
    }

    /// "Checking the logs every day is dull".
    fn is_a_gerund(&self) -> bool {
        !self.is_asked_for
            && self.cue != Cue::Wish
            && self.opening.ends_with("ing")
            && !phrase!(r"(?:^|[ \x01])ping$").is_match(self.opening)
    }
}

fn pattern() -> &'static Regex {
    phrase!(
        // A clause starts, perhaps with a greeting.
        r"(?:^|[,:;]| - |[^\x00-\x7f] |—| so |be an? \w+ and )(?:[^a-z0-9_]|(?:hey|hi|hello|yo|ok|okay|so|also|and|then|oh|btw|now|just|automatically|always|periodically|regularly)\b)*"
        // Words that make it a request, whatever follows.
        r"(?<asking>(?:please|pls|plz|kindly|(?:any chance )?(?:can|could|would|will) (?:you|u)(?: please| pls| also| just| mind| periodically| regularly| automatically)*|any chance you (?:can|could)|mind"
        r"|(?:i |we )?(?:want|need|would like|would love) (?:you|u|for you) to|(?:i|we)'?d (?:like|love) (?:for )?you to|let's have you|would it be too much trouble to|make it a habit to|do me a favou?r and|go ahead and|you (?:should|need to)"
        r"|(?:it'?d|it would|would|i'?d|i would) (?:be \w+|love it|appreciate it|help) if (?:you|u)(?: could| can| would|'d)?|(?:make sure|be sure|remember|don't forget) (?:to|you))[ ,\x01]+)*"
        r"(?:(?<wish>set ?up|set an?|schedule|automate|start \w+ing|let's (?:do|have|get|set up|start)|(?:can|could|may) i (?:please )?(?:get|have)|(?:i |we )?(?:want|need|would like|would love)|(?:i|we)'?d (?:like|love|appreciate))"
        r"|(?<order>(?:alert|analy[sz]|announc|archiv|ask|audit|back ?up|brief|bug|bump|chas|check|clean|clear|clos|collect|compar|compil|confirm|count|crawl|deliver|dm|do|download|drop|dump|e-?mail|export"
        r"|fetch|flag|follow up|forward|gather|generat|get|gimm|giv|go (?:through|over)|grab|hit|import|keep|kick off|let (?:me|us|\w+ \w+) know|list|log|look|mail|messag|monitor|nag|notif|nudg|ping|pok|poll|post"
        r"|prep|prepar|prompt|prun|publish|pull|purg|push|put|quer|quiz|re-?run|rebuild|recap|reconcil|record|refresh|remind|report|restart|review|rotat|round up|run|sav|scan|scrap|search|send|shar|shoot|show (?:me|us)|slack"
        r"|snapshot|suggest|sum up|summari[sz]|surfac|sweep|sync|tall|tell|test|text|track|triag|updat|upload|validat|verif|wak|warn|watch)(?:e|y|ing|ning|ping|ting|ying)?)"
        r"|(?<errand>add|build|creat|mak|plan|show)(?:e|ing)?"
        // Any other word, which may be a verb.
        r"|(?<other>(?:[a-z]+-)?[a-z]{3,}))\b(?<after>[^,:;]*)"
    )
}

/// "The flaky tests, every Friday, please", and "Low stock report, every Monday at 8".
fn is_a_bare_order(sentence: &Sentence) -> bool {
    let asks = phrase!(
        r"\b(?:please|pls|plz)\W*$|\x01[ ,]*(?:please|pls|plz|(?:thx|thanks|ty|cheers)\W*$)|\b(?:report|summary|digest|recap|reminder|round-?up|rundown|update)\b[\w ]*[,:] *\x01"
    );
    let has_a_subject =
        phrase!(r"\b(?:i|we|you|they|is|are|was|why|it|the \w+ (?:report|digest)|\w+ed)\b");
    sentence.has(asks) && !sentence.has(has_a_subject)
}

/// Whether a word that opens a clause is a verb that asks for new work. Verbs cannot all be listed,
/// so this goes by what follows, and by the words that it cannot be.
fn is_an_order(word: &str, is_asked_for: bool, after: &str) -> bool {
    let other = phrase!(
        // Grammar.
        r"^(?:the|our|your|their|his|her|its|this|that|these|those|all|and|but|for|from|with|without|about|after|before|since|because|when|while|until|unless|once|then|not|are|was|were|did|does|has|had|have|can|could|would|will|should|why|how|what|which|who|where|you|they|she|some|every|each|like|per|via|into|over|during|also|just|only|still|again|even|fyi|ugh|lol|thanks|thank|sorry|please|there|here|yes|yeah"
        // Feelings and deeds whose "I" is left out.
        r"|love|hate|miss|enjoy|appreciate|got|had|saw|sent|made|took|went|found|forgot|ran|did|hit|been|gotta|wish|hope|guess|think|\w+ed|\w+ly|\w*[^s]s"
        // About something that is there already.
        r"|explain|describe|define|fix|debug|investigate|figure|change|move|shift|switch|swap|edit|rename|reschedule|postpone|delay|extend|shorten|reduce|increase|resume|skip|mute|silence|snooze|kill|end|remove|delete|decline|accept|join|book|block|reserve|note|remember|assume|consider|ignore|use|rewrite|convert|turn|estimate|reply|answer|say|mention|hey|hello|okay|btw|now|always)$"
    );
    let has_an_object = phrase!(
        r"^(?: (?:up|out|through|together|down|over|off))? (?:me|us|it|them|the|my|our|all|any|an?|new|what|whatever|which|whether|if|how|everyone|people|HOUR|\w+'s)\b"
    );
    let is_a_verb = phrase!(
        r"^(?:re-?)?(?:aggregate|assemble|assess|assign|brainstorm|calculate|categori[sz]e|classify|compute|consolidate|copy|cross-\w+|\w+-check|curate|dedupe|detect|dig|distribute|draft|evaluate|examine|extract|file|filter|find|forecast|grade|group|highlight|identify|inspect|label|match|measure|merge|organi[sz]e|outline|pick|preview|print|prioriti[sz]e|process|produce|proofread|propose|provide|rank|read|recommend|research|score|skim|sort|submit|survey|tag|take|tidy|total|transcribe|translate|write)$"
    );
    !other.is_match(word)
        && (is_asked_for
            || (is_a_verb.is_match(word) && !after.starts_with(" \u{1}"))
            || has_an_object.is_match(after))
}
