//! Keeps what callers send from meaning more to a task's command than its author meant.

use super::{Declaration, ItemsAccess};
use crate::model::params::{self, LEADING_DASH, Param, Shown};
use crate::model::template::{self, Names, Template};
use crate::model::{Caller, Command, Error, InputKind, Result};
use bstr::ByteSlice;
use serde_json::Value;

impl Declaration {
    /// Only a plain command puts items and parameters among a program's arguments.
    fn plain_command(&self) -> Option<&Command> {
        self.command.as_deref().filter(|command| !command.warm)
    }

    /// Checks that the command can be filled in for a job with such items.
    pub fn parse_command(&self, inputs: Option<&InputKind>) -> Result<()> {
        let names = Names { inputs, params: Some(self.params.iter().map(|param| &*param.name).collect()) };
        self.command.as_ref().map_or(Ok(()), |command| Template::parse(command, &names).map(drop))
    }

    /// The names that each item must supply.
    pub fn needed_columns(&self) -> Vec<String> {
        let mut names = self.command.as_deref().map_or_else(|| self.columns.clone(), template::names_used);
        names.retain(|name| self.param(name).is_none());
        names
    }

    /// Checks the command's placeholders against the parameters and columns.
    pub fn check_placeholders(&self) -> Result<()> {
        if self.columns.is_empty() {
            self.parse_command(None).or_else(|_| self.parse_command(Some(&InputKind::Text)))
        } else {
            self.parse_command(Some(&InputKind::Row(self.columns.clone())))
        }
    }

    /// Where a command has no placeholder for it, an item is one more argument, which its author may not expect.
    pub fn default_items_access(&self) -> ItemsAccess {
        let appends = self.plain_command().is_some() && self.columns.is_empty() && self.parse_command(None).is_ok();
        if appends { ItemsAccess::None } else { ItemsAccess::Token }
    }

    /// Where the command puts a value after a slash, as in `{results}/{name}.png`, it may not climb out.
    /// Where it takes a value's last part, as in `{name/}`, that may not be an option.
    pub(super) fn check_path_part(&self, param: &Param, value: &Value) -> Result<()> {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts = || values.iter().filter_map(Value::as_str);
        if texts().any(names_parent_folder) && self.follows_slash(&format!("{{{}", param.name)) {
            return Err(param.refuse(CLIMBS));
        }
        if !param.allow_leading_dash && texts().any(ends_in_option) && self.takes_last_part_of(param) {
            return Err(param.refuse(format!("ends in a part {LEADING_DASH}")));
        }
        Ok(())
    }

    fn takes_last_part_of(&self, param: &Param) -> bool {
        let start = format!("{{{}/", param.name).to_ascii_lowercase();
        let mut words = self.plain_command().into_iter().flat_map(|command| &command.words);
        words.any(|word| word.to_ascii_lowercase().contains_str(&start))
    }

    fn follows_slash(&self, placeholder_start: &str) -> bool {
        let start = placeholder_start.to_ascii_lowercase();
        let words = self.plain_command().into_iter().flat_map(|command| &command.words);
        let mut pieces =
            words.flat_map(|word| if self.is_script() { word.fields().collect() } else { vec![&word[..]] });
        pieces.any(|piece| piece.find("/").is_some_and(|slash| piece.to_ascii_lowercase().rfind(&start) > Some(slash)))
    }

    fn is_script(&self) -> bool {
        self.plain_command().is_some_and(|command| command.shell)
    }

    /// Refuses a caller who may not send items at all.
    pub fn accept_items_from(&self, caller: &Caller) -> Result<()> {
        match (caller, self.items_access) {
            (Caller::Trusted, _) => Ok(()),
            (_, ItemsAccess::None) | (Caller::Anonymous(_), ItemsAccess::Token) => Err(Error::forbidden(format!(
                "the task {:?} takes no items from this caller; its items_access setting can allow them",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    /// Checks one item of a job. Trusted callers may send anything.
    pub fn accept_item(&self, caller: &Caller, kind: &InputKind, item: &[u8]) -> Result<()> {
        self.accept_items_from(caller)?;
        if *caller == Caller::Trusted || self.plain_command().is_none() {
            return Ok(());
        }
        // A field with no column of its own would not be seen below, and yet `{}` passes it on.
        if let InputKind::Row(_) = kind {
            InputKind::fields(item).try_for_each(|field| self.check_item_text(&field.to_str_lossy().into()))?;
        }
        let columns = match kind.to_json(item) {
            Value::Object(columns) => columns,
            value => return self.check_item_text(&value),
        };
        // A column of the caller's naming could turn other braces, such as an awk program's, into a placeholder.
        let is_declared = |name: &str| self.columns.iter().any(|column| template::is_same_name(column, name));
        if let Some(name) = columns.keys().find(|name| !is_declared(name)) {
            let name = Shown(&name.as_str().into()).to_string();
            return Err(Error::invalid(format!("the task {:?} does not list {name} among its columns", self.name)));
        }
        columns.values().try_for_each(|value| self.check_item_text(value))
    }

    fn check_item_text(&self, value: &Value) -> Result<()> {
        let text = match value {
            Value::Array(values) => return values.iter().try_for_each(|value| self.check_item_text(value)),
            Value::String(text) => text,
            _ => return Ok(()),
        };
        let is_option = params::looks_like_option(text.as_bytes()) || ends_in_option(text);
        let refuse = |why: &str| Err(Error::invalid(format!("an item is {}, {why}", Shown(value))));
        if text.contains('\0') {
            refuse("and no program can be given a NUL")
        } else if is_option && !self.allow_leading_dash {
            refuse(LEADING_DASH)
        } else if names_parent_folder(text) && self.follows_slash("{") {
            refuse(&format!("which {CLIMBS}"))
        } else {
            Ok(())
        }
    }
}

const CLIMBS: &str = "becomes part of a path, so it cannot hold \"..\"";

/// `{/}` gives the last part of a path a word of its own.
fn ends_in_option(path: &str) -> bool {
    path.trim_end_matches('/').rsplit_once('/').is_some_and(|(_, last)| params::looks_like_option(last.as_bytes()))
}

fn names_parent_folder(text: &str) -> bool {
    text.split('/').any(|part| part == "..")
}
