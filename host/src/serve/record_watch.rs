//! Hearing at once when a job writes its record, or a list of routines is saved.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::Server;
use super::served::ServedTenant;
use crate::app::Tenant;
use crate::platform::folder_watch::{Event, FolderWatch, Watching};
use crate::platform::root::{self, Confined};
use crate::watch::routines::record;

/// For a trusted root. A tenant has twice its quota of routines.
const MOST_FOLDERS: usize = 400_000;

#[derive(Default)]
pub(super) struct RecordWatch {
    /// The lists' files, and the watches on their folders.
    lists: (Vec<PathBuf>, Vec<Watching>),
    /// The folder of all records, by its identity.
    records: Option<(u64, Watching)>,
    folders: HashMap<String, Watching>,
    /// Those that there was no watch for.
    unwatched: BTreeSet<String>,
    has_warned: bool,
}

impl RecordWatch {
    /// Brings the watches up to date. `new_folders` is `None` where any may be new. It blocks.
    pub(super) fn follow(
        &mut self,
        server: &Server,
        served: &Arc<ServedTenant>,
        tenant: &Tenant,
        new_folders: Option<BTreeSet<String>>,
    ) {
        let Some(watch) = &server.folder_watch else { return };
        if new_folders.is_none() {
            self.lists = Default::default();
        }
        self.follow_lists(watch, served, tenant);
        if let Err(error) = self.follow_records(watch, served, server.directory.len(), new_folders)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            let warning = format!(
                "Some records cannot be watched ({error}), so their runs are seen at deadlines and in cycles. fs.inotify.max_user_watches may be too low."
            );
            served.log(std::iter::empty(), &[warning]);
        }
    }

    fn follow_lists(
        &mut self,
        watch: &Arc<FolderWatch>,
        served: &Arc<ServedTenant>,
        tenant: &Tenant,
    ) {
        let mut files = tenant.sources().files();
        files.push(root::EXECUTIONS.into());
        if files == self.lists.0 && files.len() == self.lists.1.len() {
            return;
        }
        let follow = |file: &PathBuf| {
            let folder = served
                .account
                .home
                .root
                .confined(&format!("{}/.", file.parent()?.to_str()?))
                .ok()??;
            let (served, own) = (Arc::downgrade(served), file.file_name()?.to_owned());
            let listener = move |event: Event<'_>| match (event, served.upgrade()) {
                (Event::File(name) | Event::NewFolder(name), Some(served)) if own == name => {
                    served.agenda.wake()
                }
                (Event::Missed, Some(served)) => served.agenda.note_new_folder(None),
                _ => {}
            };
            watch.add(&folder, listener).ok()
        };
        let watches = files.iter().filter_map(follow).collect();
        self.lists = (files, watches);
    }

    fn follow_records(
        &mut self,
        watch: &Arc<FolderWatch>,
        served: &Arc<ServedTenant>,
        tenants: usize,
        new_folders: Option<BTreeSet<String>>,
    ) -> io::Result<()> {
        let home = &served.account.home;
        let Ok(Some(records)) = home.root.confined(root::EXECUTIONS) else {
            self.records = None;
            return Ok(());
        };
        let identity = records.identity().unwrap_or_default();
        let names = match new_folders
            .filter(|_| self.records.as_ref().is_some_and(|(known, _)| *known == identity))
        {
            Some(names) => {
                if !names.is_empty() && !self.unwatched.is_empty() {
                    self.folders.retain(|name, _| records.exists(name.as_ref()));
                }
                names
            }
            None => {
                self.folders.clear();
                self.records = Some((identity, watch_for_folders(watch, served, &records)?));
                records.names()?.into_iter().collect()
            }
        };
        let most = home.fence.as_ref().map_or(MOST_FOLDERS, |fence| 2 * fence.quotas.max_routines);
        self.unwatched.extend(names);
        while self.unwatched.len() > most {
            self.unwatched.pop_last();
        }
        while let Some(name) = self.unwatched.first().cloned() {
            let Ok(folder) = records.folder(&name) else {
                self.unwatched.remove(&name);
                continue;
            };
            let most = most.min(watch.share(tenants));
            if self.folders.len() >= most && !self.folders.contains_key(&name) {
                return Err(io::Error::other(format!("there are more than {most}")));
            }
            let (listening, own) = (Arc::downgrade(served), name.clone());
            let listener = move |event: Event<'_>| {
                if let (Event::File(record::FILE), Some(served)) = (event, listening.upgrade()) {
                    served.agenda.note_written(&own);
                }
            };
            self.folders.insert(name.clone(), watch.add(&folder, listener)?);
            self.unwatched.remove(&name);
            // Its record may have been written before it was watched.
            served.agenda.note_written_unless_starting(&name);
        }
        Ok(())
    }
}

fn watch_for_folders(
    watch: &Arc<FolderWatch>,
    served: &Arc<ServedTenant>,
    records: &Confined,
) -> io::Result<Watching> {
    let served = Arc::downgrade(served);
    watch.add(records, move |event| match (event, served.upgrade()) {
        (Event::NewFolder(name), Some(served)) => served.agenda.note_new_folder(Some(name)),
        (Event::Missed, Some(served)) => served.agenda.note_new_folder(None),
        _ => {}
    })
}
