//! Request paths and the patterns that allow them.
//!
//! A path that servers could read in two ways is refused, not normalised, so what is checked is
//! byte for byte what is sent.

use std::collections::BTreeSet;
use std::fmt;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 2048;

/// A path and query that have only one reading.
pub(super) struct Target<'a> {
    segments: Vec<&'a str>,
    parameters: Vec<&'a str>,
}

impl<'a> Target<'a> {
    pub(super) fn parse(target: &'a str) -> Result<Self, &'static str> {
        if target.len() > MAX_LENGTH {
            return Err("the path is longer than 2048 bytes");
        }
        if !target.bytes().all(|byte| byte.is_ascii_graphic() && !b"#\\;".contains(&byte)) {
            return Err("the path has a character that is not allowed");
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = path.strip_prefix('/').ok_or("the path does not start with /")?;
        let segments: Vec<_> = path.split('/').collect();
        if segments[..segments.len() - 1].contains(&"") {
            return Err("the path has an empty segment");
        }
        // Past the first, a name such as `@me` cannot be taken for a host's.
        let later =
            segments[1..].iter().map(|segment| segment.strip_prefix('@').unwrap_or(segment));
        segments[..1].iter().copied().chain(later).try_for_each(check_segment)?;
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let parameters = pairs.map(|pair| pair.split_once('=').map_or(pair, |(name, _)| name));
        Ok(Self { segments, parameters: parameters.collect() })
    }
}

fn check_segment(segment: &str) -> Result<(), &'static str> {
    let decoded = percent_decode_str(segment).decode_utf8().map_err(|_| "the path is not UTF-8")?;
    if matches!(decoded.trim(), "." | "..") || segment.to_ascii_lowercase().contains("%2e") {
        return Err("the path has a dot segment or an encoded dot");
    }
    // A `%` that is left after decoding could be decoded again by a proxy.
    match decoded.contains(|c: char| c.is_control() || "/\\@;%?#".contains(c)) {
        true => Err("the path has a separator where it does not belong"),
        false => Ok(()),
    }
}

/// Such as `/repos/*/*/commits?per_page`: `*` is one segment, a last `**` any number, and the
/// query lists the parameters that may be sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    segments: Vec<String>,
    parameters: BTreeSet<String>,
}

impl Pattern {
    pub fn parse(pattern: &str) -> Result<Self, &'static str> {
        let Target { segments, parameters } = Target::parse(pattern)?;
        if segments[..segments.len() - 1].contains(&"**") {
            return Err("** may only be the last segment");
        }
        if parameters.contains(&"") {
            return Err("a parameter has no name");
        }
        if parameters.iter().any(|name| name.eq_ignore_ascii_case("_method")) {
            return Err("_method would override the method");
        }
        Ok(Self {
            segments: segments.into_iter().map(Into::into).collect(),
            parameters: parameters.into_iter().map(Into::into).collect(),
        })
    }

    /// Whether this matches every target that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let open_ended =
            |pattern: &Self| pattern.segments.iter().position(|segment| segment == "**");
        let narrow_enough =
            open_ended(other).is_none_or(|at| open_ended(self).is_some_and(|own| own <= at));
        // A literal `*` in a target matches only a wildcard, so a pattern can stand as a target.
        let as_target = Target {
            segments: other.segments.iter().map(String::as_str).collect(),
            parameters: other.parameters.iter().map(String::as_str).collect(),
        };
        narrow_enough && self.matches(&as_target)
    }

    pub(super) fn matches(&self, target: &Target<'_>) -> bool {
        let mut segments = target.segments.iter();
        let path_matches = self.segments.iter().all(|wanted| match wanted.as_str() {
            "**" => segments.all(|segment| !segment.starts_with('@')),
            "*" => segments
                .next()
                .is_some_and(|segment| !segment.is_empty() && !segment.starts_with('@')),
            wanted => segments.next() == Some(&wanted),
        });
        path_matches
            && segments.next().is_none()
            && target.parameters.iter().all(|name| self.parameters.contains(*name))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}", self.segments.join("/"))?;
        let separators = std::iter::once('?').chain(std::iter::repeat('&'));
        separators.zip(&self.parameters).try_for_each(|(mark, name)| write!(f, "{mark}{name}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base_url::BaseUrl;

    fn allows(pattern: &str, target: &str) -> bool {
        Target::parse(target).is_ok_and(|target| Pattern::parse(pattern).unwrap().matches(&target))
    }

    #[test]
    fn a_star_is_one_segment_and_parameters_are_listed() {
        assert!(allows("/repos/*/commits?per_page", "/repos/site.js/commits?per_page=1"));
        assert!(allows("/files/**", "/files/a/b%20c/"));
        for target in
            ["/repos/a/b/commits", "/repos/a/commits/", "/repos/a", "/repos/a/commits?x=1"]
        {
            assert!(!allows("/repos/*/commits?per_page", target), "{target}");
        }
    }

    #[test]
    fn a_parameter_with_no_name_cannot_be_granted_unseen() {
        assert!(Pattern::parse("/a?=1&b").is_err());
    }

    #[test]
    fn a_path_with_two_readings_is_refused() {
        for trick in [
            "..", ".", "%2e%2E", ".%2e", "a%2fb", "a%5Cb", "a\\b", "/a", "@h", "..;", "%252e",
            "%00",
        ] {
            assert!(!allows("/**", &format!("/v1/{trick}/x")), "{trick}");
        }
    }

    #[test]
    fn a_fuzzed_pattern_means_the_same_once_written_and_a_fuzzed_path_is_sent_as_checked() {
        let samples =
            ["/v1/*/commits?per_page&q", "/v1/files/**", "/v1/a%20b/c.json?x=1&y=%2F", "/v1/"];
        crate::testing::fuzz(&samples, |text| {
            let Ok(pattern) = Pattern::parse(text) else { return false };
            assert!(pattern.covers(&pattern) && allows(text, text));
            assert_eq!(Pattern::parse(&pattern.to_string()).as_ref(), Ok(&pattern));
            let url = BaseUrl::parse("https://api.example/base").unwrap().join(text);
            let decoded = |path: &str| percent_decode_str(path).decode_utf8().unwrap().into_owned();
            let path = text.split('?').next().filter(|&path| path != "/").unwrap_or_default();
            assert_eq!(
                (url.host_str(), decoded(url.path())),
                (Some("api.example"), format!("/base{}", decoded(path)))
            );
            true
        });
    }

    fn tricky_path() -> impl Strategy<Value = String> {
        let pieces = vec![
            "/", "/", "/", "a", "a", "b", "b", ".", "..", "%2e", "%2f", "%25", "\\", "@", "?", "#",
            ";", "\t", ":", "%20",
        ];
        prop::collection::vec(prop::sample::select(pieces), 0..6)
            .prop_map(|pieces| format!("/v1/{}", pieces.concat()))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::seeded() })]

        #[test]
        fn what_is_allowed_is_sent_unchanged_and_stays_under_the_pattern(target in tricky_path()) {
            if allows("/v1/**", &target) {
                let url = BaseUrl::parse("https://api.example/base").unwrap().join(&target);
                prop_assert_eq!(url.as_str(), format!("https://api.example/base{target}"));
                // A server that decodes before it resolves dot segments ends up inside too.
                let decoded = percent_decode_str(url.path()).decode_utf8().unwrap();
                prop_assert!(url.join(&decoded).unwrap().path().starts_with("/base/v1/"));
            }
        }
    }
}
