//! `each` and `run`: what commands are given, and what is printed.

use crate::support::{Sandbox, wait_until};
use crate::{lines, sorted};
use serde_json::json;

#[test]
fn each_prints_what_xargs_would() {
    let sandbox = Sandbox::new();
    (1..=40).for_each(|number| sandbox.write(format!("data/{number}.gz"), number.to_string()));
    let expected = sandbox.sh("find . -name '*.gz' | xargs -n1 cksum").ok();
    let run = sandbox.sh("find . -name '*.gz' | towpath each -k -- cksum {}");
    assert_eq!(run.stderr, "");
    assert_eq!(run.ok(), expected);
}

#[test]
fn item_is_appended_when_no_placeholder_takes_it() {
    assert_eq!(Sandbox::new().pipe("a b\n", "each -- printf '[%s]' x").ok(), "[x][a b]");
}

#[test]
fn placeholders_give_the_parts_of_a_path_and_the_numbers() {
    let printed = Sandbox::new().pipe("d/e/f.tar.gz\n", "each -j1 -- echo {} {.} {/} {//} {/.} {#} {%} {1}").ok();
    assert_eq!(printed, "d/e/f.tar.gz d/e/f.tar f.tar.gz d/e f.tar 1 0 d/e/f.tar.gz\n");
}

#[test]
fn commands_get_exactly_the_bytes_given() {
    let items = b" a  b \0it's \"so\"\0two\nlines\r\0$(touch ran);`touch ran`\0\xff\xfe\0\0*\0{}\0";
    let sandbox = Sandbox::new();
    for command in [r"-- printf '%s\0' {}", r#"--shell -- "printf '%s\0' {}""#, r#"--shell -- "printf '%s\0' '{}'""#] {
        assert_eq!(sandbox.pipe(items, &format!("each -0 -k {command}")).exits(0).stdout, items, "{command}");
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn what_follows_the_dashes_arrives_as_the_same_argv() {
    assert_eq!(
        Sandbox::new().run("run -- printf '[%s]' 'a b' '' --json -- '$HOME'").ok(),
        "[a b][][--json][--][$HOME]"
    );
}

#[test]
fn placeholder_inside_a_shell_script_is_refused_with_the_safe_spelling() {
    Sandbox::new().pipe("a\n", "each -- sh -c 'echo {}'").exits(2).says("--shell");
}

#[test]
fn braces_that_are_not_placeholders_pass_through() {
    let sandbox = Sandbox::new();
    sandbox.write("f", "one two\n");
    assert_eq!(sandbox.pipe("f\n", "each -- awk '{print $1}' {}").ok(), "one\n");
}

#[test]
fn keep_order_holds_back_later_items() {
    let script = "'[ {} = 1 ] && until [ -e 30 ]; do sleep 0.02; done; touch {}; echo {}'";
    assert_eq!(Sandbox::new().run(&format!("each -k -j2 --range 1-30 --shell -- {script}")).ok(), lines(1..=30));
}

#[test]
fn without_keep_order_a_slow_item_holds_back_nothing() {
    let sandbox = Sandbox::new();
    let run =
        sandbox.start("each -j2 --range 1-30 --shell -- '[ {} = 1 ] && until [ -e go ]; do sleep 0.02; done; echo {}'");
    wait_until("the others are printed", || sorted(&run.stdout()) == lines(2..=30));
    sandbox.write("go", "");
    assert_eq!(sorted(&run.finish().ok()), lines(1..=30));
}

#[test]
fn output_is_never_interleaved() {
    let printed = Sandbox::new().run("each -j4 --range 1-8 --shell -- 'yes {} | head -n 100000'").ok();
    let mut runs: Vec<_> = printed.split_inclusive('\n').collect();
    assert_eq!(runs.len(), 800_000);
    runs.dedup();
    assert_eq!(sorted(&runs.concat()), lines(1..=8));
}

#[test]
fn tag_starts_every_line_with_its_item() {
    let run = Sandbox::new().pipe("a\nb\n", r#"each -k --tag --shell -- 'printf "1\n2"; echo oops {} >&2'"#);
    assert_eq!(run.says("a\toops a\n").ok(), "a\t1\na\t2\nb\t1\nb\t2\n");
}

#[test]
fn tag_holds_across_the_pieces_of_a_long_output() {
    let printed = Sandbox::new().pipe("x\n", "each --tag --shell -- ': {}; seq 100000'").ok();
    assert_eq!(printed, lines(1..=100_000).lines().map(|line| format!("x\t{line}\n")).collect::<String>());
}

#[test]
fn json_gives_a_line_for_each_item_failures_included() {
    let run = Sandbox::new().run("each -k --json --range 1-3 --shell -- 'seq {} 20000; [ {} != 2 ]'").exits(1);
    let items = run.json_lines();
    let brief: Vec<_> = items.iter().map(|item| json!([item["item"], item["input"], item["state"]])).collect();
    assert_eq!(brief, [json!([1, "1", "done"]), json!([2, "2", "failed"]), json!([3, "3", "done"])]);
    assert_eq!(items[2]["output"], lines(3..=20_000));
    assert_eq!(items[1]["error"], "exit 1");
}

#[test]
fn dry_run_prints_commands_and_stores_nothing() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.pipe("a b\nc\n", "each --dry-run -- touch {}").ok(), "touch 'a b'\ntouch c\n");
    assert!(!sandbox.path("c").exists());
    assert_eq!(sandbox.json("jobs"), json!([]));
}

#[test]
fn work_starts_while_input_is_still_arriving() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start("each -- echo");
    run.send("1\n");
    wait_until("the first item is printed", || run.stdout() == "1\n");
    run.send("2");
    assert_eq!(run.finish().ok(), "1\n2\n");
}

#[test]
fn slots_default_to_the_number_of_cores() {
    let sandbox = Sandbox::new();
    let _run = sandbox.start("each --range 100-101 -- sleep");
    sandbox.wait_for_phase("1", "EXECUTING");
    assert_eq!(sandbox.json("nodes")[0]["slots"], std::thread::available_parallelism().unwrap().get());
}

#[test]
fn closed_pipe_stops_the_run_cleanly() {
    for arguments in ["each -k --range 1-1000000 -- echo", "run -- seq 10000000000"] {
        let sandbox = Sandbox::new();
        let run = sandbox.sh(&format!("{{ towpath {arguments}; echo $? > status; }} | head -n 2"));
        assert_eq!(run.stderr, "");
        assert_eq!(run.ok(), "1\n2\n");
        assert_eq!(sandbox.read("status"), "141\n");
        assert_eq!(sandbox.json("show 1")["phase"], "SUSPENDED");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_an_error_and_is_kept() {
    let sandbox = Sandbox::new();
    for arguments in ["each -k --range 1-3 -- echo", "run -- seq 3"] {
        sandbox.sh(&format!("towpath {arguments} > /dev/full")).exits(1).says("cannot write the output");
        assert_eq!(sandbox.run("resume last").ok(), lines(1..=3));
    }
}

#[test]
fn two_runs_share_a_store_and_never_take_each_others_items() {
    let sandbox = Sandbox::new();
    let start = |who| sandbox.start_sh(&format!("WHO={who} towpath each --range 1-300 --shell -- ': {{}}; echo $WHO'"));
    let (a, b) = (start("a"), start("b"));
    assert_eq!((a.finish().ok(), b.finish().ok()), ("a\n".repeat(300), "b\n".repeat(300)));
}

#[test]
fn run_streams_its_output_and_prints_it_once() {
    let sandbox = Sandbox::new();
    let run = sandbox.start("run -- sh -c 'echo one; echo note >&2; until [ -e go ]; do sleep 0.02; done; echo two'");
    wait_until("both streams show", || run.stdout() == "one\n" && run.stderr() == "note\n");
    sandbox.write("go", "");
    assert_eq!(run.finish().ok(), "one\ntwo\n");
    assert_eq!(sandbox.run("output last").ok(), "one\ntwo\n");
}

#[test]
fn workdir_and_env_reach_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write("sub/f", "inside ");
    let run = sandbox.sh("B=2 towpath run --workdir sub --env A=1 --env B --shell -- 'cat f; echo $A $B'");
    assert_eq!(run.ok(), "inside 1 2\n");
    sandbox.run("run --env NO_SUCH_VARIABLE -- true").exits(2).says("NO_SUCH_VARIABLE");
    sandbox.run("run --workdir sup -- true").exits(2).says("did you mean \"sub\"");
}

#[test]
fn environment_is_stored_only_where_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox.sh("SECRET=swordfish NAMED=halibut towpath run --env NAMED -- true").ok();
    if !sandbox.store().contains("://") {
        let holds = |word| sandbox.sh(&format!("cat \"$TOWPATH_STORE\"* 2>&- | grep -qa {word}")).code == 0;
        assert_eq!((holds("halibut"), holds("swordfish")), (true, false));
    }
    assert!(!sandbox.run("show --json last").ok().contains("swordfish"));
}

#[test]
fn default_store_is_private_and_under_the_data_folder() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.sh("unset TOWPATH_STORE; towpath run -- true").ok();
    let mode = sandbox.home().join("towpath/towpath.db").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
}

#[test]
fn mistakes_on_the_command_line_are_refused_with_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.pipe("a\n", "each --retrys 2 -- echo").exits(2).says("--retries");
    sandbox.pipe("a\n", "each -- ehco").exits(2).says("did you mean \"echo\"");
    sandbox.pipe("a\n", "each echo {}").exits(2).says("-- echo {}");
    sandbox.run("each --glob a.txt b.txt -- echo").exits(2).says("quote");
    sandbox.run("run --timeout 1:30 -- true").exits(2).says("1h30m");
    sandbox.run("each -j0 --range 1-2 -- echo").exits(2);
    sandbox.run("resum last").exits(2).says("resume");
    assert_eq!(sandbox.json("jobs"), json!([]));
}

#[test]
fn habit_from_another_tool_is_met_with_what_to_type_instead() {
    let sandbox = Sandbox::new();
    for (typed, tip) in [
        ("each gzip -t {}", "after two dashes"),
        ("--quiet each -P4 -- echo", "--slots"),
        ("each -I{} -- echo {}", "place of {}"),
        ("submit resize --width 8", "NAME=VALUE"),
        ("status", "'show'"),
    ] {
        assert!(!sandbox.run(typed).exits(2).says(tip).stderr.contains("as a value"));
    }
}

#[test]
fn dry_run_shows_a_warm_command_once_and_names_an_item_that_does_not_fit() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("each --dry-run --range 1-3 --warm -- cat").ok(), "cat\n");
    sandbox.pipe("{\"a\":1}\n{}\n", "each --dry-run --jsonl - -- echo {a}").exits(2).says("item 2: ");
}

#[test]
fn job_that_is_not_to_be_kept_is_printed_whole_to_a_slow_reader() {
    let script = "towpath each -k --keep 0 --range 1-4 -- seq 100000 -1 | { sleep 2; wc -l; }";
    assert_eq!(Sandbox::new().sh(script).ok().trim(), "399994");
}
