//! The machine itself: its disks and its network.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use futures_util::future::join_all;
use probehost_core::check::Checked;
use probehost_core::size::KIB;
use probehost_core::subject::{Kind, Status, SubjectId};
use probehost_core::system::network_subject;
use probehost_core::time::{DAY, Seconds, Time};
use probehost_core::words;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::settings::SystemSettings;
use super::vault::Vault;
use crate::platform::audit::{Haste, Log, Record};
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::net::{Reach, Request};
use crate::platform::{Context, files, root};

const REACH_WITHIN: Duration = Duration::from_secs(8);

/// A folder whose old files may be deleted when the disk is low.
#[derive(Debug)]
pub(super) struct Cleaning {
    folder: PathBuf,
    older_than: Seconds,
}

impl FromNode for Cleaning {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        if !node.is_object() {
            return Ok(Self { folder: PathBuf::from_node(node)?, older_than: DAY });
        }
        node.only_keys(&["path", "older_than_days"])?;
        let older_than = node.span("older_than_days", DAY, 0.0..=36_500.0)?.unwrap_or(DAY);
        Ok(Self { folder: node.required("path", "\"tmp\"")?, older_than })
    }
}

#[derive(Debug)]
pub(super) enum Target {
    /// Any answer counts.
    Web(Url),
    /// Such as `example.com:443`.
    Port(String),
}

impl FromNode for Target {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        match node.text()? {
            text if text.contains("://") => Url::from_node(node).map(Self::Web),
            text if text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) => {
                Ok(Self::Port(words::line(text, 300)))
            }
            _ => Err(node.expected(
                "a list of addresses, or of hosts with ports",
                r#"["https://example.com", "example.com:443"]"#,
            )),
        }
    }
}

impl Target {
    async fn trouble(&self, context: &Context) -> Option<String> {
        let deadline = Instant::now() + REACH_WITHIN;
        match self {
            Self::Web(url) => {
                let sent = context
                    .network
                    .send_patiently(&Request::get(url.clone(), Reach::Named), deadline, KIB)
                    .await;
                Some(format!("{} ({})", url.origin().ascii_serialization(), sent.err()?))
            }
            Self::Port(place) => {
                match timeout_at(deadline, tokio::net::TcpStream::connect(place)).await {
                    Ok(connected) => Some(format!("{place} ({})", connected.err()?)),
                    Err(_) => Some(format!("{place} (no answer in time)")),
                }
            }
        }
    }
}

/// Also gives the share of the targets that can be reached.
pub(super) async fn network(context: &Context, targets: &[Target]) -> Option<(Checked, f64)> {
    if targets.is_empty() {
        return None;
    }
    let checked = Checked::healthy(network_subject(), "The network");
    let troubles: Vec<_> = join_all(targets.iter().map(|target| target.trouble(context)))
        .await
        .into_iter()
        .flatten()
        .collect();
    let (listed, share) =
        (words::list(&troubles, 3), 1.0 - troubles.len() as f64 / targets.len() as f64);
    let remedy = "Check this machine's connection, its DNS and any proxy.";
    let checked = match troubles.len() {
        0 => checked,
        all if all == targets.len() => {
            let reason = format!(
                "Nothing can be reached: {listed}. Local checks go on, and what needs the network waits."
            );
            checked.failing(Status::Broken, reason, remedy)
        }
        _ => {
            checked.failing(Status::Degraded, format!("These cannot be reached: {listed}."), remedy)
        }
    };
    Some((checked, share))
}

pub(super) fn disks(context: &Context, settings: &SystemSettings) -> Vec<Checked> {
    let check = |written: &PathBuf| {
        let (id, name, place) = match written.to_string_lossy() {
            // A root that has not been made yet will be on its parent's disk.
            path if path == "." => (
                "disk".into(),
                "Disk".into(),
                files::nearest_existing(context.root.folder()).into(),
            ),
            path => {
                (format!("disk:{path}"), format!("Disk at {path}"), context.root.locate(written))
            }
        };
        let checked = Checked::healthy(SubjectId::new(Kind::System, &id), &words::line(&name, 120));
        disk(checked, &place, settings.min_free_percent).saying("is low on room")
    };
    settings.disks.iter().map(check).collect()
}

fn disk(checked: Checked, place: &Path, least_percent: f64) -> Checked {
    let shown = place.display();
    let (space, inodes) = match free(place) {
        Ok(free) => free,
        Err(error) => return checked.unknown(format!("{shown} cannot be looked at: {error}.")),
    };
    let low: Vec<_> = [(space, "space"), (inodes, "inodes")]
        .into_iter()
        .filter(|&(free, _)| free < least_percent)
        .map(|(free, what)| format!("{free:.1}% of its {what}"))
        .collect();
    if low.is_empty() {
        return checked.noting(format!("{:.0}% free", space.floor()));
    }
    let status = if space.min(inodes) < 1.0 { Status::Broken } else { Status::Degraded };
    let reason = format!("It has only {} free.", words::list(&low, 2));
    let remedy = format!("Make room on the disk that holds {shown}.");
    checked.failing(status, reason, &remedy)
}

/// The percentages of space and of inodes that are free, as `df` counts them.
fn free(path: &Path) -> io::Result<(f64, f64)> {
    let disk = rustix::fs::statvfs(path)?;
    // Some file systems have no fixed number of inodes.
    let percent =
        |free: u64, all: u64| if all == 0 { 100.0 } else { 100.0 * free as f64 / all as f64 };
    Ok((
        percent(disk.f_bavail, disk.f_blocks.saturating_sub(disk.f_bfree) + disk.f_bavail),
        percent(disk.f_favail, disk.f_files),
    ))
}

/// Compresses our own logs early, and deletes old files from the folders listed for it. Says
/// whether every disk then has room.
pub(super) fn make_room(context: &Context, settings: &SystemSettings, now: Time) -> bool {
    let vault = Vault::new(&context.root, settings);
    let own = [
        root::SECRETS,
        root::PROBES,
        root::SKILLS,
        root::EXECUTIONS,
        root::INTEGRATIONS,
        root::ROUTINES,
        root::ADMIN[0],
        root::STATE,
    ];
    let precious =
        own.map(|path| context.root.path(path)).into_iter().chain([vault.path().join("Logs")]);
    let precious: Vec<_> = precious.map(|path| files::resolved(&path)).collect();
    for Cleaning { folder, older_than } in &settings.clean {
        let folder = files::resolved(&context.root.locate(folder));
        if precious.iter().any(|kept| kept.starts_with(&folder) || folder.starts_with(kept)) {
            tracing::warn!(
                "{} holds the monitor's own files, and is not cleaned",
                folder.display()
            );
            continue;
        }
        let walk = ignore::WalkBuilder::new(&folder)
            .standard_filters(false)
            .same_file_system(true)
            .build();
        let is_old = |found: fs::Metadata| {
            found.is_file() && found.modified().is_ok_and(|at| now - Time::from(at) >= *older_than)
        };
        let mut deleted = 0_usize;
        for entry in walk.flatten() {
            if entry.metadata().is_ok_and(is_old) && fs::remove_file(entry.path()).is_ok() {
                deleted += 1;
            }
        }
        if deleted > 0 {
            let said =
                format!("{} deleted from {}.", words::count(deleted, "file"), folder.display());
            context.audit(|| Record::new(Log::Actions, "clean", said, now));
        }
    }
    if let Err(error) = vault.audit().tidy(now, Haste::DiskIsFull) {
        tracing::warn!("the logs could not be compressed: {error}");
    }
    disks(context, settings).iter().all(|disk| disk.check.status <= Status::Unknown)
}
