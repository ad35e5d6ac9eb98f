//! What a running program sends its node: checkpoints, and lines of the warm protocol.

use crate::*;

fn xs(bytes: usize) -> String {
    format!("{ENDLESS} | head -c {bytes}")
}

fn run(sandbox: &Sandbox, options: &str, script: &str) -> Finished {
    sandbox.write("program", script);
    capped(sandbox, &format!("towpath each --range 1-1 {options} -- sh program"))
}

fn run_warm(sandbox: &Sandbox, script: &str) -> Finished {
    run(sandbox, "--warm", &format!("echo '{{\"ready\":true}}'; read -r item; {script}"))
}

#[test]
fn checkpoint_of_four_mebibytes_is_inherited_and_an_endless_one_is_refused() {
    let sandbox = sandbox();
    let save_then_load = format!(
        "[ $TOWPATH_ATTEMPT = 2 ] || {{ {} | towpath checkpoint save; exit 1; }}; towpath checkpoint load | wc -c",
        xs(4 * MIB)
    );
    assert_eq!(run(&sandbox, "--retries 1 --backoff 1ms", &save_then_load).ok().trim(), "4194304");
    run(&sandbox, "", &format!("{ENDLESS} | towpath checkpoint save")).exits(1).says("limit is 4194304");
}

#[test]
fn warm_checkpoint_has_the_same_limit() {
    let sandbox = sandbox();
    let save = |bytes: usize| {
        let answer = r#"read -r saved; echo "{\"ok\":$saved}""#;
        run_warm(&sandbox, &format!(r#"printf '{{"checkpoint":"'; {}; echo '"}}'; {answer}"#, xs(bytes - 2)))
    };
    assert_eq!(save(4 * MIB).ok(), "{\"saved\":true}\n");
    save(20 * MIB).exits(1).says("limit is 4194304");
}

#[test]
fn protocol_line_of_sixty_four_mebibytes_is_read_and_an_endless_one_fails_its_item() {
    let sandbox = sandbox();
    let text_bytes = 64 * MIB - r#"{"ok":""}"#.len();
    let answered = run_warm(&sandbox, &format!(r#"printf '{{"ok":"'; {}; echo '"}}'"#, xs(text_bytes)));
    assert_eq!(answered.exits(0).stdout.len(), text_bytes + 1);
    run_warm(&sandbox, ENDLESS).exits(1).says("more than 67108864 bytes");
}
