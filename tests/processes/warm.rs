//! Warm processes.

use crate::support::{Sandbox, Signal, is_alive, wait_until};
use crate::{items, pids, with_task};

/// Runs `body` for each line, with the item's number in `$item` and the attempt's in `$attempt`.
fn serving(body: &str) -> Sandbox {
    with_task(&format!(
        r#"echo $$ >> pids; echo '{{"ready":true}}'
        ok() {{ printf '{{"ok":%s}}\n' "$1"; }}
        while read -r line; do
            item=${{line#*\"item\":}}; item=${{item%%,*}}; attempt=${{line#*\"attempt\":}}; attempt=${{attempt%%,*}}
            {body}
        done
        touch polite"#
    ))
}

/// Runs `body` for each item of each batch, last first.
fn batching(body: &str) -> Sandbox {
    with_task(&format!(
        r#"echo $$ >> pids; echo '{{"ready":true,"batch":8}}'
        while read -r line; do
            all=; rest=$line
            while [ "$rest" != "${{rest#*\"item\":}}" ]; do rest=${{rest#*\"item\":}}; all="${{rest%%,*}} $all"; done
            echo $all >> batches
            for item in $all; do {body}
                printf '{{"item":%s,"ok":%s}}\n' $item $item
            done
        done"#
    ))
}

fn starts(sandbox: &Sandbox) -> usize {
    sandbox.read("pids").lines().count()
}

#[test]
fn one_process_serves_many_items_and_is_asked_to_exit() {
    let sandbox = serving(r#"ok "$line""#);
    let lines = sandbox.pipe("a.pdf\n\"b\"\n", "each --warm -j1 -- ./task").exits(0).json_lines();
    let first = serde_json::json!({"job":1,"item":1,"attempt":1,"fence":lines[0]["fence"],"input":"a.pdf","params":{},"checkpoint":null});
    assert_eq!((&lines[0], lines[1]["input"].as_str()), (&first, Some("\"b\"")));
    assert_eq!(starts(&sandbox), 1);
    assert!(sandbox.path("polite").exists());
}

#[test]
fn string_is_printed_as_text_and_anything_else_as_json() {
    let sandbox = serving(r#"case $item in 1) ok '"a\tb"';; 2) ok null;; 3) ok '[1.10, {}]';; esac"#);
    assert_eq!(sandbox.run("each --warm -j1 --range 1-3 -- ./task").ok(), "a\tb\nnull\n[1.10, {}]\n");
}

#[test]
fn stray_prints_go_to_the_log() {
    let sandbox = serving(
        r#"echo chatter; echo '{"level":"info","error":"none"}'; echo 'got {"ok":"quoted"}'; echo warning >&2
        case $item in 1) printf dots...;; 2) printf 'working: ';; esac; ok $item"#,
    );
    assert_eq!(
        sandbox.run("each --warm -j1 --range 1-3 -- ./task").says("chatter").says("warning").says("quoted").ok(),
        "1\n2\n3\n"
    );
}

#[test]
fn reply_that_is_not_json_fails_its_item_instead_of_hanging() {
    let sandbox = serving("[ $item = 1 ] && ok NaN || ok $item");
    assert_eq!(sandbox.run("each --warm -j1 --range 1-2 -- ./task").exits(1).says("cannot be read").text(), "2\n");
}

#[test]
fn second_answer_is_never_taken_for_the_next_items() {
    let sandbox = serving(r#"[ $item = 1 ] && printf '{"ok":"stray"}\n{"ok":1}\n' || ok $item"#);
    let run = sandbox.run("each --warm -j1 --range 1-3 --keep-process -- ./task");
    assert_eq!(run.exits(1).says("twice").text(), "2\n3\n");
}

#[test]
fn slot_keeps_four_warm_programs_and_retires_the_one_used_longest_ago() {
    let sandbox = serving("ok $$");
    sandbox.write(
        "towpath.toml",
        (1..=5).map(|n| format!("tasks.t{n} = {{ command = ['./task'], warm = true }}\n")).collect::<String>(),
    );
    let _node = sandbox.start("work -j1");
    let served = [1, 2, 3, 4, 1, 5].map(|n| sandbox.run(&format!("submit t{n} --wait")).ok().trim().parse().unwrap());
    assert_eq!(served.map(is_alive), [true, false, true, true, true, true]);
    assert_eq!(served[0], served[4]);
}

#[test]
fn error_replaces_the_process_unless_it_is_to_be_kept() {
    for (option, expected) in [("", 2), ("--keep-process", 1)] {
        let sandbox = serving(r#"[ $item = 2 ] && echo '{"error":"no good","fatal":true}' || ok $item"#);
        let run = sandbox.run(&format!("each --warm -j1 --range 1-3 --retries 5 {option} -- ./task"));
        assert_eq!(run.exits(1).says("no good").text(), "1\n3\n");
        assert_eq!(starts(&sandbox), expected);
    }
}

#[test]
fn process_is_recycled_after_so_many_items() {
    for sandbox in [serving("ok $item"), batching("")] {
        sandbox.run("each --warm -j1 --range 1-100 --recycle-after 20 -- ./task").ok();
        assert_eq!(starts(&sandbox), 5);
    }
}

#[test]
fn death_in_the_middle_of_a_reply_is_retried_on_a_new_process_three_times_for_free() {
    let sandbox = serving(r#"[ $attempt -lt $((item + 3)) ] && { printf '{"ok":"hal'; kill -9 $$; }; ok $attempt"#);
    assert_eq!(sandbox.run("each --warm -j1 --range 1-2 -- ./task").exits(1).says("SIGKILL").text(), "4\n");
}

#[test]
fn timeout_replaces_the_process() {
    let sandbox = serving("[ $item = 1 ] && sleep 100; ok $item");
    assert_eq!(
        sandbox.run("each --warm -j1 --range 1-2 --timeout 1s -- ./task").exits(1).says("timed out").text(),
        "2\n"
    );
    assert!(!is_alive(pids(&sandbox, 2)[0]));
}

#[test]
fn failed_starts_show_the_programs_errors_and_charge_no_item() {
    let sandbox = with_task("echo $$ >> pids; echo 'No module named torch' >&2; exit 1");
    sandbox.run("each --warm -j1 --range 1-30 -- ./task").exits(1).says("No module named torch");
    assert_eq!((starts(&sandbox), &sandbox.json("show 1")["items"]["failed"]), (3, &0.into()));
}

#[test]
fn start_that_fails_once_is_tried_again_at_no_cost() {
    let sandbox = serving("ok $attempt");
    assert_eq!(sandbox.run("each --warm -j1 --range 1-1 -- sh -c 'mkdir once || exec ./task'").ok(), "1\n");
}

#[test]
fn program_that_never_says_ready_is_told_the_protocol() {
    Sandbox::new().run("each --warm -j1 --range 1-3 --start-timeout 200ms -- cat").exits(1).says(r#"{"ready":true}"#);
}

#[test]
fn failed_start_shows_the_last_line_of_a_long_trace() {
    let script = "seq 1000 >&2; echo no such model >&2; exit 1";
    Sandbox::new()
        .run(&format!("each --warm -j1 --range 1-3 --shell -- '{script}'"))
        .exits(1)
        .says("1000\nno such model\n");
}

#[test]
fn process_that_died_while_idle_costs_the_next_item_nothing() {
    let sandbox = serving("ok $attempt; exit");
    let mut node = sandbox.start("each --warm -j1 -- ./task");
    node.send("a\n");
    let first = pids(&sandbox, 1)[0];
    wait_until("it has answered and gone", || node.stdout() == "1\n" && !is_alive(first));
    node.send("b\n");
    assert_eq!(node.finish().ok(), "1\n1\n");
}

#[test]
fn checkpoint_and_results_survive_the_node() {
    let sandbox = serving(
        r#"case $line in
            *'"checkpoint":null'*) echo kept > $TOWPATH_RESULTS/a; echo '{"checkpoint":{"at":5}}'; read -r answer
                echo dropped >> $TOWPATH_RESULTS/a; echo '{"progress":0.5}'; echo $answer > saved; sleep 100 ;;
            *'"checkpoint":{"at":5}'*) echo '{"ask":"held"}'; read -r answer; echo more >> $TOWPATH_RESULTS/a; ok $answer ;;
        esac"#,
    );
    let node = sandbox.start("each --warm --range 1-1 -- ./task");
    wait_until("it is saved", || sandbox.read("saved") == "{\"saved\":true}\n");
    wait_until("progress shows", || sandbox.run("items --json 1").text().contains("0.5"));
    node.signal(Signal::KILL);
    node.wait();
    assert_eq!(sandbox.run("resume 1").ok(), "{\"held\":true}\n");
    assert_eq!(sandbox.run("results 1 a").ok(), "kept\nmore\n");
}

#[test]
fn batch_is_answered_in_any_order_each_item_with_its_own_results() {
    let sandbox =
        batching("[ $item = 50 ] && mkdir $TOWPATH_RESULTS/$item && echo own > $TOWPATH_RESULTS/$item/fifty.txt");
    assert_eq!(sandbox.run("each --warm -k -j1 --range 1-500 -- ./task").ok(), sandbox.sh("seq 500").ok());
    assert_eq!(sandbox.read("batches").lines().map(|line| line.split(' ').count()).max(), Some(8));
    assert_eq!(sandbox.run("results 1 fifty.txt --item 50").ok(), "own\n");
}

#[test]
fn crashed_batch_is_tried_one_by_one_and_only_the_culprit_fails() {
    let sandbox = batching("[ $item = 300 ] && exit 1");
    sandbox.run("each --warm -j1 --range 1-400 -- ./task").exits(1);
    let failed: Vec<_> =
        items(&sandbox).into_iter().filter(|item| item["state"] != "done").map(|it| it["item"].clone()).collect();
    assert_eq!(failed, [300]);
    assert!(sandbox.read("batches").lines().filter(|line| *line == "300").count() >= 3);
}

#[test]
fn long_lines_in_both_directions_do_not_deadlock() {
    // It fills both of its pipes before it reads anything.
    let sandbox = with_task(
        r#"echo '{"ready":true}'; seq 100000; seq 100000 >&2
        head -1 | sed 's/.*"input":\("x*"\).*/{"ok":\1}/'"#,
    );
    let input = "x".repeat(3_000_000) + "\n";
    assert!(sandbox.pipe(&input, "each --warm -- ./task").ok() == input);
}

#[test]
fn endless_line_is_refused_at_the_limit() {
    serving("cat /dev/zero").run("each --warm --range 1-1 -- ./task").exits(1).says("more than 67108864 bytes");
}

#[test]
fn file_parameter_reaches_a_warm_task_as_a_path() {
    let sandbox = serving(r#"path=${line#*\"text\":\"}; ok "\"$(cat ${path%%\"*})\"""#);
    sandbox.write("towpath.toml", "[tasks.read]\ncommand = ['./task']\nwarm = true\nparams.text = { type = 'file' }");
    sandbox.write("in.txt", "uploaded");
    let _node = sandbox.start("work");
    assert_eq!(sandbox.run("submit read text=in.txt --wait").ok(), "uploaded\n");
}
