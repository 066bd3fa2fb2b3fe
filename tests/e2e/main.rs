//! End-to-end tests: the real binary and the real components, against loopback servers.

mod alerts;
mod commands;
mod components;
mod delivery;
mod harness;
mod inputs;
mod network;
mod secrets;
mod state;
mod vendor_details;
mod vendors;
