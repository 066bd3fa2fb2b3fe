//! Where a tenant lives, and how far it is trusted. Unlike its settings, this never changes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::Instant;
use url::Url;

use super::admission::{Admitted, Share, Work};
use super::last_good::LastGood;
use super::policy::Quotas;
use crate::environment::Environment;
use crate::files::{KIB, Keep};
use crate::net::{Network, Reach};
use crate::root::{self, Root};
use crate::secrets::Secrets;

const MARK: &str = "folder-mark";

pub(crate) struct Home {
    /// Empty for a single root.
    pub(crate) name: String,
    pub(crate) root: Root,
    /// The database, approvals and keys. An untrusted tenant cannot write here.
    pub(crate) state: Root,
    /// Empty for an untrusted tenant.
    pub(crate) environment: Environment,
    /// Where state goes when it cannot be saved.
    pub(crate) fallback_folder: PathBuf,
    /// And where it goes when that fails too, for as long as this process lasts.
    pub(crate) remembered: Arc<Mutex<Option<Vec<u8>>>>,
    pub(super) last_good: Mutex<Option<LastGood>>,
    /// When a check or a delivery last ended. A cycle that gets on has not stalled, however long it is.
    pub(super) progressed_at: Mutex<Option<Instant>>,
    /// What a command in a message needs in order to find this root, such as ` --root /agent`.
    pub(crate) command_flags: String,
    /// `None` for a trusted root.
    pub(crate) fence: Option<Fence>,
}

/// What holds an untrusted tenant in, beside the confinement of its root.
pub(crate) struct Fence {
    pub(crate) quotas: Quotas,
    pub(super) share: Share,
    /// Shared by all tenants, for its pooled connections.
    pub(super) network: Arc<Network>,
}

impl Home {
    pub(crate) fn trusted(
        folder: PathBuf,
        environment: &Environment,
        command_flags: String,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: String::new(),
            state: Root::new(folder.join(root::STATE)),
            root: Root::new(folder),
            environment: environment.clone(),
            fallback_folder: environment.fallback_folder(),
            remembered: Arc::default(),
            last_good: Mutex::default(),
            progressed_at: Mutex::default(),
            command_flags,
            fence: None,
        })
    }

    pub(crate) fn is_trusted(&self) -> bool {
        self.fence.is_none()
    }

    /// Whether the tenant's folder carries the mark that was made with its state.
    pub(crate) fn has_own_folder(&self) -> bool {
        let mark = |root: &Root, file| root.read_bytes(file, KIB).ok().flatten();
        mark(&self.state, MARK).is_some_and(|own| Some(own) == mark(&self.root, root::TENANT_MARK))
    }

    pub(crate) fn mark_folder(&self) -> std::io::Result<()> {
        let mark = crate::names::random();
        self.state.replace(MARK, Keep::Private, |file| file.write_all(mark.as_bytes()))?;
        self.root.replace(root::TENANT_MARK, Keep::Shared, |file| file.write_all(mark.as_bytes()))
    }

    pub(crate) fn note_progress(&self) {
        *self.progressed_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub(crate) fn progressed_at(&self) -> Option<Instant> {
        *self.progressed_at.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn secrets(&self) -> Secrets {
        Secrets::new(self.root.clone(), self.environment.clone())
    }

    /// Waits for its turn, which lasts while the result is held. A trusted root never waits.
    pub(crate) async fn admit(&self, work: Work<'_>) -> Admitted {
        match &self.fence {
            Some(fence) => fence.share.admit(work).await,
            None => Admitted::default(),
        }
    }

    /// How an address from the tenant's own files may be reached, or why it may not. `usual` is
    /// the origin that would have been used without it.
    pub(crate) fn reach(&self, url: &Url, usual: Option<&str>) -> Result<Reach, String> {
        let Some(Fence { quotas, .. }) = &self.fence else { return Ok(Reach::Named) };
        let origin = url.origin();
        if quotas.allow_origins.contains(&origin) {
            Ok(Reach::Named)
        } else if quotas.allow_any_public_origin
            || usual.is_some_and(|usual| usual.parse().is_ok_and(|u: Url| u.origin() == origin))
        {
            Ok(Reach::Public)
        } else {
            Err(format!("this host's policy does not allow {}", origin.ascii_serialization()))
        }
    }
}
