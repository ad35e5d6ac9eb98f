//! What reaches a terminal.

use crate::support::Sandbox;
use std::{fs::File, io::Read, os::fd::FromRawFd, process::Stdio, ptr::null_mut};

/// The screen's end of a new terminal, and the program's.
fn open_terminal() -> (File, File) {
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the optional arguments may be null, and the two new descriptors have no other owner.
    let ends = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(terminal))
    };
    // Unlike the originals, copies are not inherited by what other tests start.
    (ends.0.try_clone().unwrap(), ends.1.try_clone().unwrap())
}

#[test]
fn progress_bar_shows_rate_failures_and_time_left() {
    let sandbox = Sandbox::new();
    let (mut screen, terminal) = open_terminal();
    let mut command = sandbox.command("each -j1 --range 1-20 --shell -- 'sleep 0.05; [ {} != 1 ]'");
    let mut run = command.env("TERM", "xterm").stdout(Stdio::null()).stderr(terminal).spawn().unwrap();
    drop(command);
    let mut drawn = Vec::new();
    // Linux ends a terminal with an error once its last writer has gone.
    let _ = screen.read_to_end(&mut drawn);
    assert_eq!(run.wait().unwrap().code(), Some(1));
    let drawn = String::from_utf8_lossy(&drawn);
    for words in ["/20  1 failed", "/s", "left", "job 1 stopped"] {
        assert!(drawn.contains(words), "{words} in {drawn}");
    }
}

#[test]
fn users_text_never_reaches_a_terminal_as_control_codes() {
    let sandbox = Sandbox::new();
    let run = sandbox.pipe("a\x1b[2J\x07\u{9b}\n", "each --shell -- 'false {} \x1b[31m'").exits(1);
    let mut words = run.stderr;
    for report in ["jobs", "show 1", "show 1 --item 1", "items 1", "show \x1b[2J", "each --items \x1b[2J -- echo"] {
        let run = sandbox.run(report);
        words += &(run.text() + &run.stderr);
    }
    assert!(words.contains(r"a\u{1b}[2J"));
    assert!(!words.contains(|c: char| c.is_control() && c != '\n'), "{words:?}");
}
