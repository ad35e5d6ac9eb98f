//! The written form of a pipeline, which TOML and JSON share.

use super::{FileSource, ItemSource, Link, Pipeline, Step};
use crate::model::{Error, JobId, Policy, Result, Span, Timestamp, params, unknown_setting};
use serde::de::{self, DeserializeOwned, MapAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};
use std::fmt;

const STEP_KEYS: [&str; 5] = ["task", "params", "files", "items", "after"];

impl Step {
    /// Takes one key of the written form.
    pub(crate) fn set(&mut self, key: &str, value: Value) -> Result<()> {
        match key {
            _ if value.is_null() && STEP_KEYS.contains(&key) => {}
            "task" => self.task = parse(key, value)?,
            "params" => self.params = value,
            "after" => self.after = parse(key, params::into_list(value).into())?,
            "items" => {
                self.items = Some(match value {
                    Value::Array(items) => ItemSource::Listed(items),
                    link => ItemSource::Link(read_link(link, "items is a list")?),
                })
            }
            "files" => {
                for (param, sources) in parse::<Map<_, _>>(key, value)? {
                    for source in params::into_list(sources) {
                        let source = match source {
                            Value::String(path) => FileSource::Path(path.into()),
                            link => FileSource::Link(read_link(link, "a file is a path")?),
                        };
                        self.files.push((param.clone(), source));
                    }
                }
            }
            _ if Policy::keys().contains(&key.into()) => {
                let setting: Policy = parse(key, json!({ key: value }))?;
                setting.check()?;
                self.policy = setting.or(&self.policy);
            }
            _ => {
                let known = STEP_KEYS.map(String::from).into_iter().chain(Policy::keys());
                return Err(unknown_setting("a step", key, &known.collect::<Vec<_>>()));
            }
        }
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(key: &str, value: Value) -> Result<T> {
    T::deserialize(value).map_err(|error| Error::invalid(format!("{key}: {error}")))
}

fn read_link(value: Value, other_form: &str) -> Result<Link> {
    let cause = match value.is_object().then(|| Link::deserialize(value)) {
        Some(Ok(link)) => return Ok(link),
        Some(Err(error)) => format!("{error}; "),
        None => String::new(),
    };
    Err(Error::invalid(format!(
        r#"{cause}{other_form}, or {{ from = "STEP" }}, or {{ from = "STEP", result = "NAME" }}"#
    )))
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut files = std::collections::BTreeMap::<_, Vec<_>>::new();
        self.files.iter().for_each(|(param, source)| files.entry(param).or_default().push(source));
        let files = serde_json::to_value(files).map_err(serde::ser::Error::custom)?;
        let own = [json!(self.task), self.params.clone(), files, json!(self.items), json!(self.after)];
        let policy = json!(self.policy);
        let policy = policy.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
        serializer.collect_map(STEP_KEYS.into_iter().zip(&own).chain(policy).filter(|(_, value)| !value.is_null()))
    }
}

/// Steps as an object that keeps its order, and any name that comes twice.
struct Steps(Vec<(String, Step)>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after: Vec<JobId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    delay: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    at: Option<Timestamp>,
    steps: Steps,
}

impl Serialize for Steps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, step)| (name, step)))
    }
}

impl<'de> Deserialize<'de> for Steps {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Steps(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Steps {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of steps by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, keys)) = map.next_entry::<String, Map<String, Value>>()? {
            let mut step = Step::default();
            for (key, value) in keys {
                step.set(&key, value).map_err(|error| de::Error::custom(step.blame(&name, &key, error)))?;
            }
            self.0.push((name, step));
            super::graph::check_length(self.0.len()).map_err(de::Error::custom)?;
        }
        Ok(self)
    }
}

impl Serialize for Pipeline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { session, after, delay, at, steps, folder: _ } = self.clone();
        Written { session, after, delay, at, steps: Steps(steps) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Pipeline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Written { session, after, delay, at, steps: Steps(steps) } = Written::deserialize(deserializer)?;
        Ok(Self { session, after, delay, at, steps, folder: None })
    }
}
