//! `jobs`, `show`, `items`, `load`, `nodes` and `schedules`.

use crate::cli::args::JobRef;
use crate::cli::backend::Backend;
use crate::cli::print::{self, Table};
use crate::cli::{Exit, Global};
use crate::model::{ItemInfo, ItemState, Phase, Result};
use crate::{ItemFilter, JobFilter};
use clap::builder::{PossibleValuesParser, TypedValueParser};

const PAGE_JOBS: usize = 1_000;

#[derive(Debug, clap::Args)]
pub(crate) struct FilterArgs {
    /// Only jobs in these phases, such as error,aborted
    #[arg(long, value_delimiter = ',')]
    phase: Vec<Phase>,
    /// Only jobs of this task
    #[arg(long)]
    task: Option<String>,
    /// Only jobs in this session
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Only jobs of this owner
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
}

impl FilterArgs {
    pub fn filter(self) -> JobFilter {
        JobFilter {
            phases: self.phase,
            task: self.task,
            session: self.session,
            owner: self.owner,
            ..JobFilter::default()
        }
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Jobs {
    /// How many to list [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// List them all
    #[arg(short, long, conflicts_with = "limit")]
    all: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

impl Jobs {
    const SHOWN: usize = 50;

    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let limit = self.limit.unwrap_or(if self.all || global.json { usize::MAX } else { Self::SHOWN });
        let (mut filter, mut table, mut listed) = (self.filter.filter(), Table::new(&print::job::COLUMNS), 0);
        let list = async |backend: &Backend| {
            while listed < limit {
                let page = backend.jobs(JobFilter { limit: PAGE_JOBS.min(limit - listed), ..filter.clone() }).await?;
                filter.before = page.last().map(|job| job.id);
                let mut json = String::new();
                for job in &page {
                    if global.json {
                        json.extend([if listed == 0 { "[" } else { ",\n" }, print::json_line(job)?.trim_end()]);
                    } else {
                        table.row(&print::job::row(job));
                    }
                    listed += 1;
                }
                if page.is_empty() || !print::report(if global.json { json } else { table.take() })? {
                    break;
                }
            }
            Ok(())
        };
        global.with_backend(list).await?;
        match listed {
            _ if global.json => drop(print::report(if listed == 0 { "[]\n" } else { "]\n" })?),
            0 => global.note("there are no such jobs"),
            Self::SHOWN if self.limit.is_none() && !self.all => global.note("for any older ones, add --all"),
            _ => {}
        }
        Ok(Exit::SUCCESS)
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Show {
    /// An id, a name, or `last`
    job: JobRef,
    /// Show that item, with its failed attempts
    #[arg(long, value_name = "N")]
    item: Option<u64>,
}

impl Show {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let show = async |backend: &Backend| {
            let id = self.job.find(backend).await?;
            match self.item {
                Some(number) => print::either(global.json, &backend.item(id, number).await?, print::item::details),
                None => print::either(global.json, &backend.job(id).await?, print::job::details),
            }
        };
        global.with_backend(show).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Items {
    /// An id, a name, or `last`
    job: JobRef,
    /// Only items in these states
    #[arg(long, value_delimiter = ',', value_parser = state_parser())]
    state: Vec<ItemState>,
}

fn state_parser() -> impl TypedValueParser<Value = ItemState> {
    let states = [ItemState::Waiting, ItemState::Running, ItemState::Done, ItemState::Failed];
    PossibleValuesParser::new(states.map(ItemState::as_str)).try_map(|word| serde_json::from_value(word.into()))
}

impl Items {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let mut table = Table::new(&print::item::COLUMNS);
        let list = async |page: &[ItemInfo]| {
            if global.json {
                return print::report(page.iter().map(print::json_line).collect::<Result<String>>()?);
            }
            page.iter().for_each(|item| table.row(&print::item::row(item)));
            print::report(table.take())
        };
        let filter = ItemFilter { states: self.state, ..ItemFilter::default() };
        global
            .with_backend(async |backend| backend.each_page(self.job.find(backend).await?, filter, list).await)
            .await?;
        Ok(Exit::SUCCESS)
    }
}

pub(super) async fn load(global: &Global) -> Result<Exit> {
    let load = global.with_backend(Backend::load).await?;
    print::either(global.json, &load, print::load::load)
}

pub(super) async fn nodes(global: &Global) -> Result<Exit> {
    let nodes = global.with_backend(Backend::nodes).await?;
    print::either(global.json, &nodes, |nodes| print::load::nodes(nodes))
}

pub(super) async fn schedules(global: &Global) -> Result<Exit> {
    let schedules = global.with_tasks(global.config()?, Backend::schedules).await?;
    if schedules.is_empty() && !global.json {
        global.note("there are no schedules; declare one under [schedules.NAME] in towpath.toml");
        return Ok(Exit::SUCCESS);
    }
    print::either(global.json, &schedules, |schedules| print::schedule::table(schedules))
}
