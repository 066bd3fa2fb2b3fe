//! The components that ship inside the binary. `probes/build.sh` builds them.

pub(super) struct BuiltIn {
    pub(super) id: &'static str,
    /// Stands for its content in the cache.
    pub(super) fingerprint: &'static str,
    pub(super) wasm: &'static [u8],
}

macro_rules! embedded {
    ($id:literal) => {{
        const BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $id, ".wasm"));
        // Apart from the constants that every run reads, which would bring these into memory.
        // SAFETY: the section is read-only data, as this would be anyway.
        #[unsafe(link_section = ".rodata.components")]
        static WASM: [u8; BYTES.len()] = *BYTES.first_chunk().unwrap();
        BuiltIn { id: $id, fingerprint: concat!($id, "-", env!("BUILT_IN_EDITION")), wasm: &WASM }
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
