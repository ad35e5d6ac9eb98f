//! Reads one `[schedules.NAME]` table.

use super::table::Entry;
use crate::model::schedule::{Schedule, Timing};
use crate::model::task::{Declaration, Readiness};
use crate::model::{InputKind, Result, Spec, bounds, suggestion};
use jiff::tz::TimeZone;

pub(super) fn read(entry: &Entry<'_>, tasks: &[Declaration]) -> Result<Schedule> {
    let mut table = entry.table()?;
    let (cron, task, params) = (table.entry("cron"), table.entry("task"), table.entry("params"));
    let zone = table.read("timezone", read_zone)?.unwrap_or(TimeZone::UTC);
    let items = table.read("items", Entry::texts)?;
    let overlap = table.take("overlap")?.unwrap_or(false);
    let missed = table.take("missed")?.unwrap_or_default();
    let policy = table.policy()?;
    table.finish("a schedule")?;
    entry.blame(bounds::check_name("the schedule's name", &entry.key))?;

    let cron = cron.ok_or_else(|| entry.mistake("a schedule needs its times, as in cron = \"30 2 * * *\""))?;
    let task = task.ok_or_else(|| entry.mistake("a schedule needs a task to run, as in task = \"report\""))?;
    let name = task.text()?;
    let Some(declared) = tasks.iter().find(|declared| *declared.name == name) else {
        let hint = suggestion(&name, tasks.iter().map(|declared| &declared.name));
        return Err(task.mistake(format!("this file declares no task {name:?}{hint}")));
    };
    let given: serde_json::Value = params.as_ref().map(Entry::parse).transpose()?.unwrap_or_default();
    let accepted = declared.accept_params(given.to_string().into(), &Spec::default(), Readiness::Final);
    entry.blame(declared.parse_command(items.as_ref().map(|_| &InputKind::Text)))?;
    Ok(Schedule {
        name: entry.key.clone(),
        timing: cron.blame(Timing::new(&cron.text()?, zone))?,
        task: declared.name.clone(),
        params: params.as_ref().unwrap_or(entry).blame(accepted)?,
        items,
        policy,
        overlap,
        missed,
    })
}

fn read_zone(entry: &Entry<'_>) -> Result<TimeZone> {
    let name = entry.text()?;
    TimeZone::get(&name).map_err(|_| {
        let hint = match suggestion(&name, jiff::tz::db().available().map(|zone| zone.to_string())) {
            hint if hint.is_empty() => "; write one such as \"Europe/Paris\", and see that tzdata is installed".into(),
            hint => hint,
        };
        entry.mistake(format!("{name:?} is not a time zone known here{hint}"))
    })
}
