//! A temporary root, and the real binary run on it with a cleared environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stand_ins::{KEY, TYPES, Vendor};
use tempfile::TempDir;

pub(crate) const HOST: &str = env!("CARGO_BIN_EXE_host");
pub(crate) const SETTINGS: &str = "brain/integration-health/health-config.json";
pub(crate) const LIST: &str = "brain/org/integrations/connected-integrations.json";
pub(crate) const ADMIN: &str = "brain/admin/config.json";
pub(crate) const DATABASE: &str = "brain/integration-health/host.db";
pub(crate) const HEALTH: &str = "brain/integration-health/health-state.json";

pub(crate) const HOUR: i64 = 60;
pub(crate) const DAY: i64 = 24 * HOUR;

/// The time so many minutes after midnight on Monday 4 May 2026, UTC.
pub(crate) fn at(minutes: i64) -> String {
    let time = chrono::DateTime::from_timestamp(1_777_852_800 + 60 * minutes, 0).unwrap();
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

pub(crate) struct Site {
    home: TempDir,
    pub(crate) environment: BTreeMap<String, String>,
    settings: Value,
    list: Vec<Value>,
}

impl Site {
    pub(crate) fn new() -> Self {
        let home = TempDir::new().unwrap();
        let folder = |name| {
            fs::create_dir(home.path().join(name)).unwrap();
            home.path().join(name).display().to_string()
        };
        let environment = [
            ("HOST_ROOT", folder("root")),
            ("TMPDIR", folder("tmp")),
            ("PATH", folder("bin")),
            ("HOST_SYSROOT", folder("machine")),
            ("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR").into()),
        ];
        let environment =
            environment.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { home, environment, settings: json!({}), list: Vec::new() }
    }

    /// A site that watches one vendor, under its type's name.
    pub(crate) fn watching(kind: &'static str) -> (Self, Vendor) {
        let mut site = Self::new();
        let vendor = site.watch(kind, json!({}));
        (site, vendor)
    }

    /// Starts a vendor, gives the site its key, and lists it with any extra fields.
    pub(crate) fn watch(&mut self, kind: &'static str, extra: Value) -> Vendor {
        let vendor = Vendor::start(kind);
        self.secret(secret_of(kind), KEY);
        self.list(merged(json!({"id": kind, "type": kind, "base_url": vendor.url()}), extra));
        vendor
    }

    pub(crate) fn list(&mut self, entry: Value) {
        // With no settings at all, this machine's own disk would be a subject too.
        self.set(json!({}));
        self.list.push(entry);
        self.write(LIST, json!({"integrations": self.list}).to_string());
    }

    /// Starts a Slack that alerts are posted to.
    pub(crate) fn slack(&mut self) -> Vendor {
        let slack = Vendor::start("slack");
        self.alert_to(slack.url());
        slack
    }

    pub(crate) fn alert_to(&mut self, url: &str) {
        self.secret("ALERT_KEY", KEY);
        self.set(json!({"slack": {"base_url": url, "secret": "ALERT_KEY"}}));
        self.write(ADMIN, r#"{"admin_slack_channel": "C0ADMIN", "admin_slack_ids": ["U0ADMIN"]}"#);
    }

    pub(crate) fn set(&mut self, settings: Value) {
        self.settings = merged(self.settings.take(), settings);
        self.write(SETTINGS, self.settings.to_string());
    }

    pub(crate) fn secret(&self, name: &str, value: &str) {
        self.write(&format!("secrets/{name}"), format!("{value}\n"));
    }

    pub(crate) fn variable(&mut self, name: &str, value: impl AsRef<Path>) {
        self.environment.insert(name.into(), value.as_ref().display().to_string());
    }

    /// A path under the root. `..` leads to the site's other folders.
    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        match relative.strip_prefix("../") {
            Some(beside) => self.home.path().join(beside),
            None => self.home.path().join("root").join(relative),
        }
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub(crate) fn read_json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    pub(crate) fn remove(&self, relative: &str) {
        fs::remove_file(self.path(relative)).unwrap();
    }

    /// Every file of the site, by its path.
    pub(crate) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        files_under(self.home.path())
            .into_iter()
            .map(|path| (path.clone(), fs::read(path).unwrap()))
            .collect()
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.environment)
            .current_dir(self.home.path())
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn host(&self, arguments: &[&str]) -> Ran {
        self.command(HOST).args(arguments).output().unwrap().into()
    }

    /// Installs and approves a component.
    #[track_caller]
    pub(crate) fn add_component(&self, wasm: &[u8]) -> Ran {
        self.write("../new.wasm", wasm);
        self.host(&["probes", "add", "new.wasm", "--yes"]).exits(0)
    }

    /// Starts a command that is killed if it outlives the result.
    pub(crate) fn start(&self, arguments: &[&str]) -> Running {
        Running(self.command(HOST).args(arguments).stdout(Stdio::null()).spawn().unwrap())
    }

    /// Runs a cycle at a time, as [`at`] counts it, whatever its exit status.
    pub(crate) fn try_run(&self, minutes: i64) -> Ran {
        self.host(&["run", "--json", "--now", &at(minutes)])
    }

    /// Runs a cycle that must complete.
    #[track_caller]
    pub(crate) fn run(&self, minutes: i64) -> Ran {
        self.try_run(minutes).exits(0)
    }
}

pub(crate) struct Running(pub(crate) std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Waits for something that another process brings about. The limit only ends a failed test.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < give_up, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub(crate) fn integration(&self, id: &str) -> Value {
        self.json()["integrations"][id].take()
    }

    /// An integration's status and its five layers', such as `broken: pass fail skipped …`.
    pub(crate) fn layers(&self, id: &str) -> String {
        let health = self.integration(id);
        let layers = health["layers"].as_array().unwrap().iter();
        let layers: Vec<_> = layers.map(|layer| text(&layer["status"])).collect();
        format!("{}: {}", text(&health["status"]), layers.join(" "))
    }

    /// Each message as its kind and subjects, such as `first integration:github`.
    pub(crate) fn alerts(&self) -> Vec<String> {
        let describe = |alert: &Value| {
            let subjects: Vec<_> = alert["subjects"].as_array().unwrap().iter().map(text).collect();
            format!("{} {}", text(&alert["kind"]), subjects.join(" "))
        };
        self.json()["alerts"].as_array().unwrap().iter().map(describe).collect()
    }
}

/// No messages, for comparing with [`Ran::alerts`].
pub(crate) const SILENCE: [&str; 0] = [];

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub(crate) fn assert_has(haystack: &str, needles: &[&str]) {
    for needle in needles {
        assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}");
    }
}

/// Fails if a message uses the words that only engineers know.
#[track_caller]
pub(crate) fn assert_plain_words(message: &str) {
    let jargon = [
        "degraded",
        "broken",
        "scope",
        "token",
        "endpoint",
        "credential",
        " l1",
        " l2",
        " l3",
        " l4",
        " l5",
    ];
    assert!(!jargon.iter().any(|word| message.to_lowercase().contains(word)), "{message}");
}

pub(crate) fn secret_of(kind: &str) -> &'static str {
    TYPES.iter().find(|(known, _)| *known == kind).unwrap().1
}

pub(crate) fn merged(mut object: Value, extra: Value) -> Value {
    object.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    object
}

pub(crate) fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The misbehaving probe, with another id or temperament written into it.
pub(crate) fn rogue(identity: &str) -> Vec<u8> {
    let mut wasm = include_bytes!("../components/built/rogue.wasm").to_vec();
    let at = memchr::memmem::find(&wasm, b"rogue modest____").unwrap();
    wasm[at..at + 32].copy_from_slice(format!("{identity:_<32}").as_bytes());
    wasm
}

/// HMAC-SHA256 in hexadecimal.
pub(crate) fn hmac(key: &str, text: &str) -> String {
    use hmac::Mac;
    let mac = hmac::Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap();
    format!("{:x}", mac.chain_update(text).finalize().into_bytes())
}

/// The real time, so many seconds from now, as epoch seconds.
pub(crate) fn epoch(seconds: i64) -> i64 {
    chrono::Utc::now().timestamp() + seconds
}

/// The text of the last message that Slack accepted.
pub(crate) fn last_post(slack: &Vendor) -> String {
    text(&slack.posted().last().expect("nothing was posted")["text"]).into()
}
