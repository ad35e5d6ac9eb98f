//! A disk that fills up, under the store, the result files or the scratch folder.

use crate::support::{Process, Sandbox, Signal, wait_until};
use crate::{NOTED, await_start, hear};
use std::{fs, io, path::PathBuf};
use towpath::{Engine, Phase, Submission, Task};

/// A small file system at `disk`, seen only by the commands that are started through it.
struct Disk {
    sandbox: Sandbox,
    keeper: Process,
}

impl Disk {
    fn new() -> Self {
        let sandbox = Sandbox::on_sqlite();
        let mount = "mkdir disk && mount -t tmpfs -o size=16m disk disk && echo mounted >&2 && cat";
        let keeper = sandbox.start_sh(&format!("exec unshare --map-root-user --mount sh -c '{mount}'"));
        hear(&keeper, "mounted");
        Self { sandbox, keeper }
    }

    fn start(&self, command: &str) -> Process {
        let enter = format!("nsenter --target {} --user --mount --preserve-credentials", self.keeper.id());
        self.sandbox.start_sh(&format!("exec {enter} env -C \"$PWD\" {command}"))
    }

    fn filler(&self) -> PathBuf {
        format!("/proc/{}/cwd/disk/filler", self.keeper.id()).into()
    }

    fn fill(&self) {
        let full = io::copy(&mut io::repeat(0), &mut fs::File::create(self.filler()).unwrap()).unwrap_err();
        assert_eq!(full.kind(), io::ErrorKind::StorageFull);
    }

    fn free_only(&self, bytes: u64) {
        let filler = fs::File::options().write(true).open(self.filler()).unwrap();
        filler.set_len(filler.metadata().unwrap().len() - bytes).unwrap();
    }

    fn free(&self) {
        fs::remove_file(self.filler()).unwrap();
    }
}

const TOWPATH: &str = "towpath --store disk/store.db";

/// A run whose first item is done, and whose second has ended with no room to record that.
fn stuck_run(disk: &Disk) -> Process {
    disk.sandbox.write("items", "first\nhold\nlast\n");
    let run = disk.start(&format!("{TOWPATH} each -k -j1 --items items --shell -- '{NOTED}'"));
    await_start(&disk.sandbox, "hold");
    wait_until("the first item is shown", || run.stdout() == "first\n");
    disk.fill();
    disk.sandbox.write("go", "");
    hear(&run, "store.db is full");
    assert_eq!(run.stdout(), "first\n");
    run
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn run_waits_for_room_under_its_store_and_repeats_nothing() {
    let disk = Disk::new();
    let run = stuck_run(&disk);
    disk.free();
    assert_eq!(run.finish().says("working again").ok(), "first\nhold\nlast\n");
    assert_eq!(disk.sandbox.read("ran"), "first\nhold\nlast\n");
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn run_that_is_killed_on_a_full_disk_keeps_what_it_had_shown() {
    let disk = Disk::new();
    let run = stuck_run(&disk);
    run.signal(Signal::KILL);
    run.finish();
    disk.free();
    assert_eq!(disk.start(&format!("{TOWPATH} resume 1")).finish().ok(), "first\nhold\nlast\n");
    assert_eq!(disk.sandbox.read("ran").matches("first").count(), 1);
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn submissions_that_fill_the_disk_are_kept_exactly_if_they_were_acknowledged() {
    let disk = Disk::new();
    let run = |arguments: &str| disk.start(&format!("{TOWPATH} {arguments}")).finish();
    run("jobs").ok();
    disk.fill();
    run("jobs").exits(1).says("is full; free some space");
    disk.free_only(500_000);
    let submit = format!("run --detach -- echo {}", "x".repeat(50_000));
    let (accepted, refusal) = (0..100).map(|count| (count, run(&submit))).find(|(_, it)| it.code != 0).unwrap();
    assert_eq!(refusal.exits(1).says("is full").text(), "");
    disk.free();
    run("work --until-idle").ok();
    let jobs: Vec<towpath::JobInfo> = serde_json::from_value(run("jobs --all --json").json()).unwrap();
    assert!(accepted > 1 && jobs.iter().all(|job| job.phase == Phase::Completed));
    assert_eq!(jobs.len(), accepted);
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn finished_item_waits_for_room_under_the_result_files_and_is_not_run_again() {
    let disk = Disk::new();
    disk.start("towpath --files disk/files jobs").finish().ok();
    disk.fill();
    let run = disk.start("towpath each --range 1-1 --shell -- 'echo {} >> ran; seq 99999 | tee $TOWPATH_RESULTS/copy'");
    hear(&run, "free some space there");
    disk.free();
    let expected = disk.sandbox.sh("seq 99999").ok();
    assert!(run.finish().ok() == expected);
    assert!(disk.start("towpath results 1 copy").finish().ok() == expected);
    assert_eq!(disk.sandbox.read("ran"), "1\n");
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn output_that_finds_no_room_in_the_scratch_folder_is_made_again_free_of_charge() {
    let disk = Disk::new();
    disk.fill();
    let run = disk.start("TMPDIR=disk towpath each --range 99999-99999 --max-errors 0 -- seq");
    hear(&run, "(TMPDIR chooses its place): No space left");
    disk.free();
    assert!(run.finish().says("not charged").ok() == disk.sandbox.sh("seq 99999").ok());
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn store_on_a_read_only_file_system_says_so() {
    let disk = Disk::new();
    disk.start(&format!("{TOWPATH} run -- echo kept")).finish().ok();
    disk.start("mount --bind -o ro disk disk").finish().ok();
    disk.start(&format!("{TOWPATH} run -- true")).finish().exits(1).says("Read-only file system");
    disk.start("cp disk/store.db copy.db").finish().ok();
    assert_eq!(disk.sandbox.run("--store copy.db output 1").ok(), "kept\n");
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn prune_needs_little_room_to_give_back_much() {
    let disk = Disk::new();
    disk.sandbox.sh("seq -f %0100g 70000 > items").ok();
    let run = |arguments: &str| disk.start(&format!("{TOWPATH} {arguments}")).finish().ok();
    let size = || disk.filler().with_file_name("store.db").metadata().unwrap().len();
    run("each --detach --items items -- echo");
    run("abort 1");
    assert!(size() > 7_000_000);
    disk.fill();
    disk.free_only(500_000);
    run("prune --all");
    assert!(size() < 500_000);
}

#[tokio::test]
#[ignore = "needs user namespaces; run scripts/test"]
async fn handler_that_has_returned_waits_for_room_and_is_not_called_again() {
    let disk = Disk::new();
    let (calls, called) = std::sync::mpsc::channel();
    let task = Task::blocking("large", move |(), _| Ok(calls.send(()).map(|()| "x".repeat(100_000))?));
    let files = disk.filler().with_file_name("files");
    let engine = Engine::builder(disk.sandbox.store()).files(files.to_str().unwrap()).task(task).open().await.unwrap();
    disk.fill();
    let job = engine.submit(Submission::task("large")).await.unwrap().id;
    wait_until("it has tried to store its value", || files.join("1").exists());
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    disk.free();
    assert_eq!(engine.wait(job).await.unwrap().phase, Phase::Completed);
    assert_eq!(called.try_iter().count(), 1);
}

#[test]
#[ignore = "needs user namespaces; run scripts/test"]
fn wait_for_room_is_not_counted_toward_the_timeout_of_the_next_item_in_a_batch() {
    let disk = Disk::new();
    disk.start("towpath --files disk/files jobs").finish().ok();
    disk.fill();
    // The second answer is too large for a row, and the third for a pipe.
    let program = r#"echo '{"ready":true,"batch":8}'
        while read -r batch; do for item in $(echo "$batch" | grep -o '"item":.' | cut -d: -f2); do
            sleep 0.2; printf "{\"item\":$item,\"ok\":\"%0$(((item - 1) * 200000))d\"}\n" 0
        done; done"#;
    disk.sandbox.write("program", program);
    let run = disk.start("towpath each -j1 --range 1-3 --timeout 3s --max-errors 0 --warm -- sh program");
    hear(&run, "free some space there");
    std::thread::sleep(std::time::Duration::from_secs(3));
    disk.free();
    assert_eq!(run.finish().ok().lines().count(), 3);
}
