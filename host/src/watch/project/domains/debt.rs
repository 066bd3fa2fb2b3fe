//! Markers such as TODO, with their place and age. They are observations, and never a failure.

use std::path::Path;

use probehost_core::time::Time;
use probehost_core::{pattern, words};

use crate::watch::project::check::{CheckResult, Status};
use crate::watch::project::tree::Tree;

/// Asking git for ages takes a while for each file.
const MOST_FILES_DATED: usize = 200;

pub(in crate::watch::project) async fn markers(
    tree: &Tree,
    folder: &Path,
    now: Time,
) -> CheckResult {
    let marker =
        pattern!(r"(?:^|//|#|/\*|\*|--|;|<!--|%)[\s!/@*-]*\b((?:TODO|FIXME|HACK|XXX)\b.*)");
    let (mut observations, mut oldest, mut read, mut dated) = (Vec::new(), None, 0, 0);
    for file in tree.files.iter().filter(|file| file.starts_with(folder)) {
        let text = tree.text(file);
        if text.is_empty() || text.contains('\0') {
            continue;
        }
        read += 1;
        let found: Vec<_> = (1..)
            .zip(text.lines())
            .filter(|(_, line)| line.len() < 1000)
            .filter_map(|(number, line)| Some((number, marker.captures(line)?.get(1)?)))
            .collect();
        dated += usize::from(!found.is_empty());
        let times = if found.is_empty() || dated > MOST_FILES_DATED {
            Vec::new()
        } else {
            written_at(tree, file).await
        };
        for (number, note) in found {
            let age = times.get(number - 1).map(|&at: &Time| (now - at).max(0));
            oldest = oldest.max(age);
            let age = age.map_or("age unknown".into(), |age| words::span(age) + " old");
            observations.push(format!(
                "{}:{number}: {} ({age})",
                file.display(),
                words::line(note.as_str(), 120)
            ));
        }
    }
    let oldest =
        oldest.map_or(String::new(), |age| format!(", the oldest {} old", words::span(age)));
    match read {
        0 => CheckResult::new(Status::NotApplicable, "there are no text files"),
        _ => {
            let summary = format!(
                "{} in {}{oldest}",
                words::count(observations.len(), "marker"),
                words::count(read, "file")
            );
            CheckResult { observations, ..CheckResult::new(Status::Pass, summary) }
        }
    }
}

/// When each line was written, if git knows.
async fn written_at(tree: &Tree, file: &Path) -> Vec<Time> {
    let blame = tree
        .git(&["blame", "--no-textconv", "--line-porcelain", "--", &file.to_string_lossy()])
        .await
        .unwrap_or_default();
    blame
        .lines()
        .filter_map(|line| line.strip_prefix("author-time ")?.parse().ok())
        .map(Time::from_epoch)
        .collect()
}
