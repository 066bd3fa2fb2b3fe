//! Keeping the monitor running: from a line in the user's crontab, or as a systemd user unit.

use std::io::{self, IsTerminal, Write};
use std::net::TcpListener;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use probehost_core::program::HOST;
use probehost_core::routines::Routine;

use crate::app::Tenant;
use crate::cli::{confirm, serve};
use crate::platform::files::{self, Keep};
use crate::platform::process::HelperError;
use crate::platform::{Context, Program, clock, own_binary};
use crate::watch::routines::cron_for;
use crate::watch::routines::sources::RoutineSource;
use crate::watch::routines::sources::systemd::Manager;

const UNIT: &str = "probehost.service";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Way {
    /// A line in this user's crontab, which checks everything on each interval
    Cron,
    /// A systemd user unit, which keeps serving
    Systemd,
}

/// Changes nothing unless a way was `chosen`, or is agreed to on a terminal.
pub(super) async fn offer(
    out: &mut impl Write,
    tenant: &Tenant,
    chosen: Option<Way>,
) -> Result<()> {
    if tenant.account.database().is_some() {
        let why = "the database's URL would have to be written in a crontab or a unit";
        anyhow::ensure!(chosen.is_none(), "nothing was installed, since {why}");
        return Ok(writeln!(
            out,
            "\nTo keep watching, run `{HOST} serve` with HOST_DATABASE_URL set."
        )?);
    }
    let context = &*tenant.context;
    let command = context.absolute_command("run --quiet").replace('%', "\\%");
    let line = format!("{} {command}", cron_for(tenant.settings.check_interval));
    let manager = Manager { context, user: true, time_limit: Duration::from_secs(30) };
    let crontab = tenant.sources().read(&RoutineSource::own_crontab(), &mut Vec::new()).await;
    // Cron does not have this shell's `HOST_ROOT`.
    let is_usual =
        context.home.environment.default_root().as_deref() == Some(context.root.folder());
    let runs_it = |job: &Routine| job.is_monitor() && (is_usual || job.content.contains("--root"));
    if crontab.iter().flatten().flatten().any(runs_it) {
        return Ok(writeln!(out, "\nYour crontab already keeps it watching.")?);
    }
    if is_ours(context) && manager.systemctl(&["is-active", UNIT]).await.is_ok() {
        return Ok(writeln!(out, "\nThe user unit {UNIT} already keeps it watching.")?);
    }

    let can_ask = context.home.is_trusted() && io::stdin().is_terminal();
    let way = match chosen {
        None if can_ask => ask(&manager, &line).await?,
        chosen => chosen,
    };
    match way {
        Some(Way::Systemd) => writeln!(out, "\n{}", install_unit(&manager).await?)?,
        Some(Way::Cron) => {
            add_to_crontab(context, &line)
                .await
                .map_err(|why| anyhow!("your crontab was not changed: {why}"))?;
            writeln!(out, "\nAdded to your crontab:\n{line}")?;
        }
        None => writeln!(
            out,
            "\nTo keep watching, give --install, or add this line with `crontab -e`:\n{line}"
        )?,
    }
    Ok(())
}

async fn ask(manager: &Manager<'_>, line: &str) -> io::Result<Option<Way>> {
    let as_unit = "\nKeep watching as a systemd user unit, which starts at boot and tells of a failed run at once?";
    if manager.systemctl(&["show", "--property=Version"]).await.is_ok() && confirm(as_unit)? {
        return Ok(Some(Way::Systemd));
    }
    Ok(confirm(&format!("\n{line}\nKeep watching, by adding that line to your crontab?"))?
        .then_some(Way::Cron))
}

async fn add_to_crontab(context: &Context, line: &str) -> Result<(), String> {
    let crontab = RoutineSource::own_crontab();
    let before = crontab.crontab_text(context).await?;
    let joint = if before.is_empty() || before.ends_with(b"\n") { "" } else { "\n" };
    let after = [&before, format!("{joint}{line}\n").as_bytes()].concat();
    crontab.replace_crontab(context, &before, &after, clock::now()).await.map(drop)
}

/// Says what it did.
async fn install_unit(manager: &Manager<'_>) -> Result<String> {
    let context = manager.context;
    let file = context
        .home
        .environment
        .user_units()
        .context("there is no HOME to keep a unit in")?
        .join(UNIT);
    if file.exists() && !is_ours(context) {
        bail!("{} is there already, and is for another root", file.display());
    }
    let failed = |program: &str, error: HelperError| {
        anyhow!("no unit was started: {program} {}", error.account(&context.secrets))
    };
    manager
        .systemctl(&["show", "--property=Version"])
        .await
        .map_err(|error| failed("systemctl", error))?;
    // Otherwise it would stop when its user logs out, and say nothing.
    let uid = rustix::process::geteuid().as_raw().to_string();
    context
        .output_of(Program::new(&["loginctl", "enable-linger", &uid]))
        .await
        .map_err(|error| failed("loginctl", error))?;

    let address = TcpListener::bind(serve::USUAL_ADDRESS)
        .or_else(|_| TcpListener::bind("127.0.0.1:0"))?
        .local_addr()?;
    let unit = format!(
        "[Unit]\nDescription=probehost\n\n\
         [Service]\nExecStart={} serve --listen {address} {}\nRestart=always\nRestartSec=5\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(&own_binary().to_string_lossy()),
        root_flag(context),
    );
    let written = files::replace(&file, Keep::Flushed, |out| out.write_all(unit.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    for arguments in [&["daemon-reload"][..], &["enable", "--now", UNIT]] {
        manager.systemctl(arguments).await.map_err(|error| failed("systemctl", error))?;
    }
    Ok(format!("Wrote and started {}.\nIts status page is at http://{address}.", file.display()))
}

/// Whether the unit is there, and is for this root.
fn is_ours(context: &Context) -> bool {
    let text = context
        .home
        .environment
        .user_units()
        .and_then(|folder| std::fs::read_to_string(folder.join(UNIT)).ok());
    text.is_some_and(|text| text.contains(&root_flag(context)))
}

fn root_flag(context: &Context) -> String {
    format!("--root {}", quoted(&context.root.folder().to_string_lossy()))
}

/// As one word of a unit's command.
fn quoted(word: &str) -> String {
    let escapes = [("\\", "\\\\"), ("\"", "\\\""), ("\n", "\\n"), ("%", "%%"), ("$", "$$")];
    format!(
        "\"{}\"",
        escapes.iter().fold(word.to_owned(), |word, (from, to)| word.replace(from, to))
    )
}
