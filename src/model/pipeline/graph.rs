//! Checks a pipeline as a whole, and puts its steps in an order in which they can run.

use super::{Pipeline, Step};
use crate::model::params::ParamKind;
use crate::model::task::{Declaration, Readiness};
use crate::model::{Caller, Content, Error, InputKind, NamedResult, Result, Spec, bounds, suggestion};
use std::collections::{BTreeSet, HashMap};

/// A step in its place in the order.
#[derive(Debug)]
pub(crate) struct Planned<'a> {
    pub name: &'a str,
    pub step: &'a Step,
    /// The places of the steps that it waits for, which all come before it.
    pub after: Vec<usize>,
}

pub(super) fn check_length(steps: usize) -> Result<()> {
    if steps > bounds::STEPS {
        return Err(Error::invalid(format!("a pipeline has at most {} steps; use items for wide work", bounds::STEPS)));
    }
    Ok(())
}

impl Pipeline {
    /// The steps in their written order, except that each comes after those that it needs.
    pub(crate) fn plan(&self) -> Result<Vec<Planned<'_>>> {
        check_length(self.steps.len())?;
        if self.steps.is_empty() {
            return Err(Error::invalid("the pipeline has no steps; add one such as [steps.first] with a task"));
        }
        let mut waiting = self.resolve_names()?;
        let mut places = HashMap::new();
        let mut plan = Vec::new();
        while let Some(next) = waiting.iter().position(|(_, step)| step.after.iter().all(|of| places.contains_key(of)))
        {
            let (written_at, mut step) = waiting.remove(next);
            step.after = step.after.iter().filter_map(|of| places.get(of).copied()).collect();
            places.insert(written_at, plan.len());
            plan.push(step);
        }
        find_cycle(&waiting.into_iter().collect()).map_or(Ok(plan), Err)
    }

    /// Each step with its written place, and those of the steps that it needs.
    fn resolve_names(&self) -> Result<Vec<(usize, Planned<'_>)>> {
        let mut places = HashMap::new();
        for (place, (name, step)) in self.steps.iter().enumerate() {
            step.check_form(name)?;
            if places.insert(name, place).is_some() {
                return Err(step.blame(name, "", Error::invalid("another step has the same name")));
            }
        }
        let mut resolved = Vec::new();
        for (name, step) in &self.steps {
            let needs = (step.after.iter().map(|from| ("after", from)))
                .chain(step.item_link().map(|link| ("items", &link.from)))
                .chain(step.file_links().map(|(_, link)| ("files", &link.from)));
            let after = needs.map(|(key, from)| {
                places.get(from).copied().ok_or_else(|| {
                    let hint = suggestion(from, places.keys());
                    step.blame(name, key, Error::invalid(format!("there is no step {from:?}{hint}")))
                })
            });
            let after = after.collect::<Result<BTreeSet<_>>>()?.into_iter().collect();
            resolved.push((resolved.len(), Planned { name, step, after }));
        }
        Ok(resolved)
    }
}

impl Step {
    fn check_form(&self, name: &str) -> Result<()> {
        let blame = |key| move |error| self.blame(name, key, error);
        bounds::check_name("the step's name", name).map_err(blame(""))?;
        if name.contains(['/', '\\', '"']) {
            return Err(blame("")(Error::invalid("a step's name cannot hold a slash or a quote")));
        }
        if self.task.is_empty() {
            return Err(blame("")(Error::invalid("it needs a task to run, as in task = \"count\"")));
        }
        bounds::check_count("files", self.files.len(), bounds::FILES_PER_STEP).map_err(blame("files"))?;
        self.named_files()
            .try_for_each(|(name, _)| bounds::check_name("the file's name", &name))
            .map_err(blame("files"))
    }
}

/// Each step that could not be placed needs another such step, so following them must come round.
fn find_cycle(stuck: &HashMap<usize, Planned<'_>>) -> Option<Error> {
    let mut path = Vec::new();
    let mut at = stuck.get(stuck.keys().min()?)?;
    while !path.contains(&at.name) {
        path.push(at.name);
        at = at.after.iter().find_map(|needed| stuck.get(needed))?;
    }
    let cycle: Vec<_> = path.into_iter().skip_while(|name| *name != at.name).chain([at.name]).collect();
    let why = format!("it could never start, since it waits for itself: {}", cycle.join(" needs "));
    Some(at.step.blame(at.name, "", Error::invalid(why)))
}

impl Planned<'_> {
    pub fn blame(&self, key: &str, error: Error) -> Error {
        self.step.blame(self.name, key, error)
    }

    /// Checks the step against its task, as though its files and items had arrived.
    pub fn check(&self, task: &Declaration, items: Option<&InputKind>, caller: &Caller) -> Result<()> {
        let given = self.step.params.as_object().into_iter().flatten();
        if let Some(file) = given.filter_map(|(name, _)| task.param(name)).find(|param| param.kind == ParamKind::File) {
            return Err(self.blame("params", file.refuse("is a file, so it goes under files, not params")));
        }
        let uploads = self.step.named_files().map(|(name, _)| NamedResult::new(name, Content::default())).collect();
        let (spec, params) = (Spec { uploads, ..Spec::default() }, self.step.params.to_string().into());
        task.accept_params(Default::default(), &spec, Readiness::Draft).map_err(|error| self.blame("files", error))?;
        task.accept_params(params, &spec, Readiness::Final).map_err(|error| self.blame("params", error))?;
        let takes_items = items.map_or(Ok(()), |_| task.accept_items_from(caller));
        takes_items.and_then(|()| task.parse_command(items)).map_err(|error| self.blame("items", error))
    }
}
