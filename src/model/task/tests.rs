//! What a declaration accepts and refuses.

use super::*;
use crate::model::{Caller, Content, InputKind};
use bstr::ByteSlice;
use serde_json::json;

fn task(params: Value) -> Declaration {
    let declared = params.as_array().unwrap().iter().map(|given| {
        let mut param = json!(Param::default());
        param.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
        serde_json::from_value(param).unwrap()
    });
    let command = Some(Arc::new(Command::new(["tool", "{}", "{results}/{stem}.png"])));
    let task = Declaration { name: "it".into(), command, params: declared.collect(), ..Declaration::default() };
    task.check().unwrap();
    task
}

fn accept_with(task: &Declaration, given: Value, uploads: &[&str]) -> Result<String, String> {
    let uploads = uploads.iter().map(|name| NamedResult::new(name.to_string(), Content::default())).collect();
    let spec = Spec { uploads, ..Spec::default() };
    let stored =
        task.accept_params(given.to_string().into(), &spec, Readiness::Final).map_err(|why| why.to_string())?;
    assert_eq!(task.accept_params(stored.clone(), &spec, Readiness::Final).unwrap(), stored, "it is idempotent");
    Ok(stored.to_str().unwrap().into())
}

fn accept(task: &Declaration, given: Value) -> Result<String, String> {
    accept_with(task, given, &[])
}

#[test]
fn text_is_converted_and_defaults_are_filled_in_under_the_declared_names_and_order() {
    let task = task(json!([
        {"name": "width", "type": "integer", "default": 800},
        {"name": "DEC", "type": "number"},
        {"name": "fast", "type": "boolean"},
        {"name": "band", "multiple": true},
        {"name": "note", "optional": true},
    ]));
    let form = [("dec", "-30.5"), ("Band", "r"), ("FAST", "Yes"), ("band", "g"), ("width", "")];
    assert_eq!(
        accept(&task, params::from_pairs(form).into()).unwrap(),
        r#"{"width":800,"DEC":-30.5,"fast":true,"band":["r","g"],"note":null}"#
    );
}

#[test]
fn wrong_value_is_refused_by_name() {
    let task = task(json!([
        {"name": "width", "type": "integer", "default": 800, "min": 1, "max": 8000},
        {"name": "scale", "type": "number", "optional": true},
        {"name": "colour", "choices": ["green", "red"], "optional": true},
    ]));
    for (given, why) in [
        (json!({"widht": 1}), r#"no parameter "widht"; did you mean "width"?"#),
        (json!({"width": 0}), r#""width" must be at least 1, not 0"#),
        (json!({"width": "8001"}), r#""width" must be at most 8000"#),
        (json!({"width": 1.5}), "must be a whole number, not 1.5"),
        (json!({"width": "1,000"}), "must be a whole number"),
        (json!({"width": 1, "WIDTH": 2}), "takes one value, but was given 2"),
        (json!({"scale": "nan"}), "must be a number"),
        (json!({"colour": "gren"}), r#"did you mean "green"?"#),
        (json!({"colour": 1.10}), "put it in quotes"),
        (json!([1]), "must be a JSON object"),
    ] {
        let refusal = accept(&task, given).unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }
}

#[test]
fn required_parameter_may_be_missing_only_from_a_draft() {
    let task = task(json!([{"name": "query"}]));
    assert!(accept(&task, json!({})).unwrap_err().contains(r#""query" is required"#));
    assert_eq!(task.accept_params("{}".into(), &Spec::default(), Readiness::Draft).unwrap(), "{}");
}

#[test]
fn undeclared_parameters_are_dropped_if_the_task_says_so() {
    let task = Declaration { ignore_undeclared: true, ..task(json!([])) };
    assert_eq!(accept(&task, json!({"REQUEST": "doQuery"})).unwrap(), "{}");
}

#[test]
fn handler_without_declared_parameters_takes_any_json() {
    assert_eq!(accept(&Declaration::default(), json!([1, "-x"])).unwrap(), r#"[1,"-x"]"#);
}

#[test]
fn text_cannot_become_an_option_unless_the_task_allows_it() {
    let task = task(json!([
        {"name": "text", "optional": true, "multiple": true},
        {"name": "level", "choices": ["-v", "-q"], "optional": true},
        {"name": "flag", "allow_leading_dash": true, "optional": true},
    ]));
    for text in ["-rf", "--output=x", "-", "-inf", "-1x", "a\0b"] {
        assert!(accept(&task, json!({"text": ["fine", text]})).is_err(), "{text}");
    }
    assert!(accept(&task, json!({"text": ["-30.5", "-1e3", "a-b"], "level": "-v", "flag": "-x"})).is_ok());
}

#[test]
fn text_that_becomes_part_of_a_path_cannot_climb_out() {
    let task = task(json!([{"name": "stem"}, {"name": "title"}]));
    assert!(accept(&task, json!({"stem": "../../x", "title": ""})).unwrap_err().contains("part of a path"));
    assert!(accept(&task, json!({"stem": "a..b", "title": ".."})).is_ok());
}

#[test]
fn file_parameter_is_satisfied_by_an_upload_and_never_by_a_path() {
    let task = task(json!([{"name": "image", "type": "file"}]));
    let path = json!({"image": "/some/file"});
    assert!(accept(&task, path.clone()).unwrap_err().contains("must be uploaded"));
    assert_eq!(accept_with(&task, path, &["image/cat.png"]).unwrap(), r#"{"image":"image/cat.png"}"#);
    for uploads in [&["image/../x"][..], &["image/a", "image/b"], &["image", "other"], &[]] {
        assert!(accept_with(&task, json!({}), uploads).is_err(), "{uploads:?}");
    }
}

#[test]
fn items_from_untrusted_callers_are_data() {
    let task = Declaration { columns: vec!["a".into(), "b".into()], ..task(json!([])) };
    let owner = Caller::Owner("ops".into());
    let row = |second: &str| InputKind::Row(vec!["a".into(), second.into()]);
    for (kind, item) in [
        (InputKind::Text, "-rf"),
        (InputKind::Text, "folder/-rf"),
        (InputKind::Json, r#"{"a":"-rf"}"#),
        (row("b"), "x\0-rf"),
        (row("undeclared"), "x\0y"),
        (InputKind::Text, "../x"),
    ] {
        assert!(task.accept_item(&owner, &kind, item.as_bytes()).is_err(), "{item}");
        assert!(task.accept_item(&Caller::Trusted, &kind, item.as_bytes()).is_ok());
    }
    assert!(task.accept_item(&owner, &InputKind::Text, b"-30.5").is_ok());
    let anonymous = task.accept_item(&Caller::Anonymous(None), &InputKind::Text, b"a");
    assert_eq!(anonymous.unwrap_err().code(), ErrorCode::Forbidden);
}

#[test]
fn duration_and_destruction_have_a_default_and_a_ceiling() {
    let span = |text: &str| Some(text.parse::<Span>().unwrap());
    let task = Declaration {
        policy: Policy { execution_duration: span("1m"), ..Policy::default() },
        max_execution_duration: span("1h"),
        destroy_after: span("10d"),
        max_destroy_after: span("30d"),
        ..Declaration::default()
    };
    let given = [None, span("5m"), span("2h"), span("0")].map(|asked| task.execution_duration(asked));
    assert_eq!(given, ["1m", "5m", "1h", "1h"].map(span));

    let (created, day) = (Timestamp::default(), |day: i64| Some(Timestamp::from_millis(day * 86_400_000)));
    assert_eq!([None, day(2), day(99)].map(|asked| task.destruction(created, asked, false)), [10, 2, 30].map(day));
    assert_eq!([None, day(2), day(99)].map(|asked| task.destruction(created, asked, true)), [7, 2, 7].map(day));
    assert_eq!(Declaration::default().destruction(created, None, false), None);
}
