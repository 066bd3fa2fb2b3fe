//! The `.env` files that `host init` offers to read keys from.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use probehost_core::routines::Routines;
use probehost_core::{pattern, words};

use crate::app::Tenant;
use crate::app::settings::edit;
use crate::cli::confirm;
use crate::platform::env_files::{self, EnvFiles};
use crate::platform::files;
use crate::platform::secrets::{SecretName, Secrets};
use crate::sandbox::{Catalog, DOUBTFUL_KEYS};

const QUESTION: &str =
    "Read them from there at each check, so that they are the keys that your jobs use?";

pub(super) async fn offer(
    out: &mut impl Write,
    tenant: &Tenant,
    catalog: &Catalog,
    yes: bool,
) -> Result<()> {
    let home = &tenant.context.home;
    if !home.is_trusted() || !tenant.bad_files.is_empty() {
        return Ok(());
    }
    let whole = |file: &Path| home.root.path(env_files::locate(home, file));
    let mut in_use = tenant.settings.env_files.clone();
    let mut looked_at =
        BTreeSet::from_iter(in_use.iter().map(|file| files::resolved(&whole(file))));
    let mut known = Vec::from_iter(
        catalog.types().iter().filter_map(|kind| Some(catalog.sure_secret(kind)?.to_string())),
    );
    known.extend(DOUBTFUL_KEYS.iter().map(|key| key.secret.into()));
    for file in places(tenant).await.iter().map(|file| whole(file)) {
        if !looked_at.insert(files::resolved(&file)) {
            continue;
        }
        let (own, earlier) =
            (EnvFiles::read(home, std::slice::from_ref(&file)), EnvFiles::read(home, &in_use));
        let keys =
            known.iter().filter(|key| own.get(key).is_some() && own.get(key) != earlier.get(key));
        let (new, hidden): (Vec<_>, Vec<_>) = keys.partition(|key| earlier.get(key).is_none());
        if !hidden.is_empty() {
            writeln!(
                out,
                "\nNot being watched: {} in {}, since a file before it has another.\n\
                 To watch both, give it a second name there, and list an integration with that as its secret.",
                words::list(&hidden, 20),
                file.display()
            )?;
        }
        if new.is_empty() {
            continue;
        }

        writeln!(out, "\nFound in {}: {}.", file.display(), words::list(&new, 20))?;
        let replaced = saved_otherwise(tenant, &own);
        if !replaced.is_empty() {
            let names = words::list(&replaced, 20);
            writeln!(
                out,
                "That would take the place of what is saved as {names}, so --yes does not add it."
            )?;
        }
        let is_agreed = if yes { replaced.is_empty() } else { confirm(QUESTION)? };
        if is_agreed {
            edit::append(&home.root, "env_files", file.to_string_lossy().into())?;
            writeln!(out, "  added it to env_files")?;
            in_use.push(file);
        } else {
            writeln!(
                out,
                "It is not being read. To have that done, list it in the setting env_files."
            )?;
        }
    }
    Ok(())
}

/// Those that cron jobs use come first, since the first file with a key has it.
async fn places(tenant: &Tenant) -> Vec<PathBuf> {
    let named = pattern!(r#"\bcd +["']?([/~][^\s"';&|]*)|([/~][^\s"';&|=]*\.env)\b"#);
    let mut jobs = tenant.sources().readable(&Routines::new()).await;
    jobs.sort_by_key(|job| job.line.as_ref().map(|line| line.number));
    let mut places = Vec::new();
    for job in jobs.iter().filter(|job| job.line.is_some()) {
        places.extend(named.captures_iter(&job.content.replace("$HOME", "~")).map(|found| {
            match found.extract() {
                (_, [file]) if file.ends_with(".env") => file.into(),
                (_, [folder]) => Path::new(folder).join(".env"),
            }
        }));
    }
    places.extend(std::path::absolute(".env"));
    places.extend([".env", "~/.env", "~/.hermes/.env", "~/.openclaw/.env"].map(PathBuf::from));
    places
}

/// The secrets in the root's own folder that a file has other values for.
fn saved_otherwise<'a>(tenant: &Tenant, file: &'a EnvFiles) -> Vec<&'a str> {
    let saved = Secrets::new(tenant.context.root.clone(), Default::default());
    let differs = |name: &&str| {
        let secret = SecretName::new(name).and_then(|name| saved.get(&name).ok()?);
        secret.zip(file.get(name)).is_some_and(|(secret, value)| secret.expose() != value.trim())
    };
    file.names().filter(differs).collect()
}
