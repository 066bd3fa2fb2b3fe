//! One run of a component: a fresh store, and the clocks that bound it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use probehost_core::size::{KIB, MIB};
use probehost_core::time::Time;
use rustix::time::{ClockId, clock_gettime};
use tokio::time::{Instant, timeout_at};
use wasmtime::component::{Resource, ResourceTable};
use wasmtime::{Store, UpdateDeadline};
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxView, WasiView};

use super::engine::{Engine, Ticking};
use super::gateway::Gateway;
use super::limits::{Budget, Fault, Limits};
use super::memo::Memo;

/// Reading a thread's clock is a call to the kernel. A usual check needs fewer polls than this, and
/// each lasts a tick at most.
const FREE_POLLS: u64 = 16;

/// What the host keeps for a guest, and all that the imports can reach.
pub(super) struct Guest {
    pub(super) table: ResourceTable,
    pub(super) now: Time,
    pub(super) output: Budget,
    pub(super) sent: Budget,
    /// Present only while a probe checks. Before that it has no network.
    pub(super) gateway: Option<Gateway>,
    pub(super) memo: Memo,
    memory: Budget,
    /// Made on first use. Components built with the SDK never ask for it.
    wasi: Option<WasiCtx>,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            WasiCtx::builder()
                .wall_clock(StoppedClock(self.now))
                .max_random_size(64 * KIB as u64)
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .build()
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}

struct StoppedClock(Time);

impl HostWallClock for StoppedClock {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        Duration::from_secs(self.0.epoch().unsigned_abs())
    }
}

/// A store whose calls share one allowance of wall and processor time.
pub(super) struct Run {
    pub(super) store: Store<Guest>,
    pub(super) allowance: Allowance,
}

impl Run {
    pub(super) fn new(engine: &Arc<Engine>, limits: Limits, now: Time) -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles);
        let guest = Guest {
            table,
            now,
            output: Budget::new(limits.output, Fault::Output),
            sent: Budget::new(limits.sent, Fault::Sent),
            gateway: None,
            memo: Memo::default(),
            memory: Budget::new(limits.memory, Fault::Memory),
            wasi: None,
        };
        let mut store = Store::new(&engine.inner, guest);
        store.limiter(|guest| &mut guest.memory);
        // Bounds what one call can make the host copy, before the budgets see it.
        store.set_hostcall_fuel(4 * MIB);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        let allowance = Allowance {
            limits,
            deadline: Instant::now() + limits.wall,
            cpu_used: Duration::ZERO,
            polls: 0,
            _ticking: engine.keep_ticking(),
        };
        Self { store, allowance }
    }

    /// Takes the network away. If the guest was denied anything, what it made is not to be used.
    pub(super) fn close_gateway(&mut self) -> Result<(), Fault> {
        match self.store.data_mut().gateway.take().and_then(Gateway::into_denial) {
            Some(denial) => Err(Fault::Denied(denial)),
            None => Ok(()),
        }
    }

    /// Lends the guest an empty `T` to fill in during one call, and takes it back.
    pub(super) async fn fill<T: Default + Send + 'static, R>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<Guest>, Resource<T>) -> wasmtime::Result<R>,
    ) -> Result<(T, R), Fault> {
        let owned = self.store.data_mut().table.push(T::default()).map_err(|_| Fault::Handles)?;
        let lent = Resource::new_borrow(owned.rep());
        let result = self.allowance.bound(call(&mut self.store, lent)).await?;
        Ok((self.store.data_mut().table.delete(owned).map_err(|_| Fault::Handles)?, result))
    }
}

pub(super) struct Allowance {
    pub(super) limits: Limits,
    pub(super) deadline: Instant,
    cpu_used: Duration,
    polls: u64,
    _ticking: Ticking,
}

impl Allowance {
    /// Runs a call into the guest until it returns or the allowance is gone.
    ///
    /// The guest yields on every tick, so the processor time of each poll can be added up. That
    /// counts the host's work on its behalf, and not the time that other threads took.
    pub(super) async fn bound<T>(
        &mut self,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T, Fault> {
        let mut call = pin!(call);
        let metered = poll_fn(|context| {
            self.polls += 1;
            let before = (self.polls > FREE_POLLS).then(thread_cpu_time);
            let poll = call.as_mut().poll(context);
            if let Some(before) = before {
                self.cpu_used += thread_cpu_time().saturating_sub(before);
            }
            match poll {
                Poll::Pending if self.cpu_used > self.limits.cpu => {
                    Poll::Ready(Err(Fault::Cpu(self.limits.cpu)))
                }
                poll => poll.map_err(|error| Fault::behind(&error)),
            }
        });
        timeout_at(self.deadline, metered).await.unwrap_or(Err(Fault::Wall(self.limits.wall)))
    }
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
