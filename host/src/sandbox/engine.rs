//! The wasmtime engine: its configuration, and the ticker that interrupts guests.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Config;
use wasmtime::component::{HasSelf, Linker};

use super::bindings::probe::IntegrationProbe;
use super::bindings::routine::probehost::probe::routine_facts;
use super::builtin::InPlace;
use super::codegen;
use super::guest::Guest;
use super::heap::Heap;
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
    pub(super) fn new(author: Author) -> anyhow::Result<Self> {
        let mut config = config(author);
        if author == Author::Us {
            config.with_custom_code_memory(Some(Arc::new(InPlace)));
        }
        let inner = wasmtime::Engine::new(&config).map_err(anyhow::Error::msg)?;
        let linker = linker(&inner, author).map_err(anyhow::Error::msg)?;
        let running = Arc::new(());
        let (engine, guests) = (inner.clone(), Arc::downgrade(&running));
        let ticker =
            thread::Builder::new().name("ticker".into()).spawn(move || tick(&engine, &guests))?;
        Ok(Self { author, inner, linker, ticker: ticker.thread().clone(), running })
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

pub(super) fn config(author: Author) -> Config {
    let mut config = codegen::for_any();
    config.max_wasm_stack(512 * KIB).async_stack_size(MIB).wasm_backtrace_max_frames(None);
    config.with_host_stack(Arc::new(Stacks::default()));
    match author {
        Author::Us => codegen::for_the_heap(&mut config).with_host_memory(Arc::new(Heap)),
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
