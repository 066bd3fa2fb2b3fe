//! Compiling a stranger's component, in a child process that can be limited and killed.

use std::io;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use probehost_core::size::MIB;
use probehost_core::words::size;
use rustix::process::{Resource, Rlimit, setrlimit};

use super::engine;
use super::limits::Fault;
use crate::platform::Environment;
use crate::platform::process::{Helper, HelperError};
use crate::platform::secrets::Secrets;

/// The hidden subcommand that the child is started with.
pub(crate) const COMPILE_COMMAND: &str = "compile-component";

const MEMORY: usize = 2048 * MIB;
const TIME: Duration = Duration::from_secs(180);
const MAX_OUTPUT: usize = 512 * MIB;

const MAGIC: &[u8] = b"\0asm";
const HEADER_LENGTH: usize = 8;
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// Why a compilation gave nothing.
pub(super) enum Failure {
    /// It is quick to find this out again.
    Refused(Fault),
    /// It ran into a limit, which is costly to repeat.
    Exhausted(String),
}

/// Tells the usual mistakes apart, which the compiler's own errors do not.
pub(super) fn check_shape(wasm: &[u8]) -> Result<(), Fault> {
    let problem = if wasm.starts_with(CORE_MODULE) {
        "it is a core WebAssembly module, not a component. Link it with wasm-component-ld, as a project from `probes new` does"
    } else if !wasm.starts_with(MAGIC) && !MAGIC.starts_with(wasm) {
        "it is not WebAssembly"
    } else if wasm.len() <= HEADER_LENGTH || skip_sections(&wasm[HEADER_LENGTH..]).is_none() {
        "it is truncated, so copy it again"
    } else {
        return Ok(());
    };
    Err(Fault::Unloadable(problem.into()))
}

/// `None` if the bytes end inside a section. Each has an id, a LEB128 length and its content.
fn skip_sections(mut rest: &[u8]) -> Option<()> {
    while let [_id, after @ ..] = rest {
        let digits = &after[..=after.iter().take(5).position(|byte| byte & 0x80 == 0)?];
        let length =
            digits.iter().rev().fold(0_u64, |length, byte| length << 7 | u64::from(byte & 0x7f));
        rest = after[digits.len()..].get(usize::try_from(length).ok()?..)?;
    }
    Some(())
}

/// The parent's side. The child gets no environment, so it holds no secret.
pub(super) async fn compile(wasm: &[u8]) -> Result<Vec<u8>, Failure> {
    let this = running_binary().map_err(|error| Failure::Refused(Fault::unloadable(error)))?;
    let helper = Helper {
        arguments: &[this, COMPILE_COMMAND.into()],
        input: wasm,
        folder: Path::new("/"),
        environment: &Environment::default(),
        time_limit: TIME,
        output_limit: MAX_OUTPUT,
    };
    helper.output().await.map_err(|error| match error {
        HelperError::Failed { status, stderr } if status.code() == Some(1) => {
            let stderr = Secrets::none().scrub(stderr).trim().to_owned();
            Failure::Refused(Fault::unloadable(stderr))
        }
        HelperError::Failed { .. } => Failure::Exhausted(format!(
            "the compiler was stopped, probably for needing over {}",
            size(MEMORY)
        )),
        HelperError::Timeout(_) | HelperError::TooMuchOutput(_) => {
            Failure::Exhausted(format!("the compiler {error}"))
        }
        HelperError::NotStarted(_) | HelperError::Lost(_) => {
            Failure::Refused(Fault::unloadable(format!("the compiler {error}")))
        }
    })
}

/// The running binary, even if an upgrade has since replaced its file.
fn running_binary() -> io::Result<String> {
    let running = Path::new("/proc/self/exe");
    let path = if running.exists() { running.into() } else { std::env::current_exe()? };
    Ok(path.to_string_lossy().into())
}

/// The child's side: a component on stdin, machine code on stdout.
pub(crate) fn compile_as_child() -> Result<(), String> {
    let limit = |resource, most: u64| {
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })
    };
    // Each fails only where the limit is already lower. The last covers a parent that has died.
    let _ = [
        limit(Resource::Data, MEMORY as u64),
        limit(Resource::Core, 0),
        limit(Resource::Cpu, 4 * TIME.as_secs()),
    ];
    let work = || -> wasmtime::Result<()> {
        let mut wasm = Vec::new();
        io::stdin().read_to_end(&mut wasm)?;
        let code = wasmtime::Engine::new(&engine::config())?.precompile_component(&wasm)?;
        let mut stdout = io::stdout();
        stdout.write_all(&code)?;
        Ok(stdout.flush()?)
    };
    work().map_err(|error| format!("it is not a valid component: {}", error.root_cause()))
}
