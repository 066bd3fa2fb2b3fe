//! A year of 200 subjects that fail at random, against a model that shares no code with the host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::json;
use stand_ins::{Reply, Request, Server};

use super::model::{Model, Runs, Truth};
use super::{dice, size};
use crate::harness::*;
use crate::routine_site::routine;

const EACH: usize = 100;
#[test]
fn a_year_of_random_failures_gives_exactly_the_expected_messages() {
    let (mut site, mut dice) = (Site::new(), dice());
    let truths = Arc::new(Mutex::new([Truth::Well; 2 * EACH]));
    let (vendor, hook) = (vendor(truths.clone()), Server::start(|_| Reply::text(200, "")));
    site.set(json!({"notifiers": [{"type": "webhook", "url": hook.url()}]}));
    let entry = |n| json!({"id": format!("s{n}"), "type": "http", "base_url": vendor.url(), "settings": {"read": {"path": format!("/{n}"), "json": {"/ok": true}}}});
    site.write(LIST, json!(Vec::from_iter((0..EACH).map(entry))).to_string());
    let subject = |n| format!("{}:s{n}", if n < EACH { "integration" } else { "routine" });

    let (mut models, mut now, mut cycles, mut told) = (vec![Model::default(); 2 * EACH], 0, 0, 0);
    while now < 365 * DAY {
        let mut expected = BTreeSet::new();
        // Now and then many change together, which calls for a digest.
        let odds = if dice.u8(..10) == 0 { 4 } else { 60 };
        for (n, truth) in truths.lock().unwrap().iter_mut().enumerate() {
            if dice.u8(..if *truth == Truth::Well { odds } else { 6 }) == 0 {
                let all = [Truth::Well, Truth::Well, Truth::Failing, Truth::Ailing, Truth::Hidden];
                *truth = all[dice.usize(..if n < EACH { 5 } else { 4 })];
            }
            let runs = (n >= EACH)
                .then_some(Runs { any_failed: false, good: (*truth == Truth::Well).into() });
            expected.extend(
                models[n].observe(*truth, runs, now).map(|kind| (kind.to_owned(), subject(n))),
            );
        }
        write_routines(&site, &truths.lock().unwrap()[..], now);
        site.run(now);

        let (mut heard, mut messages) = (Vec::new(), BTreeMap::<_, usize>::new());
        for message in hook.requests().iter().map(Request::json) {
            let (kind, subjects) =
                (text(&message["kind"]), message["subjects"].as_array().unwrap());
            heard
                .extend(subjects.iter().map(|subject| (kind.to_owned(), text(subject).to_owned())));
            *messages.entry(kind.to_owned()).or_default() += 1;
        }
        heard.sort();
        assert_eq!(heard, Vec::from_iter(expected), "at {}", at(now));
        for (kind, &count) in &messages {
            let subjects = heard.iter().filter(|(each, _)| each == kind).count();
            match kind.as_str() {
                "notice" => assert_eq!(count, 1),
                "first" => assert_eq!(count, if subjects > 5 { 1 } else { subjects }),
                _ => assert!(count <= 5, "{count} of the kind {kind} at {}", at(now)),
            }
        }
        (told, cycles) = (told + heard.len(), cycles + 1);
        _ = (hook.drain(), vendor.drain());
        now += dice
            .choice(size([HOUR, HOUR, DAY, 40 * DAY], [HOUR, HOUR, 2 * HOUR, 6 * HOUR]))
            .unwrap();
    }
    println!("{cycles} cycles, {told} things told about a subject, as expected");
    assert!(told > 5 * cycles);
}

/// Answers for each integration at the path of its number.
fn vendor(truths: Arc<Mutex<[Truth; 2 * EACH]>>) -> Server {
    Server::start(move |request| {
        match truths.lock().unwrap()[request.path[1..].parse::<usize>().unwrap()] {
            Truth::Well => Reply::json(200, json!({"ok": true})),
            Truth::Failing => Reply::json(401, json!({})),
            Truth::Ailing => Reply::json(403, json!({})),
            Truth::Hidden => Reply::web_page(200),
        }
    })
}

/// Each has just fired.
fn write_routines(site: &Site, truths: &[Truth], now: i64) {
    let ids = || (EACH..2 * EACH).map(|n| (format!("s{n}"), truths[n]));
    site.routines(&Vec::from_iter(
        ids().map(|(id, _)| routine(&id, json!({"processedDate": at(now)}))),
    ));
    for (id, truth) in ids() {
        let status = if truth == Truth::Well { "ok" } else { "failed" };
        site.record(&id, json!({"last_successful_run_at": at(now), "last_run_status": status}));
        if truth == Truth::Ailing {
            site.remove(&crate::routine_site::record_path(&id));
        }
    }
}
