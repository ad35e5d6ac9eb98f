//! Runs the examples of README.md and of every page of `docs/`. A block's language says what is done with it.
//!
//! | Language | What is done |
//! |---|---|
//! | `console` | Each line that starts with `$` is run. The lines below it are what it prints; `…` is any text on a line. |
//! | `sh`, `python`, `sql` | It is run, and must succeed. |
//! | `toml`, `json` | It is loaded: as a configuration, a pipeline or a manifest; or as one value. |
//! | `rust` | `cargo test --doc` has it. |
//! | `sh,no_run` | Only its syntax is checked, since it installs something or needs another machine. |
//! | `text`, `ini`, `yaml` | Nothing: it is a synopsis, or another program's. |
//!
//! A block whose first line is a comment such as `# towpath.toml` is saved under that name, for a later one to use.
//! A page's blocks run in order, in one shell and an empty folder. Whatever else they need, and any check of what they
//! did, is in the page of the same name in `frames/`, around the line `PAGE`.

mod page;
mod shell;

use crate::support::Sandbox;
use page::{Block, Kind, Needs, Page};
use shell::Shell;
use towpath::{Config, Pipeline};

#[test]
fn every_block_is_of_a_known_kind_and_well_formed() {
    let (sandbox, pages) = (Sandbox::on_sqlite(), Page::all());
    for page in &pages {
        for (place, block) in page.blocks.iter().enumerate() {
            if let Err(why) = check(&sandbox, page, block, &page.blocks[place + 1..]) {
                panic!("{}: {why}", block.place);
            }
        }
    }
    assert!(pages.iter().filter(|page| !page.blocks.is_empty()).count() > 10);
}

fn check(sandbox: &Sandbox, page: &Page, block: &Block, later: &[Block]) -> Result<(), Box<dyn std::error::Error>> {
    let require = |holds: bool, why: &str| if holds { Ok(()) } else { Err(why.into()) };
    sandbox.write("block", &block.text);
    match (block.kind, block.file_name()) {
        (Kind::Json, _) => Ok(serde_json::from_str::<serde_json::Value>(&block.text).map(drop)?),
        (Kind::Toml, _) => match block.text.parse::<toml::Table>()? {
            table if table.contains_key("dependencies") => Ok(()),
            table if table.contains_key("steps") => Ok(Pipeline::read(sandbox.path("block")).map(drop)?),
            _ => Ok(Config::read(sandbox.path("block")).map(drop)?),
        },
        (Kind::Rust, _) => {
            require(include_str!("../../../src/lib.rs").contains(&page.path), "src/lib.rs lacks the page")
        }
        (Kind::UnrunShell, _) => require(sandbox.sh("sh -n block").code == 0, "it is not valid shell"),
        (_, Some(name)) => require(
            later.iter().any(|other| other.text.contains(name.trim_end_matches(".py"))),
            "no later block runs it",
        ),
        _ => Ok(()),
    }
}

fn run_pages(needs: Needs) {
    let pages: Vec<_> = Page::all().into_iter().filter(|page| page.needs() == Some(needs)).collect();
    assert!(!pages.is_empty());
    std::thread::scope(|scope| {
        for page in &pages {
            scope.spawn(|| {
                let mut shell = Shell::start(page.has(Kind::Sql));
                page.blocks.iter().for_each(|block| shell.run(block));
            });
        }
    });
}

#[test]
fn pages_run_as_shown() {
    run_pages(Needs::Nothing);
}

#[test]
#[ignore = "needs curl and PostgreSQL; run scripts/test"]
fn pages_with_outside_tools_run_as_shown() {
    run_pages(Needs::Tools);
}

#[test]
#[ignore = "needs Python, pyvo and curl; run scripts/test"]
fn pages_with_python_run_as_shown() {
    run_pages(Needs::Python);
}
