//! A PostgreSQL server that belongs to one test, which may crash and restart it.

use crate::support::{Signal, wait_until};
use rustix::process::{Pid, geteuid, kill_process};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

pub struct Server {
    folder: tempfile::TempDir,
    pub port: u16,
    running: Option<Child>,
}

impl Server {
    pub fn start() -> Self {
        let mut server = Self::create();
        server.run(&[]);
        server
    }

    pub fn create() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        // Below the ports that the kernel gives to clients, so that it is still free after a restart.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..30_000));
        let port = ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
        let server = Self { folder, port, running: None };
        server.sh("initdb --no-sync --encoding UTF8 --locale C --username towpath --auth trust data");
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://towpath@127.0.0.1:{}/postgres", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a script in the server's folder, as the server's user.
    pub fn sh(&self, script: &str) {
        let output = self.program("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Starts it with these `name=value` settings, and waits until it takes connections.
    pub fn run(&mut self, settings: &[&str]) {
        let port = self.port.to_string();
        let mut postgres = self.program("postgres");
        postgres.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", ""]).stderr(Stdio::null());
        self.running = Some(postgres.args(settings.iter().flat_map(|setting| ["-c", setting])).spawn().unwrap());
        let mut probe = Command::new("pg_isready");
        probe.args(["-q", "-h", "127.0.0.1", "-p", &port]);
        wait_until("PostgreSQL is up", || probe.status().unwrap().success());
    }

    /// An immediate shutdown: nothing is flushed, and the next start recovers from the log.
    pub fn crash(&mut self) {
        if let Some(mut postgres) = self.running.take() {
            kill_process(Pid::from_child(&postgres), Signal::QUIT).unwrap();
            postgres.wait().unwrap();
        }
    }

    /// The program ends with the test, even a killed one. PostgreSQL refuses to run as root.
    fn program(&self, program: &str) -> Command {
        let mut command = Command::new("setpriv");
        command.current_dir(&self.folder).args(["--pdeathsig", "QUIT"]);
        if geteuid().is_root() {
            command.args(["--reuid", "65534", "--regid", "65534", "--clear-groups"]);
        }
        command.arg(program);
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}
