//! `host audit`: adding to the audit logs, searching them, and what they add up to.

use std::io;
use std::io::{BufWriter, ErrorKind, Write};
use std::ops::RangeInclusive;

use anyhow::{Context as _, Result};
use clap::{Subcommand, ValueEnum};
use probehost_core::time::{DAY, Time};
use probehost_core::{history, schedule, words};
use serde_json::{Map, Value};

use super::session::Session;
use super::{Exit, Usage, complain};
use crate::platform::audit::report::{Report, Tally};
use crate::platform::audit::{Log, Record, Severity};
use crate::platform::clock;
use crate::platform::secrets::Secrets;
use crate::report::json;
use crate::watch::system::{SystemSettings, Vault};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a record, for another program
    Add(AddArgs),
    /// Find records, in the archives too
    Search(SearchArgs),
    /// Show uptime, the recovery rate and the time to recover
    Report {
        #[command(flatten)]
        period: Period,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct AddArgs {
    /// What happened
    message: String,
    /// The log that it belongs in
    #[arg(long = "type", value_name = "TYPE", ignore_case = true, default_value = "actions")]
    log: Log,
    /// How grave it is
    #[arg(long, ignore_case = true, default_value = "info")]
    severity: Severity,
    /// A short name for the kind of event, such as invoice_paid
    #[arg(long, default_value = "note")]
    action: String,
    /// Who or what did it
    #[arg(long, default_value = "external")]
    actor: String,
    /// More about it, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    details: Option<Map<String, Value>>,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    now: Option<Time>,
}

#[derive(clap::Args)]
pub(super) struct SearchArgs {
    /// Text to find in any field, in any letter case
    text: Option<String>,
    #[command(flatten)]
    period: Period,
    /// Only these logs
    #[arg(long = "type", value_name = "TYPE", ignore_case = true, value_delimiter = ',')]
    logs: Vec<Log>,
    /// Only what is this grave, or graver
    #[arg(long, ignore_case = true, default_value = "info")]
    severity: Severity,
    /// Print each record as a line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct Period {
    /// A time, a date, or a length such as 7d for so long ago
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, 0))]
    since: Option<Time>,
    /// The same. A date includes its whole day
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, DAY - 1))]
    until: Option<Time>,
}

impl Period {
    fn times(&self) -> RangeInclusive<Time> {
        self.since.unwrap_or_default()..=self.until.unwrap_or(Time::LATEST)
    }
}

fn moment(text: &str, into_day: i64) -> Result<Time, &'static str> {
    let date = || Some(format!("{text}T00:00:00Z").parse::<Time>().ok()? + into_day);
    let ago = || Some(clock::now() - schedule::interval(text)?);
    text.parse()
        .ok()
        .or_else(date)
        .or_else(ago)
        .ok_or("expected a time, a date such as 2026-05-21, or a length such as 7d")
}

fn scrub_texts(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.scrub(text.as_str()),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub_texts(item, secrets)),
        Value::Object(members) => members.values_mut().for_each(|item| scrub_texts(item, secrets)),
        _ => {}
    }
}

pub(super) fn run(session: &Session, command: Command) -> Result<Exit> {
    let tenant = session.tenant()?;
    if !tenant.context.home.is_trusted() {
        return Err(Usage("audit logs are for trusted roots only".into()).into());
    }
    let usual = || Vault::new(&tenant.context.root, &SystemSettings::default()).audit();
    let audit = tenant.context.audit_log.clone().unwrap_or_else(usual);
    let damaged = match command {
        Command::Add(AddArgs { message, log, severity, action, actor, details, now }) => {
            let record = Record::new(log, &action, "", now.unwrap_or_else(clock::now));
            let (message, mut details) =
                (tenant.context.secrets.scrub(message), details.unwrap_or_default());
            details.values_mut().for_each(|value| scrub_texts(value, &tenant.context.secrets));
            let record = Record { message, severity, actor, details, ..record };
            audit.write(&record).with_context(|| {
                format!("nothing was written in {}", audit.folder(log).display())
            })?;
            Vec::new()
        }
        Command::Search(args) => {
            let (text, mut out) =
                (args.text.unwrap_or_default().to_lowercase(), BufWriter::new(io::stdout().lock()));
            let logs: Vec<_> = Log::value_variants()
                .iter()
                .copied()
                .filter(|log| args.logs.is_empty() || args.logs.contains(log))
                .collect();
            let wants = |record: &Record| {
                record.severity >= args.severity
                    && (text.is_empty() || holds(&serde_json::json!(record), &text))
            };
            let mut count = 0;
            let found = audit.read(&logs, args.period.times(), wants, |record| {
                count += 1;
                match args.json {
                    true => writeln!(out, "{}", serde_json::to_string(&record)?),
                    false => print_record(&mut out, &record),
                }
            });
            if count == 0 {
                anstream::eprintln!("No record matches.");
            }
            match found.and_then(|damaged| out.flush().map(|()| damaged)) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => Vec::new(),
                found => found?,
            }
        }
        Command::Report { period, json } => {
            let mut tally = Tally::default();
            let add = |record| {
                tally.add(record);
                Ok(())
            };
            let damaged =
                audit.read(&[Log::Errors, Log::System], period.times(), Tally::wants, add)?;
            let report = tally.finish();
            super::print(|out| {
                if json { json::print(out, &report) } else { print_report(out, &report) }
            })?;
            damaged
        }
    };
    damaged.iter().for_each(|why| complain("error", why));
    Ok(if damaged.is_empty() { Exit::Done } else { Exit::PartlyFailed })
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|value| holds(value, text)),
        Value::Array(items) => items.iter().any(|value| holds(value, text)),
        Value::String(own) => own.to_lowercase().contains(text),
        other => other.to_string().contains(text),
    }
}

fn print_record(
    out: &mut impl Write,
    Record { timestamp, log, severity, action, message, .. }: &Record,
) -> io::Result<()> {
    let [log, severity] =
        [format!("{log:?}"), format!("{severity:?}")].map(|name| name.to_lowercase());
    writeln!(
        out,
        "{timestamp}  {log:<9}  {severity:<8}  {}: {}",
        words::line(action, 60),
        words::line(message, 1000)
    )
}

fn print_report(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let Some((from, to)) = report.from.zip(report.to) else {
        return writeln!(out, "There are no health checks in that time.");
    };
    let or_none = |figure: Option<String>| figure.unwrap_or("not known yet".into());
    writeln!(
        out,
        "From {from} to {to}, with {}",
        words::count(report.health_checks, "health check")
    )?;
    writeln!(out, "  Uptime           {}", or_none(report.uptime.map(history::percent)))?;
    writeln!(
        out,
        "  Incidents        {} ({} recovered from, {} escalated)",
        report.incidents, report.recovered, report.escalated
    )?;
    writeln!(out, "  Recovery rate    {}", or_none(report.recovery_rate.map(history::percent)))?;
    writeln!(
        out,
        "  Time to recover  {}",
        or_none(report.mean_seconds_to_recover.map(|mean| words::span(mean) + " on average"))
    )
}
