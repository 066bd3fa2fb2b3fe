//! English schedules, phrase by phrase. Pure. Whatever is not understood makes a schedule unclear.

use std::collections::BTreeSet;

use super::phrases::{Sentence, TAKEN, phrase};
use super::spelling::number;
use super::when::{Period, When};

const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

impl When {
    /// Takes the schedule out of a sentence.
    pub(super) fn take_from(sentence: &mut Sentence) -> Self {
        let mut when = Self::default();
        when.take_anniversary(sentence);
        when.take_hours_of_the_day(sentence);
        when.take_what_cron_lacks(sentence);
        when.take_intervals(sentence);
        when.take_counts(sentence);
        when.take_dates(sentence);
        when.take_weekdays(sentence);
        when.take_periods(sentence);
        when.take_times(sentence);
        when.unclear |= sentence.has(phrase!(
            r"\b(?:every|each) (?:\w+ )?(?:year|month|week|day|hour|minute|second)s?\b|\b(?:on|and|or|but|not) DAY"
            r"|\x01\s*(?:or|but|and|to|-|till|through)\s+(?:\d|so\b)|\x01 (?:or|but not|not) \x01"
            r"|\b(?:half|quarter) (?:past|to)\b|\x01 (?:\d|(?:before|after) CLOCK|(?:during|while|only|this|next|till|through|thru)\b)"
            r"|\b(?:at|around|by) (?:HOUR|sunrise|sunset|dawn|dusk|\d+)\b"
            r"|\x01 (?:in|of|for) (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|q\d)"
        ));
        // "Before standup" is a time that we do not know, unless a clock time says it.
        when.unclear |=
            when.clocks.is_empty() && sentence.has(phrase!(r"\x01 (?:before|after|when|if)\b"));
        when
    }

    fn repeat(&mut self, period: Period) -> bool {
        // "Every 2 hours, every day" is one schedule. "Daily, and every month" is two.
        match (self.period, period) {
            (Some(Period::Minutes(_) | Period::Hours(_)), Period::Day) => {}
            (Some(known), _) if known != period => self.unclear = true,
            _ => self.period = Some(period),
        }
        (self.repeats, self.adjective, self.is_implied) = (true, false, false);
        true
    }

    fn take_anniversary(&mut self, sentence: &mut Sentence) {
        let yearly = phrase!(r"\b(?:yearly|annually|EVERY year|once a year)\b");
        let is_yearly = sentence.has(yearly);
        let date = phrase!(
            r"\b(?:(EVERY) |on )?(?:(MONTH) (?:the )?(NTH|\d{1,2})\b|(?:the )?(NTH|\d{1,2}) (?:of )?(MONTH))"
        );
        sentence.take(date, |found, _, _| {
            let either = |a, b| found.get(a).or(found.get(b)).map_or("", |part| part.as_str());
            let month = (1..).zip(MONTHS).find(|(_, name)| either(2, 5).starts_with(name));
            let Some(((month, _), date)) =
                month.zip(number(either(3, 4))).filter(|_| is_yearly || found.get(1).is_some())
            else {
                return false;
            };
            let is_in_every_year = chrono::NaiveDate::from_ymd_opt(2001, month, date).is_some();
            self.unclear |= !is_in_every_year;
            self.dates.insert(date);
            self.repeat(Period::Year(month))
        });
        if self.period.is_some() {
            sentence.take_all(yearly);
        }
    }

    fn take_what_cron_lacks(&mut self, sentence: &mut Sentence) {
        sentence.take_all(phrase!(
            r"\b(?:starting|beginning|from) (?:today|tomorrow|now(?: on)?|(?:this|next) week)\b"
            r"|\b(?:going forward|(?:7|seven) days a week|around the clock)\b"
            r"|\b(?:including|even on) weekends\b|\bweekends included\b"
        ));
        let uneven = sentence.take_all(phrase!(
            r"\b(?:every (?:other|second|2nd|third|3rd|few|couple(?: of)?|so often)|alternat\w+)(?: (?:DAY|days?|weeks?|months?|hours?))"
            r"|\b(?:bi-? ?(?:weekly|monthly)|fortnightly|every fortnight|annually|EVERY year|once a year|semi-?\w+ly)\b"
            r"|\b(?:an? yearly\b|yearly(?:\W*$|,| (?:on|at|in|to|about|please)\b))"
            r"|\b(?:(?:on|every) )?(?:the )?(?:(?:NTH|fourth|last|final) (?:DAY|weekday|week|(?:business|working|work) ?day)|last day|end|middle) of (?:EVERY|the) (?:month|quarter|week)\b"
            r"|\b(?:twice|thrice|(?:\w+|a few|a couple(?: of)?) times|\dx) (?:a|an|per|each|every) (?:hour|quarter|year)\b"
            r"|\bevery (?:[2-9]|\d\d+|two|three|four|five|six|ten) (?:days|weeks|months|years|seconds)\b"
        ));
        self.repeats |= uneven;
        // "Between 7 and 8" is no one time.
        self.unclear |=
            sentence.take_all(phrase!(r"^(?:by|from|between) CLOCK ?(?:to|and|-) ?CLOCK"));
        let restricted = phrase!(
            r"\b(?:except\b|excluding|apart from|other than|unless|until|starting"
            r"|skip(?:ping)? (?:\w+ ){0,2}(?:\w*days?|week\w*|months?|MONTH|DAY)"
            r"|for the next|for the rest|for (?:a|one|two|three|\d+) (?:day|week|month)s?"
            r"|(?:business|working|office|work) hours|between \d|from \d)"
        );
        self.unclear |= uneven || sentence.has(restricted);
        self.take_zone(sentence);
    }

    fn take_intervals(&mut self, sentence: &mut Sentence) {
        if sentence.take_all(phrase!(r"\bevery half(?: an|-)? ?hour\b|\bhalf[- ]hourly\b")) {
            self.repeat(Period::Minutes(30));
        }
        if sentence.take_all(phrase!(r"\bevery quarter(?: of an|-)? ?hour\b")) {
            self.repeat(Period::Minutes(15));
        }
        let counted = phrase!(
            r"\b(?:once )?EVERY (?:(\d{1,4}|[a-z]+) ?)??"
            r"(m|mins?|minutes?|h|hrs?|hours?)\b(?: on the hour)?"
        );
        sentence.take(counted, |found, _, _| {
            let count = found.get(1).map_or(Some(1), |count| number(count.as_str()));
            let Some(count @ 1..) = count else { return false };
            self.repeat(match (found[2].starts_with('m'), count) {
                (true, _) if count % 60 != 0 => Period::Minutes(count),
                (true, 1440) | (false, 24) => Period::Day,
                (true, _) => Period::Hours(count / 60),
                (false, _) => Period::Hours(count),
            })
        });
    }

    /// "Twice a week" is clear only if two days are named too.
    fn take_counts(&mut self, sentence: &mut Sentence) {
        let counts = phrase!(
            r"\b(?:twice|(\w+)(?: times|x)) (?:(?:a|per|each|every) (day|week|month)|(daily|weekly|monthly))\b"
        );
        sentence.take(counts, |found, _, _| {
            let count = found.get(1).map_or(2, |count| number(count.as_str()).unwrap_or(0));
            let (period, counted) =
                match found.get(2).or(found.get(3)).map(|unit| &unit.as_str()[..1]) {
                    Some("d") => (Period::Day, &mut self.times_a_day),
                    Some("w") => (Period::Week, &mut self.day_count),
                    _ => (Period::Month, &mut self.day_count),
                };
            *counted = Some(count as usize);
            self.repeat(period)
        });
    }

    fn take_dates(&mut self, sentence: &mut Sentence) {
        let dates = phrase!(
            r"\b(?:(?:on|at|every) )?(?:the )?(NTH(?:(?:,| and| &|, and) (?:the )?NTH)*|start|beginning)(?: day)?"
            r"(?: of (?:EVERY|the) (month|quarter))?\b"
        );
        let monthly = self.period == Some(Period::Month)
            || sentence
                .has(phrase!(r"\b(?:monthly|quarterly|(?:EVERY|once a) (?:month|quarter))\b"));
        sentence.take(dates, |found, before, after| {
            if phrase!(r"\b(?:from|since|until|till|to) $").is_match(before)
                && !phrase!("EVERY").is_match(&found[0])
            {
                return false;
            }
            // "Every 15th" can only be a date.
            let is_every = phrase!(r"^every \d").is_match(&found[0])
                && phrase!(r"^(?:,|\W*$| at )").is_match(after);
            let unit = found.get(2).map(|unit| unit.as_str()).or(is_every.then_some("month"));
            if unit.is_none() && !(monthly && phrase!(r"^on |^(?:the )?\d").is_match(&found[0])) {
                return false;
            }
            for date in phrase!("NTH|start|beginning").find_iter(&found[1]) {
                let date = number(date.as_str()).unwrap_or(1);
                // Cron would leave out the months that are too short.
                self.unclear |= !(1..=28).contains(&date);
                self.dates.insert(date);
            }
            // "On the 1st of the month" may well be said of one day.
            if let Some(unit) = unit {
                let repeats = self.repeats || phrase!("EVERY").is_match(&found[0]);
                self.repeat(if unit == "month" { Period::Month } else { Period::Quarter });
                (self.repeats, self.adjective) = (repeats, !repeats);
            }
            true
        });
    }

    fn take_weekdays(&mut self, sentence: &mut Sentence) {
        let ends_a_day =
            sentence.has(phrase!(r"\bend of EVERY (?:DAY|(?:week|work|working|business) ?day)"));
        if ends_a_day && sentence.take_all(phrase!(r"\b(?:at )?(?:the )?end of ")) {
            self.parts.insert(17);
        }
        let days = phrase!(
            r"\b(?:(?:on )?(EVERY|on|on the) )?(week ?days?|week ?nights?|(?:business|working|work) ?days?|weekends?|m-f|mwf|DAYS)"
            r"(?: (PARTs?(?: and PARTs?)?))?\b"
        );
        let weekly = self.period == Some(Period::Week)
            || sentence.has(phrase!(r"\b(?:weekly|(?:EVERY|once a) week)\b"));
        sentence.take(days, |found, before, after| {
            let (lead, named) = (found.get(1).map_or("", |lead| lead.as_str()), &found[2]);
            let part = found.get(3).map_or("", |part| part.as_str());
            let plural = named.ends_with("days")
                || named.ends_with("ends")
                || named.ends_with("nights")
                || part.ends_with('s');
            let set = weekdays(named);
            let several = set.len() > 1
                && (set.len() > 2 || !named.contains("day"))
                && !named.starts_with("week")
                && !named.ends_with(" day");
            // A bare run of days comes round again only if it has a time, or is the working week.
            let is_a_span = phrase!(r"\b(?:from|between) $").is_match(before)
                || (phrase!(r" (?:to|through|thru) ").is_match(named)
                    && set != (1..=5).collect()
                    && !phrase!(r"^[ ,]*(?:(?:at|@) ?\d|CLOCK)").is_match(after));
            let repeats = lead.starts_with('e') || plural || (several && !is_a_span);
            let is_a_name = after.starts_with("'s")
                || phrase!(r"\b(?:the|my|our|last|next|this|since|black|good|a) $")
                    .is_match(before);
            if is_a_name
                || (!repeats
                    && lead.is_empty()
                    && !weekly
                    && !is_a_span
                    && !phrase!(r"^[ ,]*(?:$|(?:at|@) ?\d|CLOCK)").is_match(after))
            {
                return false;
            }
            // Two separate sets of days would each have their own time.
            self.unclear |= !self.weekdays.is_empty() && self.weekdays != set;
            self.is_implied =
                !lead.starts_with('e') && (self.is_implied || (repeats && !self.repeats));
            self.repeats |= repeats;
            self.weekdays = set;
            self.note_parts(&format!("{named} {part}"));
            true
        });
    }

    fn take_periods(&mut self, sentence: &mut Sentence) {
        let period = |word: &str| match word.get(..2) {
            Some("ho") => Period::Hours(1),
            Some("we") => Period::Week,
            Some("mo") if word.starts_with("mon") => Period::Month,
            Some("qu") => Period::Quarter,
            _ => Period::Day,
        };
        if sentence.take_all(phrase!(r"\b(?:at )?(?:the )?end of EVERY day\b")) {
            self.parts.insert(17);
            self.repeat(Period::Day);
        }
        if sentence.take_all(phrase!(r"\b(?:at )?(?:the )?(?:start|beginning|top) of EVERY week\b"))
        {
            self.repeat(Period::Week);
        }
        if sentence.take_all(phrase!(r"\b(?:at )?(?:the )?top of (?:EVERY|the) hour\b")) {
            self.repeat(Period::Hours(1));
        }
        let nouns = phrase!(
            r"\b(?:(?:EVERY|once (?:an?|per|each|every)) ?(hour|day|week|month|quarter|am|PART(?: and (?:every )?PART)?)|(?:in the )?(PARTs))\b"
        );
        sentence.take(nouns, |found, before, after| {
            let word = found.get(1).or(found.get(2)).map_or("", |word| word.as_str());
            // "For each day" divides up a piece of work, and does not repeat it.
            let divides = phrase!(r"\b(?:for|of|by|per) $").is_match(before)
                && !phrase!(r"\b(?:routine|reminder|schedule|set|set up|it|up)\b.* for $")
                    .is_match(before);
            self.note_parts(if word == "am" { "morning" } else { word });
            let is_implied = found.get(2).is_some() && (self.is_implied || !self.repeats);
            let is_taken = !divides && !after.starts_with("'s") && self.repeat(period(word));
            self.is_implied |= is_taken && is_implied;
            is_taken
        });
        let adverbs =
            phrase!(r"\b(?:on an? )?(hourly|daily|nightly|weekly|monthly|quarterly)( basis)?\b");
        let no_noun = phrase!(
            r"^\s*(?:$|[^a-z0-9_\s]|CLOCK"
            r"|(?:at|on|and|to|around|by|in|with|so|please|pls|thanks|for|about)\b)"
        );
        sentence.take(adverbs, |found, before, after| {
            let alone = no_noun.is_match(after);
            let leads = before.trim_matches([' ', TAKEN]).is_empty()
                && phrase!(r"^ \w+ (?:me|us|the|my|our)\b").is_match(after);
            let adverb = found.get(2).is_some()
                || leads
                || (alone && !phrase!(r"\b(?:the|my|our|is|are|it's) $").is_match(before));
            let adjective = !adverb
                && phrase!(r"(?:^|\ban? )(?:\w+ )?$").is_match(before)
                && !phrase!(r"\b(?:of|for|the|about) $").is_match(before);
            // In "the weekly report, every day", it is only part of a name.
            if !adverb
                && (!adjective
                    || self.period.is_some()
                    || (self.repeats && period(&found[1]) != Period::Week))
            {
                return false;
            }
            let repeats = self.repeats || adverb;
            self.note_parts(&found[1]);
            self.repeat(period(&found[1]));
            (self.repeats, self.adjective) = (repeats, !repeats);
            true
        });
    }
}

fn weekdays(text: &str) -> BTreeSet<u32> {
    let mut days = BTreeSet::new();
    let mut last: Option<(u32, usize)> = None;
    for found in phrase!(r"\bDAY").find_iter(text) {
        let day =
            (0..7).find(|&day| found.as_str().starts_with(WEEKDAYS[day as usize])).unwrap_or(0);
        let from =
            last.filter(|&(_, end)| phrase!("-|–|to|thr").is_match(&text[end..found.start()]));
        let from = from.map_or(day, |(from, _)| from);
        days.extend((0..=(day + 7 - from) % 7).map(|step| (from + step) % 7));
        last = Some((day, found.end()));
    }
    match last {
        Some(_) => days,
        None if text == "mwf" => [1, 3, 5].into(),
        None if text.starts_with("weekend") => [0, 6].into(),
        None => (1..=5).collect(),
    }
}
