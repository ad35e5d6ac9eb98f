//! Checks a pipeline as a whole, and puts its steps in an order in which they can run.

use super::{FileSource, Pipeline, Step};
use crate::model::params::ParamKind;
use crate::model::task::{Declaration, Readiness};
use crate::model::{Content, Error, NamedResult, Result, Spec, bounds, suggestion};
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
            bounds::check_name("the step's name", name).map_err(|error| step.blame(name, "", error))?;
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
    /// Checks the step against its task, as though every file had arrived.
    pub fn check(&self, task: &Declaration) -> Result<()> {
        let blame = |key, error| self.step.blame(self.name, key, error);
        let given = self.step.params.as_object().into_iter().flatten();
        if let Some(file) = given.filter_map(|(name, _)| task.param(name)).find(|param| param.kind == ParamKind::File) {
            return Err(blame("params", file.refuse("is a file, so it goes under files, not params")));
        }
        let mut spec = Spec::default();
        for (place, (param, source)) in self.step.files.iter().enumerate() {
            if let FileSource::Link(link) = source
                && link.result.as_deref().is_some_and(|name| !NamedResult::is_valid_name(name))
            {
                return Err(blame("files", Error::invalid(format!("{link} cannot exist under that name"))));
            }
            spec.uploads.push(NamedResult::new(format!("{param}/{place}"), Content::default()));
        }
        task.accept_params(Default::default(), &spec, Readiness::Draft).map_err(|error| blame("files", error))?;
        let params = self.step.params.to_string().into();
        task.accept_params(params, &spec, Readiness::Final).map(drop).map_err(|error| blame("params", error))
    }
}
