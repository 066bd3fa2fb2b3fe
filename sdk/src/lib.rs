//! Write integration probes, [routine sources](source) and [routine checks](routine) for probehost.
//!
//! A probe says who it is, asks for the requests that it needs, and walks down the layers. The
//! host attaches the key and checks the first layer, that there is one.
//!
//! ```
//! use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Request, Settings};
//!
//! struct Acme;
//!
//! impl Probe for Acme {
//!     const ABOUT: About = About::new("acme", "Acme", "1.0.0").secret("ACME_KEY");
//!
//!     fn grant(_: &Settings) -> Result<Grant, String> {
//!         Ok(Grant::new().origin("https://api.acme.example").bearer().get("/me"))
//!     }
//!
//!     fn check(check: &mut Check) -> Result<(), Finding> {
//!         let me = Request::get("/me").send()?.success("read its own account")?;
//!         check.pass(Layer::Validity, format!("signed in as {}", me.text("/name")?));
//!         Ok(())
//!     }
//! }
//!
//! probehost_sdk::export_probe!(Acme);
//!
//! // In a unit test, the same code runs natively against canned replies.
//! use probehost_sdk::{Status, fake::Host};
//! let report = Host::new().reply("GET /me", 401, "{}").check::<Acme>("{}");
//! assert_eq!(report.status(Layer::Validity), Status::Fail);
//! ```
#![warn(missing_docs, unreachable_pub)]

mod check;
#[cfg(not(target_arch = "wasm32"))]
pub mod fake;
mod finding;
#[doc(hidden)]
pub mod glue;
mod grant;
mod http;
mod json;
pub mod mcp;
pub mod routine;
mod services;
mod settings;
pub mod source;

pub use check::{Check, Probe};
pub use finding::Finding;
pub use glue::probe::probehost::probe::reports::{Layer, Status};
pub use grant::Grant;
pub use http::{Reply, Request, Stream, escape};
pub use json::Json;
pub use serde_json::{Value, json};
pub use services::Service;
pub use settings::Settings;

#[cfg(not(target_arch = "wasm32"))]
use fake::imports as host;
#[cfg(target_arch = "wasm32")]
use glue::imports as host;

/// What a component says about itself.
#[derive(Clone, Copy, Debug)]
pub struct About {
    id: &'static str,
    name: &'static str,
    version: &'static str,
    icon: Option<&'static str>,
    secret: Option<&'static str>,
    key_help: &'static str,
}

impl About {
    /// For a probe, `id` is the `type` of the integrations that it checks.
    pub const fn new(id: &'static str, name: &'static str, version: &'static str) -> Self {
        Self { id, name, version, icon: None, secret: None, key_help: "" }
    }

    /// One emoji.
    pub const fn icon(self, icon: &'static str) -> Self {
        Self { icon: Some(icon), ..self }
    }

    /// The name of the secret to use where an integration names none.
    pub const fn secret(self, name: &'static str) -> Self {
        Self { secret: Some(name), ..self }
    }

    /// A sentence on where keys are managed. It ends every remedy that concerns the key.
    pub const fn key_help(self, key_help: &'static str) -> Self {
        Self { key_help, ..self }
    }
}

/// The time of the cycle, in seconds since 1970.
pub fn now() -> i64 {
    host::now()
}

/// Writes a note that `host --verbose` shows.
pub fn log(message: &str) {
    host::log(message);
}

/// Whether the host attaches a key. If not, a refusal cannot be about one.
pub fn has_key() -> bool {
    host::is_attached()
}

/// What an earlier check of this integration gave to [`set_memo`].
pub fn memo() -> Option<String> {
    host::memo()
}

/// Keeps up to 1 KiB for the next check. An [`mcp::Session`] uses this too.
pub fn set_memo(text: &str) {
    host::set_memo(text);
}

/// Which of the grant's [prefixes](Grant::key_prefix) the key starts with.
pub fn key_prefix() -> Option<String> {
    host::matched_prefix()
}
