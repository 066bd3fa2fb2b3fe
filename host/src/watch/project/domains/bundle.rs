//! The size of what a build made, against the project's own budget or the previous run.

use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use probehost_core::size::MIB;
use probehost_core::{pattern, words};
use serde::{Deserialize, Serialize};

use crate::platform::files;
use crate::platform::input::{FromNode, InputError, Node};
use crate::watch::project::check::{CheckResult, Status};

const KINDS: [&str; 3] = ["raw", "gzip", "brotli"];
/// A build that names no output has it in any of these.
pub(in crate::watch::project) const USUAL_FOLDERS: [&str; 4] =
    ["dist", "build", "out", ".next/static"];
/// Brotli's best setting does about a megabyte a second.
const MAX_TOTAL: usize = 256 * MIB;

/// In bytes, with each file compressed on its own at the highest setting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sizes {
    raw: u64,
    gzip: u64,
    brotli: u64,
}

/// The most bytes of each kind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Budget([Option<u64>; 3]);

impl Budget {
    pub(in crate::watch::project) fn of(kind: &str, limit: &str) -> Option<Self> {
        let limit = bytes(limit)?;
        Some(Self(
            KINDS.map(|own| (own == kind || (own, kind) == ("raw", "none")).then_some(limit)),
        ))
    }

    pub(in crate::watch::project) fn kinds(&self) -> String {
        KINDS.into_iter().zip(self.0).filter_map(|(kind, limit)| limit.map(|_| kind)).collect()
    }
}

impl FromNode for Budget {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        node.only_keys(&KINDS)?;
        let limit = |kind| {
            node.get(kind)?
                .map(|size| {
                    bytes(size.text()?).ok_or_else(|| size.expected("a size", "\"150 kB\""))
                })
                .transpose()
        };
        let [raw, gzip, brotli] = KINDS.map(limit);
        Ok(Self([raw?, gzip?, brotli?]))
    }
}

fn bytes(text: &str) -> Option<u64> {
    let found = pattern!(r"(?i)^([\d.]+) ?([km]?)(i?)b?$").captures(text)?;
    let unit: f64 = if found[3].is_empty() { 1000.0 } else { 1024.0 };
    let power = ["", "k", "m"].iter().position(|prefix| found[2].eq_ignore_ascii_case(prefix))?;
    Some((found[1].parse::<f64>().ok()? * unit.powi(power as i32)) as u64)
}

pub(in crate::watch::project) fn measure(
    folder: &Path,
    paths: &[String],
    budget: &Budget,
    previous: Option<Sizes>,
) -> io::Result<CheckResult> {
    let (found, mut sizes) = (matching(folder, paths)?, Sizes::default());
    if found.is_empty() {
        return Ok(CheckResult::unverified(format!(
            "there are no files in {}",
            words::list(paths, 5)
        )));
    }
    for path in paths.iter().filter(|_| paths != USUAL_FOLDERS) {
        if matching(folder, std::slice::from_ref(path))?.is_empty() {
            return Ok(CheckResult::unverified(format!("there are no files in {path}")));
        }
    }
    for file in &found {
        let too_large = |_| {
            io::Error::other(format!(
                "{} cannot be read within the limit of {}",
                file.display(),
                words::size(MAX_TOTAL)
            ))
        };
        let content = files::read(file, MAX_TOTAL - sizes.raw as usize)
            .map_err(too_large)?
            .unwrap_or_default();
        let (mut gzip, mut brotli) = (
            GzEncoder::new(Vec::new(), Compression::best()),
            brotli::CompressorWriter::new(Vec::new(), 4096, 11, 22),
        );
        gzip.write_all(&content).and(brotli.write_all(&content))?;
        sizes.raw += content.len() as u64;
        sizes.gzip += gzip.finish()?.len() as u64;
        sizes.brotli += brotli.into_inner().len() as u64;
    }
    let each = |sizes: Sizes| [sizes.raw, sizes.gzip, sizes.brotli];
    let limits = KINDS
        .into_iter()
        .zip(each(sizes))
        .zip(budget.0)
        .filter_map(|((kind, size), limit)| Some((kind, size, limit?)));
    let over: Vec<_> = limits
        .filter(|(_, size, limit)| size > limit)
        .map(|(kind, size, limit)| {
            format!("{kind} is {} bytes over its budget of {limit}", size - limit)
        })
        .collect();
    let against = match previous.map(|before| sizes.gzip as i64 - before.gzip as i64) {
        _ if !over.is_empty() => over.join(", "),
        _ if !budget.kinds().is_empty() => "within budget".into(),
        Some(change) => format!("no budget; gzip {change:+} bytes since the previous run"),
        None => "no budget, and no previous run".into(),
    };
    let Sizes { raw, gzip, brotli } = sizes;
    let summary = format!(
        "{}: {raw} bytes raw, {gzip} gzip, {brotli} Brotli; {against}",
        words::count(found.len(), "file")
    );
    Ok(CheckResult {
        sizes: Some(sizes),
        ..CheckResult::new(if over.is_empty() { Status::Pass } else { Status::Fail }, summary)
    })
}

/// The files at or under the paths, which may be globs. Source maps are not served, and do not count.
fn matching(folder: &Path, paths: &[String]) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/')) {
        let fixed: PathBuf = Path::new(path)
            .iter()
            .take_while(|part| !part.to_string_lossy().contains(['*', '?', '{', '[']))
            .collect();
        let mut walk = WalkBuilder::new(folder.join(&fixed));
        if fixed != Path::new(path) {
            walk.overrides(
                OverrideBuilder::new(folder)
                    .add(&format!("/{path}"))
                    .and_then(|globs| globs.build())
                    .map_err(io::Error::other)?,
            );
        }
        found.extend(
            walk.standard_filters(false).build().flatten().map(ignore::DirEntry::into_path),
        );
    }
    found.retain(|file| {
        file.is_file()
            && file
                .extension()
                .is_none_or(|end| !["map", "gz", "br"].iter().any(|other| end == *other))
    });
    found.sort();
    found.dedup();
    Ok(found)
}
