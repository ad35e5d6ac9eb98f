//! The one shell in which a page's blocks run. Dropping it kills whatever they left running.

use super::page::{Block, Kind, ROOT};
use crate::support::{Process, Sandbox, wait_for};
use std::fs;

/// Where the pages' servers listen. A test's own is on a free port.
const SHOWN_ADDRESS: &str = "127.0.0.1:8080";

pub struct Shell {
    process: Process,
    sandbox: Sandbox,
    address: Option<String>,
    steps: usize,
}

impl Shell {
    pub fn start(is_on_postgres: bool) -> Self {
        let server = is_on_postgres.then(|| std::env::var("POSTGRES_URL").expect("scripts/services sets POSTGRES_URL"));
        let sandbox = server.as_deref().map_or_else(Sandbox::on_sqlite, Sandbox::on_postgres);
        fs::write(sandbox.home().join(".curlrc"), "fail\nshow-error\n").unwrap();
        let mut shell = sandbox.program("sh");
        shell.env("HOME", sandbox.home()).env_remove("XDG_DATA_HOME").env("CHECKOUT", ROOT).env("no_proxy", "*");
        shell.env("PYTHONPATH", format!("{ROOT}/python")).env("PYTHONDONTWRITEBYTECODE", "1");
        if !is_on_postgres {
            shell.env_remove("TOWPATH_STORE");
        }
        let mut process = Process::start(shell);
        // A block that fails ends the shell, which must take its own process group with it.
        process.send("trap 'kill -s KILL 0' EXIT\n");
        Self { process, sandbox, address: None, steps: 0 }
    }

    pub fn run(&mut self, block: &Block) {
        let action = match (block.file_name(), block.kind) {
            (Some(name), _) => format!("cp \"$step\" {name}"),
            (_, Kind::Shell) => "set -e; . \"$step\"; set +e".into(),
            (_, Kind::Python) => "python \"$step\" || exit".into(),
            (_, Kind::Sql) => "psql -v ON_ERROR_STOP=1 -f \"$step\" \"$TOWPATH_STORE\" || exit".into(),
            (_, Kind::Console) => {
                assert!(block.text.starts_with("$ "), "{}: it does not start with a command", block.place);
                for example in format!("\n{}", block.text).split("\n$ ").skip(1) {
                    let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                    self.show(&block.place, command, shown);
                }
                return;
            }
            _ => return,
        };
        self.step(&block.place, &block.text, &action);
    }

    fn show(&mut self, place: &str, command: &str, shown: &str) {
        if command.starts_with("towpath serve") {
            return self.serve(place, command, shown);
        }
        self.step(place, command, ". \"$step\"");
        let (printed, shown) = (self.printed(), self.localised(shown));
        let is_alike = shown.lines().count() == printed.lines().count()
            && shown.lines().zip(printed.lines()).all(|(shown, line)| fits(shown, line));
        assert!(is_alike, "{place}: $ {command}\n{printed}\nbut the page shows:\n{shown}");
    }

    /// Leaves a server running. The lines that the page shows must be among those that it logs.
    fn serve(&mut self, place: &str, command: &str, shown: &str) {
        self.step(place, &format!("{command} --listen 127.0.0.1:0 &"), ". \"$step\"");
        self.address = Some(wait_for(&format!("{place}: the server listens"), || {
            Some(self.printed().split_once("listening on http://")?.1.split_once('\n')?.0.to_owned())
        }));
        for shown in self.localised(shown).lines() {
            let logged = || self.printed().lines().any(|line| fits(shown, line)).then_some(());
            wait_for(&format!("{place}: the server logs {shown:?}"), logged);
        }
    }

    /// Saves `text` as the file `$step`, has the shell do `action`, and waits for that to end.
    fn step(&mut self, place: &str, text: &str, action: &str) {
        let text = self.localised(text);
        let is_own = |rest: &str| self.address.as_ref().is_some_and(|address| rest.starts_with(address));
        assert!(text.split("://").skip(1).all(is_own), "{place}: it names a server that the page has not started");
        self.steps += 1;
        let step = self.file("");
        fs::write(&step, text).unwrap();
        self.process
            .send(format!("step='{step}'; {{ {action}; }} </dev/null >\"$step.out\" 2>&1; : >\"$step.done\"\n"));
        wait_for(&format!("{place} ends"), || {
            assert!(self.process.is_running(), "{place} failed:\n{}", self.printed());
            fs::metadata(self.file(".done")).ok()
        });
    }

    /// The text with this sandbox's places for those of the reader's machine.
    fn localised(&self, text: &str) -> String {
        let home = self.sandbox.home().to_str().unwrap();
        let text = text.replace("/home/me", home).replace(" /etc/", &format!(" {home}/etc/"));
        text.replace(SHOWN_ADDRESS, self.address.as_deref().unwrap_or(SHOWN_ADDRESS))
    }

    fn file(&self, ending: &str) -> String {
        format!("{}/step{}{ending}", self.sandbox.home().display(), self.steps)
    }

    fn printed(&self) -> String {
        fs::read_to_string(self.file(".out")).unwrap_or_default()
    }
}

fn fits(shown: &str, line: &str) -> bool {
    match shown.split_once('…') {
        None => shown == line,
        Some((start, rest)) => line.strip_prefix(start).is_some_and(|line| {
            (0..=line.len()).filter_map(|skipped| line.get(skipped..)).any(|tail| fits(rest, tail))
        }),
    }
}
