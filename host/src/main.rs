//! The `host` command.

/// A cycle of many tenants makes many small allocations on many threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    look_up_names_without_plugins();
    probehost::main()
}

/// A static glibc would load the machine's own name-service plugins, which were built for another
/// version of it and can crash it. Files and DNS are built in.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn look_up_names_without_plugins() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both strings end in NUL and last for ever, and no other thread has started.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
