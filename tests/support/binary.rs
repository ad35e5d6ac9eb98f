//! Runs the real binary in a sandbox.

use super::{Sandbox, Signal, wait_for, wait_until};
use rustix::process::{Pid, kill_process, kill_process_group};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::{env, fs, io::Write, path::Path};
use tempfile::NamedTempFile;

const BINARY: &str = env!("CARGO_BIN_EXE_towpath");

impl Sandbox {
    /// Any program, set to start in the working folder, with this store and with `towpath` on its path.
    pub fn program(&self, program: &str) -> Command {
        let binaries = Path::new(BINARY).parent().unwrap().display();
        let mut command = Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TOWPATH_")) {
            command.env_remove(name);
        }
        command
            .current_dir(self.folder())
            .env("PATH", format!("{binaries}:{}", env::var("PATH").unwrap()))
            .env("XDG_DATA_HOME", self.home())
            .env("TOWPATH_STORE", self.store());
        command
    }

    /// `towpath` with these arguments, split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).expect("balanced quotes"));
        command
    }

    /// Starts `towpath` and leaves it running.
    pub fn start(&self, arguments: &str) -> Process {
        Process::start(self.command(arguments))
    }

    /// Runs `towpath` to its end, with no input.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Finished {
        self.start(arguments).finish()
    }

    /// Runs `towpath` to its end, with this on standard input.
    #[track_caller]
    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &str) -> Finished {
        let mut process = self.start(arguments);
        process.send(input);
        process.finish()
    }

    /// Starts a shell script and leaves it running.
    pub fn start_sh(&self, script: &str) -> Process {
        let mut shell = self.program("sh");
        shell.args(["-c", script]);
        Process::start(shell)
    }

    /// Runs a shell script to its end.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Finished {
        self.start_sh(script).finish()
    }

    /// The one JSON value that a report prints.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        self.run(&format!("--json {arguments}")).json()
    }

    /// Waits until the job exists and `show --json` satisfies `holds`, and gives that object.
    #[track_caller]
    pub fn wait_for_job(&self, job: &str, holds: impl Fn(&serde_json::Value) -> bool) -> serde_json::Value {
        wait_for(&format!("job {job} is as expected"), || {
            serde_json::from_slice(&self.run(&format!("show --json {job}")).stdout).ok().filter(&holds)
        })
    }

    /// Waits until the job is in that phase.
    #[track_caller]
    pub fn wait_for_phase(&self, job: &str, phase: &str) -> serde_json::Value {
        self.wait_for_job(job, |job| job["phase"] == phase)
    }
}

/// A running program in a process group of its own. Dropping it kills the group.
pub struct Process {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts it with a pipe for input, and keeps what it prints.
    pub fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let mut child = command.process_group(0).spawn().unwrap();
        Self { stdin: child.stdin.take(), child, stdout, stderr }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Writes to its standard input, as far as it cares to read.
    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        let _ = self.stdin.as_mut().expect("input is open").write_all(input.as_ref());
    }

    /// Ends its standard input.
    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// Signals it alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Signals its whole group, as a terminal does.
    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Whether it has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Ends its input, and waits for it to end.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        self.close_input();
        self.wait()
    }

    /// Waits for it to end, leaving its input as it is.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until("the process ends", || !self.is_running());
        let status = self.child.wait().unwrap();
        let code = status.code().or(status.signal().map(|signal| -signal)).unwrap();
        Finished { code, stdout: fs::read(&self.stdout).unwrap(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            eprintln!("process {} said:\n{}", self.id(), self.stderr());
        }
    }
}

/// What a program left behind.
pub struct Finished {
    /// Its exit status, or minus the signal that killed it.
    pub code: i32,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "it said:\n{}", self.stderr);
        self
    }

    /// Asserts that standard error holds these words.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{words:?} is not in:\n{}", self.stderr);
        self
    }

    /// Asserts success, and gives standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).text()
    }

    /// Standard output.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_slice(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in:\n{}\nit said:\n{}", self.text(), self.stderr),
        }
    }

    /// Standard output as a JSON value on each line.
    pub fn json_lines(&self) -> Vec<serde_json::Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
