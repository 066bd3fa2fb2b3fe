//! `check_interval_minutes` for one integration.

use serde_json::json;
use stand_ins::Mood;

use crate::harness::*;

#[test]
fn a_longer_one_passes_over_cycles_while_it_is_healthy() {
    let mut site = Site::new();
    let rare = site.watch("github", json!({"check_interval_minutes": "120"}));
    site.set(json!({"successes_before_restore": 2}));
    let usual = site.watch("notion", json!({}));
    let is_checked = |minutes| {
        let ran = site.run(minutes);
        assert!(usual.drain() > 0 && ran.integration("github")["status"] != "unknown");
        rare.drain() > 0
    };
    assert_eq!([0, 30, 60, 90, 119, 149].map(is_checked), [true, false, false, false, true, false]);
    rare.set(Mood::DeadKey);
    site.host(&["check", "github", "--now", &at(150)]);
    assert!(rare.drain() > 0 && is_checked(179));
    rare.set(Mood::Healthy);
    assert!(is_checked(209));
    assert_has(&site.run(239).told(), &["working normally"]);

    site.write(LIST, site.read(LIST).replace("\"120\"", "\"120\", \"secret\": \"OTHER\""));
    assert_eq!(site.run(269).integration("github")["status"], "broken");
}

#[test]
fn a_shorter_one_is_kept_between_cycles_under_serve() {
    let mut site = Site::new();
    let often = site.watch("github", json!({"check_interval_minutes": 0.02}));
    let usual = site.watch("notion", json!({}));
    let serving = site.serve(&[]);
    serving.after_a_cycle("");
    usual.drain();
    for (mood, status) in [(Mood::DeadKey, "broken"), (Mood::Healthy, "healthy")] {
        often.set(mood);
        serving
            .status_when("", status, |shown| shown["integrations"]["github"]["status"] == status);
    }
    assert_eq!(usual.count(), 0);
}
