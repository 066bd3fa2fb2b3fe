//! What a reply asks for. Pure.

use crate::schedule::interval;
use crate::time::Seconds;
use crate::words;

pub const HELP: &str = "I understand `check NAME`, `fix NAME`, `snooze NAME 4h`, `stop NAME`, \
    `status` and `run health check`. In an alert's thread the name may be left out.";

#[derive(Debug, PartialEq)]
pub enum Command {
    /// With the name, which is empty if it was left out.
    About(Verb, String),
    Status,
    RunCheck,
    Help,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Check,
    Fix,
    Stop,
    Snooze(Option<Seconds>),
}

impl Command {
    pub fn parse(text: &str) -> Option<Self> {
        let decoration = |c: char| c.is_whitespace() || "`*_\"'“”‘’.!?,:".contains(c);
        let polite = |word: &str| {
            ["please", "pls", "thanks"].contains(&&*word.trim_matches(decoration).to_lowercase())
        };
        let mut words: Vec<_> = text.trim_matches(decoration).split_whitespace().collect();
        words.pop_if(|word| polite(word));
        if polite(words.first()?) {
            words.remove(0);
        }
        let (verb, rest) = words.split_first()?;
        let name = |words: &[&str]| match words.join(" ").trim_matches(decoration) {
            "it" | "this" | "that" => String::new(),
            name => name.into(),
        };
        Some(match (&*verb.trim_matches(decoration).to_lowercase(), &*name(rest).to_lowercase()) {
            ("status", "") => Self::Status,
            ("help", "") => Self::Help,
            ("run", "health check" | "a health check" | "the health check" | "healthcheck") => {
                Self::RunCheck
            }
            ("check", _) => Self::About(Verb::Check, name(rest)),
            ("fix", _) => Self::About(Verb::Fix, name(rest)),
            ("stop", _) => Self::About(Verb::Stop, name(rest)),
            ("snooze", _) => {
                // A length starts with a digit, so that the "s" or "day" that ends a name is not one.
                let length = |at: usize| {
                    if !rest[at].starts_with(|c: char| c.is_ascii_digit()) {
                        return None;
                    }
                    Some((at, interval(&name(&rest[at..]))?))
                };
                let (at, length) = (0..rest.len()).find_map(length).unzip();
                let named = &rest[..at.unwrap_or(rest.len())];
                Self::About(
                    Verb::Snooze(length),
                    name(named.strip_suffix(&["for"]).unwrap_or(named)),
                )
            }
            _ => return None,
        })
    }
}

impl Verb {
    /// The reply that would do this to a subject.
    pub fn with(self, name: &str) -> String {
        match self {
            Self::Check => format!("check {name}"),
            Self::Fix => format!("fix {name}"),
            Self::Stop => format!("stop {name}"),
            Self::Snooze(length) => {
                format!("snooze {name} {}", words::span(length.unwrap_or(4 * crate::time::HOUR)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::HOUR;
    #[test]
    fn a_fuzzed_reply_never_snoozes_for_no_time() {
        let samples = ["please snooze `github` for 1h 30m", "Fix it, thanks!", "run health check"];
        crate::testing::fuzz(&samples, |text| {
            let command = Command::parse(text);
            assert!(!matches!(command, Some(Command::About(Verb::Snooze(Some(..=0)), _))));
            command.is_some()
        });
    }

    #[test]
    fn a_reply_is_read_however_it_is_dressed() {
        let about = |verb, name: &str| Some(Command::About(verb, name.into()));
        for (text, command) in [
            ("`Fix`", about(Verb::Fix, "")),
            ("please fix it!", about(Verb::Fix, "")),
            ("fix \"Daily synthesis\", thanks", about(Verb::Fix, "Daily synthesis")),
            ("snooze 4h", about(Verb::Snooze(Some(4 * HOUR)), "")),
            ("snooze Job 2 for 1 hour", about(Verb::Snooze(Some(HOUR)), "Job 2")),
            ("snooze Launch day", about(Verb::Snooze(None), "Launch day")),
            ("Run health check.", Some(Command::RunCheck)),
            ("status of the launch?", None),
            ("I'll fix it", None),
            ("please", None),
        ] {
            assert_eq!(Command::parse(text), command, "{text}");
        }
    }
}
