//! Reading `towpath.toml`.

use crate::support::Sandbox;
use towpath::{Config, ErrorCode};

fn read(text: impl AsRef<[u8]>) -> Result<Config, String> {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", text);
    Config::read(sandbox.path("towpath.toml")).map_err(|error| error.to_string())
}

/// Each case is the rest of a file whose first two lines declare a task, then the line and words of its refusal.
#[track_caller]
fn assert_refused(cases: &[(&str, usize, &str)]) {
    for (rest, line, words) in cases {
        let refusal = read(format!("[tasks.greet]\ncommand = ['echo']\n{rest}")).expect_err(rest);
        assert!(refusal.contains(&format!("towpath.toml:{line}: ")) && refusal.contains(words), "{rest}\n{refusal}");
    }
}

#[test]
fn mistyped_key_or_value_gets_its_line_and_a_suggestion() {
    assert_refused(&[
        ("timout = '1m'", 3, r#"did you mean "timeout"?"#),
        ("max-active = 1", 3, r#"did you mean "max_active"?"#),
        ("\n[task.other]", 4, r#"did you mean "tasks"?"#),
        ("[limits]\nmax_queue = 1", 4, r#"did you mean "max_queued"?"#),
        ("access = 'pubic'", 3, r#"did you mean "public"?"#),
        ("on_duplicate = 'Rerun'", 3, r#"did you mean "rerun"?"#),
        ("[tasks.greet.params]\na = { type = 'integr' }", 4, r#"did you mean "integer"?"#),
        ("[tasks.greet.params]\na = { typ = 'file' }", 4, r#"did you mean "type"?"#),
        ("[server]\npublic_uri = 'https://a.example'", 4, r#"did you mean "public_url"?"#),
        ("[schedules.s]\ncron = '@daily'\ntask = 'great'", 5, r#"did you mean "greet"?"#),
        ("[schedules.s]\ntimezone = 'Europe/Pari'", 4, "Europe/Paris"),
    ]);
}

#[test]
fn value_that_cannot_work_gets_its_line_and_the_accepted_form() {
    assert_refused(&[
        ("retries = 1\nretries = 2", 4, "not valid TOML"),
        ("timeout = “1m”", 3, "retype its spaces and quotes"),
        ("timeout = '1:30'", 3, "1h30m"),
        ("retries = -1", 3, "a whole number from 0"),
        ("weight = 0", 3, "above zero"),
        ("max_active = 0", 3, "above zero"),
        ("rate = 100", 3, "100/min"),
        ("max_upload = '5 M'", 3, "100MB"),
        ("result_type = 'csv'", 3, "text/csv"),
        ("execution_duration = '2h'\nmax_execution_duration = '1h'", 1, "longer than max_execution_duration"),
        ("params.a = 'string'", 3, r#"a = { type = "string" }"#),
        ("params.a = { type = 'integer', default = 0, min = 1 }", 3, "at least 1"),
        ("params.a = { type = 'file', default = 'x' }", 3, "no default"),
        ("params.Phase = { type = 'string' }", 3, "reserved"),
        ("[tasks.b]\ncommand = 'ls -l'", 4, r#"["ls", "-l"], or add shell = true"#),
        ("[tasks.b]\nwarm = true", 4, "needs a command"),
        ("[server]\nowner_header = 'X-User'", 3, "needs trusted_proxy"),
        ("[server]\ntls_cert = 'a.pem'", 3, "tls_key"),
        ("[schedules.s]\ntask = 'greet'\ncron = '0 0 30 2 *'", 5, "no date matches"),
        ("[schedules.s]\ntask = 'greet'\ncron = '@daily'\nparams.a = 1", 6, r#"no parameter "a""#),
    ]);
}

#[test]
fn placeholders_are_checked_against_parameters_and_columns() {
    assert_refused(&[
        ("[tasks.b]\nparams.width.type = 'integer'\ncommand = ['echo', '{widht}']", 5, "width"),
        ("[tasks.b]\ncommand = ['echo', '{city}']\nparams.a.type = 'file'", 4, "columns = "),
        ("[tasks.b]\ncommand = ['sh', '-c', 'echo {}']", 4, "shell"),
    ]);
    read("[tasks.b]\ncommand = ['echo', '{city}', '{2}']\ncolumns = ['city', 'size']").unwrap();
}

#[test]
fn file_saved_on_windows_reads_like_a_clean_one_or_names_its_encoding() {
    let config = read("\u{feff}[tasks.b]\r\ncommand = ['true']\r\n\r\n[tasks.a]").unwrap();
    assert_eq!(config.task_names().collect::<Vec<_>>(), ["b", "a"]);
    assert!(read(b"\xff\xfe[\0").unwrap_err().contains("not UTF-8"));
}

#[test]
fn missing_file_is_told_from_a_bad_one() {
    assert_eq!(Config::read(Sandbox::new().path("none.toml")).unwrap_err().code(), ErrorCode::NotFound);
}
