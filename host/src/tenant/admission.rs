//! Deciding whose work goes next, so that no tenant or vendor can take up the host.
//!
//! Every queue is first come, first served, and a tenant has only a few places in each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::policy::Policy;
use crate::sandbox::Limits;

/// Shared by all tenants.
pub(super) struct Admission {
    cycles: Arc<Semaphore>,
    /// One permit for each check that could use all the memory it is allowed.
    memory: Arc<Semaphore>,
    origins: Mutex<HashMap<String, Weak<Semaphore>>>,
    per_origin: usize,
}

impl Admission {
    pub(super) fn new(policy: &Policy) -> Arc<Self> {
        Arc::new(Self {
            cycles: Semaphore::new(policy.cycles_at_once()).into(),
            memory: Semaphore::new((policy.memory_budget() / Limits::default().memory).max(1))
                .into(),
            origins: Mutex::default(),
            per_origin: policy.checks_per_origin(),
        })
    }

    fn origin(&self, origin: &str) -> Arc<Semaphore> {
        let mut origins = self.origins.lock().unwrap_or_else(PoisonError::into_inner);
        origins.get(origin).and_then(Weak::upgrade).unwrap_or_else(|| {
            origins.retain(|_, queue| queue.strong_count() > 0);
            let queue = Arc::new(Semaphore::new(self.per_origin));
            origins.insert(origin.into(), Arc::downgrade(&queue));
            queue
        })
    }
}

/// One tenant's way in.
pub(crate) struct Share {
    admission: Arc<Admission>,
    checks: Arc<Semaphore>,
}

/// Held for as long as the admitted work lasts.
pub(crate) struct Admitted {
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Share {
    pub(super) fn new(admission: &Arc<Admission>, checks_at_once: usize) -> Self {
        Self { admission: admission.clone(), checks: Semaphore::new(checks_at_once).into() }
    }

    pub(crate) async fn cycle(&self) -> Admitted {
        admit([self.admission.cycles.clone()]).await
    }

    /// Memory is taken last, so that checks queued behind a slow vendor hold none.
    pub(crate) async fn check(&self, origin: &str) -> Admitted {
        admit([self.checks.clone(), self.admission.origin(origin), self.admission.memory.clone()])
            .await
    }

    /// For a component that uses no network.
    pub(crate) async fn memory(&self) -> Admitted {
        admit([self.checks.clone(), self.admission.memory.clone()]).await
    }
}

async fn admit<const N: usize>(queues: [Arc<Semaphore>; N]) -> Admitted {
    let mut permits = Vec::with_capacity(N);
    for queue in queues {
        permits.push(queue.acquire_owned().await.expect("the queues are never closed"));
    }
    Admitted { _permits: permits }
}
