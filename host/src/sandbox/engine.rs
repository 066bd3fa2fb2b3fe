//! The wasmtime engine: its configuration, compilation, and the ticker that interrupts guests.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, OptLevel};

use super::bindings::probe::IntegrationProbe;
use super::bindings::routine::probehost::probe::routine_facts;
use super::builtin::BuiltIn;
use super::cache::{Cache, CacheUse};
use super::compiler::{self, Failure};
use super::guest::Guest;
use super::heap::Heap;
use super::limits::Fault;
use super::stacks::Stacks;
use crate::files::{KIB, MIB};

/// How long a guest may compute before it gives way to other work.
const TICK: Duration = Duration::from_millis(5);

/// Whose components an engine runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    /// Those in the binary.
    Us,
    Stranger,
}

pub(super) struct Engine {
    pub(super) author: Author,
    pub(super) inner: wasmtime::Engine,
    pub(super) linker: Linker<Guest>,
    cache: Cache,
    /// Held while a child process compiles.
    compiling: tokio::sync::Mutex<()>,
    ticker: Thread,
    /// Each running guest holds a clone, so the count tells the ticker when it may sleep.
    running: Arc<()>,
}

/// It holds the engine too, whose end would stop the ticker.
pub(super) struct Ticking {
    _running: Arc<()>,
    _engine: Arc<Engine>,
}

impl Engine {
    pub(super) fn new(
        author: Author,
        cache: Option<PathBuf>,
        usage: CacheUse,
    ) -> anyhow::Result<Self> {
        let inner = wasmtime::Engine::new(&config(author)).map_err(anyhow::Error::msg)?;
        let linker = linker(&inner, author).map_err(anyhow::Error::msg)?;
        let running = Arc::new(());
        let (engine, guests) = (inner.clone(), Arc::downgrade(&running));
        let ticker =
            thread::Builder::new().name("ticker".into()).spawn(move || tick(&engine, &guests))?;
        let cache = Cache::new(&inner, cache, usage);
        Ok(Self {
            author,
            inner,
            linker,
            cache,
            compiling: Default::default(),
            ticker: ticker.thread().clone(),
            running,
        })
    }

    /// Keeps the ticker going for as long as the result is held.
    pub(super) fn keep_ticking(self: &Arc<Self>) -> Ticking {
        let running = Ticking { _running: self.running.clone(), _engine: self.clone() };
        self.ticker.unpark();
        running
    }

    /// Compiles a component that ships with the host: in this process, unless it is to be done
    /// `apart` and a child can be started.
    pub(super) async fn compile(
        self: &Arc<Self>,
        &BuiltIn { fingerprint, wasm, .. }: &BuiltIn,
        apart: bool,
    ) -> Result<Component, Fault> {
        if let Some(cached) = self.cache.load(&self.inner, fingerprint) {
            return Ok(cached);
        }
        if apart {
            let _turn = self.compiling.lock().await;
            if let Ok(code) = compiler::compile(wasm, Author::Us).await {
                return self.adopt(fingerprint, &code);
            }
        }
        let engine = self.clone();
        let compile = move || {
            let code = engine.inner.precompile_component(wasm).map_err(Fault::unloadable)?;
            engine.adopt(fingerprint, &code)
        };
        tokio::task::spawn_blocking(compile).await.map_err(Fault::unloadable)?
    }

    /// Compiles a stranger's component in a child process, one at a time.
    pub(super) async fn compile_untrusted(
        &self,
        wasm: &[u8],
        fingerprint: &str,
    ) -> Result<Component, Fault> {
        let known = || {
            let failure =
                || self.cache.recent_failure(fingerprint).map(|why| Err(Fault::Unloadable(why)));
            self.cache.load(&self.inner, fingerprint).map(Ok).or_else(failure)
        };
        if let Some(known) = known() {
            return known;
        }
        let _turn = self.compiling.lock().await;
        if let Some(known) = known() {
            return known;
        }
        match compiler::compile(wasm, Author::Stranger).await {
            Ok(code) => self.adopt(fingerprint, &code),
            Err(Failure::Refused(fault)) => Err(fault),
            Err(Failure::Exhausted(why)) => {
                self.cache.store_failure(fingerprint, &why);
                Err(Fault::Unloadable(why))
            }
        }
    }

    fn adopt(&self, fingerprint: &str, code: &[u8]) -> Result<Component, Fault> {
        self.cache.store(fingerprint, code);
        // SAFETY: the code is what this binary's wasmtime has just made, here or in a child.
        let in_memory =
            || unsafe { Component::deserialize(&self.inner, code) }.map_err(Fault::unloadable);
        self.cache.load(&self.inner, fingerprint).map_or_else(in_memory, Ok)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.running = Arc::new(());
        self.ticker.unpark();
    }
}

pub(super) fn config(author: Author) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(512 * KIB).async_stack_size(MIB);
    config.with_host_stack(Arc::new(Stacks::default()));
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    match author {
        // With no guard pages behind them, its bounds checks are the only defence.
        Author::Us => config
            // Their code is optimised already, and a first run waits for all of them.
            .cranelift_opt_level(OptLevel::None)
            .with_host_memory(Arc::new(Heap))
            .memory_init_cow(false)
            .memory_reservation(0)
            .memory_guard_size(0),
        // The default reserves 4 GiB of address space for each memory, to save on bounds checks.
        Author::Stranger => config
            .memory_reservation(8 * MIB as u64)
            .memory_reservation_for_growth(8 * MIB as u64)
            .memory_guard_size(64 * KIB as u64),
    };
    config
}

fn linker(engine: &wasmtime::Engine, author: Author) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    IntegrationProbe::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    routine_facts::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    if author == Author::Stranger {
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    }
    Ok(linker)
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
