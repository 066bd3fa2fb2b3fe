//! Loopback servers that answer as the vendors' APIs are documented to.
//!
//! They are strict: a request with the wrong method, key form or headers is refused and noted.

mod message;
mod postgres;
mod relay;
mod server;
mod socket;
mod tls;
mod tunnel;
mod vendor;
mod vendors;

pub use message::{Reply, Request};
pub use postgres::Postgres;
pub use relay::Relay;
pub use server::{ClosedPort, Server};
pub use socket::SocketMode;
pub use tunnel::Tunnel;
pub use vendor::{KEY, Mood, Vendor};
pub use vendors::TYPES;
