//! A shortage of descriptors or processes is never an item's failure, and never a panic.

use crate::hear;
use crate::support::postgres::{service, sql};
use crate::support::{Process, Sandbox, is_alive, wait_for, wait_until};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, getuid, prlimit};
use std::{thread::sleep, time::Duration};

/// Until it is dropped, the process can open nothing.
struct Drought(Pid, Rlimit);

impl Drought {
    fn strike(process: &Process) -> Self {
        let pid = Pid::from_raw(process.id() as i32).unwrap();
        // These few are all in use, and `poll` refuses to watch more than the limit.
        let few = Rlimit { current: Some(5), ..getrlimit(Resource::Nofile) };
        Self(pid, prlimit(Some(pid), Resource::Nofile, few).unwrap())
    }
}

impl Drop for Drought {
    fn drop(&mut self) {
        let _ = prlimit(Some(self.0), Resource::Nofile, self.1);
    }
}

/// Long enough for a process that would give up to have done so.
const A_WHILE: Duration = Duration::from_millis(700);

#[test]
fn shortage_of_descriptors_slows_the_job_and_fails_nothing() {
    let sandbox = Sandbox::new();
    let each = "towpath each -k -j 40 --range 10001-10060 --max-errors 0 --shell -- 'sleep 0.2; seq {}'";
    let run = sandbox.sh(&format!("ulimit -n 70; {each}"));
    assert!(run.says("not charged").ok() == sandbox.sh("seq 10001 10060 | xargs -n1 seq").ok());
}

#[test]
fn low_soft_limit_on_descriptors_is_raised_for_the_node_and_not_for_its_children() {
    let sandbox = Sandbox::new();
    let run = sandbox.sh("ulimit -Sn 70; towpath each -j 40 --range 1-40 --shell -- 'sleep 0.5; : {}; ulimit -Sn'");
    assert!(!run.stderr.contains("not charged"), "{}", run.stderr);
    assert_eq!(run.ok(), "70\n".repeat(40));
}

#[test]
fn reader_of_rows_and_result_files_waits_for_a_descriptor() {
    let sandbox = Sandbox::new();
    sandbox
        .pipe("1\n99999\n", "each --detach --shell -- 'until [ {} = 1 -o -e go ]; do sleep 0.05; done; seq {}'")
        .ok();
    let _node = sandbox.start("work");
    let reader = sandbox.start("output 1 --follow");
    wait_until("it follows", || reader.stdout() == "1\n");
    let drought = Drought::strike(&reader);
    sandbox.write("go", "");
    sandbox.wait_for_phase("1", "COMPLETED");
    sleep(A_WHILE);
    drop(drought);
    assert!(reader.finish().ok() == sandbox.sh("seq 1; seq 99999").ok());
}

#[test]
fn too_few_descriptors_to_start_with_are_named() {
    let sandbox = Sandbox::new();
    for limit in 5..=16 {
        let jobs = sandbox.start_sh(&format!("ulimit -n {limit}; exec towpath jobs"));
        let said = wait_for("it has spoken", || Some(jobs.stderr() + &jobs.stdout()).filter(|it| it.ends_with('\n')));
        assert!(
            ["no such jobs", "Too many open files", "ulimit -n"].iter().any(|it| said.contains(it)),
            "{limit}: {said}"
        );
    }
}

/// Starts `each` with this script for its second item, and strikes once that has written `ran`.
fn second_item_in_drought(sandbox: &Sandbox, options: &str, script: &str) -> (Process, Drought) {
    sandbox.write("second", script);
    let run =
        sandbox.start(&format!("each -j1 --range 1-2 {options} --shell -- '[ {{}} = 1 ] || . ./second; echo {{}}'"));
    wait_until("the run is under way", || run.stdout() == "1\n" && sandbox.read("ran").ends_with('\n'));
    let drought = Drought::strike(&run);
    (run, drought)
}

#[test]
fn on_error_command_is_waited_for_and_not_overruled() {
    let sandbox = Sandbox::new();
    let script = "echo > ran; until [ -e go ]; do sleep 0.05; done; [ $TOWPATH_ATTEMPT = 2 ] || exit 1";
    sandbox.write("again", r#"{"kill_item":false}"#);
    let (run, drought) = second_item_in_drought(&sandbox, "--backoff 1ms --on-error 'cat again'", script);
    sandbox.write("go", "");
    hear(&run, "the --on-error command will be tried again");
    drop(drought);
    assert_eq!(run.finish().ok(), "1\n2\n");
}

#[test]
fn abort_without_a_descriptor_still_reaches_a_process_that_left_its_group() {
    let sandbox = Sandbox::new();
    let (run, drought) =
        second_item_in_drought(&sandbox, "", "timeout 100 sh -c 'echo $$ > ran; exec sleep 100' & wait");
    sandbox.run("abort 1").ok();
    sleep(A_WHILE);
    drop(drought);
    run.finish().exits(3);
    assert!(!is_alive(sandbox.read("ran").trim().parse().unwrap()));
}

/// The limit on processes does not bind root, so root runs a copy of the binary as an ordinary user.
fn ordinary_user(sandbox: &Sandbox) -> &'static str {
    sandbox.sh("cp \"$(command -v towpath)\" .; chmod 755 ..; chmod 777 .").ok();
    demotion()
}

fn demotion() -> &'static str {
    if getuid().is_root() { "setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" }
}

fn limit_processes(sandbox: &Sandbox, process: &Process, most: Option<u64>) {
    let most = most.map_or("unlimited".into(), |count| count.to_string());
    sandbox.sh(&format!("{} prlimit --pid {} --nproc={most}:", demotion(), process.id())).ok();
}

#[test]
fn shortage_of_processes_is_named_at_the_start_and_waited_out_later() {
    let sandbox = Sandbox::on_sqlite();
    let (user, towpath) = (ordinary_user(&sandbox), "./towpath --store store.db");
    for command in ["jobs", "serve --listen 127.0.0.1:0"] {
        sandbox.sh(&format!("{user} prlimit --nproc=1 {towpath} {command}")).exits(1).says("ulimit -u");
    }

    let mut node = sandbox.start_sh(&format!("exec {user} {towpath} each -k -j1 --max-errors 0 -- echo"));
    node.send("one\n");
    wait_until("the first item is done", || node.stdout() == "one\n");
    limit_processes(&sandbox, &node, Some(1));
    node.send("two\n");
    hear(&node, "not charged");
    limit_processes(&sandbox, &node, getrlimit(Resource::Nproc).current);
    assert_eq!(node.finish().ok(), "one\ntwo\n");
}

#[test]
fn process_that_has_long_been_idle_needs_no_new_thread() {
    let sandbox = Sandbox::on_sqlite();
    let (user, towpath) = (ordinary_user(&sandbox), "./towpath --store store.db");
    sandbox.sh(&format!("{user} {towpath} run --detach -- echo done")).ok();
    let waiter = sandbox.start_sh(&format!("exec {user} {towpath} output 1 --follow"));
    // Longer than the ten seconds after which tokio retires an idle thread.
    sleep(Duration::from_secs(11));
    limit_processes(&sandbox, &waiter, Some(1));
    sandbox.sh(&format!("{user} {towpath} work --until-idle")).ok();
    assert_eq!(waiter.finish().ok(), "done\n");
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn node_that_has_no_thread_to_look_up_its_server_by_waits_for_one() {
    let sandbox = Sandbox::on_postgres(&service("POSTGRES_URL"));
    let (user, store) = (ordinary_user(&sandbox), sandbox.store().replace("127.0.0.1", "localhost"));
    let mut node = sandbox.start_sh(&format!("exec {user} ./towpath --store {store} each -k -j1 -- echo"));
    node.send("one\n");
    wait_until("the first item is done", || node.stdout() == "one\n");
    limit_processes(&sandbox, &node, Some(1));
    let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    sql(sandbox.store(), &format!("SELECT pg_terminate_backend(pid) FROM {others}"));
    hear(&node, "ulimit -u");
    limit_processes(&sandbox, &node, getrlimit(Resource::Nproc).current);
    node.send("two\n");
    assert_eq!(node.finish().ok(), "one\ntwo\n");
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn node_that_is_a_containers_first_process_leaves_no_zombies() {
    let sandbox = Sandbox::on_sqlite();
    let script = r#": {}; cat /proc/[0-9]*/stat | grep -c ") Z "; sleep 100 > /dev/null 2>&1 &"#;
    let each = format!("towpath each -j1 --range 1-3 --shell -- '{script}'");
    assert_eq!(
        sandbox.sh(&format!("unshare --map-root-user --pid --kill-child --mount-proc {each}")).ok(),
        "0\n0\n0\n"
    );
}
