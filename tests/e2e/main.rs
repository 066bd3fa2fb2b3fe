//! End-to-end tests: the real binary and the real components, against loopback servers.

mod alerts;
mod commands;
mod components;
mod containment;
mod delivery;
mod drop_in;
mod generic_probes;
mod harness;
mod inputs;
mod network;
mod routine_registry;
mod routine_reports;
mod routine_rules;
mod routine_site;
mod routine_sources;
mod secrets;
mod serve;
mod serve_pings;
mod serve_site;
mod state;
mod tenants;
mod vendor_details;
mod vendors;
