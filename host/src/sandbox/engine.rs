//! The wasmtime engine: its configuration, compilation, and the ticker that interrupts guests.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Config;
use wasmtime::component::{Component, HasSelf, Linker};

use super::bindings::probe::IntegrationProbe;
use super::bindings::routine::probehost::probe::routine_facts;
use super::cache::{Cache, CacheUse};
use super::guest::Guest;
use super::limits::Fault;
use crate::files::{KIB, MIB};

/// How long a guest may compute before it gives way to other work.
const TICK: Duration = Duration::from_millis(5);

pub(super) struct Engine {
    pub(super) inner: wasmtime::Engine,
    pub(super) linker: Linker<Guest>,
    cache: Cache,
    ticker: Thread,
    /// Each running guest holds a clone, so the count tells the ticker when it may sleep.
    running: Arc<()>,
}

impl Engine {
    pub(super) fn new(cache: Option<PathBuf>, usage: CacheUse) -> anyhow::Result<Self> {
        let inner = wasmtime::Engine::new(&config()).map_err(anyhow::Error::msg)?;
        let mut linker = Linker::new(&inner);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)
            .and_then(|()| IntegrationProbe::add_to_linker::<_, HasSelf<_>>(&mut linker, |g| g))
            .and_then(|()| routine_facts::add_to_linker::<_, HasSelf<_>>(&mut linker, |g| g))
            .map_err(anyhow::Error::msg)?;

        let running = Arc::new(());
        let (engine, guests) = (inner.clone(), Arc::downgrade(&running));
        let ticker =
            thread::Builder::new().name("ticker".into()).spawn(move || tick(&engine, &guests))?;
        let cache = Cache::new(&inner, cache, usage);
        Ok(Self { inner, linker, cache, ticker: ticker.thread().clone(), running })
    }

    /// Keeps the ticker going for as long as the result is held.
    pub(super) fn keep_ticking(&self) -> Arc<()> {
        let running = self.running.clone();
        self.ticker.unpark();
        running
    }

    /// Compiles a component that ships with the host, in this process.
    pub(super) async fn compile(self: &Arc<Self>, wasm: &'static [u8]) -> Result<Component, Fault> {
        let entry = self.cache.entry(wasm);
        if let Some(cached) = entry.as_ref().and_then(|entry| self.cache.load(&self.inner, entry)) {
            return Ok(cached);
        }
        let engine = self.clone();
        let compile = move || {
            let component = Component::new(&engine.inner, wasm).map_err(Fault::unloadable)?;
            entry.inspect(|entry| engine.cache.store(entry, &component));
            Ok(component)
        };
        tokio::task::spawn_blocking(compile).await.map_err(Fault::unloadable)?
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.running = Arc::new(());
        self.ticker.unpark();
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(512 * KIB).async_stack_size(MIB);
    // The default reserves 4 GiB of address space for each memory, to save on bounds checks.
    config
        .memory_reservation(8 * MIB as u64)
        .memory_reservation_for_growth(8 * MIB as u64)
        .memory_guard_size(64 * KIB as u64);
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    config
}

fn tick(engine: &wasmtime::Engine, running: &Weak<()>) {
    loop {
        match running.strong_count() {
            0 => return,
            1 => thread::park(),
            _ => {
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        }
    }
}
