//! Reads a pipeline file, in TOML or JSON.

use super::{source::Source, table::Entry};
use crate::model::Result;
use crate::model::pipeline::{FileSource, Pipeline, Step};
use std::path::Path;

impl Pipeline {
    /// Reads a file in TOML, or in JSON if it is named so or starts with `{`. Paths in it count from its folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let source = Source::read(path.as_ref())?;
        let text = source.text.trim_start_matches('\u{feff}');
        let is_json = source.path.extension().is_some_and(|it| it == "json") || text.trim_start().starts_with('{');
        let mut pipeline = if is_json { read_json(&source, text)? } else { read_toml(&source)? };
        for (_, file) in pipeline.steps.iter_mut().flat_map(|(_, step)| &mut step.files) {
            if let FileSource::Path(path) = file {
                *path = source.folder().join(&path);
            }
        }
        Ok(pipeline)
    }
}

fn read_json(source: &Source, text: &str) -> Result<Pipeline> {
    let mut pipeline: Pipeline = serde_json::from_str(text).map_err(|error| {
        let why = error.to_string().replace(&format!(" at line {} column {}", error.line(), error.column()), "");
        let start = if error.is_data() { "" } else { "this is not valid JSON: " };
        source.mistake_on_line(error.line(), format!("{start}{why}"))
    })?;
    for (_, step) in &mut pipeline.steps {
        step.places.insert(String::new(), source.shown.clone());
    }
    Ok(pipeline)
}

fn read_toml(source: &Source) -> Result<Pipeline> {
    let mut root = source.root()?;
    let (session, steps) = (root.read("session", Entry::text)?, root.entries_of("steps")?);
    root.finish("a pipeline")?;
    Ok(Pipeline { session, steps: steps.iter().map(read_step).collect::<Result<_>>()?, ..Pipeline::default() })
}

fn read_step(entry: &Entry<'_>) -> Result<(String, Step)> {
    let mut step = Step::default();
    step.places.insert(String::new(), entry.place());
    for setting in entry.table()?.into_entries() {
        step.places.insert(setting.key.clone(), setting.place());
        step.set(&setting.key, setting.parse()?).map_err(|error| step.blame(&entry.key, &setting.key, error))?;
    }
    Ok((entry.key.clone(), step))
}
