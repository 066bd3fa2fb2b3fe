//! The system monitor: processes, MCP servers, the machine and its logs, scored and looked after.

mod errors;
mod machine;
mod mcp;
mod monitor;
pub(crate) mod queue;
mod settings;
mod vault;
pub(crate) mod watchdog;

pub(crate) use self::monitor::{Monitor, Pass, Role};
pub(crate) use self::settings::SystemSettings;
pub(crate) use self::vault::Vault;
