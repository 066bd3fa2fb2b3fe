//! Replies: what people say back, by any transport, handled once and answered in its thread.

mod handler;
pub(crate) mod inbox;
mod incoming;

pub(crate) use self::handler::{ReplyHandler, TypedAnswer};
pub(crate) use self::incoming::{IncomingReplies, asks_for_check};
