//! Several nodes on PostgreSQL, with real servers and real faults.
#![cfg(all(feature = "cli", feature = "postgres"))]

#[path = "../support/mod.rs"]
pub mod support;

mod chaos;
mod failover;
mod inbox;
mod results;
mod server;
mod sharing;
mod tables;
mod tls;
mod wire;

use support::{Process, Sandbox, postgres::service, wait_until};

/// A database on the server that all tests share, with `towpath.toml` holding `config`.
fn cluster(config: &str) -> Sandbox {
    cluster_on(&service("POSTGRES_URL"), config)
}

fn cluster_on(server: &str, config: &str) -> Sandbox {
    let sandbox = Sandbox::on_postgres(server);
    sandbox.write("towpath.toml", config);
    sandbox
}

/// Starts `towpath work`, and waits until it has joined.
fn node(sandbox: &Sandbox, options: &str) -> Process {
    let mut node = sandbox.start(&format!("work {options}"));
    wait_until("the node has joined", || {
        assert!(node.is_running(), "the node ended");
        node.stderr().contains("working on")
    });
    node
}

fn submit(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(&format!("submit {arguments}")).ok().trim().to_owned()
}

fn lines(sandbox: &Sandbox, file: &str) -> Vec<String> {
    sandbox.read(file).lines().map(str::to_owned).collect()
}
