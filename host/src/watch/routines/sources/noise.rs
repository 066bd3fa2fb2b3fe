//! Finding a scheduler's JSON among the log lines that its command prints around it.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::platform::input::same_key;

type Object = BTreeMap<String, IgnoredAny>;

/// The one list in `output`, bare or under one of `keys`, on the lines where it was. A list that is
/// cut short is not found.
pub(super) fn list_in(output: &str, keys: &[&str]) -> Option<String> {
    let (mut lists, mut start) = (Vec::new(), 0);
    while start < output.len() {
        let rest = &output[start..];
        let (is_list, length) = match rest.as_bytes()[0] {
            b'{' => leading(rest, |top: Object| {
                top.keys().any(|written| keys.iter().any(|key| same_key(written, key)))
            }),
            b'[' => leading(rest, |items: Vec<Object>| !items.is_empty()),
            _ => (false, 0),
        };
        if is_list {
            lists.push(start..start + length);
        }
        start += rest[length..].find('\n').map_or(rest.len(), |end| length + end + 1);
    }
    let [list] = lists.as_slice() else { return None };
    Some("\n".repeat(output[..list.start].matches('\n').count()) + &output[list.clone()])
}

/// Whether the text starts with a value that is `wanted`, and how much of it has been looked at.
fn leading<T: serde::de::DeserializeOwned>(
    text: &str,
    wanted: impl Fn(T) -> bool,
) -> (bool, usize) {
    let mut values = Deserializer::from_str(text).into_iter();
    match values.next() {
        Some(Ok(value)) => (wanted(value), values.byte_offset()),
        // The line of the error may be where the real list starts.
        Some(Err(error)) => {
            let passed = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            (false, passed.map(str::len).sum::<usize>().saturating_sub(1))
        }
        None => (false, 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_in_fuzzed_output_is_json_and_keeps_its_line() {
        let samples = ["[plugins] {db: ready}\n{\n\"jobs\": []}\nbye\n", "é\n{,\n[{\"id\": 1}]"];
        crate::testing::fuzz(&samples, |output| {
            let Some(list) = list_in(output, &["jobs"]) else { return false };
            serde_json::from_str::<IgnoredAny>(&list).unwrap();
            let line = list.bytes().take_while(|&byte| byte == b'\n').count();
            assert!(output.splitn(line + 1, '\n').last().unwrap().starts_with(&list[line..]));
            true
        });
    }

    #[test]
    fn only_one_whole_list_is_taken() {
        let found = |text| list_in(text, &["jobs"]);
        let noisy = "[plugins] {db: ready}\n[12]\n{\"level\":1}\n{\n\"jobs\": []}\nbye\n";
        assert_eq!(found(noisy).as_deref(), Some("\n\n\n{\n\"jobs\": []}"));
        assert_eq!(found("é\n[{\"id\": 1}]").as_deref(), Some("\n[{\"id\": 1}]"));
        for text in
            ["log\n[]", "log\n{\"jobs\":\n[{\"id\": 1}]\n,", "{\"jobs\":[]}\n{\"jobs\":[1]}"]
        {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
