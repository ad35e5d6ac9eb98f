use super::*;

fn rendered(words: &[&str], inputs: Option<&InputKind>, item: &str) -> Result<String> {
    let template = Template::parse(&Command::new(words), &Names { inputs, params: None })?;
    let arguments = template.render(&Values { item: item.as_bytes(), number: 3, ..Values::default() })?;
    Ok(arguments.join("|".as_ref()).to_string_lossy().into())
}

#[test]
fn parts_of_a_path_are_those_of_basename_and_dirname() {
    for (path, parts) in [
        ("a/b.tar.gz", "a/b.tar|b.tar.gz|a|b.tar"),
        ("b", "b|b|.|b"),
        ("/b.c", "/b|b.c|/|b"),
        ("a.d/b/", "a.d/b/|b|a.d|b"),
        ("a/.profile", "a/.profile|.profile|a|.profile"),
        ("..", "..|..|.|.."),
        ("/", "/|/|/|/"),
    ] {
        assert_eq!(rendered(&["{.}", "{/}", "{//}", "{/.}"], Some(&InputKind::Text), path).unwrap(), parts);
    }
}

#[test]
fn other_braces_pass_and_doubled_ones_are_literal() {
    let words = ["{print $1}", "{print}", "a{2,3}", "a{2}", "${HOME}", "${1}", "{{.Id}}", "{a,b}", "{{}}", "{{#}}"];
    let expected = "{print $1}|{print}|a{2,3}|a{2}|${HOME}|${1}|{{.Id}}|{a,b}|{}|{#}|item";
    assert_eq!(rendered(&words, Some(&InputKind::Text), "item").unwrap(), expected);
    assert_eq!(rendered(&["find", "-exec", "{}"], None, "").unwrap(), "find|-exec|{}");
}

#[test]
fn columns_are_named_in_any_case_or_numbered() {
    let row = InputKind::Row(vec!["First name".into(), "Cost ($)".into()]);
    let fill = |words: &[&str]| rendered(words, Some(&row), "a/b.c\09");
    assert_eq!(
        fill(&["{FIRST NAME/.}", "{cost ($)}", "{2}", "{}", "<{}>", "{print NF}"]).unwrap(),
        "b|9|9|a/b.c|9|<a/b.c 9>|{print NF}"
    );
    assert!(fill(&["{Frist name}"]).unwrap_err().to_string().contains("did you mean \"First name\""));
    assert!(fill(&["{3}"]).unwrap_err().to_string().contains("only 2"));
    assert_eq!(names_used(&Command::new(["{a}", "{b c.}", "{A}", "{1}", "{results}", "${d}", "{{e}}"])), ["a", "b c"]);
}

#[test]
fn value_never_becomes_part_of_a_script_however_odd() {
    let tokens = [
        "{}", "{.}", "{", "}", "'", "\"", "\\", "$", "(", ")", "`", " ", "\n", "#", "<<", "E", "case", "esac", "[",
        "]=", ";", "x", "\0",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let script: String = (0..random.usize(..12)).map(|_| tokens[random.usize(..tokens.len())]).collect();
        let command = Command { shell: true, ..Command::new([&script]) };
        if let Ok(template) = Template::parse(&command, &Names { inputs: Some(&InputKind::Text), params: None }) {
            let arguments = template.render(&Values { item: b"VALUE", ..Values::default() }).unwrap();
            assert!(!arguments[3].as_bytes().contains_str("VALUE"), "{script:?}");
            // `{#}` passes the item's number, which may come first or alone.
            assert!(script.contains("{#}") || arguments[5] == "VALUE", "{script:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 5_000);
}

#[test]
fn nesting_is_refused_past_sixty_four_levels() {
    for opening in ["$(", "( ", "\"$(", "${a:-"] {
        let parse = |levels| {
            Template::parse(&Command { shell: true, ..Command::new([opening.repeat(levels)]) }, &Names::default())
        };
        parse(64).unwrap();
        assert!([65, 100_000].into_iter().all(|levels| parse(levels).unwrap_err().to_string().contains("64 deep")));
    }
}

#[test]
fn values_of_a_task_cannot_join_into_an_option_or_a_parent_folder() {
    for (word, a, b, refusal) in [
        ("out/{a}{b}", ".", "./x", Some("..")),
        ("out/{a}.{b}", "", ".", Some("..")),
        ("out/{a}.{b}", ".", "/x", Some("..")),
        ("{a}-{b}", "", "-force", Some("option")),
        ("out/{a}.{b}", ".", "txt", None),
        ("out/../{a}-{b}", "", "x", None),
        ("{a}{b}", "", "-5", None),
    ] {
        let params = serde_json::json!({"a": a, "b": b}).to_string();
        for (shell, word) in [(false, word.into()), (true, word.into()), (true, format!("\"{word}\""))] {
            let command = Command { shell, ..Command::new(["tool", &word]) };
            let template = Template::parse(&command, &Names { inputs: None, params: Some(vec!["a", "b"]) }).unwrap();
            let error = template.render(&Values { params: params.as_bytes(), ..Values::default() }).err();
            assert_eq!(error.is_some(), refusal.is_some(), "{word} with {params}");
            assert!(error.zip(refusal).is_none_or(|(error, cause)| error.to_string().contains(cause)));
        }
    }
}
