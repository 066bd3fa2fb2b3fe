//! Starts every vendor's stand-in, prints their addresses as JSON, and serves until stdin ends.

use serde_json::{Value, json};
use stand_ins::{KEY, TYPES, Vendor};

fn main() -> std::io::Result<()> {
    let vendors = TYPES.map(|(kind, _)| (kind, Vendor::start(kind)));
    let urls = Value::from_iter(vendors.iter().map(|(kind, vendor)| (*kind, vendor.url())));
    println!("{}", json!({"key": KEY, "urls": urls}));
    std::io::read_to_string(std::io::stdin()).map(drop)
}
