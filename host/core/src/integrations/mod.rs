//! Integrations: what a check in five layers found, and the status that comes of it.

mod health;
mod impact;
mod judge;
mod report;

pub use self::health::{IntegrationHealth, Integrations, Layer, OwnInterval};
pub use self::impact::{assess_users, find_users, name_users};
pub use self::judge::{Observed, judge};
pub use self::report::{Balance, CREDENTIAL, Finding, LayerStatus, Report, VALIDITY};
