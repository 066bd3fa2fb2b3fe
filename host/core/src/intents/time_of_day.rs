//! The phrases of an English schedule that give its times of day. Pure.

use super::phrases::{Sentence, TAKEN, phrase};
use super::spelling::number;
use super::when::{USUAL_HOUR, When};

impl When {
    /// "From 9 to 5" and "at ten past", which go with a schedule of hours.
    pub(super) fn take_hours_of_the_day(&mut self, sentence: &mut Sentence) {
        if !sentence.has(phrase!(r"\bhourly\b|\b(?:EVERY|once an) (?:\w+ ?)?(?:hour|hr)s?\b")) {
            return;
        }
        let span =
            phrase!(r"\b(?:from |between )?(CLOCK) ?(?:to|and|until|till|through|-|–) ?(CLOCK)");
        sentence.take(span, |found, _, _| {
            let hour = |text: &str, latest_pm| match clock(text)? {
                (hour, 0, settled) => {
                    Some(if !settled && hour <= latest_pm { hour + 12 } else { hour })
                }
                _ => None,
            };
            let is_a_span = phrase!("^from|^between|m").is_match(&found[0]);
            self.hours = hour(&found[1], 6)
                .zip(hour(&found[2], 11))
                .filter(|(first, last)| is_a_span && first < last);
            self.hours.is_some()
        });
        let past = phrase!(
            r"\bat (?:a )?(\w+)(?: min(?:ute)?s?)? (?:past|after)(?: the hour)?\b|\bat (?:minute |:)(\d\d?)\b|\bon the (half)[ -]hour\b"
        );
        sentence.take(past, |found, _, _| {
            self.minute = found
                .iter()
                .skip(1)
                .flatten()
                .find_map(|part| number(part.as_str()))
                .filter(|&minute| minute < 60);
            self.minute.is_some()
        });
    }

    pub(super) fn take_zone(&mut self, sentence: &mut Sentence) {
        let zones = phrase!(
            r"\b(?:utc|gmt|[ecmp][sd]?t|[cew]es?t|bst|ist|jst|aest|sgt"
            r"|eastern|pacific|central|mountain|\w+ time(?: ?zone)?)\b(?: time)?([+-]\d+)?"
        );
        sentence.take(zones, |found, before, _| {
            if !phrase!(r"CLOCK[ ,(]*$").is_match(before)
                || phrase!(r"^(?:my|our|local|the|to|lunch|each|every) ").is_match(&found[0])
            {
                return false;
            }
            let zone = match found[0].trim_end_matches(" time") {
                "utc" | "gmt" => Some("UTC"),
                "et" | "est" | "edt" | "eastern" => Some("America/New_York"),
                "pt" | "pst" | "pdt" | "pacific" => Some("America/Los_Angeles"),
                _ => None,
            };
            (self.zone, self.unclear) = (zone.map(Into::into), self.unclear || zone.is_none());
            true
        });
    }

    pub(super) fn take_times(&mut self, sentence: &mut Sentence) {
        let mut phrases = 0;
        let times = phrase!(
            r"(\b(?:at about|at around|at|around|by|for) |@ ?)?\b(CLOCK(?:(?:,| and| &|, and)(?: again)?(?: at)? CLOCK)*)(?: sharp)?"
        );
        sentence.take(times, |found, before, after| {
            let plain = phrase!(r"^\d+(?:\D+\d+)*$").is_match(&found[2]) && !found[2].contains(':');
            let beside_schedule = before.trim_end_matches([' ', ',']).ends_with(TAKEN)
                || after.trim_start_matches([' ', ',']).starts_with(TAKEN);
            let lead = found.get(1).map_or("", |lead| lead.as_str());
            let is_a_name = phrase!(r"(?:\b(?:the|my|our|a|an|after|before|since|than) |[$#])$")
                .is_match(before);
            let is_a_time = match lead {
                "" => {
                    !is_a_name
                        && &found[2] != "lunch"
                        && (!plain || (found[2].contains('.') && beside_schedule))
                }
                "for " | "by " => !plain && beside_schedule && &found[2] != "lunch",
                _ => {
                    !phrase!(r"^(?:%|[.,:]\d| (?:percent|of|or more)\b)").is_match(after)
                        && !before.ends_with("look ")
                }
            };
            if is_a_time {
                phrases += 1;
                let clocks: Option<Vec<_>> = phrase!("CLOCK")
                    .find_iter(&found[2])
                    .map(|text| clock(text.as_str()))
                    .collect();
                self.unclear |= clocks.is_none() || phrases > 1;
                self.clocks.extend(clocks.into_iter().flatten());
            }
            is_a_time
        });
        sentence.take(
            phrase!(r"\b(?:first thing(?: in the morning)?|in the (?:early )?PART|at night)\b"),
            |found, _, _| {
                self.note_parts(if found[0].starts_with("first") { "morning" } else { &found[0] });
                true
            },
        );
    }

    pub(super) fn note_parts(&mut self, text: &str) {
        let hours = [("morning", USUAL_HOUR), ("afternoon", 14), ("evening", 18), ("night", 21)];
        self.parts.extend(
            hours.into_iter().filter(|(part, _)| text.contains(part)).map(|(_, hour)| hour),
        );
    }
}

fn clock(text: &str) -> Option<(u32, u32, bool)> {
    let Some(found) = phrase!(r"^(\d+)(?:[:.h](\d\d))?\s*([ap])?").captures(text) else {
        let hour = match text {
            "midnight" => 0,
            "noon" | "midday" | "lunch" | "lunchtime" | "lunch time" => 12,
            _ => 17,
        };
        return Some((hour, 0, true));
    };
    let (hour, minute): (u32, u32) = (
        found[1].parse().ok()?,
        found.get(2).map_or(Ok(0), |minute| minute.as_str().parse()).ok()?,
    );
    match found.get(3).map(|half| half.as_str()) {
        _ if minute > 59 || hour > 23 => None,
        Some(_) if !(1..=12).contains(&hour) => None,
        Some(half) => Some((hour % 12 + if half == "p" { 12 } else { 0 }, minute, true)),
        None => Some((hour, minute, hour > 12 || text.starts_with('0'))),
    }
}
