//! Words the schedules.

use super::{Table, local};
use crate::model::ScheduleInfo;

pub(crate) fn table(schedules: &[ScheduleInfo]) -> String {
    let mut table = Table::new(&["SCHEDULE", "TASK", "CRON", "ZONE", "NEXT (LOCAL TIME)", "THEN", "LAST JOB"]);
    for schedule in schedules {
        let next = |place: usize| schedule.next.get(place).map_or("-".into(), |time| local(*time));
        let last = schedule.last_job.map_or("-".into(), |job| job.to_string());
        let skipped = schedule.skipped.iter().map(|why| format!(" (the latest run was skipped: {why})"));
        let ScheduleInfo { name, task, cron, timezone, .. } = schedule;
        table.row(&[name, task, cron, timezone, &next(0), &next(1), &(last + &skipped.collect::<String>())]);
    }
    table.take()
}
