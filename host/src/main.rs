//! The `host` command.

fn main() -> std::process::ExitCode {
    probehost::main()
}
