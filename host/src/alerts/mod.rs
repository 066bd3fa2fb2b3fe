//! Alerts: one policy for every kind of subject, from the decision to the delivery.

mod book;
mod compose;
mod courier;
mod message;
mod notice;
mod observation;
mod outbox;
mod policy;
mod raise;
mod reason;
mod route;
mod silence;
mod state;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use self::book::AlertBook;
pub(crate) use self::courier::{Courier, Destination};
pub(crate) use self::message::{Attempt, Content, Kind, Message, MessageId, Topic};
pub(crate) use self::notice::{Gravity, Lasting, Notice};
pub(crate) use self::observation::{Affected, Audience, Observation};
pub(crate) use self::outbox::Outbox;
pub(crate) use self::policy::{EXPIRY, Policy, Problem, Verdict};
pub(crate) use self::route::{Route, SLACK};
pub(crate) use self::silence::{LONGEST_SILENCE, Silence, Window};
pub(crate) use self::state::{AlertState, AlertView};
pub(crate) use self::text::Text;
