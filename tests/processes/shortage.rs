//! A machine's shortage is never an item's failure.

use crate::support::{Process, Sandbox, wait_until};
use crate::{items, with_task};
use rustix::process::{Resource, getuid};

#[test]
fn shortage_of_descriptors_slows_the_job_and_fails_nothing() {
    let sandbox = with_task("sleep 0.2; echo $1");
    let run = sandbox.sh("ulimit -n 70; towpath each -k -j 40 --range 1-60 --max-errors 0 -- ./task");
    assert_eq!(run.says("not charged").ok(), sandbox.sh("seq 60").ok());
    assert!(items(&sandbox).iter().all(|item| item["state"] == "done"));
}

#[test]
fn low_soft_limit_on_descriptors_is_raised_for_the_node_and_not_for_its_children() {
    let sandbox = with_task("sleep 0.5; ulimit -Sn");
    let run = sandbox.sh("ulimit -Sn 70; towpath each -j 40 --range 1-40 -- ./task");
    assert!(!run.stderr.contains("not charged"), "{}", run.stderr);
    assert_eq!(run.ok(), "70\n".repeat(40));
}

#[test]
fn shortage_of_processes_is_waited_out() {
    let sandbox = Sandbox::new();
    // The limit does not bind root, so root runs a copy of the binary as an ordinary user.
    let demote = if getuid().is_root() { "setpriv --reuid 65534 --regid 65534 --clear-groups" } else { "" };
    sandbox.sh("cp \"$(command -v towpath)\" .; chmod 755 ..; chmod 777 .").ok();
    let mut node =
        sandbox.start_sh(&format!("exec {demote} ./towpath --store store.db each -k -j1 --max-errors 0 -- echo"));
    node.send("one\n");
    wait_until("the first item is done", || node.stdout() == "one\n");
    let limit =
        |node: &Process, soft: &str| sandbox.sh(&format!("{demote} prlimit --pid {} --nproc={soft}:", node.id())).ok();
    let before = rustix::process::getrlimit(Resource::Nproc).current;
    limit(&node, "1");
    node.send("two\n");
    wait_until("it warns", || node.stderr().contains("not charged"));
    limit(&node, &before.map_or("unlimited".into(), |count| count.to_string()));
    assert_eq!(node.finish().ok(), "one\ntwo\n");
}
