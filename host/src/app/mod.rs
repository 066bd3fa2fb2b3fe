//! The application: tenants and their settings, the cycle, and the actions that people ask for.

mod account;
pub(crate) mod action;
pub(crate) mod cycle;
mod fleet;
pub(crate) mod gaps;
mod policy;
pub(crate) mod replies;
pub(crate) mod settings;
mod shared_components;
mod summary;
mod tenant;
pub(crate) mod validation;

pub(crate) use self::account::Account;
pub(crate) use self::fleet::{Fleet, OPERATOR};
pub(crate) use self::policy::Policy;
pub(crate) use self::summary::{Overseen, TenantSummary};
pub(crate) use self::tenant::Tenant;
