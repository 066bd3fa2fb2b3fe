//! The wasmtime engine: its configuration, and the ticker that interrupts guests.

use std::sync::{Arc, Weak};
use std::thread;
use std::thread::Thread;
use std::time::Duration;

use probehost_core::size::{KIB, MIB};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, OptLevel, PoolingAllocationConfig};

use super::bindings::probe::IntegrationProbe;
use super::bindings::routine::probehost::probe::routine_facts;
use super::bindings::source::probehost::probe::listings;
use super::guest::Guest;
use super::limits::Limits;

/// How long a guest may compute before it gives way to other work.
const TICK: Duration = Duration::from_millis(5);

/// Which components an engine runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guests {
    /// With a pool for so many instances at once, if it is worth having one.
    BuiltIn { pool: Option<u32> },
    /// They may have any shape, and may use WASI.
    DroppedIn,
}

pub(super) struct Engine {
    pub(super) guests: Guests,
    pub(super) inner: wasmtime::Engine,
    pub(super) linker: Linker<Guest>,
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
    pub(super) fn new(kind: Guests) -> wasmtime::Result<Self> {
        let on_demand = || {
            let mut config = config();
            // Outside a fleet a probe runs too seldom to repay optimising what LLVM already has.
            config.cranelift_opt_level(match kind {
                Guests::BuiltIn { .. } => OptLevel::None,
                Guests::DroppedIn => OptLevel::Speed,
            });
            wasmtime::Engine::new(&config)
        };
        let inner = match kind {
            // A pool reserves its address space at once, which a limit on that may refuse.
            Guests::BuiltIn { pool: Some(size) } => {
                wasmtime::Engine::new(&pooled(size)).or_else(|_| on_demand())?
            }
            _ => on_demand()?,
        };
        let linker = linker(&inner, kind)?;
        let running = Arc::new(());
        let (engine, guests) = (inner.clone(), Arc::downgrade(&running));
        let ticker =
            thread::Builder::new().name("ticker".into()).spawn(move || tick(&engine, &guests))?;
        Ok(Self { guests: kind, inner, linker, ticker: ticker.thread().clone(), running })
    }

    /// Keeps the ticker going for as long as the result is held.
    pub(super) fn keep_ticking(self: &Arc<Self>) -> Ticking {
        let running = Ticking { _running: self.running.clone(), _engine: self.clone() };
        self.ticker.unpark();
        running
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.running = Arc::new(());
        self.ticker.unpark();
    }
}

pub(super) fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).generate_address_map(false).native_unwind_info(false);
    config.max_wasm_stack(512 * KIB).async_stack_size(MIB).wasm_backtrace_max_frames(None);
    // The default reserves 4 GiB of address space for each memory, to save on bounds checks.
    config
        .memory_reservation(8 * MIB as u64)
        .memory_reservation_for_growth(8 * MIB as u64)
        .memory_guard_size(64 * KIB as u64);
    config
}

/// Reuses memories and stacks, where mapping new ones for each check would cost more than it does.
fn pooled(size: u32) -> Config {
    let most_memory = Limits::default().memory;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(size).total_memories(size).total_stacks(size);
    // Beside its own module, a component has two small ones that join it to its imports.
    pool.total_core_instances(3 * size).total_tables(2 * size).max_tables_per_module(1);
    pool.max_memory_size(most_memory).table_elements(4096);
    pool.linear_memory_keep_resident(256 * KIB).table_keep_resident(32 * KIB);
    let mut config = config();
    // A pool's memories are reserved once, so they can be large enough to need no bounds checks.
    config.memory_reservation(1 << 32).memory_may_move(false).allocation_strategy(pool);
    config
}

fn linker(engine: &wasmtime::Engine, kind: Guests) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    IntegrationProbe::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    routine_facts::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    listings::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    if kind == Guests::DroppedIn {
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
