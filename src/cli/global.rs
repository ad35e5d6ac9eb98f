//! The options of every command, and the engine that they lead to.

use super::backend::Backend;
use super::{paths, print::log, print::progress::Progress, signals};
use crate::model::{Error, ErrorCode, Result};
use crate::{Builder, Config, Engine};
use std::{path::PathBuf, time::Duration};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Global {
    /// An SQLite file or a postgres:// URL [default: ~/.local/share/towpath/towpath.db]
    #[arg(long, global = true, env = "TOWPATH_STORE", hide_env_values = true, value_name = "PATH|URL")]
    store: Option<std::ffi::OsString>,
    /// A shared place for large results [default: with the store]
    #[arg(long, global = true, env = "TOWPATH_FILES", hide_env_values = true, value_name = "DIR|s3://…")]
    files: Option<String>,
    /// The file that declares tasks and limits [default: ./towpath.toml]
    #[arg(long, global = true, env = "TOWPATH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Act through this server, with the token in TOWPATH_TOKEN, instead of opening a store
    #[arg(long, global = true, value_name = "URL", hide = !cfg!(feature = "http"))]
    server: Option<String>,
    /// Report in JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress, and speak only of what went wrong
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// How the engine's log is written to standard error
    #[arg(long, global = true, env = "TOWPATH_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: log::Format,
}

impl Global {
    /// Only a file that was asked for has to exist.
    pub fn config(&self) -> Result<Config> {
        match &self.config {
            _ if self.server.is_some() => Ok(Config::default()),
            Some(path) => Config::read(path),
            None => Config::read("towpath.toml")
                .or_else(|error| if error.code() == ErrorCode::NotFound { Ok(Config::default()) } else { Err(error) }),
        }
    }

    /// An engine on the store, which is yet to be told its tasks and slots.
    pub fn builder(&self) -> Result<Builder> {
        if self.server.is_some() {
            return Err(Error::forbidden(
                "this needs the store itself, so it cannot go through --server, which starts only declared tasks",
            ));
        }
        let store = self.store.clone().filter(|store| !store.is_empty());
        let builder = Engine::builder(store.map_or_else(paths::default_store, |store| Ok(store.into()))?);
        Ok(match &self.files {
            Some(place) => builder.files(place),
            None => builder,
        })
    }

    /// Runs `act` on the store as it is, with no node and no declared tasks.
    pub async fn with_backend<T>(&self, act: impl AsyncFnOnce(&Backend) -> Result<T>) -> Result<T> {
        self.with_tasks(Config::default(), act).await
    }

    /// Runs `act` with the tasks and limits of `config`, and no node.
    pub async fn with_tasks<T>(&self, config: Config, act: impl AsyncFnOnce(&Backend) -> Result<T>) -> Result<T> {
        #[cfg(feature = "http")]
        if let Some(server) = &self.server {
            signals::serve(None)?;
            return act(&Backend::remote(server)?).await;
        }
        with_engine(self.builder()?.config(config).slots(0), async |engine| act(&Backend::Local(engine.clone())).await)
            .await
    }

    /// A progress bar, if anyone would see it.
    pub fn progress(&self) -> Option<Progress> {
        Progress::on_terminal().filter(|_| !self.quiet)
    }

    /// Tells the user something that needs no action.
    pub fn note(&self, message: &str) {
        if !self.quiet {
            super::print::say(message);
        }
    }
}

/// Opens an engine for `act`, and shuts it down however that ends.
pub(super) async fn with_engine<T>(builder: Builder, act: impl AsyncFnOnce(&Engine) -> Result<T>) -> Result<T> {
    let engine = tokio::select! {
        engine = builder.open() => engine?,
        _ = signals::heard(2) => return Err(Error::failed("stopped while opening the store")),
    };
    let outcome = async {
        signals::serve(Some(&engine))?;
        act(&engine).await
    };
    let outcome = outcome.await;
    let shut = tokio::select! {
        shut = engine.shutdown(Duration::ZERO) => shut,
        // To the store this is a crash, which loses nothing, and the watchdog kills what still runs.
        _ = signals::heard(signals::count() + 1) => Ok(()),
    };
    outcome.and_then(|value| shut.map(|()| value))
}
