//! `--server`: the same commands, output and exit status.

use crate::service::{Service, sandbox};
use crate::support::{Finished, Process, Signal, wait_until};

/// Runs a script in which `towpath` goes through the server, and could not open the store if it tried.
fn start_remotely(service: &Service, token: &str, script: &str) -> Process {
    let url = &service.server.url;
    let setup = format!("export TOWPATH_TOKEN={token} TOWPATH_STORE=/dev/null/no TOWPATH_CONFIG=/dev/null/no");
    service.sandbox.start_sh(&format!("{setup}\n{}", script.replace("towpath ", &format!("towpath --server {url} "))))
}

fn remotely(service: &Service, script: &str) -> Finished {
    start_remotely(service, &service.alice, script).finish()
}

fn seen(finished: Finished) -> (i32, String, String) {
    (finished.code, finished.stdout.escape_ascii().to_string(), finished.stderr)
}

#[test]
fn reports_are_the_same_through_a_server() {
    let service = Service::start();
    service.sandbox.sh("towpath submit site --wait; printf '2\\nx\\n30000\\n' | towpath submit count --items - --wait");
    service.sandbox.sh("printf 'a\\377\\n' | towpath each --name bytes -- echo").ok();
    for command in [
        "jobs --json",
        "jobs --json --phase error,aborted -n 1",
        "jobs --task nothing",
        "show 2",
        "show 2 --json",
        "show 2 --item 2",
        "show bytes --json",
        "show 99",
        "show nameless",
        "items 2",
        "items 2 --state failed --json",
        "output 2",
        "output 2 --tag --stderr",
        "output 2 --json",
        "output 2 --item 2",
        "output 3",
        "results 1",
        "results 1 'deep/two words.txt'",
        "results 1 a.htm",
        "wait 1",
        "wait 2 --json",
        "pause 1",
        "resume 1",
        "load",
        "load --json",
        "terminate --session none",
        "prune --older-than 1d --json",
        "token list",
    ] {
        let script = format!("towpath {command}");
        let remote = start_remotely(&service, &service.server.admin, &script).finish();
        assert_eq!(seen(remote), seen(service.sandbox.sh(&script)), "{command}");
    }
}

#[test]
fn changes_are_the_same_through_a_server() {
    let scripts = [
        "towpath submit say text='a b' --wait",
        "towpath submit say text=a --key k --cooldown 1h --json; towpath submit say text=a --key k --wait",
        "towpath submit sya",
        "towpath submit aim dec=100",
        "towpath submit list",
        "towpath submit keep file=missing.txt",
        "seq 99999 >in.txt; towpath submit keep file=in.txt --wait && towpath results last --to out && cmp in.txt out/copy.bin",
        "printf 'a\\377\\0b\\nc\\0' | towpath submit list -0 --wait --tag",
        "printf 'Left;Right\\r\\n1;2\\r\\n' >in.csv; towpath submit pair --csv in.csv --wait",
        "towpath submit broken --wait; echo $?; towpath retry last --retries 1 --backoff 1ms; touch mended; towpath retry last",
        "towpath submit single; until towpath show last | grep -q EXECUTING; do :; done; towpath submit single; echo $?; towpath rm last; towpath rm --force last",
        "towpath submit list --range 1-50000 --delay 1h --session s; towpath items last | tail -1; towpath terminate --session s --json",
        "towpath submit list --range 1-3 --name n --wait; towpath submit list --range 1-3 --name n --wait; towpath submit list --range 1-4 --name n",
        "towpath submit gate; towpath pause last; towpath wait -q last --timeout 50ms; echo $?; touch open; towpath resume last",
        "towpath submit say text=later --after last --wait; towpath prune --all",
    ];
    let (here, there) = (Service::start(), Service::start());
    for script in scripts {
        let remote = start_remotely(&there, &there.server.admin, script).finish();
        assert_eq!(seen(remote), seen(here.sandbox.sh(script)), "{script}");
    }
}

#[test]
fn what_a_token_does_not_allow_exits_with_77() {
    let service = Service::start();
    for command in
        ["submit say text=a --priority 5", "nodes", "token list", "run -- true", "run --detach -- true", "work"]
    {
        remotely(&service, &format!("towpath {command}")).exits(77);
    }
    start_remotely(&service, "wrong", "towpath jobs").finish().exits(77).says("unknown");
    start_remotely(&service, "", "towpath submit open").finish().exits(77).says("TOWPATH_TOKEN");
    assert!(service.all_ids().is_empty());
}

#[test]
fn last_is_each_owners_own_and_not_the_local_users() {
    let service = Service::start();
    service.sandbox.run("submit say text=local --wait").ok();
    remotely(&service, "towpath submit say text=alice --wait").ok();
    start_remotely(&service, &service.server.admin, "towpath submit say text=root").finish().ok();
    assert_eq!(remotely(&service, "towpath output last").ok(), "alice\n");
    assert_eq!(service.sandbox.run("output last").ok(), "local\n");
}

#[test]
fn a_waiting_command_sits_out_a_restart_of_the_server() {
    let mut service = Service::start();
    let submit = start_remotely(&service, &service.alice, "exec towpath submit gate --wait");
    service.sandbox.wait_for_phase("1", "EXECUTING");
    service.sandbox.sh("towpath pause 1").ok();
    let wait = start_remotely(&service, &service.alice, "exec towpath wait 1");
    wait_until("the wait has begun", || wait.stderr().contains("suspended"));
    service = service.restart();
    service.sandbox.sh("touch open; towpath resume --detach 1").ok();
    assert_eq!(submit.finish().ok(), "through\n");
    wait.finish().ok();
}

#[test]
fn an_interrupted_submission_leaves_no_job() {
    let service = Service::start();
    let mut submit = start_remotely(&service, &service.alice, "exec towpath submit list --items -");
    submit.send("a\n");
    service.sandbox.wait_for_phase("1", "PENDING");
    submit.send("b\n");
    service.sandbox.wait_for_job("1", |job| job["items"]["total"] == 2);
    submit.signal(Signal::INT);
    submit.wait().exits(130).says("nothing was submitted");
    assert!(service.all_ids().is_empty());
}

#[test]
fn a_wrong_address_is_said_at_once() {
    let service = Service::start();
    let url = &service.server.url;
    let run = |arguments: String| service.sandbox.sh(&format!("TOWPATH_TOKEN=x towpath {arguments}"));
    run(format!("--server {} jobs", service.server.address())).exits(2).says("URL");
    run(format!("--server {} output 1", url.replace("http", "https"))).exits(1).says("cannot reach");
    sandbox("").run(&format!("serve --listen {}", service.server.address())).exits(2).says("cannot listen");
}
