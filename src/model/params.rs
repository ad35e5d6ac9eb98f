//! A task's typed parameters, and the values that each one takes.

use super::{Error, Result, suggestion};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};
use std::{collections::HashMap, fmt};

/// One declared parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
pub(crate) struct Param {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ParamKind,
    pub description: Option<String>,
    pub default: Option<Value>,
    pub optional: bool,
    pub multiple: bool,
    #[cfg_attr(feature = "http", schema(value_type = Option<f64>))]
    pub min: Option<Number>,
    #[cfg_attr(feature = "http", schema(value_type = Option<f64>))]
    pub max: Option<Number>,
    /// Empty if any value will do.
    pub choices: Vec<Value>,
    pub allow_leading_dash: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ParamKind {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    /// Its value is the name of one of the job's uploads.
    File,
}

/// The placeholder of the results folder, and the words with which UWS controls a job.
const RESERVED_NAMES: [&str; 6] = ["results", "phase", "runid", "action", "destruction", "executionduration"];

impl Param {
    pub fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// Checks the declaration itself.
    pub fn check(&self) -> Result<()> {
        let is_word = self.name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && self.name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'));
        if !is_word {
            return Err(self.refuse("needs a name of letters, digits, _ and - that starts with a letter"));
        }
        if RESERVED_NAMES.iter().any(|reserved| self.is_named(reserved)) {
            return Err(self.refuse(format!("needs another name: {} are reserved", RESERVED_NAMES.join(", "))));
        }
        if (self.min.is_some() || self.max.is_some()) && !matches!(self.kind, ParamKind::Integer | ParamKind::Number) {
            return Err(self.refuse("can have a min or max only if its type is integer or number"));
        }
        if self.min.as_ref().zip(self.max.as_ref()).is_some_and(|(min, max)| is_below(max, min)) {
            return Err(self.refuse("has a min above its max, so no value could pass"));
        }
        if self.kind == ParamKind::File && (self.default.is_some() || !self.choices.is_empty()) {
            return Err(self.refuse("is a file, so it has no default or choices; optional = true lets it be left out"));
        }
        self.with_typed_values().map(drop)
    }

    /// The same declaration, with its default and choices converted to its type.
    pub fn with_typed_values(&self) -> Result<Self> {
        let choices = self.choices.iter().map(|choice| self.accept_one(choice.clone())).collect::<Result<_>>()?;
        let default = if self.default.is_some() { self.fallback()? } else { None };
        Ok(Self { default, choices, ..self.clone() })
    }

    /// The value as it is stored, or `None` if what was given amounts to nothing.
    pub(super) fn accept(&self, given: Value) -> Result<Option<Value>> {
        // A form sends an empty field for what was left blank.
        let is_blank = |value: &Value| value.is_null() || self.kind != ParamKind::String && value == "";
        let values = into_list(given).into_iter().filter(|value| !is_blank(value));
        self.gather(values.map(|value| self.accept_one(value)).collect::<Result<_>>()?)
    }

    /// A list if the parameter takes one, and otherwise the only value.
    pub(super) fn gather(&self, mut values: Vec<Value>) -> Result<Option<Value>> {
        match values.len() {
            0 => Ok(None),
            _ if self.multiple => Ok(Some(values.into())),
            1 => Ok(values.pop()),
            count => Err(self.refuse(format!("takes one value, but was given {count}"))),
        }
    }

    /// What stands in for a value that was not given, or `None` if one is required.
    pub(super) fn fallback(&self) -> Result<Option<Value>> {
        let default = self.default.clone().map(|default| self.accept(default)).transpose()?.flatten();
        let nothing = if self.multiple { Value::Array(Vec::new()) } else { Value::Null };
        Ok(default.or((!self.is_required()).then_some(nothing)))
    }

    fn accept_one(&self, given: Value) -> Result<Value> {
        let Some(value) = self.kind.convert(&given) else {
            let hint = if self.kind == ParamKind::String && given.is_number() { "; put it in quotes" } else { "" };
            return Err(self.refuse(format!("must be {}, not {}{hint}", self.kind.described(), Shown(&given))));
        };
        let is_same = |declared: &Value| self.kind.convert(declared).as_ref() == Some(&value);
        if !self.choices.is_empty() && !self.choices.iter().any(is_same) {
            let choices: Vec<_> = self.choices.iter().map(Value::to_string).collect();
            let hint = suggestion(value.as_str().unwrap_or(""), self.choices.iter().filter_map(Value::as_str));
            return Err(self.refuse(format!("must be one of {}, not {}{hint}", choices.join(", "), Shown(&value))));
        }
        match &value {
            Value::Number(number) => self.check_range(number)?,
            Value::String(text) if text.contains('\0') => return Err(self.refuse("cannot hold a NUL")),
            Value::String(text) if !self.allow_leading_dash && looks_like_option(text.as_bytes()) => {
                let defaults = self.default.clone().map(into_list).unwrap_or_default();
                if self.choices.is_empty() && !defaults.iter().any(is_same) {
                    return Err(self.refuse(format!("is {}, {LEADING_DASH}", Shown(&value))));
                }
            }
            _ => {}
        }
        Ok(value)
    }

    fn check_range(&self, number: &Number) -> Result<()> {
        match (&self.min, &self.max) {
            (Some(min), _) if is_below(number, min) => {
                Err(self.refuse(format!("must be at least {min}, not {number}")))
            }
            (_, Some(max)) if is_below(max, number) => Err(self.refuse(format!("must be at most {max}, not {number}"))),
            _ => Ok(()),
        }
    }

    pub(super) fn refuse(&self, why: impl fmt::Display) -> Error {
        Error::invalid(format!("the parameter {:?} {why}", self.name))
    }
}

impl ParamKind {
    fn convert(self, given: &Value) -> Option<Value> {
        let text = match given {
            Value::String(text) => text.clone(),
            // Its spelling is lost: 1.10 has become 1.1.
            Value::Number(number) if number.is_f64() && self == Self::String => return None,
            Value::Number(_) | Value::Bool(_) => given.to_string(),
            Value::Null | Value::Array(_) | Value::Object(_) => return None,
        };
        match self {
            Self::String | Self::File => Some(text.into()),
            Self::Integer => parse_number(text.trim()).filter(Number::is_i64).map(Value::Number),
            Self::Number => parse_number(text.trim()).map(Value::Number),
            Self::Boolean => match text.trim().to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(true.into()),
                "false" | "no" | "off" | "0" => Some(false.into()),
                _ => None,
            },
        }
    }

    pub fn described(self) -> &'static str {
        match self {
            Self::String => "text",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::File => "a file",
        }
    }
}

/// A finite number, whole where it can be, so that `800.0` and `800` are one value.
fn parse_number(text: &str) -> Option<Number> {
    const EXACT_BELOW: f64 = (1u64 << 53) as f64;
    if let Ok(whole) = text.parse::<i64>() {
        return Some(whole.into());
    }
    let real: f64 = text.parse().ok()?;
    if real.fract() == 0.0 && real.abs() < EXACT_BELOW { Some((real as i64).into()) } else { Number::from_f64(real) }
}

fn is_below(a: &Number, b: &Number) -> bool {
    a.as_i64().zip(b.as_i64()).map_or_else(|| a.as_f64() < b.as_f64(), |(a, b)| a < b)
}

pub(super) const LEADING_DASH: &str =
    "whose leading dash could be taken for an option; the task can permit that with allow_leading_dash = true";

pub(super) fn looks_like_option(text: &[u8]) -> bool {
    text.starts_with(b"-") && str::from_utf8(text).ok().and_then(parse_number).is_none()
}

pub(super) fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(values) => values,
        value => vec![value],
    }
}

/// A caller's value in a message: quoted, and cut short.
pub(super) struct Shown<'a>(pub &'a Value);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 80;
        let text = self.0.to_string();
        write!(f, "{text:.LONGEST$}{}", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
    }
}

/// The object for `NAME=VALUE` pairs or a form. A name that comes again, in any case, makes a list.
pub(crate) fn from_pairs(
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Map<String, Value> {
    let mut by_name: HashMap<String, (String, Vec<Value>)> = HashMap::new();
    for (name, value) in pairs {
        let name = name.into();
        by_name.entry(name.to_ascii_lowercase()).or_insert((name, Vec::new())).1.push(value.into().into());
    }
    let one_or_list = |values: Vec<Value>| <[Value; 1]>::try_from(values).map_or_else(Value::Array, |[value]| value);
    by_name.into_values().map(|(name, values)| (name, one_or_list(values))).collect()
}

/// A PENDING job's parameters after an edit, which replaces those of the same name in any case.
pub(crate) fn edited(mut params: Map<String, Value>, edits: Map<String, Value>) -> Map<String, Value> {
    let replaced: std::collections::HashSet<_> = edits.keys().map(|name| name.to_ascii_lowercase()).collect();
    params.retain(|name, _| !replaced.contains(&name.to_ascii_lowercase()));
    params.extend(edits);
    params
}
