//! Lines, JSON lines, ranges and globs, as people save and type them.

use crate::support::Sandbox;
use serde_json::json;

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn lines_are_the_same_however_they_were_saved() {
    let sandbox = Sandbox::new();
    let texts = ["é\n b \n", "é\r\n b \r\n", "\u{feff}é\n b ", "\n\né\n \t\n\r\n b \n\n", "é\r b \r"];
    for saved in texts.map(Vec::from).into_iter().chain([utf16("é\r\n b \r\n")]) {
        sandbox.write("list", &saved);
        assert_eq!(sandbox.run("each -k --items list -- printf [%s]").ok(), "[é][ b ]", "{saved:?}");
        assert_eq!(sandbox.pipe(&saved, "each -k -- printf [%s]").ok(), "[é][ b ]", "{saved:?}");
    }
}

#[test]
fn redirected_file_is_read_from_where_it_stands() {
    let sandbox = Sandbox::new();
    sandbox.write("list", "title\na\nb\n");
    assert_eq!(sandbox.sh("{ read title; towpath each -k -- echo; } < list").ok(), "a\nb\n");
}

#[test]
fn empty_input_says_so() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.pipe("\n\n", "each -- echo").says("no items").ok(), "");
    assert_eq!(sandbox.pipe("name\n", "each --csv - -- echo {name}").says("no items").ok(), "");
}

#[test]
fn missing_file_is_refused_with_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.write("dir/list.txt", "a\n");
    sandbox.run("each --items dir/lsit.txt -- echo").exits(2).says("did you mean \"list.txt\"");
    sandbox.run("each --items dir -- echo").exits(2).says("--glob");
}

#[test]
fn nul_separated_input_without_the_option_names_it() {
    Sandbox::new().pipe("a\0b\0", "each -- echo").exits(2).says("add -0");
}

#[test]
fn endless_line_is_refused_at_the_limit() {
    Sandbox::new().sh("yes | tr -d '\\n' | towpath each -- echo").exits(2).says("line 1 is longer than the limit");
}

#[test]
fn json_lines_give_their_fields_by_name() {
    let input = "\u{feff}{\"name\": \"a b\", \"n\": 1}\r\n\r\n{\"name\": \"c\", \"n\": 2.5}";
    assert_eq!(Sandbox::new().pipe(input, "each -k --jsonl - -- printf [%s] {name} {n}").ok(), "[a b][1][c][2.5]");
}

#[test]
fn unknown_json_field_is_refused_with_a_suggestion() {
    Sandbox::new().pipe("{\"name\":1}\n", "each --jsonl - -- echo {nmae}").exits(2).says("did you mean \"name\"");
}

#[test]
fn fault_in_a_file_is_refused_by_line_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", "{\"a\":1}\n".repeat(50_000) + "\n{\"a\":\n");
    sandbox.run("each --jsonl in.jsonl -- touch {a}").exits(2).says("in.jsonl: line 50002 is not JSON");
    assert_eq!(sandbox.json("jobs"), json!([]));
}

#[test]
fn fault_in_a_stream_cuts_it_and_the_mended_stream_carries_on() {
    let sandbox = Sandbox::new();
    sandbox.pipe("1\n2\nx\n", "each --jsonl - -- echo").exits(2).says("line 3 is not JSON").says("--jsonl -");
    assert_ne!(sandbox.json("show 1")["phase"], "COMPLETED");
    assert_eq!(sandbox.pipe("1\n2\n3\n", "resume 1 -k --jsonl -").ok(), "1\n2\n3\n");
}

#[test]
fn ranges_may_be_padded_negative_or_descending_but_not_boundless() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("each -k --range 10-08 -- printf [%s]").ok(), "[10][09][08]");
    assert_eq!(sandbox.run("each -k --range -1-1 -- printf [%s]").ok(), "[-1][0][1]");
    sandbox.run("each --range 1-99999999999999 -- echo").exits(2).says("split it");
}

#[test]
fn globs_match_as_a_shell_would_in_sorted_order() {
    let sandbox = Sandbox::new();
    for name in ["b.txt", "a.txt", "-n.txt", ".hidden.txt", "c.md", "sub/d.txt", "sub/deep/e.txt", ".git/f.txt"] {
        sandbox.write(name, "");
    }
    std::os::unix::fs::symlink(".", sandbox.path("sub/loop")).unwrap();
    let matches = |pattern: &str| sandbox.run(&format!("each -k --glob '{pattern}' -- printf '%s '")).ok();
    assert_eq!(matches("*.txt"), "./-n.txt a.txt b.txt ");
    assert_eq!(matches("**/[b-f].txt"), "b.txt sub/d.txt sub/deep/e.txt ");
    assert_eq!(matches("./{a,c}.*"), "./a.txt ./c.md ");
    assert_eq!(matches("*/"), "sub/ ");
    assert_eq!(
        matches(&format!("{}/s*/d.txt", sandbox.folder().display())),
        format!("{} ", sandbox.path("sub/d.txt").display())
    );
}

#[test]
fn glob_that_matches_nothing_is_refused() {
    Sandbox::new().run("each --glob '*.pdf' -- echo").exits(2).says("nothing matches");
}
