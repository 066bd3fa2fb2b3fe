//! `host exec` keeps the end of a job's output, and passes all of it on as it is.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::harness::{DATABASE, HOST, Site, assert_has, files_under, text, wait_until};
use crate::routine_site::job;

fn site() -> Site {
    let site = Site::new();
    site.routines(&[job("a", "@daily", json!({}))]);
    site
}

fn exec(site: &Site, script: &str) -> Command {
    let mut command = site.command(HOST);
    command.args(["exec", "a", "--", "/bin/sh", "-c", &format!("PATH=/usr/bin:/bin; {script}")]);
    command
}

fn kept(site: &Site) -> String {
    text(&site.runs("a")[0]["output"]).into()
}

#[test]
fn every_byte_is_passed_on_and_the_last_16_kib_are_kept() {
    let site = site();
    let bytes = Vec::from_iter((0..3_000_000_u32).map(|n| (n % 251) as u8));
    site.write("../data", &bytes);
    let output = exec(&site, "cat data; seq 9000").output().unwrap();
    assert!(
        output.stdout.starts_with(&bytes)
            && output.stdout.ends_with(b"\n9000\n")
            && output.stderr.is_empty()
    );
    assert_eq!((kept(&site).len(), kept(&site).ends_with("8999\n9000\n")), (16 * 1024, true));
}

#[test]
fn output_that_goes_to_one_place_keeps_its_order() {
    let site = site();
    let (mut reader, writer) = std::io::pipe().unwrap();
    let script = "for n in $(seq 200); do echo out$n; echo err$n >&2; done";
    exec(&site, script).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    let mut passed = String::new();
    reader.read_to_string(&mut passed).unwrap();
    assert_eq!(passed, String::from_iter((1..=200).map(|n| format!("out{n}\nerr{n}\n"))));
    assert_eq!(kept(&site), passed);
}

#[test]
fn a_job_writes_to_its_own_file_and_what_is_thrown_away_is_still_kept() {
    let site = site();
    site.write("../log", "an earlier run\n");
    let log = File::options().append(true).open(site.path("../log")).unwrap();
    exec(&site, "[ -f /dev/stdout ] && echo a file; echo lost >&2")
        .stdout(log)
        .stderr(Stdio::null())
        .status()
        .unwrap();
    assert_eq!(
        (site.read("../log"), kept(&site)),
        ("an earlier run\na file\n".into(), "a file\nlost\n".into())
    );

    let full = File::options().write(true).open("/dev/full").unwrap();
    assert!(
        !exec(&site, "echo dump").stdout(full).stderr(Stdio::null()).status().unwrap().success()
    );
}

#[test]
fn a_terminal_is_left_alone() {
    let site = site();
    let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    let status = exec(&site, "[ -t 1 ] && [ -t 2 ]")
        .stdout(terminal.try_clone().unwrap())
        .stderr(terminal)
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn a_job_learns_that_its_reader_has_gone() {
    let site = site();
    let mut running = exec(&site, "exec yes").stdout(Stdio::piped()).spawn().unwrap();
    running.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(running.wait().unwrap().code(), Some(128 + 13));
}

#[test]
fn a_daemon_that_is_left_behind_neither_holds_it_up_nor_loses_its_pipe() {
    let site = site();
    let daemon = "(for _ in $(seq 2400); do [ -e go ] && break; sleep 0.05; done; echo later; touch survived) & echo started";
    let mut running =
        exec(&site, daemon).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = running.stdout.take().unwrap();
    wait_until("it has ended", || running.try_wait().unwrap().is_some());
    assert_eq!((kept(&site), site.path("../survived").exists()), ("started\n".into(), false));

    site.write("../go", "");
    let mut passed = String::new();
    output.read_to_string(&mut passed).unwrap();
    assert_eq!((passed.as_str(), site.path("../survived").exists()), ("started\nlater\n", true));
}

#[test]
fn what_is_kept_is_scrubbed_and_private() {
    let mut site = site();
    site.secret("VAULT", "the-roots-own-secret");
    site.variable("JOB_TOKEN", "the-jobs-own-secret");
    let script = r"printf '\033[31mfailed\033[0m\n'; cat root/secrets/VAULT; echo $JOB_TOKEN postgres://me:hunter22@db/x";
    let passed = String::from_utf8(exec(&site, script).output().unwrap().stdout).unwrap();
    assert_has(&passed, &["\x1b[31m", "the-roots-own-secret", "the-jobs-own-secret", "hunter22"]);

    let holders = || {
        let files = files_under(&site.path("brain"))
            .into_iter()
            .map(|file| (fs::read(&file).unwrap(), file));
        let mut holders = Vec::new();
        for (content, file) in files {
            let content = String::from_utf8_lossy(&content);
            assert!(!content.contains("own-secret") && !content.contains("hunter22"), "{file:?}");
            holders.extend(
                content
                    .contains("postgres://")
                    .then(|| file.metadata().unwrap().permissions().mode() & 0o777),
            );
        }
        holders
    };
    assert_eq!(holders(), [0o600]);
    site.host(&["run"]).exits(0);
    assert_eq!(
        (holders(), site.path(DATABASE).metadata().unwrap().permissions().mode() & 0o777),
        (vec![0o600], 0o600)
    );
    assert!(kept(&site).starts_with("failed\n"));
}

#[test]
fn a_signal_ends_it_even_if_its_reader_has_stalled() {
    let site = site();
    let mut running = exec(&site, "head -c 100000 /dev/zero; touch full; exec yes")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let _unread = running.stdout.take();
    wait_until("its pipe is full", || site.path("../full").exists());
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&running),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    wait_until("it has ended", || running.try_wait().unwrap().is_some());
    assert_eq!(site.runs("a")[0]["error"], "ended by signal 15");
}
