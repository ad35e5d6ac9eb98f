//! What is worked out once for a command: its template, its program and its environment.

use super::environment::{self, Variables, search_path};
use super::{Bench, Program, Trouble};
use crate::model::template::{Names, Template, Values};
use crate::model::{Command, Error, InputKind, Result, suggestion};
use crate::runner::supervisor::{Child, Image, Input};
use rustix::fs::{Access, access};
use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fmt::Display, fs, io, sync::Arc};

pub(super) struct Launch {
    pub command: Arc<Command>,
    pub inputs: Option<InputKind>,
    template: Template,
    /// `None` if each item names its own.
    program: Option<CString>,
    folder: Option<CString>,
    environment: Vec<CString>,
}

impl Launch {
    pub fn new(program: &Program, inputs: Option<&InputKind>) -> Result<Self> {
        let command = &program.command;
        let params = program.declaration.as_ref().map(|task| task.params.iter().map(|param| &*param.name).collect());
        let template = Template::parse(command, &Names { inputs, params })?;
        let text = |bytes: Vec<u8>| CString::new(bytes).map_err(|error| Error::invalid(error.to_string()));
        let found = template.program().map(|name| find_program(name, command)).transpose()?;
        let variables = environment::shared(command).into_iter();
        Ok(Self {
            command: command.clone(),
            inputs: inputs.cloned(),
            template,
            program: found.map(|path| text(path.into_os_string().into_vec())).transpose()?,
            folder: command.workdir.as_ref().map(|folder| text(folder.to_vec())).transpose()?,
            environment: (variables.map(|(name, value)| text([name.as_bytes(), value.as_bytes()].join(&b'='))))
                .collect::<Result<_>>()?,
        })
    }

    pub fn spawn(&self, bench: &Bench, values: &Values, variables: &Variables, input: Input) -> Result<Child, Trouble> {
        bench.await_lease()?;
        let of_item = |error: &dyn Display| Trouble::Item(error.to_string());
        let text = |text: OsString| CString::new(text.into_vec()).map_err(|error| of_item(&error));
        let words = self.template.render(values).map_err(|error| of_item(&error))?;
        let words = words.into_iter().map(text).collect::<Result<Vec<_>, _>>()?;
        let named;
        let program = match &self.program {
            Some(program) => program,
            None => {
                let name = words.first().map_or(&b""[..], |name| name.as_bytes());
                let blame = if check_folder(&self.command).is_ok() { Trouble::Item } else { Trouble::Job };
                named = text(find_program(name, &self.command).map_err(|error| blame(error.to_string()))?.into())?;
                &named
            }
        };
        let environment = variables.over(&self.environment);
        let start = |program: &CStr, arguments: &[&CStr]| {
            let image = Image { program, arguments, environment: &environment, folder: self.folder.as_deref() };
            Child::spawn(&bench.supervisor, &bench.seat.stop, &image, input)
        };
        let arguments: Vec<&CStr> = words.iter().map(|word| &**word).collect();
        match start(program, &arguments) {
            // As in a shell, a script with no `#!` line is a shell script.
            Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {
                start(c"/bin/sh", &[&[c"sh", program], arguments.get(1..).unwrap_or_default()].concat())
            }
            started => started,
        }
        .map_err(|error| self.explain(program, &error))
    }

    fn explain(&self, program: &CStr, error: &io::Error) -> Trouble {
        if let Err(error) = check_folder(&self.command) {
            return Trouble::Job(error.to_string());
        }
        let is_items = self.program.is_none() || error.kind() == io::ErrorKind::ArgumentListTooLong;
        let blame = if is_items { Trouble::Item } else { Trouble::Job };
        if error.kind() == io::ErrorKind::NotFound && find_program(program.to_bytes(), &self.command).is_ok() {
            return blame(format!(
                "cannot run {program:?}: the interpreter on its #! line is missing, or the file has Windows line endings"
            ));
        }
        Trouble::of(format_args!("start {program:?}"), error, blame)
    }
}

fn check_folder(command: &Command) -> Result<()> {
    match command.workdir().map(|folder| (folder, access(folder.join("."), Access::EXEC_OK))) {
        Some((folder, Err(error))) => Err(Error::invalid(format!("cannot enter the job's folder {folder:?}: {error}"))),
        _ => Ok(()),
    }
}

/// Finds a program as a shell would in the command's folder, or says why it cannot be run.
pub(crate) fn find_program(name: &[u8], command: &Command) -> Result<PathBuf> {
    check_folder(command)?;
    let name = Path::new(OsStr::from_bytes(name));
    let here = |path: &Path| command.workdir().unwrap_or(Path::new("")).join(path);
    let is_path = name.as_os_str().as_bytes().contains(&b'/');
    let folders: Vec<_> = if is_path { vec![PathBuf::new()] } else { search_path(command) };
    let mut files = folders.iter().map(|folder| here(&folder.join(name))).filter(|path| path.is_file());
    if let Some(program) = files.clone().find(|path| access(path, Access::EXEC_OK).is_ok()) {
        return Ok(program);
    }
    let typed = name.to_string_lossy();
    let hint = match files.next() {
        Some(file) => return Err(Error::invalid(format!("{file:?} is not executable; run chmod +x on it"))),
        None if !is_path && here(name).is_file() => format!("; for the file in this folder, write ./{typed}"),
        None if typed.contains([' ', '|', '>', ';', '=']) => "; to run a line of shell, add --shell".into(),
        None => {
            let parent = name.parent().unwrap_or(Path::new(""));
            let entries =
                folders.iter().flat_map(|folder| fs::read_dir(here(&folder.join(parent)))).flatten().flatten();
            suggestion(&typed, entries.map(|entry| parent.join(entry.file_name()).to_string_lossy().into_owned()))
        }
    };
    Err(Error::invalid(format!("the program {typed:?} was not found{hint}")))
}
