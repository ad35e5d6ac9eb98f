//! What the command line reads: items, their nesting, and the configuration.

use crate::*;

/// Prints the length of the line on which each item is sent.
const MEASURE: &str = r#"--warm -- sh -c 'echo "{\"ready\":true}"; echo "{\"ok\":$(head -n 1 | wc -c)}"'"#;

#[test]
fn item_of_four_mebibytes_runs_and_an_endless_one_is_refused_in_every_format() {
    let sandbox = sandbox();
    for (format, start, padding, end) in
        [("", "", 0, ""), ("-0", "", 0, ""), ("--jsonl -", "\"", 2, "\""), ("--csv -", "name\n", 0, "")]
    {
        let write = |bytes: usize| sandbox.write("items", [start, &"x".repeat(bytes - padding), end].concat());
        let each = format!("towpath each {format} {MEASURE}");
        write(4 * MIB);
        let sent: usize = capped(&sandbox, &format!("{each} <items")).ok().trim().parse().unwrap();
        assert!(sent > 4 * MIB, "{format}");
        write(4 * MIB + 1);
        capped(&sandbox, &format!("{each} <items")).exits(2).says("limit of 4194304 bytes");
        let endless = format!("{{ printf '{start}'; {ENDLESS}; }} | {each}");
        capped(&sandbox, &endless).exits(2).says("limit of 4194304 bytes");
    }
}

#[test]
fn endless_header_or_open_quote_in_a_table_is_refused() {
    for start in ["", "a,b\n1,\""] {
        let endless = format!("{{ printf '{start}'; {ENDLESS}; }} | towpath each --csv - -- echo {{}}");
        capped(&sandbox(), &endless).exits(2).says("limit of 4194304 bytes");
    }
}

#[test]
fn item_may_nest_a_hundred_levels() {
    let sandbox = sandbox();
    let each = |item: String| {
        sandbox.write("items", item);
        capped(&sandbox, "towpath each --jsonl items -- echo")
    };
    let brackets_in_text = format!(r#""\"{}""#, "[".repeat(200));
    each(format!("[{brackets_in_text},{0},{0}]", nested(99))).ok();
    assert!(sandbox.run("items last --json").ok().contains("[[[]]]"));
    for levels in [101, 1_000_000] {
        each(nested(levels)).exits(2).says("line 1").says("limit of 100 levels");
    }
}

#[test]
fn configuration_of_sixteen_mebibytes_is_read_and_an_endless_one_is_refused() {
    let sandbox = sandbox();
    let task = "\n[tasks.last]";
    sandbox.write("towpath.toml", "#".repeat(16 * MIB - task.len()) + task);
    capped(&sandbox, "towpath submit last").ok();
    capped(&sandbox, "towpath --config /dev/zero submit last").exits(2).says("limit of 16777216 bytes");
}
