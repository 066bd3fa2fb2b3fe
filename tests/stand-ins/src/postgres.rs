//! A real PostgreSQL server of a test's own, on loopback.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// It will not run as root.
const NOBODY: u32 = 65534;

/// It is stopped, and its files removed, when it is dropped.
pub struct Postgres {
    folder: TempDir,
    /// On 127.0.0.1.
    pub port: u16,
}

impl Postgres {
    /// That of the user `host`.
    pub const PASSWORD: &str = "pg-password-1234";

    /// With `initdb` and `pg_ctl` from the `PATH`.
    pub fn start() -> Self {
        // Below the ports that the system hands out, so that it is still free after a restart.
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = std::iter::repeat_with(|| fastrand::u16(21_000..32_000))
            .find(is_free)
            .expect("a free port");
        let server = Self { folder: TempDir::new().expect("a folder"), port };
        let own = rcgen::generate_simple_self_signed(["localhost".into()]).expect("a certificate");
        let files = [
            ("password", Self::PASSWORD.into()),
            ("cert", own.cert.pem()),
            ("key", own.signing_key.serialize_pem()),
        ];
        for (name, content) in files {
            fs::write(server.path(name), content).expect("room for a file");
            fs::set_permissions(server.path(name), fs::Permissions::from_mode(0o600))
                .expect("our own file");
        }
        for name in ["password", "cert", "key", ""].into_iter().filter(|_| is_root()) {
            chown(server.path(name), Some(NOBODY), Some(NOBODY)).expect("root may");
        }
        server.run(
            "initdb",
            &[
                "--pgdata=data",
                "--username=host",
                "--pwfile=password",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--no-sync",
            ],
        );
        server.resume();
        server
    }

    /// Its URL, with the password.
    pub fn url(&self) -> String {
        Self::url_at(self.port)
    }

    /// The same, by way of another port.
    pub fn url_at(port: u16) -> String {
        format!("postgres://host:{}@127.0.0.1:{port}/postgres", Self::PASSWORD)
    }

    /// The file with its certificate, which is for `localhost`.
    pub fn certificate(&self) -> PathBuf {
        self.path("cert")
    }

    /// As in a crash.
    pub fn stop(&self) {
        self.run("pg_ctl", &["stop", "--pgdata=data", "--mode=immediate"]);
    }

    /// Starts it again.
    pub fn resume(&self) {
        let options = format!(
            "-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c ssl=on -c ssl_cert_file=../cert \
             -c ssl_key_file=../key -c shared_preload_libraries=pg_stat_statements",
            self.port
        );
        self.run("pg_ctl", &["start", "--pgdata=data", "--log=log", "--options", &options]);
    }

    /// What a query gives, with `|` between the columns.
    pub fn sql(&self, query: &str) -> String {
        self.run(
            "psql",
            &[
                "--no-psqlrc",
                "--quiet",
                "--no-align",
                "--tuples-only",
                "--command",
                query,
                &self.url(),
            ],
        )
    }

    /// All that it holds, as statements for [`Self::sql`].
    pub fn dump(&self) -> String {
        let dump = self.run("pg_dump", &["--inserts", "--no-owner", &self.url()]);
        let is_statement =
            |line: &&str| !line.is_empty() && !line.starts_with('\\') && !line.starts_with("--");
        dump.lines().filter(is_statement).flat_map(|line| [line, "\n"]).collect()
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self
            .command(program, arguments)
            .output()
            .unwrap_or_else(|error| panic!("{program} is needed: {error}"));
        assert!(
            output.status.success(),
            "{program}: {}{}",
            String::from_utf8_lossy(&output.stderr),
            self.log()
        );
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(arguments).current_dir(self.folder.path()).stdin(Stdio::null());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl", &["stop", "--pgdata=data", "--mode=immediate"]).output();
    }
}

fn is_root() -> bool {
    fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0)
}
