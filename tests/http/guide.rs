//! The example service, and the guide that goes with it.

use crate::support::Sandbox;

fn example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp '{}'/examples/service/* .", env!("CARGO_MANIFEST_DIR"))).ok();
    sandbox
}

#[test]
fn the_example_configuration_runs_as_it_is() {
    let sandbox = example();
    let server = sandbox.serve("");
    let submit = format!(
        "TOWPATH_TOKEN={} towpath --server {} submit words text=sample.txt top=2 --wait",
        server.admin, server.url
    );
    assert_eq!(sandbox.sh(&submit).ok(), "the 7\nhorse 3\n");
}

#[test]
#[ignore = "needs curl; run scripts/test"]
fn the_commands_of_the_guide_work() {
    let sandbox = example();
    let server = sandbox.serve("");
    let guide = include_str!("../../docs/server.md").split("\n## ").nth(1).unwrap();
    let script: String = guide.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect();
    let script = script.replace("http://127.0.0.1:8080", &server.url);
    let printed = sandbox.sh(&format!("set -e; export no_proxy='*'\n{script}")).ok();
    assert!(printed.ends_with("\"duplicate\":false}the 7\nhorse 3\nthe 7\nhorse 3\n"), "{printed}");
    assert!(sandbox.read("counts.txt").starts_with("the 7\nhorse 3\nand 2\nboat 2\n"));
}
