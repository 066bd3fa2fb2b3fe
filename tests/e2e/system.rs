//! The system's other checks, its score, and the queue.

use serde_json::json;
use stand_ins::{ClosedPort, KEY, Mood, Reply, Server, Vendor};

use crate::harness::*;
use crate::system_site::*;

const ANSWERS: &str = r#"echo starting; read -r _; echo '{"id":1,"result":{"protocolVersion":"2025-11-25"}}'
    read -r _; read -r _; echo '{"method":"notifications/message"}'; echo '{"id":2,"result":{"tools":[{"name":"'$TOOL'"}]}}'"#;

#[test]
fn with_no_settings_only_the_disk_is_reported_and_a_tenant_gets_nothing() {
    let mut site = Site::new();
    assert_has(&site.host(&["run"]).exits(0).stdout, &["System (", "Disk:", "free"]);
    assert!(!site.path("Vault").exists());

    site.set(json!({"system": worker("", json!({}))}));
    site.write("../policy.toml", "");
    let as_tenant = |command: &[&str]| {
        site.host(&[&["--policy", "policy.toml", "--state", "state"], command].concat())
    };
    assert_has(&as_tenant(&["run"]).exits(0).stderr, &["trusted roots only"]);
    as_tenant(&["queue", "add", "--needs", "github", "--", "true"]).exits(2);
    assert!(!site.path("starts").exists() && !site.path("Vault").exists());
}

#[test]
fn a_low_disk_clears_only_old_files_in_the_listed_folders_and_then_alerts() {
    let machine = Machine::new(json!({"min_free_percent": 100, "clean": ["scratch", "."]}));
    for file in ["scratch/deep/old", "scratch/new", "kept/old"] {
        machine.write(file, "");
        let old = std::time::SystemTime::now()
            - std::time::Duration::from_hours(if file.ends_with("old") { 25 } else { 23 });
        std::fs::File::open(machine.path(file)).unwrap().set_modified(old).unwrap();
    }
    std::os::unix::fs::symlink(machine.path("kept"), machine.path("scratch/link")).unwrap();
    let ran = machine.run(0);
    assert_has(text(&ran.json()["alerts"][0]["text"]), &["Disk is low on room", "of its space"]);
    assert!(machine.path("scratch/deep/old").exists(), "nothing is deleted under --now");
    machine.host(&["run"]).exits(0);
    assert_eq!(
        ["scratch/deep/old", "scratch/new", "kept/old"].map(|file| machine.path(file).exists()),
        [false, true, true]
    );
}

#[test]
fn a_vault_that_cannot_be_written_is_reported_and_stops_nothing() {
    let machine = Machine::new(json!({"vault": "blocked"}));
    machine.write("blocked", "");
    let ran = machine.run(0);
    assert_eq!(
        (ran.alerts(), &ran.json()["system"]["score"]),
        (vec!["first system:logs".into(), "first system:vault".into()], &json!(50))
    );
    assert_eq!(machine.host(&["system", "status", "--json"]).json()["score"], 50);
}

#[test]
fn one_message_covers_a_network_outage_while_local_checks_go_on() {
    let (web, other) = (ClosedPort::default(), ClosedPort::default());
    let mut machine = Machine::new(
        json!({"network": [web.url(), other.url().replace("http://", "")], "logs": "app.log"}),
    );
    machine.0.secret("GITHUB_TOKEN", KEY);
    machine.0.list(json!({"id": "github", "base_url": web.url()}));
    machine.write("app.log", "connection refused\n");
    assert_eq!(machine.run(0).alerts(), ["first system:network"]);
    machine.write("app.log", "CRITICAL the ledger does not add up\n");
    assert_eq!(machine.run(3 * HOUR).alerts(), ["first error:CRITICAL@app.log"]);

    let _github = Vendor::start_on(web, "github");
    assert_eq!(machine.run(4 * HOUR).json()["system"]["score"], 83);
    let _other = Server::start_on(other, |_| Reply::text(200, ""));
    assert_eq!(machine.run(4 * HOUR + 1).alerts(), ["restored system:network"]);
}

#[test]
fn mcp_servers_are_spoken_to_from_the_settings_and_from_an_agents_own_file() {
    let motion = Vendor::start("motion");
    let machine = Machine::new(json!({"mcp_servers": [
        {"name": "mail", "command": noted(ANSWERS), "env": {"TOOL": "send"}, "expected_tools": ["send", "draft"]},
        {"file": "mcp.json"},
    ]}));
    machine.secret("MOTION", KEY);
    let servers = json!({"mcpServers": {
        "files": {"command": "/bin/sh", "args": ["-c", ANSWERS], "env": {"TOOL": "${UNSET:-read}"}},
        "crashes": {"command": "/bin/sh", "args": ["-c", "echo \"bad key $KEY\" >&2"], "env": {"KEY": "${MOTION}"}},
        "off": {"command": "nothing", "disabled": true},
        "web": {"type": "http", "url": format!("{}/mcp", motion.url()), "headers": {"Authorization": "Bearer ${MOTION}"}},
    }});
    machine.write("mcp.json", servers.to_string());
    let ran = machine.run(0);
    let statuses = ["mail", "files", "crashes", "off", "web"]
        .map(|name| ran.check(&format!("mcp:{name}"))["status"].take());
    assert_eq!(json!(statuses), json!(["degraded", "healthy", "broken", null, "healthy"]));
    assert_has(
        &ran.stdout,
        &["no longer offers draft", "ended without answering, saying: bad key"],
    );
    assert!(!ran.stdout.contains(KEY));

    machine.write("mcp.json", "{");
    let ran = machine.try_run(1).exits(1);
    assert_eq!(
        (ran.alerts(), &ran.check("mcp:crashes")["status"]),
        (vec!["notice monitor:system".into()], &json!("unknown"))
    );
}

#[test]
fn a_wrapper_whose_child_never_answers_times_out_twenty_times_and_leaves_nothing() {
    let wrapper = "setsid sh -c 'trap \"\" TERM HUP; echo $$ >>starts; exec sleep 600' & wait";
    let machine = Machine::new(
        json!({"mcp_servers": [{"name": "stuck", "command": noted(wrapper), "timeout_seconds": 0.2}]}),
    );
    for minute in 0..20 {
        assert_eq!(
            machine.run(minute).check("mcp:stuck")["reason"],
            "It did not answer within 0.2 s."
        );
    }
    assert!(machine.starts().len() > 20);
    wait_until("none is left", || machine.alive().is_empty());
}

#[test]
fn a_critical_score_gets_its_own_alert_and_note() {
    let mut machine = Machine::new(json!({}));
    machine.system(json!({"processes": worker("exit 1", json!({}))["processes"], "mcp_servers": [{"name": "gone", "command": ["gone"]}]}));
    assert_eq!(
        machine.run(0).alerts(),
        ["first mcp:gone", "first process:worker", "first system:score"]
    );
    assert_eq!(machine.run(1).json()["system"]["band"], "critical");
    assert_eq!(machine.escalations().len(), 2);
    machine.system(json!({}));
    assert_has(
        &machine.run(2).alerts().join(","),
        &["restored system:score", "notice process:worker"],
    );
}

#[test]
fn queued_work_runs_once_and_in_order_when_its_integration_is_healthy() {
    let (mut site, github) = Site::watching("github");
    let _notion = site.watch("notion", json!({}));
    let add = |needs, script: &str| {
        site.host(&["queue", "add", "--needs", needs, "--", "/bin/sh", "-c", script])
    };
    add("gitlab", "").exits(2);
    for (needs, script) in [
        ("github", "echo 1 >>done"),
        ("github", "echo no; exit 4"),
        ("github", "echo 3 >>done"),
        ("Notion", "echo '$(4)' >>done"),
    ] {
        add(needs, script).exits(0);
    }
    github.set(Mood::DeadKey);
    site.run(0);
    assert_eq!(site.read("../done"), "$(4)\n");

    github.set(Mood::Healthy);
    let alerts: Vec<_> = (1..=5).flat_map(|minute| site.run(minute).alerts()).collect();
    assert_eq!(alerts, ["restored integration:github", "notice monitor:queue:2"]);
    assert_has(
        &site.host(&["queue", "list"]).stdout,
        &["2  needs github", "tried 3 times; it ended with exit status 4: no", "3  needs"],
    );
    site.host(&["queue", "drop", "2"]).exits(0);
    site.run(6);
    assert_eq!(site.read("../done"), "$(4)\n1\n3\n");
    assert_has(&add("github", "").stdout, &["Job 5 "]);
}

#[test]
fn a_queued_job_that_outlives_a_killed_cycle_is_not_run_beside_itself() {
    let mut machine = Machine::new(json!({}));
    let _github = machine.0.watch("github", json!({}));
    let script = "echo $$ >>root/starts; [ -e root/quick ] || exec /bin/sleep 600";
    machine.host(&["queue", "add", "--needs", "github", "--", "/bin/sh", "-c", script]).exits(0);
    let cycle = machine.start(&["run"]);
    wait_until("the job has started", || machine.starts().len() == 1);
    drop(cycle);
    machine.write("quick", "");
    machine.run(0);
    assert_has(&machine.host(&["queue", "list"]).stdout, &["(running)"]);
    machine.kill_latest();
    machine.run(1);
    assert_eq!(machine.starts().len(), 2);
}

#[test]
fn a_check_that_is_removed_while_it_fails_stops_counting_as_downtime() {
    let closed = stand_ins::ClosedPort::default();
    let mut machine = Machine::new(json!({"network": closed.url()}));
    machine.run(0);
    machine.system(json!({}));
    _ = [25, 100].map(|minutes| machine.run(minutes));
    assert_eq!(machine.host(&["audit", "report", "--json"]).json()["uptime"], 0.75);
}

#[test]
fn the_monitors_own_folders_are_never_cleaned() {
    let own =
        ["secrets/deep", "probes", ".agents", "brain/org/routine-executions/job", "Vault/Logs"];
    let listed = own.into_iter().chain(["link", "scratch"]);
    let listed = Vec::from_iter(listed.map(|path| json!({"path": path, "older_than_days": 0})));
    let machine = Machine::new(json!({"min_free_percent": 100, "clean": listed}));
    let file = |folder| format!("{folder}/old");
    own.into_iter().chain(["scratch"]).for_each(|folder| machine.write(&file(folder), ""));
    std::os::unix::fs::symlink(machine.path("secrets"), machine.path("link")).unwrap();
    let ran = machine.host(&["run"]).exits(0);
    assert_eq!(ran.stderr.matches("is not cleaned").count(), own.len() + 1);
    assert_eq!(own.map(|folder| machine.path(&file(folder)).exists()), [true; 5]);
    assert!(!machine.path("scratch/old").exists());
}
