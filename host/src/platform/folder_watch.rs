//! Being told by the kernel when something is written in a folder.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::locked;
use super::root::Confined;

pub(crate) enum Event<'a> {
    /// A file of this name has been written, or put in place.
    File(&'a str),
    NewFolder(&'a str),
    /// Too much happened to be told, or the folder has gone and its watch with it.
    Missed,
}

type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// One is enough for all tenants, and a user may have only a few.
pub(crate) struct FolderWatch {
    inotify: OwnedFd,
    limit: usize,
    listeners: Mutex<HashMap<i32, Vec<Listener>>>,
}

/// The folder is watched until this is dropped.
pub(crate) struct Watching {
    watch: Arc<FolderWatch>,
    id: i32,
    listener: Listener,
}

impl FolderWatch {
    /// Its thread lasts as long as the process.
    pub(crate) fn start() -> io::Result<Arc<Self>> {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")?
            .trim()
            .parse()
            .map_err(io::Error::other)?;
        let watch = Arc::new(Self {
            inotify: inotify::init(CreateFlags::CLOEXEC)?,
            limit,
            listeners: Mutex::default(),
        });
        let own = watch.clone();
        std::thread::Builder::new().name("folders".into()).spawn(move || {
            let Err(error) = own.tell_listeners();
            tracing::warn!("folders are no longer watched: {error}");
        })?;
        Ok(watch)
    }

    /// How many folders each of so many users of this may watch. Half of what the kernel allows is
    /// first come, first served, and the other half is shared out.
    pub(crate) fn share(&self, users: usize) -> usize {
        let half = self.limit / 2;
        if users > 1 && locked(&self.listeners).len() >= half { half / users } else { usize::MAX }
    }

    /// The listener must not block.
    pub(crate) fn add(
        self: &Arc<Self>,
        folder: &Confined,
        listener: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> io::Result<Watching> {
        let (mut listeners, listener): (_, Listener) =
            (locked(&self.listeners), Arc::new(listener));
        let flags = WatchFlags::CLOSE_WRITE | WatchFlags::MOVED_TO | WatchFlags::CREATE;
        let id = inotify::add_watch(&self.inotify, folder.own_path(), flags)?;
        listeners.entry(id).or_default().push(listener.clone());
        Ok(Watching { watch: self.clone(), id, listener })
    }

    fn tell_listeners(&self) -> io::Result<std::convert::Infallible> {
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match reader.next() {
                Err(rustix::io::Errno::INTR) => continue,
                event => event?,
            };
            let listeners = locked(&self.listeners);
            let (flags, name) =
                (event.events(), event.file_name().and_then(|name| name.to_str().ok()));
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                listeners.values().flatten().for_each(|listener| listener(Event::Missed));
            }
            if flags.contains(ReadFlags::IGNORED) {
                listeners
                    .get(&event.wd())
                    .into_iter()
                    .flatten()
                    .for_each(|listener| listener(Event::Missed));
            }
            let Some(name) = name else { continue };
            for listener in listeners.get(&event.wd()).into_iter().flatten() {
                if flags.contains(ReadFlags::ISDIR) {
                    listener(Event::NewFolder(name));
                } else if !flags.contains(ReadFlags::CREATE) {
                    listener(Event::File(name));
                }
            }
        }
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        let mut listeners = locked(&self.watch.listeners);
        let others = listeners.entry(self.id).or_default();
        others.retain(|other| !Arc::ptr_eq(other, &self.listener));
        if others.is_empty() {
            listeners.remove(&self.id);
            // It has ended by itself if the folder has gone.
            let _ = inotify::remove_watch(&self.watch.inotify, self.id);
        }
    }
}
