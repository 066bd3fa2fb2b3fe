//! Times as the monitor keeps them: UTC, in whole seconds.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

/// A length of time.
pub type Seconds = i64;

pub const MINUTE: Seconds = 60;
pub const HOUR: Seconds = 60 * MINUTE;
pub const DAY: Seconds = 24 * HOUR;

/// A moment between the years 1970 and 9999. Arithmetic saturates at those ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(i64);

impl Time {
    pub const LATEST: Self = Self(253_402_300_799);

    pub fn from_epoch(seconds: i64) -> Self {
        Self(seconds.clamp(0, Self::LATEST.0))
    }

    pub fn epoch(self) -> i64 {
        self.0
    }

    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.0, 0).expect("the range is within chrono's")
    }

    /// The form used in messages, such as `2026-05-21 09:00 UTC`.
    pub fn readable(self) -> String {
        self.utc().format("%Y-%m-%d %H:%M UTC").to_string()
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        Self::from_epoch(time.timestamp())
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(time: std::time::SystemTime) -> Self {
        let since = time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        Self::from_epoch(since.as_secs().try_into().unwrap_or(i64::MAX))
    }
}

impl Add<Seconds> for Time {
    type Output = Self;

    fn add(self, seconds: Seconds) -> Self {
        Self::from_epoch(self.0.saturating_add(seconds))
    }
}

impl Sub<Seconds> for Time {
    type Output = Self;

    fn sub(self, seconds: Seconds) -> Self {
        Self::from_epoch(self.0.saturating_sub(seconds))
    }
}

impl Sub for Time {
    type Output = Seconds;

    fn sub(self, earlier: Self) -> Seconds {
        self.0 - earlier.0
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected a date and time such as 2026-05-21T09:00:00Z")]
pub struct NotATime;

/// Reads the spellings that cannot be mistaken. A time with no zone is UTC.
impl FromStr for Time {
    type Err = NotATime;

    fn from_str(text: &str) -> Result<Self, NotATime> {
        let text = text.trim();
        if let Ok(time) = DateTime::parse_from_rfc3339(text) {
            return Ok(time.to_utc().into());
        }
        match text.parse() {
            Ok(number) => from_number(number),
            Err(_) => from_words(text).map(Self::from),
        }
        .ok_or(NotATime)
    }
}

/// Epoch seconds or milliseconds, told apart by size. Smaller numbers (before 2001) are more
/// likely a date such as 20260521, or a spreadsheet's day count.
fn from_number(number: f64) -> Option<Time> {
    [1.0, 1e3]
        .into_iter()
        .map(|per_second| number / per_second)
        .find(|seconds| (1e9..1e10).contains(seconds))
        .map(|seconds| Time::from_epoch(seconds as i64))
}

fn from_words(text: &str) -> Option<DateTime<Utc>> {
    const DATES: [&str; 7] = [
        "%Y-%m-%dT",
        "%Y-%m-%d ",
        "%Y/%m/%d ",
        "%d %B %Y ",
        "%d-%b-%Y ",
        "%B %d, %Y ",
        "%B %d, %Y, ",
    ];
    const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    /// The compact ISO form, and what `date` prints.
    const WHOLE: [&str; 3] = ["%Y%m%dT%H%M%S", "%a %b %e %T UTC %Y", "%a %b %e %r UTC %Y"];

    if let Ok(time) = DateTime::parse_from_rfc2822(text) {
        return Some(time.to_utc());
    }
    let text = text.to_ascii_uppercase();
    let text = ["UTC", "GMT", "Z"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(&text);
    let formats = DATES.iter().flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")));
    formats
        .chain(WHOLE.map(String::from))
        .find_map(|format| {
            let plain = NaiveDateTime::parse_from_str(text.trim_end(), &format);
            let offset = || DateTime::parse_from_str(text, &format!("{format} %#z")).ok();
            plain.ok().map(|time| time.and_utc()).or_else(|| Some(offset()?.to_utc()))
        })
        // chrono would read the 05 of 05/06/07 as the year 5.
        .filter(|time| time.timestamp() >= 0)
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.utc().to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_time_is_refused_or_reads_back_the_same() {
        let samples = [
            "2026-05-21T09:00:00.5+02:00",
            "May 21, 2026, 9:00 PM UTC",
            "Thu, 21 May 2026 09:00:00 GMT",
            "2026/05/21 09:00 +02",
            "1779354000000",
            "1779354000.000000000000000000000000000000",
            "2026-05-21T09:00:00.000000000000000000000000000000Z",
        ];
        crate::testing::fuzz(&samples, |text| {
            let Ok(time) = text.parse::<Time>() else { return false };
            assert_eq!(time.to_string().parse().ok(), Some(time));
            true
        });
    }

    #[test]
    fn every_clear_spelling_gives_the_same_time() {
        for text in [
            "2026-05-21T09:00:00Z",
            "2026-05-21t09:00:00.250z",
            "2026-05-21T11:00:00+02:00",
            "2026-05-21T11:00:00+0200",
            "2026-05-21 11:00:00.123456+02",
            "2026-05-21 04:00:00 -0500",
            "2026-05-21 09:00:00 UTC",
            "2026-05-21T09:00",
            "2026/05/21 09:00:00",
            "20260521T090000Z",
            "May 21, 2026 9:00 AM",
            "21 May 2026 09:00",
            "Thu, 21 May 2026 09:00:00 GMT",
            "Thu May 21 09:00:00 UTC 2026",
            "1779354000",
            "1779354000.5",
            " 1779354000123 ",
        ] {
            let time = text.parse::<Time>().map(|time| time.to_string());
            assert_eq!(time.ok().as_deref(), Some("2026-05-21T09:00:00Z"), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_time_is_refused() {
        for text in
            ["05/06/2026 09:00", "05/06/07 09:00", "2026-05-21", "20260521", "46163.4", "NaN", ""]
        {
            assert!(text.parse::<Time>().is_err(), "{text}");
        }
    }
}
