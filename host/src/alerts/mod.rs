//! Alerts: one policy for every kind of subject, from the decision to the delivery.

mod book;
mod compose;
mod courier;
mod outbox;
mod policy;
mod raise;
mod reason;
mod slack;
mod state;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use self::book::AlertBook;
pub(crate) use self::courier::Courier;
pub(crate) use self::outbox::{Kind, Message, Outbox, UNDELIVERED};
pub(crate) use self::policy::{EXPIRY, Policy, Problem, Verdict};
pub(crate) use self::raise::{Affected, Audience, Notice, Observation};
pub(crate) use self::state::{AlertState, AlertView};
pub(crate) use self::text::SlackId;
