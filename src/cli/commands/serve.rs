//! `serve`: a node with HTTP.

use super::work::Worker;
use crate::cli::global::with_engine;
use crate::cli::{Exit, Global, events, paths, print::log::Format, signals};
use crate::model::{Error, Result, sign_in::LINK_LIFE};
use crate::{Engine, Server};
use sha2::{Digest, Sha256};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fs::DirBuilder, io, io::Write};
use tempfile::NamedTempFile;

#[derive(Debug, clap::Args)]
pub(crate) struct Serve {
    /// An address and port, or a port on loopback [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Run nothing here, and leave the jobs to `towpath work`
    #[arg(long, conflicts_with_all = ["slots", "resource", "lease"])]
    no_work: bool,
    #[command(flatten)]
    worker: Worker,
}

impl Serve {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        let config = global.config()?;
        let (builder, tasks) = (global.builder()?, config.clone());
        let builder = if self.no_work { builder.config(tasks).slots(0) } else { self.worker.configure(builder, tasks) };
        let serve = async |engine: &Engine| {
            let server = Server::bind(engine, &config, self.listen.as_deref()).await?;
            tell_of_admin_token(engine).await?;
            if !server.address().ip().is_loopback()
                && config.server.tls.is_none()
                && config.server.trusted_proxies.is_empty()
            {
                tracing::warn!("other machines can connect, and tokens are not encrypted; set tls_cert and tls_key");
            }
            events::log_jobs(engine);
            // A log that goes to a collector must hold no way in, however brief.
            let wants_link = global.log_format == Format::Text && !global.quiet;
            let link = if wants_link { server.sign_in_link().await? } else { None };
            tracing::info!("listening on {}", server.url());
            if let Some(link) = link {
                tracing::info!("to sign in, open this once, within {} minutes: {link}", LINK_LIFE.as_secs() / 60);
            }
            tokio::select! {
                () = server.run(async { _ = signals::heard(1).await }) => {}
                _ = signals::heard(2) => {}
            }
            self.worker.drain_at_signal(engine).await
        };
        // Items start as the engine opens, so a signal must already mean a drain.
        signals::catch(2)?;
        with_engine(builder, serve).await
    }
}

/// Makes the store's first token, if that has yet to be done. It goes to a file, since logs are read by many.
async fn tell_of_admin_token(engine: &Engine) -> Result<()> {
    let path = admin_token_path(engine)?;
    if engine.has_had_first_token().await? {
        if path.exists() {
            tracing::info!("the first admin token is in {}", path.display());
        }
        return Ok(());
    }
    let failed =
        |error: io::Error| Error::failed(format!("cannot write the admin token to {}: {error}", path.display()));
    // Made first, so that a folder which cannot be written costs no token.
    let mut file = private_file_beside(&path).map_err(failed)?;
    if let Some(token) = engine.create_first_token().await? {
        writeln!(file, "{token}").and_then(|()| file.as_file().sync_all()).map_err(failed)?;
        file.persist(&path).map_err(|error| failed(error.error))?;
        tracing::info!("made an admin token, which is in {}", path.display());
    }
    Ok(())
}

fn admin_token_path(engine: &Engine) -> Result<PathBuf> {
    Ok(match engine.store().path() {
        Some(file) => file.with_added_extension("token"),
        None => {
            let store = Sha256::digest(engine.store().to_string());
            paths::default_store()?.with_file_name(format!("postgres-{}.token", hex::encode(&store[..6])))
        }
    })
}

fn private_file_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    NamedTempFile::new_in(folder)
}
