//! Alerts: one policy for every kind of subject, from the decision to the outbox.

mod backlog;
mod book;
mod compose;

mod flapping;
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

pub use self::book::AlertBook;
pub use self::message::{Attempt, Content, Kind, Message, MessageId, Topic};
pub use self::notice::{Gravity, Lasting, Notice};
pub use self::observation::{Affected, Audience, Observation};
pub use self::outbox::{Outbox, Turn};
pub use self::policy::{DROPPED, EXPIRY, FAILED_RUN, Policy, Problem, Verdict};
pub use self::route::{Route, SLACK};
pub use self::silence::{LONGEST_SILENCE, Silence, Window};
pub use self::state::{AlertState, AlertView};
pub use self::text::Text;
