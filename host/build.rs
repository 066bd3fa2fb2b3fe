//! Compiles the built-in components, and lays out a release build's code.

#[path = "src/sandbox/codegen.rs"]
mod codegen;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const BUILT_IN: &str = "host/builtin";
const HOT_CODE: &str = "host/hot-code.txt";
/// Set for a binary that must also start where the C library is older than glibc 2.36.
const PLAIN_LINK: &str = "PROBEHOST_PLAIN_LINK";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={BUILT_IN}");
    println!("cargo::rerun-if-changed={HOT_CODE}");
    println!("cargo::rerun-if-env-changed={PLAIN_LINK}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    compile_components(&out)?;

    let is_native = env::var("TARGET")? == env::var("HOST")?;
    if env::var("PROFILE")? == "release" && is_native && env::var_os(PLAIN_LINK).is_none() {
        let script = out.join("hot-code.ld");
        fs::write(&script, linker_script(&fs::read_to_string(HOT_CODE)?)?)?;
        // The second shrinks the table of relocations, which every start reads, from 2 MB to 30 kB.
        for flag in [format!("-T{}", script.display()), "-Wl,-z,pack-relative-relocs".into()] {
            match works(&flag, &out)? {
                true => println!("cargo::rustc-link-arg-bins={flag}"),
                false => {
                    println!("cargo::warning=linking without {flag}, so runs take more memory")
                }
            }
        }
    }
    Ok(())
}

/// Makes machine code for any processor of the target's kind, so that no run waits for it.
fn compile_components(out: &Path) -> Result<()> {
    let target = match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" | "aarch64" | "riscv64" | "s390x" => env::var("TARGET")?,
        // Wasmtime interprets on the rest.
        _ => {
            let order = if env::var("CARGO_CFG_TARGET_ENDIAN")? == "big" { "be" } else { "" };
            format!("pulley{}{order}", env::var("CARGO_CFG_TARGET_POINTER_WIDTH")?)
        }
    };
    let mut config = codegen::for_any();
    let engine = wasmtime::Engine::new(codegen::for_the_heap(&mut config).target(&target)?)?;
    for entry in fs::read_dir(BUILT_IN)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "wasm") {
            let compiled = out.join(path.strip_prefix(BUILT_IN)?).with_extension("cwasm");
            fs::write(compiled, engine.precompile_component(&fs::read(path)?)?)?;
        }
    }
    Ok(())
}

/// Puts the listed functions side by side. The kernel maps a binary in large pieces, so code
/// that is scattered brings much of the rest into memory with it.
fn linker_script(list: &str) -> Result<String> {
    // What a recording misses: start-up code, the allocator's rarer paths, and SHA instructions.
    let unlisted = "*crt*.o(.text) *libmimalloc*(.text.*) *libsha2-*(.text.*)";
    let mut script = format!("SECTIONS {{ .text.hot : {{\n{unlisted}\n");
    for group in list.trim().split("\n\n") {
        script += "*(\n";
        for start in group.lines().filter(|line| !line.starts_with('#')) {
            writeln!(script, ".text.{start}* .text.unlikely.{start}*")?;
        }
        script += ")\n";
    }
    Ok(script + "} } INSERT AFTER .text;\n")
}

/// Whether an empty program links and runs with the flag. Not every linker or C library takes it,
/// and going without costs only memory.
fn works(flag: &str, out: &Path) -> Result<bool> {
    let (source, program) = (out.join("trial.rs"), out.join("trial"));
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={flag}")).arg(source).arg("-o").arg(&program);
    let succeeds = |command: &mut Command| command.output().is_ok_and(|ran| ran.status.success());
    Ok(succeeds(&mut rustc) && succeeds(&mut Command::new(program)))
}
