//! The fault campaign. It is short unless `CAMPAIGN=long`, and `CAMPAIGN_SEED` picks another one.

mod habits;
mod hosts;
mod kills;
mod limits;
mod model;
mod shortage;
mod soak;
mod storm;
mod year;

use fastrand::Rng;

use crate::harness::{HOST, Ran, Site, at};

/// The size of one part of the campaign.
fn size<T>(short: T, long: T) -> T {
    if std::env::var("CAMPAIGN").is_ok_and(|length| length == "long") { long } else { short }
}

fn dice() -> Rng {
    Rng::with_seed(std::env::var("CAMPAIGN_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

/// Whether a message about an integration says that it works.
fn is_good_news(text: &str) -> bool {
    let (good, bad) = (text.contains("working normally again"), text.contains("stopped working"));
    assert_ne!(good, bad, "{text}");
    good
}

/// A cycle, as the last arguments of a program that starts it.
fn run_under(site: &Site, wrapper: &[&str], now: i64) -> Ran {
    let whole = [wrapper, &[HOST, "run", "--json", "--now"]].concat();
    site.command(whole[0]).args(&whole[1..]).arg(at(now)).output().unwrap().into()
}
