//! The `--on-error` command.

use crate::support::{Finished, Sandbox, Signal, is_alive};
use crate::{pids, with_task};
use serde_json::{Value, json};

fn ruled_by(handler: &str) -> (Sandbox, Finished) {
    let sandbox = with_task("[ $TOWPATH_ATTEMPT = 2 ] || { echo bad >&2; exit 4; }");
    let handler = shlex::try_quote(handler).unwrap();
    let run = sandbox.pipe("a.pdf\n", &format!("each --backoff 1ms --on-error {handler} -- ./task"));
    (sandbox, run)
}

#[test]
fn handler_reads_the_failure_and_its_braces_are_its_own() {
    let (sandbox, run) = ruled_by(r#"cat > asked; : {} {#}; echo '{"kill_item":false}'"#);
    run.exits(0);
    let asked: Value = serde_json::from_str(&sandbox.read("asked")).unwrap();
    let expected = json!({"job":1,"item":1,"input":"a.pdf","attempt":1,"kind":"error","exit_code":4,"message":"exit 4: bad","errors":0});
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&asked[key], value, "{key}"));
}

#[test]
fn handler_that_prints_nothing_keeps_the_built_in_answer_without_complaint() {
    assert!(!ruled_by("true").1.exits(1).stderr.contains("--on-error command"));
}

#[test]
fn handler_that_crashes_or_mistypes_a_flag_is_reported() {
    ruled_by(r#"echo '{"kill_item":false}'; echo oops >&2; exit 9"#).1.exits(1).says("failed with exit 9: oops");
    ruled_by(r#"echo '{"kill_itme":false}'"#).1.exits(1).says("kill_itme");
}

#[test]
fn handler_that_hangs_is_killed_and_reported() {
    let (sandbox, run) = ruled_by("echo $$ > pids; exec sleep 100");
    run.exits(1).says("gave no answer in 10s");
    assert!(!is_alive(pids(&sandbox, 1)[0]));
}

#[test]
fn shutdown_that_cuts_the_handler_short_costs_the_item_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run("each --detach --range 1-1 --on-error 'echo $$ > pids; exec sleep 100' -- false").ok();
    let node = sandbox.start("work --drain 50ms");
    pids(&sandbox, 1);
    node.signal(Signal::TERM);
    node.finish().exits(143);
    assert_eq!(sandbox.json("show 1")["items"], json!({"total":1,"done":0,"failed":0,"running":0,"waiting":1}));
}
