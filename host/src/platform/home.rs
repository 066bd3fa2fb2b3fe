//! Where a tenant lives, and how far it is trusted. Unlike its settings, this never changes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use probehost_core::time::Seconds;
use tokio::time::Instant;
use url::Url;

use crate::platform::admission::{Admitted, Share, Work};
use crate::platform::environment::Environment;
use crate::platform::net::{Network, Reach};
use crate::platform::root::Root;
use crate::platform::secrets::Secrets;
use crate::platform::{locked, root};

pub(crate) struct Home {
    /// Empty for a single root.
    pub(crate) name: String,
    pub(crate) root: Root,
    /// The database, approvals and keys. An untrusted tenant cannot write here.
    pub(crate) state: Root,
    /// Empty for an untrusted tenant.
    pub(crate) environment: Environment,

    /// When a check or a delivery last ended. A cycle that gets on has not stalled, however long it is.
    pub(crate) progressed_at: Mutex<Option<Instant>>,
    /// What a command in a message needs in order to find this root, such as ` --root /agent`.
    pub(crate) command_flags: String,
    /// `None` for a trusted root.
    pub(crate) fence: Option<Fence>,
}

/// What holds an untrusted tenant in, beside the confinement of its root.
pub(crate) struct Fence {
    pub(crate) quotas: Quotas,
    pub(crate) share: Share,
    /// Shared by all tenants, for its pooled connections.
    pub(crate) network: Arc<Network>,
}

/// The operator's policy as it applies to one tenant.
#[derive(Clone, Debug)]
pub(crate) struct Quotas {
    pub(crate) allow_origins: Vec<url::Origin>,
    pub(crate) allow_any_public_origin: bool,
    pub(crate) max_integrations: usize,
    pub(crate) max_routines: usize,
    pub(crate) max_file: usize,
    pub(crate) min_check_interval: Seconds,
    pub(crate) max_probe_time: std::time::Duration,
    pub(crate) checks_at_once: usize,
    pub(crate) pings_per_second: u32,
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

            progressed_at: Mutex::default(),
            command_flags,
            fence: None,
        })
    }

    pub(crate) fn is_trusted(&self) -> bool {
        self.fence.is_none()
    }

    pub(crate) fn note_progress(&self) {
        *locked(&self.progressed_at) = Some(Instant::now());
    }

    pub(crate) fn progressed_at(&self) -> Option<Instant> {
        *locked(&self.progressed_at)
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

    /// Waits for its turn, then runs work where waiting on the disk holds up no other tenant's.
    /// A panic costs only that work, and is the error.
    pub(crate) async fn on_its_own_thread<T: Send + 'static>(
        &self,
        kind: Work<'_>,
        work: impl AsyncFnOnce() -> T + Send + 'static,
    ) -> Result<T, tokio::task::JoinError> {
        let _admitted = self.admit(kind).await;
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on(work())).await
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
