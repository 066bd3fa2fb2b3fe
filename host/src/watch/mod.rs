//! Gathering facts. Each feature is given a context and its own settings.

pub(crate) mod conversations;
pub(crate) mod integrations;
pub(crate) mod intents;
pub(crate) mod project;
pub(crate) mod routines;
pub(crate) mod system;
