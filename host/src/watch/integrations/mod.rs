//! Integrations: which there are, and checking each in five layers.

mod check;
mod client_login;
mod list;
mod oauth;
mod settings;
mod token_route;
mod underway;

pub(crate) use self::check::Checker;
pub(crate) use self::list::{Entry, FoundKey, Listing, discover, read_list};
pub(crate) use self::settings::{
    IntegrationSettings, ProbeDefault, balance_warning, check_interval, expiry_warning,
};
pub(crate) use self::underway::Underway;
