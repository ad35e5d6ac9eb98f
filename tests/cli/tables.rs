//! CSV, as spreadsheets and people save it.

use crate::input::utf16;
use crate::support::{Sandbox, wait_until};

fn read(table: impl AsRef<[u8]>, placeholders: &str) -> String {
    Sandbox::new().pipe(table, &format!("each -k --csv - -- printf [%s] {placeholders}")).ok()
}

fn refusal(table: &str, placeholders: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table);
    let run = sandbox.run(&format!("each --csv t.csv -- echo {placeholders}")).exits(2);
    assert_eq!(run.text(), "");
    run.stderr
}

#[test]
fn table_is_the_same_however_it_was_saved() {
    let tables = [
        "name,size\n\"a,é\",007\nb,\"1,5\"\n",
        "\u{feff}Name;SIZE\r\na,é;007\r\nb;1,5",
        " name \tsize\na,é\t007\nb\t1,5\n",
        "Sizes, by name\n,,\n\nname,size,,\n\"a,é\",007,,\n,,,\n\nb,\"1,5\"\n",
        "sep=;\r\nname;size\r\na,é;007\r\nb;1,5\r\n",
        "name;size\ra,é;007\rb;1,5\r",
        "name;size\na,é;007\nname;size\nb;1,5\n",
    ];
    for table in tables.map(Vec::from).into_iter().chain([utf16("name\tsize\r\na,é\t007\r\nb\t1,5\r\n")]) {
        for placeholders in ["{name} {size}", "{1} {2}"] {
            if placeholders == "{name} {size}" || !table.starts_with(b"Sizes") {
                assert_eq!(read(&table, placeholders), "[a,é][007][b][1,5]", "{}", table.escape_ascii());
            }
        }
    }
}

#[test]
fn values_pass_as_typed() {
    assert_eq!(read("a,b\n 1e3 ,\"two\n\"\"lines\"\"\"\n", "{a} {b}"), "[ 1e3 ][two\n\"lines\"]");
}

#[test]
fn spaces_around_values_are_layout_if_the_header_has_them_too() {
    assert_eq!(read("name, size\nmy cat, 7\ndog   , 80 \n", "{name} {size}"), "[my cat][7][dog][80]");
    assert!(refusal("a, b\n1, \"2\"\n", "{b}").contains("line 2 has a space between a separator and a quote"));
}

#[test]
fn empty_table_is_said_to_be_empty() {
    Sandbox::new().pipe("", "each --csv - -- echo {a}").exits(0).says("no items");
    assert!(refusal("", "{2}").contains("the table is empty"));
}

#[test]
fn title_is_passed_over_even_if_it_is_a_column_name() {
    assert_eq!(read("Name\nname,size\na,1\n", "{name}"), "[a]");
    assert_eq!(read("Report\n\nname,size\na,1\n", "{1}"), "[a]");
}

#[test]
fn single_column_has_no_separator() {
    assert_eq!(read("name\na,b\nc;d\n", "{name}"), "[a,b][c;d]");
}

#[test]
fn table_whose_columns_are_not_named_says_what_it_took_for_a_header() {
    let sandbox = Sandbox::new();
    sandbox.pipe("a,1\nb,2\n", "each --csv - -- echo {2}").says("--no-header");
    assert_eq!(sandbox.pipe("a,1\nb,2\n", "each -k --csv - --no-header -- echo {2}").ok(), "1\n2\n");
}

#[test]
fn short_row_has_empty_values_and_long_row_is_refused_by_line() {
    assert_eq!(read("a,b,c\n1\n", "{a} {c}"), "[1][]");
    for end in ["\n", "\r\n"] {
        let table = ["title", "", "a,b", "1,2", "", "Smith, Jo,3", "4,5"].join(end);
        assert!(refusal(&table, "{a}").contains("t.csv: line 6 has 3 values"), "{end:?}");
    }
}

#[test]
fn repeated_column_name_is_refused_only_if_it_is_used() {
    assert_eq!(read("a,note,note\n1,2,3\n", "{a} {3}"), "[1][3]");
    assert_eq!(read("x,X\n1,2\n", "{X} {x}"), "[2][1]");
    assert!(refusal("a,note,note\n1,2,3\n", "{note}").contains("more than one column"));
}

#[test]
fn missing_column_is_refused_with_a_suggestion() {
    assert!(refusal("Title\nfile;width\na;1\n", "{file} {widht}").contains("did you mean \"width\""));
    assert!(refusal("a,b\n1,2\n", "{3}").contains("{3}"));
}

#[test]
fn quote_left_open_is_refused() {
    assert!(refusal("a,b\n1,\"2\n3,4\n", "{a}").contains("line 2 opens a quote"));
}

#[test]
fn rows_run_as_they_arrive() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start("each --csv - -- echo {b}");
    run.send("a,b\n1,2\n");
    wait_until("the row is printed", || run.stdout() == "2\n");
    run.finish().ok();
}
