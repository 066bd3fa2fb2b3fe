//! The words of each message: what happened, what it affects, and what to run.

use std::collections::BTreeSet;

use super::observation::Audience;
use super::policy::{DROPPED, Event, Verdict};
use super::raise::Item;
use super::state::Incident;
use super::text::Text;
use crate::alerts::Observation;
use crate::program::HOST;
use crate::subject::{Kind, Status};
use crate::time::Time;
use crate::words;

/// Slack splits a message of over 4,000 characters. This leaves room for the rest of it.
const LIST_BUDGET: usize = 3000;
const MOST_AFFECTED: usize = 10;
const MOST_TAGGED: usize = 20;

pub(super) fn message(items: &[&Item<'_>], audience: &Audience<'_>, now: Time) -> Text {
    let lead = &items[0];
    let event = lead.decision.event;
    let has_one_cause = lead.observation.subject.as_str() == lead.group()
        && items.iter().all(|item| item.group() == lead.group());
    let one_story = has_one_cause || items.len() == 1;
    let unverifiable =
        items.iter().all(|item| item.decision.incident.status == Status::Unverifiable);
    let id = words::shell_word(lead.observation.subject.local());
    let (text, command, purpose) = match (one_story, unverifiable) {
        (true, true) => (story(items, now), format!("fix {id}"), "put this right"),
        (true, false) => (story(items, now), format!("explain {id}"), "see what to do"),
        (false, true) => (digest(items), "fix NAME".into(), "put each one right"),
        (false, false) => (digest(items), "explain NAME".into(), "see what to do about each"),
    };
    let over = event.is_ending() && event != Event::FailedMeanwhile;
    let text = text.plain(if over { " " } else { "\n" });
    let owners: BTreeSet<_> = items.iter().flat_map(|item| &item.observation.owners).collect();
    let owners = owners.into_iter().filter(|owner| !audience.admins.contains(owner));
    let text = text.mentions(audience.admins.iter().chain(owners).take(MOST_TAGGED));
    match audience.command_flags {
        _ if over => text,
        Some(flags) if event == Event::FailedMeanwhile => {
            let name = if items.len() == 1 { &id } else { "NAME" };
            text.plain("Run ")
                .code(&format!("{HOST} runs {name}{flags}"))
                .plain(" to see the runs.")
        }
        Some(flags) => text
            .plain("Run ")
            .code(&format!("{HOST} {command}{flags}"))
            .plain(format!(" to {purpose}."))
            .then(how_to_forget(items, flags))
            .in_slack(offer(" Or reply ", &command, audience)),
        None if event == Event::FailedMeanwhile => text,
        None => {
            // A tenant has no terminal to run a command in.
            let is_for_them = |remedy: &&str| one_story && !remedy.contains(&format!("`{HOST} "));
            let remedy = lead.observation.remedy.as_deref().filter(is_for_them);
            text.plain(remedy.unwrap_or_default()).in_slack(offer(" Reply ", &command, audience))
        }
    }
}

/// For routines that have disappeared, as when a line is commented out.
fn how_to_forget(items: &[&Item<'_>], flags: &str) -> Text {
    let is_dropped = |observation: &&Observation| match &observation.verdict {
        Verdict::Problem(problem) => problem.causes.contains(DROPPED),
        _ => false,
    };
    let (which, name) =
        match &Vec::from_iter(items.iter().map(|item| item.observation).filter(is_dropped))[..] {
            [] => return Text::default(),
            [only] if items.len() == 1 => ("it", words::shell_word(only.subject.local())),
            [only] => (only.name.as_str(), words::shell_word(only.subject.local())),
            _ => ("one", "NAME".into()),
        };
    let text = Text::default().plain(format!(" If {which} was removed on purpose, run "));
    text.code(&format!("{HOST} routines forget {name}{flags}")).plain(".")
}

/// The replies that would be read, in the message's thread.
fn offer(start: &str, command: &str, audience: &Audience<'_>) -> Text {
    if !audience.can_reply || audience.admins.is_empty() {
        return Text::default();
    }
    let name = if command.ends_with(" NAME") { " NAME" } else { "" };
    let text = Text::default().plain(start).code(&format!("fix{name}")).plain(", ");
    text.code(&format!("check{name}")).plain(" or ").code(&format!("snooze{name} 4h")).plain(".")
}

pub(super) fn notice(text: &str, audience: &Audience<'_>) -> Text {
    let admins = audience.admins.iter().take(MOST_TAGGED);
    Text::default().plain(format!("ℹ️ {text} ")).mentions(admins)
}

/// One subject, and whatever it took down with it.
fn story(items: &[&Item<'_>], now: Time) -> Text {
    let Item { observation, decision, .. } = items[0];
    let age = words::span(now - decision.incident.opened_at);
    let status = decision.incident.status;
    let hidden = matches!(&observation.verdict, Verdict::Problem(seen) if seen.status < status);
    let headline = match (decision.event, status) {
        (Event::First, Status::Broken) => "has stopped working.".into(),
        (Event::First, Status::Unverifiable) => "can't be confirmed to be working.".into(),
        (Event::First, _) => "needs attention.".into(),
        (Event::Reminder, _) if hidden => format!("has still not been seen to work, after {age}."),
        (Event::Reminder, Status::Broken) => format!("is still not working, after {age}."),
        (Event::Reminder, Status::Unverifiable) => {
            format!("still can't be confirmed, after {age}.")
        }
        (Event::Reminder, _) => format!("still needs attention, after {age}."),
        (Event::Unchecked, _) if now == decision.incident.opened_at => {
            "could not be checked.".into()
        }
        (Event::Unchecked, _) => format!("could not be checked for the last {age}."),
        (Event::StillUnchecked, _) => format!("still can't be checked, after {age}."),
        (Event::FailedMeanwhile, _) => format!(
            "had {}{}, and has since worked.",
            words::count(decision.incident.failed_runs, "failed run"),
            last_error(observation)
        ),
        (Event::Restored, Status::Unknown) => "can be checked again, and is working.".into(),
        (Event::Restored, Status::Unverifiable) => "is set up to report its runs now.".into(),
        (Event::Restored, _) if observation.subject.is(Kind::Error) => {
            format!("has cleared, after {age}.")
        }
        (Event::Restored, _) => format!("is working normally again, after {age}."),
        (Event::Closed(how), _) => format!("was {how}, so the alert about it is closed."),
    };
    let is_flapping = decision.incident.flapping.is_some();
    // A disk that "keeps failing" would be taken for one that is dying.
    let hovers = is_flapping && observation.subject.is(Kind::System);
    let headline = match (decision.event, observation.headline) {
        (Event::First, Some(own)) if hovers => format!("{own} on and off."),
        (Event::Reminder, Some(own)) if hovers => {
            format!("{own} on and off, and has been so for {age}.")
        }
        (Event::First, _) if is_flapping => "keeps failing.".into(),
        (Event::Reminder, _) if is_flapping => {
            format!("still keeps failing, after {age}.")
        }
        (Event::First, _) if observation.cause_is_guessed => "may have stopped working.".into(),
        (Event::Reminder, _) if observation.cause_is_guessed => {
            format!("may still not be working, after {age}.")
        }
        (Event::First, Some(own)) => format!("{own}."),
        (Event::Reminder, Some(own)) => format!("{own}, and has been so for {age}."),
        _ => headline,
    };
    let mut text =
        Text::default().plain(icon(items)).strong(&observation.name).plain(format!(" {headline}"));
    let over = decision.event.is_ending();
    if !over && observation.verdict == Verdict::Healthy {
        text = text.plain(" It is working at the moment.");
    } else if !over && !observation.what.is_empty() {
        text = text.plain(format!(" {}", words::line(&observation.what, 600)));
    }
    text = text.plain(counts(items[0]));
    if let Some(output) = &observation.output
        && matches!(decision.event, Event::First | Event::FailedMeanwhile)
    {
        text = text.block(output);
    }
    if items.len() > 1 {
        let intro = match items[1..].iter().any(|item| item.observation.cause_is_guessed) {
            _ if over => "The same goes for",
            true => "Going by their text, these may not work without it:",
            false => "Because of this, these can't work:",
        };
        text = text.plain(format!("\n{intro} {}.", names(&items[1..])));
    }
    if !over && !observation.affects.is_empty() {
        let names: Vec<_> =
            observation.affects.iter().map(|routine| words::line(&routine.name, 60)).collect();
        let is_guessed = observation.affects.iter().any(|routine| routine.is_guessed);
        let verb = if is_guessed { "may affect" } else { "affects" };
        text = text.plain(format!("\nThis {verb} {}.", words::list(&names, MOST_AFFECTED)));
    }
    text
}

fn last_error(observation: &Observation) -> String {
    match words::line(&observation.what, 150).trim_end_matches('.') {
        "" => String::new(),
        error => format!(" ({error})"),
    }
}

/// How often it has failed, where the rest of the message does not say.
fn counts(Item { observation, decision, .. }: &Item<'_>) -> String {
    let Incident { failed_runs, flapping, .. } = &decision.incident;
    let mut text = String::new();
    if let Some(flapping) = flapping {
        text += &format!(" It has gone wrong {} times.", flapping.spells);
    }
    let is_told = decision.event == Event::FailedMeanwhile
        || (*failed_runs == 1 && observation.verdict != Verdict::Healthy);
    if !is_told && (*failed_runs > 1 || observation.failed_runs > 0) {
        text += &format!(" In all, {} failed.", words::count(*failed_runs, "run"));
    }
    if flapping.is_some() && decision.event == Event::First {
        text +=
            " This alert stays open until it has settled, and its reminders will give the count.";
    }
    text
}

/// Many subjects: each with its reason if there is room, else by name.
fn digest(items: &[&Item<'_>]) -> Text {
    let event = items[0].decision.event;
    let all = |status| items.iter().all(|item| item.decision.incident.status == status);
    let any = |status| items.iter().any(|item| item.decision.incident.status == status);
    let any_guess = items.iter().any(|item| item.observation.cause_is_guessed);
    let headline = match event {
        Event::First if items.iter().all(|item| item.decision.incident.flapping.is_some()) => {
            "keep going wrong".into()
        }
        Event::First if all(Status::Broken) && !any_guess => "have stopped working".into(),
        Event::First if all(Status::Unverifiable) => "can't be confirmed to be working".into(),
        Event::First => "need attention".into(),
        Event::Reminder => "still need attention".into(),
        Event::Unchecked => "could not be checked, so they may or may not be working".into(),
        Event::StillUnchecked => "still can't be checked".into(),
        Event::FailedMeanwhile => {
            let runs: u32 = items.iter().map(|item| item.decision.incident.failed_runs).sum();
            format!("had {runs} failed runs between them, and have since worked")
        }
        Event::Restored if all(Status::Unverifiable) => {
            "are set up to report their runs now".into()
        }
        Event::Restored if any(Status::Unverifiable) => "no longer need attention".into(),
        Event::Restored => "are working normally again".into(),
        Event::Closed(how) => format!("were {how}, so the alerts about them are closed"),
    };
    let text = Text::default().plain(format!("{}These {} {headline}:", icon(items), items.len()));
    let reasons: BTreeSet<_> = items.iter().map(|item| item.observation.what.as_str()).collect();
    let length: usize =
        items.iter().map(|item| cost(&item.observation.name) + cost(&item.observation.what)).sum();
    match reasons.first() {
        _ if event.is_ending() => text.plain(format!(" {}.", names(items))),
        Some(reason) if reasons.len() == 1 => text.plain(format!(
            " {}.\nFor each of them: {}",
            names(items),
            words::line(reason, 300)
        )),
        _ if length > LIST_BUDGET => text.plain(format!(" {}.", names(items))),
        _ => items.iter().map(|item| item.observation).fold(text, |text, each| {
            text.plain("\n• ").strong(&each.name).plain(format!(": {}", each.what))
        }),
    }
}

fn names(items: &[&Item<'_>]) -> String {
    let names: Vec<_> = items.iter().map(|item| item.observation.name.as_str()).collect();
    let lengths = names.iter().scan(0, |total, name| {
        *total += cost(name);
        Some(*total)
    });
    words::list(&names, lengths.take_while(|&total| total <= LIST_BUDGET).count())
}

/// The room that text takes in a list once it is escaped.
fn cost(text: &str) -> usize {
    4 + text.chars().map(|c| if "&<>".contains(c) { 5 } else { 1 }).sum::<usize>()
}

fn icon(items: &[&Item<'_>]) -> &'static str {
    let broken = items.iter().any(|item| item.decision.incident.status == Status::Broken);
    match items[0].decision.event {
        Event::First | Event::Reminder if broken => "🔴 ",
        Event::First | Event::Reminder | Event::FailedMeanwhile => "⚠️ ",
        Event::Unchecked | Event::StillUnchecked => "❔ ",
        Event::Restored => "✅ ",
        Event::Closed(_) => "ℹ️ ",
    }
}
