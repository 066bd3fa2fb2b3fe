//! The reader against model-labelled messages.

use proptest::prelude::*;
use serde::Deserialize;

use super::reading::{Reading, read};
use crate::schedule::Schedule;

#[derive(Deserialize)]
struct Case {
    text: String,
    expect: String,
    cron: Option<String>,
}

/// The schedule of the routine that a message would create.
fn created(message: &str) -> Option<String> {
    let Reading::Request(wish) = read(message) else { return None };
    wish.when.cron().filter(|_| wish.has_topic())
}

/// Fails on a wrong routine, and gives the share of clear requests that got exactly theirs.
fn score(cases: &str) -> f64 {
    let cases: Vec<Case> = cases.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let schedule =
        |cron: &Option<String>| cron.as_ref().map(|cron| cron.parse::<Schedule>().unwrap());
    let (mut right, mut asked, mut wrong) = (0, 0, Vec::new());
    for Case { text, expect, cron } in &cases {
        let (made, is_request) = (created(text), matches!(read(text), Reading::Request(_)));
        match &made {
            Some(_) if schedule(&made) == schedule(cron) => right += 1,
            Some(made) => wrong.push(format!("{made} from {text}")),
            None if expect == "ask" && is_request => asked += 1,
            None if expect != "nothing" || is_request => {
                println!("{expect}, but asks={is_request}: {text}")
            }
            None => {}
        }
    }
    let count = |expect| cases.iter().filter(|case| case.expect == expect).count();
    println!("created {right} of {}, asked {asked} of {}", count("create"), count("ask"));
    assert_eq!(wrong, [""; 0]);
    f64::from(right) / count("create") as f64
}

#[test]
fn the_messages_that_the_rules_were_written_with() {
    assert!(score(include_str!("../../../../tests/cases/intents.jsonl")) >= 0.9);
}

#[test]
fn messages_that_were_written_after_the_rules() {
    assert!(score(include_str!("../../../../tests/cases/intents-held-out.jsonl")) >= 0.9);
}

#[test]
fn only_an_answer_completes_a_wish_and_naming_it_takes_it_back() {
    let wish = |message| match read(message) {
        Reading::Request(wish) => wish,
        _ => panic!("{message}"),
    };
    for chatter in ["no thanks", "help", "status", "wrong thread, sorry", "I was out sick"] {
        assert!(!wish("set up a routine for every Monday").complete(chatter), "{chatter}");
    }
    assert!(wish("set up a routine for every Monday").complete("the churn numbers"));
    let graph = wish("send me the uptime graph every day at 9am");
    assert!(
        graph.is_withdrawn_by("Stop sending the uptime graph")
            && !graph.is_withdrawn_by("stop using emoji")
    );
    assert!(super::reading::corrects("Tuesday not Monday"));
    assert_eq!(created("send me the KPI sheet every Monday at 9am CET"), None);
}

#[test]
fn a_fuzzed_message_creates_nothing_or_a_named_routine_on_valid_cron() {
    let cases = include_str!("../../../../tests/cases/intents.jsonl").lines();
    let samples =
        Vec::from_iter(cases.map(|line| serde_json::from_str::<Case>(line).unwrap().text));
    crate::testing::fuzz(&samples, |message| {
        let Reading::Request(mut wish) = read(message) else { return false };
        if let Some(cron) = created(message) {
            assert!(matches!(cron.parse(), Ok(Schedule::Cron(_))), "{cron}");
            assert!(!wish.name().is_empty());
        }
        _ = (wish.is_withdrawn_by(message), wish.complete(message));
        true
    });
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_schedule_that_is_read_is_valid_cron(words in prop::collection::vec(prop::sample::select(vec![
        "every", "each", "on", "at", "the", "of", "and", "to", "0", "1", "7", "24", "60", "99", "8:30", "9:75", "13pm", "5pm", "31st", "1st",
        "monday", "fri", "weekdays", "month", "hours", "minutes", "daily", "night", "noon", "é", "\"", "'", ",", ".", "\n", "🙂", "\u{1}",
    ]), 0..9)) {
        if let Some(cron) = created(&format!("remind me to stretch {}", words.join(" "))) {
            prop_assert!(matches!(cron.parse(), Ok(Schedule::Cron(_))), "{cron}");
        }
    }
}
