//! Finding names in text: whole words, in any letter case, the longest winning an overlap.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Names, each of which stands for one or more numbered things.
///
/// Only whole words can match, so looking each run of words up is enough. An automaton costs more
/// than that to build once there are tens of thousands of names.
pub struct Mentions {
    owners: HashMap<String, Vec<usize>>,
    lengths: Vec<usize>,
}

impl Mentions {
    pub fn new<'a>(names: impl Iterator<Item = (usize, &'a str)>) -> Self {
        let mut owners = HashMap::<String, Vec<usize>>::new();
        for (owner, name) in names.filter(|(_, name)| !name.trim().is_empty()) {
            let all = owners.entry(fold(name)).or_default();
            if all.last() != Some(&owner) {
                all.push(owner);
            }
        }
        let lengths: BTreeSet<_> = owners.keys().map(String::len).collect();
        Self { owners, lengths: lengths.into_iter().collect() }
    }

    /// Those that have exactly this name.
    pub(super) fn named(&self, name: &str) -> Option<&[usize]> {
        self.owners.get(&fold(name)).map(Vec::as_slice)
    }

    /// For each name that the text mentions, in order, those that have it.
    pub fn find<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a [usize]> + use<'a> {
        let text = fold(text);
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let after_gaps = text.match_indices(|c| !in_word(c)).map(|(at, gap)| at + gap.len());
        let mut found = Vec::new();
        for start in std::iter::once(0).chain(after_gaps) {
            let ends = self
                .lengths
                .iter()
                .map(|length| start + length)
                .take_while(|&end| end <= text.len());
            let ends =
                ends.filter(|&end| text.get(end..).is_some_and(|rest| !rest.starts_with(in_word)));
            found.extend(
                ends.filter_map(|end| Some((start, end, self.owners.get(&text[start..end])?))),
            );
        }
        found.sort_by_key(|(start, end, _)| std::cmp::Reverse(end - start));

        let mut kept = BTreeMap::new();
        for (start, end, owners) in found {
            let before = kept.range(..end).next_back();
            if before.is_none_or(|(_, &(before_ends, _))| before_ends <= start) {
                kept.insert(start, (end, owners.as_slice()));
            }
        }
        kept.into_values().map(|(_, owners)| owners)
    }
}

/// Lower case, with each run of white space as one space, so that a wrapped name is found.
fn fold(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_match_and_the_longest_name_wins() {
        let names = ["Daily", "Daily report", "report card checker", "r1", "Été"];
        let mentions = Mentions::new(names.into_iter().enumerate());
        let find = |text| mentions.find(text).map(|owners| names[owners[0]]).collect::<Vec<_>>();
        assert_eq!(
            find("After the DAILY\n report, run (r1) in ÉTÉ."),
            ["Daily report", "r1", "Été"]
        );
        assert_eq!(find("Daily reports, r10, xr1"), ["Daily"]);
        assert_eq!(find("daily report card checker"), ["Daily", "report card checker"]);
    }
}
