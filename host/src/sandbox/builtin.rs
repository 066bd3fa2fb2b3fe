//! The components that ship inside the binary. `probes/build.sh` builds them.

macro_rules! embedded {
    ($name:literal) => {
        ($name, include_bytes!(concat!("../../builtin/", $name, ".wasm")))
    };
}

pub(super) static PROBES: [(&str, &[u8]); 10] = [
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

pub(super) static ROUTINES: (&str, &[u8]) = embedded!("routines");
