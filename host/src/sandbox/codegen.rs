//! The settings that shape machine code. The build script shares this file, since it compiles
//! the built-in components.

use wasmtime::Config;

pub(super) fn for_any() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).generate_address_map(false).native_unwind_info(false);
    config
}

/// For a memory that has no guard pages, so that bounds checks are its only defence.
pub(super) fn for_the_heap(config: &mut Config) -> &mut Config {
    config.memory_init_cow(false).memory_reservation(0).memory_guard_size(0)
}
