//! The examples do what they say: those of `examples/`, and those of the manual.

#[path = "../support/mod.rs"]
pub mod support;

#[cfg(all(feature = "cli", feature = "http"))]
mod manual;

use support::Sandbox;

/// Runs an example that `cargo test` has built beside the tests.
fn run(sandbox: &Sandbox, name: &str) -> String {
    let tests = std::env::current_exe().unwrap();
    let example = tests.ancestors().nth(2).unwrap().join("examples").join(name);
    let output = std::process::Command::new(example).current_dir(sandbox.folder()).output();
    let output = output.expect("the examples are built by `cargo test` or `cargo build --examples`");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn examples_run() {
    let sandbox = Sandbox::on_sqlite();
    assert_eq!(run(&sandbox, "quickstart"), "job 1 counted 4 words\n");
    assert_eq!(run(&sandbox, "checkpoints"), "78498 primes below 1000000\n");
    assert_eq!(run(&sandbox, "reindex"), "indexing revision 1\nindexing revision 100\n");
}

#[test]
fn readme_shows_the_quickstart() {
    let (_, code) = include_str!("../../examples/quickstart.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../README.md").contains(code));
}
