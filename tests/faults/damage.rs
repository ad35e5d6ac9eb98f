//! Files that are damaged, read-only or taken away.

use crate::support::{Process, Sandbox, wait_until};
use std::fs::{self, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

/// A store whose job 1 has items, one with a result file.
fn used_store() -> Sandbox {
    let sandbox = Sandbox::on_sqlite();
    sandbox.pipe("1\n99999\n", "each -- seq").ok();
    sandbox
}

fn spoil_table(sandbox: &Sandbox, table: &str) {
    const PAGE: usize = 4096;
    let store = rusqlite::Connection::open(sandbox.store()).unwrap();
    let page: i64 =
        store.query_row("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table], |row| row.get(0)).unwrap();
    drop(store);
    let file = fs::File::options().write(true).open(sandbox.store()).unwrap();
    file.write_all_at(&[0xa5; PAGE], (page as u64 - 1) * PAGE as u64).unwrap();
}

#[test]
fn damaged_store_gets_a_clear_error_from_every_command_and_is_left_as_it_is() {
    let spoilers: [fn(&Sandbox); 4] = [
        |sandbox| drop(sandbox.sh("dd if=/dev/zero of=$TOWPATH_STORE bs=100 count=1 conv=notrunc").ok()),
        |sandbox| drop(sandbox.sh("truncate -s 50000 $TOWPATH_STORE").ok()),
        |sandbox| spoil_table(sandbox, "turns"),
        |sandbox| spoil_table(sandbox, "nodes"),
    ];
    for spoil in spoilers {
        let sandbox = used_store();
        spoil(&sandbox);
        let before = fs::read(sandbox.store()).unwrap();
        for command in ["jobs", "output 1", "run -- true", "work", "rm 1"] {
            sandbox.run(command).exits(1).says("is damaged").says("left as it is").says(sandbox.store());
            assert!(fs::read(sandbox.store()).unwrap() == before, "{command} changed the file");
        }
    }
}

#[test]
fn damage_that_is_met_half_way_ends_the_run_and_all_writing_to_the_file() {
    let sandbox = used_store();
    spoil_table(&sandbox, "items");
    let before = fs::read(sandbox.store()).unwrap();
    assert_eq!(sandbox.run("each --range 1-2 -- echo").exits(1).says("is damaged").text(), "");
    assert!(fs::read(sandbox.store()).unwrap() == before);
}

#[test]
fn result_file_that_is_cut_short_or_gone_is_named_and_never_passed_off_as_whole() {
    let sandbox = used_store();
    sandbox.sh("truncate -s 1000 $TOWPATH_STORE.files/1/*").ok();
    sandbox.run("output 1").exits(1).says("shorter than when it was stored");
    sandbox.sh("rm $TOWPATH_STORE.files/1/*").ok();
    sandbox.run("output 1").exits(1).says("towpath.db.files/1/");
    assert_eq!(sandbox.run("output 1 --item 1").ok(), "1\n");
}

#[test]
fn read_only_store_or_folder_is_named_and_works_again_once_it_is_writable() {
    let bound = if rustix::process::getuid().is_root() { "setpriv --bounding-set -dac_override" } else { "" };
    let sandbox = used_store();
    for path in Path::new(sandbox.store()).ancestors().take(2) {
        let (before, writable) = (fs::read(sandbox.store()).unwrap(), path.metadata().unwrap().permissions());
        fs::set_permissions(path, Permissions::from_mode(0o500)).unwrap();
        let refusals = ["jobs", "run -- true", "work"].map(|command| sandbox.sh(&format!("{bound} towpath {command}")));
        fs::set_permissions(path, writable).unwrap();
        for refusal in refusals {
            refusal.exits(1).says(&format!("{} cannot be written", path.display()));
        }
        assert!(fs::read(sandbox.store()).unwrap() == before);
        assert_eq!(sandbox.sh(&format!("{bound} towpath run -- echo again")).ok(), "again\n");
    }
}

#[test]
fn scratch_folder_that_is_cleared_away_under_a_node_is_made_again() {
    let plain = "--shell -- 'touch $TOWPATH_RESULTS/made && echo {}'";
    let warm = r#"--warm -- sh -c 'echo "{\"ready\":true}"
        while read -r item; do touch $TOWPATH_RESULTS/made && echo "{\"ok\":1}" || echo "{\"error\":1}"; done'"#;
    for (program, cleared) in [(plain, "tmp/*"), (plain, "tmp"), (warm, "tmp/*")] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("each -k -j1 --max-errors 0 {program}"));
        command.env("TMPDIR", sandbox.path("tmp"));
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut run = Process::start(command);
        run.send("1\n");
        wait_until("the first item is done", || run.stdout() == "1\n");
        sandbox.sh(&format!("rm -r {cleared}")).ok();
        run.send("1\n");
        assert_eq!(run.finish().ok(), "1\n1\n");
        assert_eq!(sandbox.run("results 1").ok().matches("made").count(), 2);
    }
}
