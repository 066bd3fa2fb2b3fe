//! The components that ship inside the binary. `probes/build.sh` builds them, and the build script
//! turns them into machine code, which runs where it lies.

use std::ptr::NonNull;

use rustix::mm::{MprotectFlags, mprotect};
use wasmtime::CustomCodeMemory;
use wasmtime::component::Component;

use super::engine::Engine;
use super::limits::Fault;

pub(super) struct BuiltIn {
    pub(super) id: &'static str,
    code: &'static [u8],
}

impl BuiltIn {
    pub(super) fn load(&self, engine: &Engine) -> Result<Component, Fault> {
        // SAFETY: the code is what the same wasmtime made in this build, and it never changes.
        unsafe { Component::deserialize_raw(&engine.inner, NonNull::from(self.code)) }
            .map_err(Fault::unloadable)
    }
}

/// To the largest page that the target may have.
#[cfg_attr(target_arch = "x86_64", repr(align(4096)))]
#[cfg_attr(not(target_arch = "x86_64"), repr(align(65536)))]
struct Aligned<T>(T);

macro_rules! embedded {
    ($id:literal) => {{
        const BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $id, ".cwasm"));
        // Apart from the constants that every run reads, which would bring these into memory.
        // SAFETY: the section is read-only data, as this would be anyway.
        #[unsafe(link_section = ".rodata.components")]
        static CODE: Aligned<[u8; BYTES.len()]> = Aligned(*BYTES.first_chunk().unwrap());
        BuiltIn { id: $id, code: &CODE.0 }
    }};
}

pub(super) static PROBES: [BuiltIn; 10] = [
    embedded!("motion"),
    embedded!("github"),
    embedded!("slack"),
    embedded!("notion"),
    embedded!("linear"),
    embedded!("dropbox"),
    embedded!("openai"),
    embedded!("launchdarkly"),
    embedded!("http"),
    embedded!("mcp"),
];

pub(super) static ROUTINES: BuiltIn = embedded!("routines");

/// Lets embedded code run. It is for an engine that loads nothing else.
pub(super) struct InPlace;

impl CustomCodeMemory for InPlace {
    fn required_alignment(&self) -> usize {
        rustix::param::page_size()
    }

    fn publish_executable(&self, start: *const u8, size: usize) -> wasmtime::Result<()> {
        let access = MprotectFlags::READ | MprotectFlags::EXEC;
        // SAFETY: the pages are within one embedded component, and stay readable and unwritable.
        Ok(unsafe { mprotect(start.cast_mut().cast(), size, access) }?)
    }

    /// Another engine may be running the same pages.
    fn unpublish_executable(&self, _: *const u8, _: usize) -> wasmtime::Result<()> {
        Ok(())
    }
}
