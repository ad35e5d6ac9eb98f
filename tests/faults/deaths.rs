//! Nodes that die and come back.

use crate::support::{Sandbox, Signal, wait_until};
use crate::{NOTED, await_start};

#[test]
fn item_that_kills_its_node_fails_after_five_tries_and_those_beside_it_succeed() {
    let sandbox = Sandbox::new();
    // The first kills its node once another is running beside it, and the others are slow enough to be caught.
    let script = "echo {} >> ran; if [ {} = 1 ]; then until grep -q 2 ran; do sleep 0.02; done; kill -9 $PPID; fi; \
                  until [ $(grep -c 1 ran) -gt 1 ]; do sleep 0.02; done; sleep 0.1; echo {}";
    sandbox.run(&format!("each --detach --range 1-4 --shell -- '{script}'")).ok();
    let deaths = (0..10).take_while(|_| sandbox.run("work -j3 --until-idle").code == -9).count();
    assert_eq!((deaths, sandbox.read("ran").matches('1').count()), (5, 5));
    assert_eq!(sandbox.run("output 1").exits(1).text(), "2\n3\n4\n");
    assert!(sandbox.run("show 1").ok().contains("its node died under it"));
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn node_that_restarts_under_the_same_host_name_and_process_id_recovers_the_old_leases() {
    let sandbox = Sandbox::new();
    sandbox.pipe("hold", &format!("each --detach --shell -- '{NOTED}'")).ok();
    let container = "exec unshare --map-root-user --pid --kill-child --mount-proc towpath work --lease 2s";
    let identity = || ["host", "pid"].map(|part| sandbox.json("nodes")[0][part].clone());
    let first = sandbox.start_sh(container);
    await_start(&sandbox, "hold");
    let before = identity();
    first.signal(Signal::KILL);
    first.finish();
    let _second = sandbox.start_sh(container);
    wait_until("the item runs again", || sandbox.read("ran") == "hold\nhold\n");
    sandbox.write("go", "");
    assert_eq!(sandbox.wait_for_phase("1", "COMPLETED")["attempts"], 2);
    assert_eq!(identity(), before);
}
