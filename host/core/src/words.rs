//! Small pieces of English, and outside text made safe to show.

use std::borrow::Cow;

use crate::size::{KIB, MIB};
use crate::time::{DAY, HOUR, MINUTE, Seconds};

/// `1 day`, `3 days`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// A length of time, rounded to the largest unit that it holds twice, or exactly once.
pub fn span(seconds: Seconds) -> String {
    let fits = |&(unit, _): &(Seconds, _)| seconds >= 2 * unit || (seconds == unit && unit < DAY);
    let (unit, noun) = [(DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")]
        .into_iter()
        .find(fits)
        .unwrap_or((1, "second"));
    count(seconds.saturating_add(unit / 2) / unit, noun)
}

/// `64 KiB`, `4 MiB`.
pub fn size(bytes: usize) -> String {
    match bytes {
        MIB.. => format!("{} MiB", bytes / MIB),
        _ => format!("{} KiB", bytes / KIB),
    }
}

/// `a, b and c`, naming at most `limit` and counting the rest.
pub fn list<S: AsRef<str>>(items: &[S], limit: usize) -> String {
    let mut names: Vec<&str> = items.iter().take(limit).map(AsRef::as_ref).collect();
    let rest = format!("{} more", items.len().saturating_sub(limit));
    if items.len() > limit {
        names.push(&rest);
    }
    match names.split_last() {
        Some((last, [])) => (*last).to_owned(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

/// Outside text as one line of at most `limit` characters, with nothing that a terminal obeys.
pub fn line(text: &str, limit: usize) -> String {
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.trim().into();
    }
    // What is left of a colour code could hide where a secret starts.
    let text = match text.contains('\x1b') {
        true => &anstream::adapter::strip_str(text).to_string(),
        false => text,
    };
    let hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut characters = text.trim().chars().map(|c| if hidden(c) { ' ' } else { c });
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line.trim().into()
}

/// Text of at most `limit` bytes, for a service that refuses more.
pub fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    match text.len() > limit {
        true => format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub(3))]).into(),
        false => text.into(),
    }
}

/// The end of a text, in at most `limit` bytes.
pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// The last `count` lines of outside text that are not blank, as many as fit in `limit` bytes.
pub fn last_lines(text: &str, count: usize, limit: usize) -> String {
    let lines =
        text.split(['\n', '\r']).rev().map(|each| line(each, 300)).filter(|each| !each.is_empty());
    let mut length = 0;
    let mut kept = Vec::from_iter(lines.take(count).take_while(|each| {
        length += each.len() + 1;
        length <= limit
    }));
    kept.reverse();
    kept.join("\n")
}

/// Text that Markdown shows as it is, within a line.
pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if r"\`*_~|<>[]#&".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Text as one word of a shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or(Cow::Borrowed("''"))
}

/// A program and its arguments, as they would be typed.
pub fn shell_line(command: &[String]) -> String {
    command.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// What follows "nothing is called that", if there is anything to suggest.
pub fn suggestion<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wrong, candidates)
        .filter(|near| likeness(wrong, near) > 0.6)
        .map_or(String::new(), |near| format!("; the nearest is \"{near}\""))
}

/// The candidate that `wrong` is most like.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates.into_iter().max_by(|a, b| likeness(wrong, a).total_cmp(&likeness(wrong, b)))
}

/// From 0 to 1.
pub fn likeness(typed: &str, candidate: &str) -> f64 {
    strsim::jaro_winkler(&line(typed, 100).to_lowercase(), &candidate.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_use_the_unit_a_person_would() {
        let spans = [45, MINUTE, 90 * MINUTE, HOUR, DAY, 26 * HOUR, 71 * HOUR].map(span);
        assert_eq!(
            spans,
            ["45 seconds", "1 minute", "90 minutes", "1 hour", "24 hours", "26 hours", "3 days"]
        );
    }

    #[test]
    fn a_long_list_counts_what_it_leaves_out() {
        assert_eq!(list(&["a", "b", "c"], 3), "a, b and c");
        assert_eq!(list(&["a", "b", "c"], 1), "a and 2 more");
    }

    #[test]
    fn outside_text_cannot_drive_a_terminal() {
        assert_eq!(line("a\x1b[2J\nb\u{202e}c", 20), "a b c");
        assert_eq!(line("abcdef", 4), "abc…");
    }
}
