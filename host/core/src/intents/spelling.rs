//! One spelling for the words that schedules are read from: no typos, and hours in digits. Pure.

use regex::Captures;

use super::phrases::phrase;

const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";
const ORDINALS: &str =
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth";
const TENS: [(&str, u32); 8] = [
    ("fifteen", 15),
    ("fifteenth", 15),
    ("quarter", 15),
    ("twenty", 20),
    ("twentieth", 20),
    ("thirty", 30),
    ("half", 30),
    ("forty-five", 45),
];

/// Long enough that a word one slip away is seldom another word.
const OFTEN_MISTYPED: &str = "monday tuesday wednesday thursday friday saturday weekday everyday \
    morning afternoon minutes monthly quarterly summarize summary please";
const OTHER_WORDS: [&str; 7] =
    ["mourning", "minute", "mooning", "minuses", "pleased", "pleas", "summery"];

/// A count or a date, in words or digits.
pub(super) fn number(word: &str) -> Option<u32> {
    let word = word.to_ascii_lowercase().replace(' ', "-");
    let among =
        |all: &str| (1..).zip(all.split(' ')).find(|(_, each)| *each == word).map(|(n, _)| n);
    let tens = || TENS.iter().find(|(each, _)| *each == word).map(|&(_, number)| number);
    let digits = || word.trim_end_matches(char::is_alphabetic).parse().ok();
    among(NUMBERS).or_else(|| among(ORDINALS)).or_else(tens).or_else(digits)
}

pub(super) fn standardise(text: &str) -> String {
    let text = phrase!(r"\b[A-Za-z]+\b")
        .replace_all(text, |word: &Captures<'_>| mended(&word[0]).to_owned());
    let offset = phrase!(
        r"(?i)\b(?:a )?(half|quarter|five|ten|twenty)[ -](past|after|to|till) (HOUR|\d{1,2})\b"
    );
    let text = offset.replace_all(&text, |found: &Captures<'_>| {
        let (minutes, hour) = (number(&found[1]).unwrap_or(0), number(&found[3]).unwrap_or(0));
        match found[2].starts_with('t') {
            false => format!("{hour}:{minutes:02}"),
            // "Five to ten" is as often a range, and the hour before 12 or 1 is in the other half of the day.
            true if minutes == 15 && (2..12).contains(&hour) => format!("{}:45", hour - 1),
            true => found[0].into(),
        }
    });
    let spelt = phrase!(
        r"(?i)\b(at |around )?(HOUR)(?:[ -](fifteen|thirty|forty[ -]five))?\b( ?[ap]\.?m\b| o'?clock| in the PART|\W*$|,| (?:EVERY|on|sharp|and|to)\b)?"
    );
    let in_digits = |found: &Captures<'_>| {
        let (lead, tail) =
            (found.get(1).map_or("", |lead| lead.as_str()), found.get(4).map(|tail| tail.as_str()));
        let is_sure = tail.is_some_and(|tail| phrase!(r"(?i)m$|clock|in the").is_match(tail));
        let minutes = found.get(3).and_then(|minutes| number(minutes.as_str()));
        match (number(&found[2]), minutes) {
            (Some(hour), _)
                if is_sure
                    || (!lead.is_empty() && (tail.is_some() || minutes.is_some() || hour > 1)) =>
            {
                format!("{lead}{hour}:{:02}{}", minutes.unwrap_or(0), tail.unwrap_or_default())
            }
            _ => found[0].into(),
        }
    };
    spelt.replace_all(&text, in_digits).into()
}

fn mended(word: &str) -> &str {
    let lower = word.to_ascii_lowercase();
    let is_near = |right: &&str| {
        let slips = if *right == "wednesday" { 2 } else { 1 };
        lower.starts_with(&right[..1])
            && lower.strip_suffix('s').is_none_or(|one| one != *right)
            && (1..=slips).contains(&strsim::osa_distance(&lower, right))
    };
    match lower.as_str() {
        "evry" | "evey" | "evrey" | "eveyr" | "evvery" | "everry" | "evrery" | "eevry" | "ev" => {
            "every"
        }
        "evryday" | "erryday" => "everyday",
        "daly" | "dialy" | "daliy" | "dailly" => "daily",
        "wkly" | "weeky" | "weekley" | "wekly" => "weekly",
        "hrly" => "hourly",
        "wk" => "week",
        "wkday" => "weekday",
        "wkdays" => "weekdays",
        "remnd" | "remid" | "remine" | "reming" | "remnid" => "remind",
        "snd" | "sned" => "send",
        "cna" => "can",
        "yuo" | "ya" => "you",
        _ if OTHER_WORDS.contains(&lower.as_str()) => word,
        _ => OFTEN_MISTYPED.split_whitespace().find(is_near).unwrap_or(word),
    }
}
