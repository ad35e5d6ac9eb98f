//! Reads one `[tasks.NAME]` table.

use super::table::{Entry, Table};
use crate::model::params::Param;
use crate::model::task::{AnonymousBounds, Declaration, ItemsAccess};
use crate::model::{Command, InputKind, Result};
use serde::Deserialize;
use std::{os::unix::ffi::OsStrExt, path::Path, sync::Arc};

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Access {
    Token,
    Public,
}

pub(super) fn read(entry: &Entry<'_>, folder: &Path) -> Result<Declaration> {
    let mut table = entry.table()?;
    let command = CommandKeys::take(&mut table);
    let allow_leading_dash = table.take("allow_leading_dash")?.unwrap_or(false);
    let params = table.entries_of("params")?;
    let items_access = table.take("items_access")?;
    let mut policy = table.policy()?;
    let mut task = Declaration {
        name: entry.key.as_str().into(),
        command: None,
        rate: policy.rate.take(),
        policy,
        limits: super::take_limits(&mut table)?,
        is_public: table.take("access")? == Some(Access::Public),
        description: table.take("description")?,
        params: params.iter().map(|param| read_param(param, allow_leading_dash)).collect::<Result<_>>()?,
        ignore_undeclared: table.take("ignore_undeclared")?.unwrap_or(false),
        allow_leading_dash,
        items_access: ItemsAccess::None,
        columns: table.read("columns", Entry::texts)?.unwrap_or_default(),
        result_type: table.read("result_type", read_media_type)?,
        max_execution_duration: table.take("max_execution_duration")?,
        destroy_after: table.take("destroy_after")?,
        max_destroy_after: table.take("max_destroy_after")?,
        max_upload: table.take("max_upload")?,
        anonymous: table.read("anonymous", read_anonymous)?.unwrap_or_default(),
    };
    table.finish("a task")?;
    task.command = command.clone().read(folder)?.map(Arc::new);
    entry.blame(task.check())?;
    task.check_placeholders().map_err(|why| {
        // With JSON items any name is a field, so only a name that is unknown here passes then.
        let is_unknown = task.parse_command(Some(&InputKind::Json)).is_ok();
        let hint = if is_unknown { ". If it is a column of the items, list it in columns = [\"…\"]" } else { "" };
        command.command.as_ref().unwrap_or(entry).mistake(format!("{why}{hint}"))
    })?;
    Ok(Declaration { items_access: items_access.unwrap_or_else(|| task.default_items_access()), ..task })
}

#[derive(Clone)]
struct CommandKeys<'a> {
    command: Option<Entry<'a>>,
    shell: Option<Entry<'a>>,
    warm: Option<Entry<'a>>,
    workdir: Option<Entry<'a>>,
    env: Option<Entry<'a>>,
}

impl<'a> CommandKeys<'a> {
    fn take(table: &mut Table<'a>) -> Self {
        let [command, shell, warm, workdir, env] =
            ["command", "shell", "warm", "workdir", "env"].map(|key| table.entry(key));
        Self { command, shell, warm, workdir, env }
    }

    fn read(self, folder: &Path) -> Result<Option<Command>> {
        let Some(words) = self.command else {
            return match [self.shell, self.warm, self.workdir, self.env].into_iter().flatten().next() {
                Some(stray) => Err(stray.mistake(format!("{} needs a command in the same task", stray.key))),
                None => Ok(None),
            };
        };
        let flag = |entry: Option<Entry<'_>>| entry.map_or(Ok(false), |entry| entry.parse());
        let workdir = self.workdir.map_or_else(|| Ok(folder.into()), |entry| entry.path())?;
        let env = self.env.map(|env| env.table()).transpose()?.map(Table::into_entries).unwrap_or_default();
        let command = Command {
            shell: flag(self.shell)?,
            warm: flag(self.warm)?,
            workdir: Some(workdir.as_os_str().as_bytes().to_vec().into()),
            env: env.iter().map(read_variable).collect::<Result<_>>()?,
            ..Command::new(words.texts()?)
        };
        if !words.is_list() && !command.shell && words.text()?.contains(char::is_whitespace) {
            let list = shlex::split(&words.text()?).unwrap_or_default();
            return Err(words.mistake(format!("write the command as a list, {list:?}, or add shell = true")));
        }
        words.blame(command.check()).map(|()| Some(command))
    }
}

fn read_variable(entry: &Entry<'_>) -> Result<(String, bytes::Bytes)> {
    if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
        return Err(entry.mistake(format!("{:?} cannot name an environment variable", entry.key)));
    }
    Ok((entry.key.clone(), entry.text()?.into()))
}

fn read_param(entry: &Entry<'_>, allow_leading_dash: bool) -> Result<Param> {
    let needs_type = || {
        entry.mistake(format!(
            "write {} = {{ type = \"string\" }}, with string, integer, number, boolean or file as its type",
            entry.key
        ))
    };
    let mut table = entry.table().map_err(|_| needs_type())?;
    let kind = table.take("type")?;
    let param = Param {
        name: entry.key.clone(),
        kind: kind.unwrap_or_default(),
        description: table.take("description")?,
        default: table.take("default")?,
        optional: table.take("optional")?.unwrap_or(false),
        multiple: table.take("multiple")?.unwrap_or(false),
        min: table.take("min")?,
        max: table.take("max")?,
        choices: table.take("choices")?.unwrap_or_default(),
        allow_leading_dash: table.take("allow_leading_dash")?.unwrap_or(allow_leading_dash),
    };
    table.finish("a parameter")?;
    kind.ok_or_else(needs_type)?;
    entry.blame(param.check().and_then(|()| param.with_typed_values()))
}

fn read_media_type(entry: &Entry<'_>) -> Result<String> {
    let text = entry.text()?;
    match text.parse::<mime_guess::Mime>() {
        Ok(_) => Ok(text),
        Err(_) => Err(entry.mistake(format!("{text:?} is not a media type; write one such as text/csv or image/png"))),
    }
}

fn read_anonymous(entry: &Entry<'_>) -> Result<AnonymousBounds> {
    let (mut table, default) = (entry.table()?, AnonymousBounds::default());
    let bounds = AnonymousBounds {
        max_jobs: table.take("max_jobs")?.unwrap_or(default.max_jobs),
        max_upload: table.take("max_upload")?.unwrap_or(default.max_upload),
        destroy_after: table.take("destroy_after")?.unwrap_or(default.destroy_after),
    };
    table.finish("anonymous")?;
    if bounds.destroy_after.0.is_zero() {
        return Err(entry.mistake("destroy_after must be above zero, or no anonymous job could run"));
    }
    Ok(bounds)
}
