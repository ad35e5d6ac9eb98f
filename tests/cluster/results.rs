//! Large results, wherever they are kept, are readable from every node and go with their job.

use crate::support::{Sandbox, postgres::service, postgres::sql, wait_until};
use crate::{cluster, node, submit};
use std::fs;

const CONFIG: &str = r#"
    [tasks.big]
    command = ["sh", "-c", "cat sample; cp sample $TOWPATH_RESULTS/copy.bin"]
"#;

/// Runs a job on a node, reads it back from another process, and gives its id.
fn round_trip(sandbox: &Sandbox, files: &str) -> String {
    let mut sample = vec![0; 9 << 20];
    fastrand::Rng::with_seed(1).fill(&mut sample);
    sandbox.write("sample", &sample);
    let _node = node(sandbox, files);
    let job = submit(sandbox, "big");
    sandbox.wait_for_phase(&job, "COMPLETED");
    assert!(sandbox.run(&format!("output {job}")).exits(0).stdout == sample);
    assert!(sandbox.run(&format!("results {job} copy.bin")).exits(0).stdout == sample);
    job
}

fn chunks(sandbox: &Sandbox) -> u64 {
    sql(sandbox.store(), "SELECT count(*) FROM towpath.file_chunks").parse().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn by_default_they_are_chunks_in_the_database() {
    let sandbox = cluster(CONFIG);
    let job = round_trip(&sandbox, "");
    assert!(chunks(&sandbox) > 2);
    sandbox.run("work --files shared").exits(2).says("keeps its result files in its default place");
    sandbox.run(&format!("rm {job}")).exits(0);
    wait_until("the chunks are swept", || chunks(&sandbox) == 0);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_node_that_names_another_folder_or_cannot_see_the_shared_one_refuses_to_start() {
    let sandbox = cluster(CONFIG);
    let job = round_trip(&sandbox, "--files shared");
    assert_eq!((chunks(&sandbox), sandbox.path("shared").join(&job).exists()), (0, true));
    sandbox.run("work --files other").exits(2).says("keeps its result files in");
    sandbox.run(&format!("rm {job}")).exits(0);
    wait_until("the files are swept", || !sandbox.path("shared").join(&job).exists());
    fs::remove_dir_all(sandbox.path("shared")).unwrap();
    sandbox.run("work").exits(1).says("every machine shares it");
}

#[test]
#[cfg(feature = "s3")]
#[ignore = "needs PostgreSQL and S3; run scripts/test"]
fn they_can_be_kept_in_s3_with_a_key_that_is_given() {
    let sandbox = cluster(CONFIG);
    let job = round_trip(&sandbox, &format!("--files {}/{:x}", service("S3_URL"), fastrand::u64(..)));
    assert_eq!(chunks(&sandbox), 0);
    sandbox.sh(&format!("AWS_SECRET_ACCESS_KEY=wrong towpath output {job}")).exits(1).says("s3://");
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn the_files_of_an_attempt_that_was_lost_are_swept() {
    let sandbox = cluster("[tasks.twice]\ncommand = ['sh', '-c', '[ -e started ] || { touch started; sleep 60; }']");
    let (lost, job) = (node(&sandbox, ""), submit(&sandbox, "twice"));
    sandbox.wait_for_file("started");
    // What a node leaves when it dies between storing a file and committing the outcome that names it.
    let orphan = format!("INSERT INTO towpath.file_chunks (key, start, bytes) VALUES ('{job}/1-1-stale', 0, 'x')");
    sql(sandbox.store(), &orphan);
    drop(lost);
    let _standby = node(&sandbox, "");
    sandbox.wait_for_phase(&job, "COMPLETED");
    wait_until("the orphan is swept", || chunks(&sandbox) == 0);
}
