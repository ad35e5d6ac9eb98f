//! `work`: a node for declared tasks and detached commands.

use crate::cli::args::NodeArgs;
use crate::cli::backend::patiently;
use crate::cli::global::with_engine;
use crate::cli::run::check_program;
use crate::cli::{Exit, Global, events, print, signals};
use crate::model::{JobInfo, Phase, Result, Span, bounds};
use crate::{Builder, Config, Engine, JobFilter};
use std::{sync::Arc, time::Duration};
use tokio::sync::Notify;

const IDLE_RECHECK: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub(crate) struct Work {
    /// Exit once there is nothing to run
    #[arg(long)]
    until_idle: bool,
    #[command(flatten)]
    worker: Worker,
}

// What `work` and `serve` share.
#[derive(Debug, clap::Args)]
pub(super) struct Worker {
    /// After a signal, how long running items may go on before they are handed back
    #[arg(long, value_name = "TIME", default_value = "30s")]
    drain: Span,
    #[command(flatten)]
    node: NodeArgs,
}

impl Work {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let config = global.config()?;
        let takes: Vec<_> = config.task_names().chain(["detached commands"]).collect();
        let greeting =
            format!("working on {}, in {}", takes.join(", "), print::counted(self.worker.node.slots() as u64, "slot"));
        let mut builder = self.worker.configure(global.builder()?, config);
        let idle = Arc::new(Notify::new());
        if self.until_idle {
            let idle = idle.clone();
            builder = builder.on_idle(move |_| {
                idle.notify_one();
                async {}
            });
        }
        let work = async |engine: &Engine| {
            events::log_jobs(engine);
            tracing::info!("{greeting}");
            tokio::select! {
                ended = out_of_work(engine, &idle), if self.until_idle => ended.map(|()| Exit::SUCCESS),
                exit = self.worker.drain_at_signal(engine) => exit,
            }
        };
        // Items start as the engine opens, so a signal must already mean a drain.
        signals::catch(2)?;
        with_engine(builder, work).await
    }
}

impl Worker {
    pub fn configure(&self, builder: Builder, config: Config) -> Builder {
        for task in &config.tasks {
            // Only a warning, since an earlier job may yet install the program.
            if let Some(Err(error)) = task.command.as_deref().map(check_program) {
                tracing::warn!("task {} cannot run here: {error}", task.name);
            }
        }
        self.node.configure(builder.config(config).take_detached())
    }

    /// Waits for a signal, lets running items end, and hands the rest back. `signals::catch(2)` must have been called.
    pub async fn drain_at_signal(&self, engine: &Engine) -> Result<Exit> {
        let (signal, drain) = (signals::heard(1).await, self.drain);
        let draining = engine.shutdown(drain.0);
        let told = async {
            tracing::info!("stopping: running items have {drain} to end; another signal hands them back at once")
        };
        tokio::join!(draining, told).0.map(|()| Exit::signalled(signal))
    }
}

/// A started job whose items wait for a retry or a rate limit is still work.
async fn out_of_work(engine: &Engine, idle: &Notify) -> Result<()> {
    let filter = JobFilter { phases: vec![Phase::Executing], limit: bounds::PAGE_ROWS, ..JobFilter::default() };
    let is_known = |name: &String| engine.tasks().any(|task| *task.name == **name);
    let is_work = |job: &JobInfo| !job.foreground && job.task.as_ref().is_none_or(is_known);
    loop {
        // A node that has never had work does not call its idle hook.
        tokio::time::timeout(IDLE_RECHECK, idle.notified()).await.ok();
        if signals::received().is_none() && !patiently(|| engine.jobs(filter.clone())).await?.iter().any(is_work) {
            return Ok(());
        }
    }
}
