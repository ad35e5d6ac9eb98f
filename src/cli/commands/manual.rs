//! `completions` and `man`, made from the same definitions as `--help`.

use crate::cli::{Cli, Exit, print};
use crate::model::{Error, Result};
use clap::CommandFactory;
use clap_mangen::Man;
use std::io::{self, Write};

#[derive(Debug, clap::Args)]
pub(crate) struct Completions {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "towpath", &mut script);
        print::report(script).map(|_| Exit::SUCCESS)
    }
}

pub(super) fn page() -> Result<Exit> {
    let page = render().map_err(|error| Error::failed(format!("cannot make the manual page: {error}")))?;
    print::report(page).map(|_| Exit::SUCCESS)
}

/// One page, with a section for each command.
fn render() -> io::Result<Vec<u8>> {
    let (root, mut page) = (Cli::command(), Vec::new());
    let top = Man::new(root.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ] {
        section(&top, &mut page)?;
    }
    for command in root.get_subcommands() {
        let (manual, mut text) = (Man::new(command.clone().disable_help_flag(true)), Vec::new());
        manual.render_options_section(&mut text)?;
        let (name, about) = (command.get_name().to_uppercase(), command.get_about().cloned().unwrap_or_default());
        writeln!(
            page,
            ".SH \"TOWPATH {name}\"\n{about}.\n{}",
            String::from_utf8_lossy(&text).replace("\n.SH ", "\n.SS ")
        )?;
    }
    Ok(page)
}
