//! A sentence from which phrases are taken one by one, so that what is left can be judged.

use std::ops::Range;

use regex::{Captures, Regex};

use super::spelling;

/// Stands in for each byte that was taken.
pub(super) const TAKEN: char = '\u{1}';

/// The sub-patterns that `phrase!` knows by name.
const NAMED: [(&str, &str); 8] = [
    ("DAYS", r"DAY(?:(?:\s*(?:,|&|/|\+|-|–|and|to|through|thru))+\s*(?:every |on )?DAY|\s+DAY)*"),
    ("DAY", r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?|weds)\b"),
    ("PART", r"(?:morning|afternoon|evening|night)"),
    (
        "CLOCK",
        r"(?:\d{1,2}(?:[:.h]\d\d)?(?:\s*(?:[ap]\.m\.?|[ap]m\b|o'?clock\b)|\b)|noon\b|midday\b|midnight\b|lunch(?: ?time)?\b|eod\b|cob\b|close of (?:business|play)\b|(?:the )?end of (?:the )?(?:work(?:ing)? ?)?day\b)",
    ),
    ("HOUR", r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"),
    (
        "MONTH",
        r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b",
    ),
    // After MONTH, whose name holds this one.
    (
        "NTH",
        r"(?:\d{1,2}(?:st|nd|rd|th)|first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|twelfth|fifteenth|twentieth)",
    ),
    ("EVERY", r"(?:every|each)(?: single)?"),
];

pub(super) fn compile(pattern: &str) -> Regex {
    let full =
        NAMED.iter().fold(pattern.to_owned(), |text, (name, meaning)| text.replace(name, meaning));
    crate::pattern::compile(&full)
}

/// A regular expression over lower-case text, which may use the named sub-patterns.
macro_rules! phrase {
    ($($piece:literal)+) => {
        $crate::pattern!(with $crate::intents::phrases::compile; $($piece)+)
    };
}
pub(super) use phrase;

#[derive(Clone)]
pub(super) struct Sentence {
    original: String,
    /// The same bytes in lower case, less the quotations and what has been taken.
    pub(super) rest: String,
}

impl Sentence {
    /// Splits a message. Quoted text stays in its sentence, and is never read for its meaning.
    pub(super) fn split(message: &str) -> Vec<Self> {
        let spaced = |c: char| match c {
            '’' | '‘' => '\'',
            '“' | '”' | '«' | '»' => '"',
            '\n' => c,
            _ if c.is_whitespace() || c.is_control() => ' ',
            _ => c,
        };
        let message: String = message.chars().map(spaced).collect();
        let message = phrase!(" {2,}").replace_all(&message, " ");
        let quoted = phrase!(
            r#"(?ms)```.*?(?:```|\z)|`[^`\n]*`|"[^"]*(?:"|\z)|^ ?(?:>|&gt;)[^\n]*|(?:^|\s)'[^\n]{8,}'(?:[\s.,?!]|$)|https?://\S+"#
        );
        let quotations = quoted.find_iter(&message).map(|found| {
            let text = found.as_str();
            let end = found.start() + text.trim_end_matches([' ', '\n', '.', ',', '?', '!']).len();
            found.end() - text.trim_start().len()..end
        });
        let (mut original, mut lower, mut from) = (String::new(), String::new(), 0);
        for quotation in quotations.chain(std::iter::once(message.len()..message.len())) {
            let own_words = spelling::standardise(&message[from..quotation.start]);
            lower += &(own_words.to_ascii_lowercase() + &"_".repeat(quotation.len()));
            from = quotation.end;
            original += &(own_words + &message[quotation]);
        }
        let ends = phrase!(r"[ap]\.m\.|e\.g\.|[.!?]+(?:\s+|$)|\n+").find_iter(&lower);
        let ends =
            ends.filter(|end| !end.as_str().starts_with(char::is_alphabetic)).map(|end| end.end());
        let mut start = 0;
        let sentence = |end| {
            let range = std::mem::replace(&mut start, end)..end;
            Self { original: original[range.clone()].into(), rest: lower[range].into() }
        };
        ends.chain([lower.len()])
            .map(sentence)
            .filter(|each| !each.rest.trim().is_empty())
            .collect()
    }

    pub(super) fn has(&self, pattern: &Regex) -> bool {
        pattern.is_match(&self.rest)
    }

    /// Takes every match that `read` accepts, given it and the text before and after it.
    pub(super) fn take(
        &mut self,
        pattern: &Regex,
        mut read: impl FnMut(&Captures<'_>, &str, &str) -> bool,
    ) {
        let text = self.rest.clone();
        for found in pattern.captures_iter(&text) {
            let Range { start, end } = found.get_match().range();
            if read(&found, &text[..start], &text[end..]) {
                self.rest.replace_range(start..end, &TAKEN.to_string().repeat(end - start));
            }
        }
    }

    /// Takes every match, and says whether there was one.
    pub(super) fn take_all(&mut self, pattern: &Regex) -> bool {
        let had = self.has(pattern);
        self.take(pattern, |_, _, _| true);
        had
    }

    /// What was not taken, as it was typed.
    pub(super) fn remainder(&self) -> String {
        let kept = self
            .original
            .char_indices()
            .map(|(at, c)| if self.rest.as_bytes()[at] == TAKEN as u8 { ' ' } else { c });
        let text = kept.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
        let text = phrase!(r"(?: ?,)+").replace_all(&text, ",");
        text.trim_matches([' ', ',', '.', ':', ';', '?', '!', '-']).into()
    }
}
