//! This machine's own cron: which one it is, which files it runs, and which jobs came with the system.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use probehost_core::pattern;
use probehost_core::routines::Routine;
use probehost_core::schedule::Dialect;
use probehost_core::size::MIB;

use super::settings::Place;
use super::{RoutineSource, Seen};
use crate::platform::{Context, Environment, Program, files};

/// `None` if no cron is installed.
pub(super) fn installed(environment: &Environment) -> Option<Dialect> {
    let file = |path| environment.system_file(path);
    let crond = file("usr/sbin/crond");
    if crond.read_link().is_ok_and(|target| target.ends_with("busybox")) {
        Some(Dialect::Busybox)
    } else if crond.exists() {
        Some(Dialect::Cronie)
    } else if file("usr/sbin/cron").exists() {
        // SUSE's cronie has this name too.
        Some(if file("etc/debian_version").exists() { Dialect::Debian } else { Dialect::Cronie })
    } else {
        None
    }
}

/// Whether it is a crontab that the machine's cron runs, and not a copy or a container's.
pub(super) fn runs(source: &RoutineSource, context: &Context) -> bool {
    let is_in_its_places = |file: &Path| {
        let places = ["etc/crontab", "etc/cron.d", "etc/crontabs", "var/spool/cron"];
        places.iter().any(|place| file.starts_with(context.home.environment.system_file(place)))
    };
    context.home.is_trusted() && source.is_crontab() && source.file().is_none_or(is_in_its_places)
}

pub(super) fn dialect_of(source: &RoutineSource, context: &Context) -> Option<Dialect> {
    if runs(source, context) { installed(&context.home.environment) } else { None }
}

/// A source for each file of a folder such as `cron.d`, and for each that was there before.
/// Any other source stands for itself.
pub(super) fn files_of(
    source: &RoutineSource,
    context: &Context,
    seen: &Seen<'_>,
) -> Vec<RoutineSource> {
    let is_crontab = context.home.is_trusted() && source.is_crontab();
    let folder = source.file().filter(|_| is_crontab);
    let Some((folder, entries)) =
        folder.and_then(|path| Some((path, context.root.path(path).read_dir().ok()?)))
    else {
        return vec![source.clone()];
    };
    let is_run = match source.dialect.or_else(|| dialect_of(source, context)) {
        Some(Dialect::Debian) => |name: &str| pattern!("^[A-Za-z0-9_-]+$").is_match(name),
        _ => |name: &str| !pattern!(r"^[.#]|(?:~|\.(?:rpm|dpkg-)[a-z]+)$").is_match(name),
    };
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut files =
        BTreeSet::from_iter(names.filter(|name| is_run(name)).map(|name| folder.join(name)));
    let earlier = seen.iter().filter_map(|key| key.strip_prefix("file:")).map(PathBuf::from);
    files.extend(earlier.filter(|file| file.parent() == Some(folder)));
    let one = |file| RoutineSource { place: Place::File(file), is_found: true, ..source.clone() };
    files.into_iter().map(one).collect()
}

pub(super) async fn mark_stock(source: &RoutineSource, context: &Context, jobs: &mut [Routine]) {
    if !runs(source, context) {
        return;
    }
    let is_packaged =
        match source.file().filter(|file| file.parent().is_some_and(|p| p.ends_with("cron.d"))) {
            Some(file) => belongs_to_a_package(context, file).await,
            None => false,
        };
    let periodic = pattern!(r"run-parts\b.* /etc/(?:cron\.|periodic/)");
    for job in jobs {
        // One that somebody has made to report is theirs.
        let is_untouched = job.line.as_ref().is_none_or(|line| !line.reports_here);
        job.is_stock = is_untouched && (is_packaged || periodic.is_match(&job.content));
    }
}

async fn belongs_to_a_package(context: &Context, file: &Path) -> bool {
    let environment = &context.home.environment;
    let path = format!("/etc/cron.d/{}", file.file_name().unwrap_or_default().display());
    if let Ok(Some(status)) = files::read(&environment.system_file("var/lib/dpkg/status"), 64 * MIB)
    {
        return memchr::memmem::find(&status, format!("\n {path} ").as_bytes()).is_some();
    }
    let top = environment.system_file("").display().to_string();
    context
        .output_of(Program::new(&["rpm", "--root", &top, "--query", "--file", &path]))
        .await
        .is_ok()
}
