//! Many processes at one SQLite file.

use crate::support::{Sandbox, wait_until};
use crate::{NOTED, await_start, node};
use std::collections::BTreeSet;

#[test]
fn eight_nodes_that_start_together_on_an_empty_store_migrate_once_and_claim_once() {
    let sandbox = Sandbox::on_sqlite();
    let _nodes = [(); 8].map(|()| sandbox.start("work"));
    sandbox.pipe("only", &format!("each --detach --shell -- '{NOTED}'")).ok();
    wait_until("all have joined", || sandbox.json("nodes").as_array().unwrap().len() == 8);
    sandbox.run("wait 1").ok();
    assert_eq!(sandbox.read("ran"), "only\n");
}

#[test]
fn sixteen_submitters_a_million_items_and_a_prune_together_cause_no_error_and_lose_no_lease() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.write("elsewhere.toml", "[tasks.later]\ncommand = ['true']");
    let submit = "towpath --config elsewhere.toml submit later";
    sandbox.pipe("hold", &format!("each --detach --shell -- '{NOTED}'")).ok();
    let nodes = [(); 2].map(|()| node(&sandbox, "-j1 --lease 3s"));
    await_start(&sandbox, "hold");
    sandbox.sh(&format!("{submit} --range 1-200000 && towpath abort 2")).ok();

    let submitters = [(); 16].map(|()| sandbox.start_sh(&format!("until [ -e go ]; do {submit} || exit; done")));
    wait_until("all are submitting", || submitters.iter().all(|submitter| !submitter.stdout().is_empty()));
    // The crowd stays for longer than a lease, however quick the rest is.
    let others = [&format!("{submit} --range 1-1000000"), "towpath prune --all", "sleep 4"];
    let [million, ..] = others.map(|script| sandbox.start_sh(script)).map(|other| other.finish().ok());
    sandbox.write("go", "");

    let acknowledged = submitters.map(|submitter| submitter.finish().ok()).concat();
    let ids: BTreeSet<_> = acknowledged.lines().collect();
    assert_eq!(ids.len(), acknowledged.lines().count());
    assert_eq!(sandbox.wait_for_phase("1", "COMPLETED")["attempts"], 1);
    assert_eq!(sandbox.json("load")["latent"], ids.len() + 1);
    assert_eq!(sandbox.json(&format!("show {million}"))["items"]["total"], 1_000_000);
    sandbox.run("show 2").exits(2);
    for said in nodes.map(|node| node.stderr()) {
        assert!(!["lost", "lease", "locked"].iter().any(|word| said.contains(word)), "{said}");
    }
}
