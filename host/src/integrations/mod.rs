//! Integrations: which there are, checking each in five layers, and judging the result.

mod check;
mod health;
mod impact;
mod judge;
mod list;
mod oauth;
mod report;
mod token_route;

pub(crate) use self::check::{Checker, Observed};
pub(crate) use self::health::{IntegrationHealth, Integrations, Layer};
pub(crate) use self::impact::add_impact;
pub(crate) use self::judge::judge;
pub(crate) use self::list::{Entry, FoundKey, Listing, discover, read_list};
#[expect(unreachable_pub, reason = "the generated bindings re-export it")]
pub use self::report::Report;
pub(crate) use self::report::{Finding, LayerStatus};
