//! Runs the examples of the guide and of the command-line reference.
//!
//! In a `console` block, a line that starts with `$` is run, and the lines below it are what it prints, with `…`
//! standing for any text on a line. A block whose first line is `# towpath.toml` is saved under that name.

use crate::support::Sandbox;

fn fits(expected: &str, line: &str) -> bool {
    match expected.split_once('…') {
        None => expected == line,
        Some((start, rest)) => line.strip_prefix(start).is_some_and(|line| {
            (0..=line.len()).filter_map(|skipped| line.get(skipped..)).any(|tail| fits(rest, tail))
        }),
    }
}

fn run_examples(page: &str) {
    let sandbox = Sandbox::new();
    let mut count = 0;
    for (language, block) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        if block.starts_with("# towpath.toml\n") {
            sandbox.write("towpath.toml", block);
        }
        if language != "console" {
            continue;
        }
        for example in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
            let printed = sandbox.sh(&format!("exec 2>&1; {command}")).text();
            let is_alike = expected.lines().count() == printed.lines().count()
                && expected.lines().zip(printed.lines()).all(|(expected, line)| fits(expected, line));
            assert!(is_alike, "$ {command}\n{printed}\nbut the page shows:\n{expected}");
            count += 1;
        }
    }
    assert!(count > 5);
}

#[test]
fn examples_of_the_guide_run_as_shown() {
    run_examples(include_str!("../../docs/guide.md"));
}

#[test]
fn examples_of_the_reference_run_as_shown() {
    run_examples(include_str!("../../docs/cli.md"));
}

#[test]
fn reference_names_every_option_of_each() {
    let (help, page) = (Sandbox::new().run("each --help").ok(), include_str!("../../docs/cli.md"));
    let options = help.split(|c: char| !c.is_ascii_lowercase() && c != '-').filter(|word| word.starts_with("--"));
    for option in options {
        assert!(page.contains(option), "{option}");
    }
}
