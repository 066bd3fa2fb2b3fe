//! Finding names in text: whole words, in any letter case, the longest winning an overlap.

use std::collections::{BTreeMap, HashMap};

use aho_corasick::AhoCorasick;

/// Names, each of which stands for one or more numbered things.
pub(crate) struct Mentions {
    finder: AhoCorasick,
    patterns: HashMap<String, usize>,
    owners: Vec<Vec<usize>>,
}

impl Mentions {
    pub(crate) fn new<'a>(names: impl Iterator<Item = (usize, &'a str)>) -> Self {
        let (mut patterns, mut owners) = (HashMap::new(), Vec::<Vec<usize>>::new());
        for (owner, name) in names.filter(|(_, name)| !name.trim().is_empty()) {
            let pattern = *patterns.entry(fold(name)).or_insert(owners.len());
            if pattern == owners.len() {
                owners.push(Vec::new());
            }
            if owners[pattern].last() != Some(&owner) {
                owners[pattern].push(owner);
            }
        }
        let mut ordered = vec![""; owners.len()];
        patterns.iter().for_each(|(text, &pattern)| ordered[pattern] = text);
        let finder = AhoCorasick::new(ordered).expect("names are limited in length and number");
        Self { finder, patterns, owners }
    }

    /// Those that have exactly this name.
    pub(super) fn named(&self, name: &str) -> Option<&[usize]> {
        Some(&self.owners[*self.patterns.get(&fold(name))?])
    }

    /// For each name that the text mentions, in order, those that have it.
    pub(crate) fn find(&self, text: &str) -> impl Iterator<Item = &[usize]> {
        let text = fold(text);
        let in_word = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
        let mut found: Vec<_> = self
            .finder
            .find_overlapping_iter(&text)
            .filter(|found| !in_word(text[..found.start()].chars().next_back()))
            .filter(|found| !in_word(text[found.end()..].chars().next()))
            .collect();
        found.sort_by_key(|found| std::cmp::Reverse(found.len()));

        let mut kept = BTreeMap::<usize, aho_corasick::Match>::new();
        for found in found {
            let before = kept.range(..found.end()).next_back();
            if before.is_none_or(|(_, before)| before.end() <= found.start()) {
                kept.insert(found.start(), found);
            }
        }
        kept.into_values().map(|found| &self.owners[found.pattern().as_usize()][..])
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
