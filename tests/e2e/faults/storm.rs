//! One fault after another, in a random order, while a key dies and comes back.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use clap::ValueEnum;
use serde_json::json;
use stand_ins::{Mood, Reply, Vendor};

use super::{dice, is_good_news, run_under, size};
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Fault {
    None,
    FullDisk,
    ReadOnlyRoot,
    CorruptDatabase,
    TwoAtOnce,
    ClockForward,
    ClockBack,
    SlackDownForADay,
    VendorResets,
    VendorDrips,
}

/// What the monitor should remember. A message is whether its news is good.
#[derive(Clone, Default)]
struct Memory {
    alerted: bool,
    undelivered: Vec<bool>,
}

#[test]
fn each_change_is_told_once_and_in_order_whatever_goes_wrong() {
    let (mut dice, mut world) = (dice(), World::new());
    let (mut memory, mut expected, mut working) = (Memory::default(), Vec::new(), true);
    let mut plan = Fault::value_variants().repeat(size(2, 30));
    dice.shuffle(&mut plan);
    for (step, &fault) in plan.iter().chain([&Fault::None]).enumerate() {
        working ^= dice.u8(..3) > 0;
        world.github.set(if working { Mood::Healthy } else { Mood::DeadKey });
        world.suffer(fault, dice.u64(..));

        let saved = memory.clone();
        if !matches!(fault, Fault::VendorResets | Fault::VendorDrips) && memory.alerted == working {
            memory.alerted = !working;
            memory.undelivered.push(working);
        }
        if fault != Fault::SlackDownForADay {
            expected.append(&mut memory.undelivered);
        }
        // With nowhere at all to write, a run sends what it must and remembers nothing.
        if fault == Fault::FullDisk {
            memory = saved;
        }
        let told = world.slack.posted();
        let told = Vec::from_iter(told.iter().map(|post| is_good_news(text(&post["text"]))));
        assert_eq!(
            told,
            expected,
            "after {:?}",
            &plan[step.saturating_sub(3)..plan.len().min(step + 1)]
        );
    }
    println!("{} faults, {} messages, as expected", plan.len(), expected.len());
    assert!(expected.len() > plan.len() / 4);
}

struct World {
    site: Site,
    github: Vendor,
    slack: Vendor,
    now: i64,
}

impl World {
    fn new() -> Self {
        let (mut site, github) = Site::watching("github");
        let slack = site.slack();
        site.set(json!({"max_reminders": 0, "unknown_alert_minutes": 5_000_000}));
        site.run(0);
        Self { site, github, slack, now: 0 }
    }

    fn suffer(&mut self, fault: Fault, chance: u64) {
        self.now += match fault {
            Fault::ClockForward => 30 * DAY,
            Fault::ClockBack => -30 * DAY,
            // Far enough apart for no incident to be the third in a day.
            _ => 13 * HOUR,
        };
        let Self { site, github, slack, now } = self;
        match fault {
            Fault::None | Fault::ClockForward | Fault::ClockBack => drop(site.run(*now)),
            Fault::FullDisk => {
                let limited = ["/bin/sh", "-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh"];
                assert_has(&run_under(site, &limited, *now).exits(1).stderr, &["may be repeated"]);
            }
            Fault::ReadOnlyRoot => {
                assert_has(&run_read_only(site, *now).exits(1).stderr, &["could not be saved"]);
            }
            Fault::CorruptDatabase => {
                let mut bytes = fs::read(site.path(DATABASE)).unwrap();
                match chance % 3 {
                    0 => bytes.truncate(bytes.len() / 3),
                    1 => bytes[4096..].fill(0xff),
                    _ => bytes.fill(b'x'),
                }
                site.write(DATABASE, bytes);
                assert_has(&site.run(*now).stderr, &["is corrupt"]);
            }
            Fault::TwoAtOnce => {
                for mut cycle in [(); 2].map(|()| site.start(&["run", "--now", &at(*now)])) {
                    assert!(cycle.0.wait().unwrap().success());
                }
            }
            Fault::SlackDownForADay => {
                slack.answer("chat", Reply::text(503, "").header("retry-after", "60"));
                for _ in 0..4 {
                    site.try_run(*now);
                    *now += 6 * HOUR;
                }
                slack.set(Mood::Healthy);
            }
            Fault::VendorResets => {
                let list = site.read(LIST);
                site.write(LIST, list.replace(github.url(), &resetting_server()));
                assert_eq!(site.run(*now).integration("github")["status"], "unknown");
                site.write(LIST, list);
            }
            Fault::VendorDrips => {
                github.answer("/", Reply::text(200, " ").dripping());
                site.set(json!({"probe_timeout_seconds": 0.5}));
                assert_eq!(site.run(*now).integration("github")["status"], "unknown");
                site.set(json!({"probe_timeout_seconds": null}));
            }
        }
    }
}

fn run_read_only(site: &Site, now: i64) -> Ran {
    let folder = site.path("brain/integration-health");
    let allow = |mode| {
        for path in files_under(&folder).iter().chain([&folder]) {
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
    };
    allow(0o500);
    let ran = match rustix::process::geteuid().is_root() {
        // Permissions bind the superuser only without this capability.
        true => run_under(site, &["/usr/bin/setpriv", "--bounding-set=-dac_override"], now),
        false => site.try_run(now),
    };
    allow(0o700);
    ran
}

/// Closing a connection with its request unread resets it.
fn resetting_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|peer| drop(peer.peek(&mut [0])))
    });
    url
}
