//! What the unit tests share.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use proptest::test_runner::{Config, RngSeed};

/// Property tests try the same cases on every run.
pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Pieces that parsers tend to stumble on.
const AWKWARD: &[&str] = &[
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "\u{a0}",
    "\u{feff}",
    "é",
    "İ",
    "ß",
    "٣",
    "🙂",
    "0",
    "-1",
    "00",
    "24",
    "60",
    "256",
    "4294967296",
    "9223372036854775807",
    "99999999999999999999",
    "*",
    "**",
    "/",
    "/0",
    "-",
    ",",
    ".",
    "..",
    ":",
    "?",
    "#",
    "%",
    "%2f",
    "\\",
    "'",
    "\"",
    "`",
    "(",
    ")",
    "[",
    "{",
    "<",
    "&",
    "=",
    "@",
    "$(",
];

/// Gives `check` mangled copies of the samples: more with `CAMPAIGN=long`, and others with
/// `CAMPAIGN_SEED`. It says whether it accepted one, so that a fuzzer that gets nowhere fails.
///
/// `tests/fuzz.sh` gives the same `check` to a fuzzer that is guided by coverage.
#[allow(clippy::disallowed_methods, reason = "a test's length and its seeds come from outside")]
pub(crate) fn fuzz(samples: &[impl AsRef<str>], check: impl Fn(&str) -> bool) {
    let variable = |name| std::env::var(name).ok();
    if let Some(folder) = variable("FUZZ_SEEDS") {
        for (number, sample) in samples.iter().enumerate() {
            std::fs::write(format!("{folder}/{number}"), sample.as_ref()).unwrap();
        }
        return;
    }
    #[cfg(fuzzing)]
    if variable("__AFL_SHM_ID").is_some() {
        // Patterns are compiled once, before the fuzzer forks.
        samples.iter().for_each(|sample| _ = check(sample.as_ref()));
        let check = AssertUnwindSafe(check);
        return afl::fuzz(true, |bytes| _ = (*check)(&String::from_utf8_lossy(bytes)));
    }
    let mut dice =
        Rng::with_seed(variable("CAMPAIGN_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let rounds = if variable("CAMPAIGN").as_deref() == Some("long") { 200_000 } else { 2000 };
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    let accepted = (0..rounds).filter(|_| {
        let mut text = samples[dice.usize(..samples.len())].to_owned();
        (0..dice.u8(1..4)).for_each(|_| mangle(&mut text, &samples, &mut dice));
        catch_unwind(AssertUnwindSafe(|| check(&text))).unwrap_or_else(|_| panic!("on {text:?}"))
    });
    assert!(accepted.count() > rounds / 50, "hardly any input got past the parser");
}

fn mangle(text: &mut String, samples: &[&str], dice: &mut Rng) {
    let mut span = |text: &str, longest: usize| {
        let start = text.floor_char_boundary(dice.usize(..=text.len()));
        start..text.floor_char_boundary(start + dice.usize(..=longest))
    };
    let (spot, other) = (span(text, 4), span(text, 12));
    let piece = match dice.u8(..4) {
        0 => text[other].repeat(dice.usize(1..4)),
        1 => {
            let words: Vec<_> = samples[dice.usize(..samples.len())].split_inclusive(' ').collect();
            dice.choice(words).unwrap_or_default().into()
        }
        _ => AWKWARD[dice.usize(..AWKWARD.len())].into(),
    };
    text.replace_range(spot, &piece);
}
