//! The performance targets, beside Prometheus's blackbox exporter: `cargo bench --bench targets`.
//! Words after `--` choose parts by name.

mod events;
mod hosts;
mod page;
mod peer;
mod rig;
mod single;
mod tenants;

use anyhow::Result;

type Part = fn() -> Result<()>;

fn main() -> Result<()> {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();

    let parts: [(&str, Part); 12] = [
        ("plain", || tenants::against_the_peer(false)),
        ("tls", || tenants::against_the_peer(true)),
        ("scale", tenants::ten_times_as_many),
        ("run", single::one_run),
        ("idle", single::idle),
        ("pings", single::pings),
        ("page", page::with_full_history),
        ("logs", single::logs),
        ("events", events::runs_and_deadlines),
        ("hanging", events::among_hanging_tenants),
        ("exec", events::cost_of_exec),
        ("hosts", hosts::three_on_one_database),
    ];
    for (name, part) in parts
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n{name}");
        part()?;
    }
    Ok(())
}
