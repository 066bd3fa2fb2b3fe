//! What is particular to each domain: reading a tool's output, or looking at the files ourselves.

pub(super) mod api;
pub(super) mod bundle;
pub(super) mod counts;
pub(super) mod debt;
pub(super) mod docs;
pub(super) mod migrations;
mod runners;
pub(super) mod scanners;
