//! The vault: the folder in which people and agents read how the system is doing.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::{fs, io};

use probehost_core::size::MIB;
use probehost_core::system::{Band, SystemView};
use probehost_core::time::Time;
use probehost_core::{names, words};

use super::settings::SystemSettings;
use crate::platform::audit::{Audit, Log};
use crate::platform::files::Keep;
use crate::platform::root::Root;
use crate::platform::{files, random};

const OUTPUT: &str = "Logs/processes";
const MAX_OUTPUT: u64 = 16 * MIB as u64;

pub(crate) struct Vault(PathBuf);

impl Vault {
    pub(crate) fn new(root: &Root, settings: &SystemSettings) -> Self {
        Self(root.locate(&settings.vault))
    }

    pub(crate) fn audit(&self) -> Audit {
        Audit::new(&self.0)
    }

    pub(super) fn path(&self) -> &std::path::Path {
        &self.0
    }

    /// Makes its folders, and shows that a file can be written there and read back.
    pub(super) fn try_access(&self) -> io::Result<()> {
        fs::create_dir_all(self.0.join("Needs_Action"))?;
        try_writing(self.0.join("Needs_Action"))
    }

    pub(super) fn try_logs(&self) -> io::Result<()> {
        <Log as clap::ValueEnum>::value_variants()
            .iter()
            .try_for_each(|&log| fs::create_dir_all(self.audit().folder(log).join("archives")))?;
        try_writing(self.audit().folder(Log::System))
    }

    pub(super) fn output_path(&self, process: &str) -> PathBuf {
        self.0.join(OUTPUT).join(format!("{}.log", names::for_file(process)))
    }

    pub(super) fn output_of(&self, process: &str) -> io::Result<File> {
        fs::create_dir_all(self.0.join(OUTPUT))?;
        // The process writes there itself, so nothing in it is scrubbed.
        let private = Keep::Private.mode();
        OpenOptions::new().create(true).append(true).mode(private).open(self.output_path(process))
    }

    /// Copies and empties a process's output once it is large, since the process holds it open.
    pub(super) fn rotate_output(&self, process: &str) -> io::Result<()> {
        let path = self.output_path(process);
        if path.metadata().is_ok_and(|found| found.len() > MAX_OUTPUT) {
            fs::copy(&path, path.with_added_extension("1"))?;
            File::create(path)?;
        }
        Ok(())
    }

    /// Leaves a note for a person. The alert goes out even if this fails.
    pub(super) fn escalate(&self, name: &str, title: &str, what: &str, remedy: &str, now: Time) {
        let file = format!(
            "Needs_Action/ALERT_{}_{}.md",
            now.utc().format("%Y%m%dT%H%M%SZ"),
            names::for_file(name)
        );
        let [title, what, remedy] = [title, what, remedy].map(cell);
        let written = files::replace(&self.0.join(&file), Keep::Flushed, |out| {
            writeln!(
                out,
                "---\ntype: alert\npriority: critical\ncreated: {now}\n---\n\n# {title}\n\n{what}\n\n## What to do\n\n{remedy}"
            )
        });
        written.unwrap_or_else(|error| tracing::warn!("{file} could not be written: {error}"));
    }

    pub(super) fn publish(&self, view: &SystemView, now: Time) -> io::Result<()> {
        files::replace(
            &self.audit().folder(Log::System).join("health_checks.json"),
            Keep::Shared,
            |out| Ok(serde_json::to_writer_pretty(out, view)?),
        )?;
        files::replace(&self.0.join("System_Status.md"), Keep::Shared, |out| {
            let score = view.score.unwrap_or(0);
            let band = Band::of(score);
            writeln!(
                out,
                "# System status\n\n{} **{score}/100, {band}**, as of {}.\n",
                band.light(),
                now.readable()
            )?;
            writeln!(out, "| Check | Status | What was seen |\n|---|---|---|")?;
            for check in view.checks.values() {
                let seen =
                    [&check.reason, &check.remedy].into_iter().flatten().map(|text| cell(text));
                writeln!(
                    out,
                    "| {} | {} | {} |",
                    cell(&check.name),
                    check.status,
                    seen.collect::<Vec<_>>().join(" ")
                )?;
            }
            Ok(())
        })
    }
}

fn try_writing(folder: PathBuf) -> io::Result<()> {
    let (file, content) = (folder.join(format!(".{}.check", std::process::id())), random::name());
    let read = fs::write(&file, &content).and_then(|()| fs::read_to_string(&file));
    let removed = fs::remove_file(&file);
    if read? != content {
        return Err(io::Error::other("it read back differently"));
    }
    removed
}

/// Outside text as Markdown that shows it as it is. What is between backticks stays code.
fn cell(text: &str) -> String {
    let line = words::line(text, 2000);
    let paired = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let piece = |(n, piece): (usize, &str)| match n % 2 {
        1 => format!("`{}`", piece.replace('|', "\\|")),
        _ => words::escape_markdown(piece),
    };
    if paired {
        line.split('`').enumerate().map(piece).collect()
    } else {
        words::escape_markdown(&line)
    }
}
