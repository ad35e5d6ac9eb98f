//! Values reach a command intact, and are never run.

use crate::support::Sandbox;
use bstr::ByteSlice;

fn shell(script: &str) -> String {
    format!("each -k -0 --shell -- {}", shlex::try_quote(script).unwrap())
}

/// Each ends in a dot, since `$(…)` drops final newlines.
fn awkward_values() -> Vec<Vec<u8>> {
    let parts: [&[u8]; 22] = [
        b" ",
        b"\t",
        b"\n",
        b"'",
        b"\"",
        b"\\",
        b"$",
        b"`touch ran`",
        b"$(touch ran)",
        b"; touch ran;",
        b"*",
        b"~",
        b"-n",
        b"{}",
        b"${x}",
        b"\xff",
        b"#",
        b")",
        b"\nEND\n",
        b"%s",
        b"a[$(touch ran)]",
        "é".as_bytes(),
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut value =
        || bstr::concat((0..random.usize(1..8)).map(|_| parts[random.usize(..parts.len())]).chain([&b"."[..]]));
    (0..40).map(|_| value()).collect()
}

#[test]
fn shell_value_arrives_intact_wherever_it_stands() {
    let scripts = [
        "printf '<%s>' {}",
        "printf '<%s>'",
        "printf %s '<{}>'",
        r#"printf %s "<{}>""#,
        r#"printf %s \<{}\>"#,
        r#"printf '<%s>' "$(printf %s {})""#,
        r#"printf %s "<$(printf %s "$(printf %s '{}')")>""#,
        r#"printf '<%s>' "$(case x in x) printf %s {};; esac)""#,
        r#"printf '<%s>' "$( (true); printf %s {})""#,
        r#"printf '<%s>' "$(case x in esac; case x in y) ;; case) ;; (x) printf %s {};; esac)""#,
        r#": ${u:-'}'} "${u:-"'"}" ${u:-{,}; printf %s '<{}>'"#,
        "# it's a comment\nprintf '<%s>' {}",
        "show() { shift; printf '<%s>' {}; }; set -- a b; show c",
        "v={}; : $((1 + (2))) ${v%x} `true`; printf '<%s>' \"$v\"",
        ": <<'END'\nit's \"\nEND\nprintf '<%s>' {}",
        "printf %s \"$(cat <<END\n<{}>\nEND\n)\"",
    ];
    let (sandbox, values) = (Sandbox::new(), awkward_values());
    let expected = bstr::concat(values.iter().map(|value| [b"<", &**value, b">"].concat()));
    for script in scripts {
        assert_eq!(
            sandbox.pipe(bstr::join("\0", &values), &shell(script)).exits(0).stdout.as_bstr(),
            expected.as_bstr(),
            "{script}"
        );
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn backslash_before_a_placeholder_means_what_it_does_in_the_shell() {
    assert_eq!(Sandbox::new().pipe("v", &shell(r#"printf '%s ' "a\{}" '\{}' \{}"#)).ok(), r"a\v \v {} ");
}

#[test]
fn places_where_the_shell_would_run_a_value_are_refused() {
    let scripts = [
        ("echo $(({} + 1))", "arithmetic"),
        ("(( {} > 1 ))", "arithmetic"),
        ("list[{}]=1", "arithmetic"),
        ("true && [[ -n x && {} -gt 1 ]]", "as code"),
        ("if true; then eval echo {}; fi", "as code"),
        ("trap 'rm {}' EXIT", "as code"),
        ("eval", "as code"),
        ("2>/dev/null command -p eval {}", "as code"),
        ("sh -c 2>log 'echo {}'", "as an argument"),
        ("echo `cat {}`", "$(…)"),
        ("echo ${x:-{}}", "variable"),
        ("cat <<'END'\n{}\nEND", "here-document"),
        ("nice bash -c 'echo {}'", "as an argument"),
        ("echo one;", "cannot be appended"),
        ("echo # comment", "cannot be appended"),
    ];
    for (script, cause) in scripts {
        Sandbox::new().pipe("1", &shell(script)).exits(2).says(cause);
    }
}

#[test]
fn placeholder_in_any_spelling_of_sh_c_is_refused() {
    for shell in ["/bin/bash -lc", "env A=1 dash -ec", "timeout 5 bash -o pipefail -c", "sh -c -e --", "bash --norc -c"]
    {
        Sandbox::new().pipe("1\n", &format!("each -- {shell} 'echo {{}}'")).exits(2).says("\"$1\"");
    }
    Sandbox::new().pipe("touch ran\n", "each -- sh -c").exits(2);
    assert_eq!(Sandbox::new().pipe("a;b\n", "each -- sh -c 'echo \"$1\" {{}}' sh {}").ok(), "a;b {}\n");
}

#[test]
fn list_in_a_script_is_several_words_only_where_it_is_a_whole_argument() {
    let sandbox = Sandbox::new();
    sandbox.write("items", r#"{"list":["a","touch","ran"],"none":null}"#);
    let script = r#"v={list}; printf "<%s>" "$v" -x={list} {list} "$v{none}w"; echo >{list}"#;
    let printed = sandbox.run(&format!("each --jsonl items --shell -- '{script}'")).ok();
    assert_eq!(printed, "<a touch ran><-x=a touch ran><a><touch><ran><a touch ranw>");
    assert!(sandbox.path("a touch ran").exists() && !sandbox.path("ran").exists());
}

#[test]
fn list_repeats_its_word_and_an_absent_value_drops_it() {
    let sandbox = Sandbox::new();
    sandbox.write("items", r#"{"tags":["a b","c"],"size":null,"none":[],"Price":1.10}"#);
    let printed = sandbox.run("each --jsonl items -- printf '<%s>' --tag={tags} --size={size} {price}").ok();
    assert_eq!(printed, "<--tag=a b><--tag=c><1.10>");
    assert_eq!(
        sandbox.run(r#"each --jsonl items --shell -- "printf '<%s>' {tags} '{tags}' {none}""#).ok(),
        "<a b><c><a b c>"
    );
    for manner in ["", "--shell"] {
        sandbox.run(&format!("each --jsonl items {manner} -- echo {{size}} last")).exits(2).says("is null");
    }
}
