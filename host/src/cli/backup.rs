//! `host backup` and `host restore`, which are also the way from one back end to the other.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use probehost_core::words;

use super::session::Session;
use super::{Exit, Usage, complain};
use crate::app::Account;
use crate::platform::clock;
use crate::store::backup::{self, Dump, Writer};

#[derive(clap::Args)]
pub(super) struct Args {
    /// It holds keys, and only its owner can read it
    file: PathBuf,
    /// Overwrite what is there
    #[arg(long)]
    force: bool,
}

pub(super) async fn backup(session: &Session, Args { file, force }: Args) -> Result<Exit> {
    let is_there = || Usage(format!("{} is there already; --force replaces it", file.display()));
    if !force && file.exists() {
        return Err(is_there().into());
    }
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
    let draft = tempfile::NamedTempFile::new_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let (mut writer, mut saved, mut exit) =
        (Writer::new(draft, clock::now())?, Vec::new(), Exit::Done);
    let keys = match session.whole_fleet() {
        Some(fleet) => fleet.stored()?,
        None => vec![session.home()?.name.clone()],
    };
    for key in keys {
        let Some(account) = account_for(session, &key) else { continue };
        let dump = async {
            let has_anything = backup::has_anything(&*account.store)?;
            if has_anything { Dump::of(&*account.store, &key).await.map(Some) } else { Ok(None) }
        };
        match dump.await {
            Ok(Some(dump)) => {
                writer.add(&dump)?;
                saved.push(key);
            }
            Ok(None) => {}
            Err(error) if session.whole_fleet().is_none() => return Err(error),
            Err(error) => {
                complain("error", format!("{key} is left out: {error:#}"));
                exit = Exit::PartlyFailed;
            }
        }
    }
    if saved.is_empty() {
        return Err(Usage("nothing is stored here yet".into()).into());
    }
    let draft = writer.finish()?;
    draft.as_file().sync_all()?;
    match if force { draft.persist(&file) } else { draft.persist_noclobber(&file) } {
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => {
            return Err(is_there().into());
        }
        placed => placed?,
    };
    std::fs::File::open(folder)?.sync_all()?;
    anstream::println!("Saved {} in {}.", described(&saved), file.display());
    Ok(exit)
}

pub(super) async fn restore(session: &Session, Args { file, force }: Args) -> Result<Exit> {
    // All of it is read once before anything is changed.
    let (made_at, dumps) = backup::read(&file)?;
    let (mut all, mut wanted, mut occupied) = (Vec::new(), Vec::new(), Vec::new());
    for dump in dumps {
        let key = dump?.key;
        if let Some(account) = account_for(session, &key) {
            occupied.extend(backup::has_anything(&*account.store)?.then(|| key.clone()));
            wanted.push(key.clone());
        }
        all.push(key);
    }
    if wanted.is_empty() {
        return Err(Usage(format!(
            "{} holds {}, and nothing for what was named; check --root, --tenants and --tenant",
            file.display(),
            described(&all)
        ))
        .into());
    }
    if !force && !occupied.is_empty() {
        let what = described(&occupied);
        return Err(Usage(format!(
            "something is stored already for {what}, so nothing was changed; --force overwrites it"
        ))
        .into());
    }
    let (mut restored, mut exit) = (Vec::new(), Exit::Done);
    for dump in backup::read(&file)?.1 {
        let dump = dump?;
        let (key, Some(account)) = (dump.key.clone(), account_for(session, &dump.key)) else {
            continue;
        };
        match dump.restore(&*account.store).await {
            Ok(()) => {
                session.note_back_end(&key)?;
                restored.push(key);
            }
            Err(error) => {
                complain(
                    "error",
                    format!("{} was not restored whole: {error:#}", described(&[key])),
                );
                exit = Exit::PartlyFailed;
            }
        }
    }
    if session.whole_fleet().is_some() && matches!(exit, Exit::Done) {
        session.note_fleets_back_end()?;
    }
    if !restored.is_empty() {
        anstream::println!("Restored {}, as of {}.", described(&restored), made_at.readable());
    }
    Ok(exit)
}

fn account_for(session: &Session, key: &str) -> Option<Arc<Account>> {
    match session.whole_fleet() {
        Some(fleet) => fleet.stored_under(key),
        None => session.account().ok().filter(|account| account.home.name == key).cloned(),
    }
}

fn described(keys: &[String]) -> String {
    match &Vec::from_iter(keys.iter().filter(|key| !key.starts_with('.')))[..] {
        [] => "the operator's own state".into(),
        [only] if only.is_empty() => "one root".into(),
        tenants => {
            format!("{} ({})", words::count(tenants.len(), "tenant"), words::list(tenants, 3))
        }
    }
}
