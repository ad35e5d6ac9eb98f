//! Submission from an application's own transaction.

use crate::support::{Sandbox, postgres::sql, wait_until};
use crate::{cluster, lines, node};

const CONFIG: &str = r#"
    [tasks.greet]
    command = ["sh", "-c", 'echo "$1" $2 >> greeted', "greet", "{name}", "{times}"]
    params = { name = { type = "string" }, times = { type = "integer", default = 1, max = 9 } }

    [tasks.list]
    command = ["echo", "{}"]

    [tasks.hold]
    command = ["sh", "-c", "until [ -e go ]; do sleep 0.05; done"]
    max_active = 1
    max_queued = 1
"#;

fn await_rows(sandbox: &Sandbox, condition: &str, count: u64) {
    let rows = || sql(sandbox.store(), &format!("SELECT count(*) FROM towpath.inbox WHERE {condition}"));
    wait_until(&format!("the inbox has {count} rows with {condition}"), || rows() == count.to_string());
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn committed_rows_become_one_job_each_on_any_number_of_nodes_and_rolled_back_ones_none() {
    let sandbox = cluster(CONFIG);
    let _nodes = [node(&sandbox, ""), node(&sandbox, ""), node(&sandbox, "")];
    let insert = "INSERT INTO towpath.inbox (task, params)
        SELECT 'greet', jsonb_build_object('name', 'n' || n) FROM generate_series(1, 200) n";
    sql(sandbox.store(), &format!("BEGIN; {insert}; ROLLBACK; BEGIN; {insert}; COMMIT"));
    await_rows(&sandbox, "true", 0);
    wait_until("all have run", || sandbox.json("load")["jobs"]["COMPLETED"] == 200);
    let (mut greeted, mut expected) =
        (lines(&sandbox, "greeted"), Vec::from_iter((1..=200).map(|n| format!("n{n} 1"))));
    greeted.sort();
    expected.sort();
    assert_eq!(greeted, expected);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn every_column_means_what_it_does_in_any_other_submission() {
    let sandbox = cluster(CONFIG);
    let _node = node(&sandbox, "");
    sql(
        sandbox.store(),
        r#"INSERT INTO towpath.inbox (task, items, key, cooldown, priority, session, owner, label, run_at)
           SELECT 'list', '["a b", 2]', 'k', '1 hour', 3, 's', 'ann', 'order 7', now() + '1 s' FROM generate_series(1, 3)"#,
    );
    let job = sandbox.wait_for_phase("1", "COMPLETED");
    assert_eq!(sandbox.run("output 1").ok(), "a b\n2\n");
    assert_eq!([&job["key"], &job["session"], &job["owner"], &job["label"]], ["k", "s", "ann", "order 7"]);
    assert_eq!((&job["policy"]["cooldown"], &job["policy"]["priority"]), (&"1h".into(), &3.into()));
    await_rows(&sandbox, "true", 0);
    sandbox.run("show 2").exits(2);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_refused_row_stays_with_its_reason_until_it_is_mended() {
    let sandbox = cluster(CONFIG);
    let _node = node(&sandbox, "");
    sql(
        sandbox.store(),
        r#"INSERT INTO towpath.inbox (task, params, items, on_duplicate) VALUES
           ('gret', '{"name": "a"}', NULL, NULL), ('greet', '{"name": "b", "times": 10}', NULL, NULL),
           ('list', NULL, '{}', NULL), ('list', NULL, jsonb_build_array(repeat('x', 5000000)), NULL),
           ('hold', NULL, NULL, 'again'), ('greet', '{"name": "sound"}', NULL, NULL)"#,
    );
    await_rows(&sandbox, "refused IS NULL", 0);
    let reasons = sql(sandbox.store(), "SELECT refused FROM towpath.inbox ORDER BY id");
    let expected = ["did you mean \"greet\"", "times", "JSON array", "the limit is", "rerun"];
    assert_eq!(reasons.lines().count(), expected.len());
    assert!(reasons.lines().zip(expected).all(|(reason, words)| reason.contains(words)), "{reasons}");
    sql(sandbox.store(), "UPDATE towpath.inbox SET task = 'greet', refused = NULL WHERE task = 'gret'");
    wait_until("both have run", || lines(&sandbox, "greeted").len() == 2);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn rows_that_meet_a_full_queue_wait_without_holding_up_other_tasks() {
    let sandbox = cluster(CONFIG);
    let _node = node(&sandbox, "-j 2");
    sql(sandbox.store(), "INSERT INTO towpath.inbox (task) SELECT 'hold' FROM generate_series(1, 5)");
    sql(sandbox.store(), r#"INSERT INTO towpath.inbox (task, params) VALUES ('greet', '{"name": "late"}')"#);
    sandbox.wait_for_file("greeted");
    await_rows(&sandbox, "refused IS NULL", 3);
    sandbox.write("go", "");
    wait_until("all have run", || sandbox.json("load")["jobs"]["COMPLETED"] == 6);
}
