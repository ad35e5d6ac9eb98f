//! `results`.

use crate::cli::args::JobRef;
use crate::cli::backend::Backend;
use crate::cli::print::{self, Table};
use crate::cli::{Exit, Global};
use crate::model::{Error, ItemInfo, JobId, NamedResult, Result, ResultInfo, suggestion};
use crate::{ItemFilter, Source};
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::{collections::BTreeSet, fs, io, io::Write};

/// How many names are remembered, to suggest one in place of a mistyped name.
const NAMES_KEPT: usize = 1_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Results {
    /// An id, a name, or `last`
    job: JobRef,
    /// Print the results of this name, in item order
    name: Option<String>,
    /// Only that item's
    #[arg(long, value_name = "N")]
    item: Option<u64>,
    /// Copy them to DIR/NAME, or for a job with items to DIR/ITEM/NAME
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

#[derive(Serialize)]
struct Listed<'a> {
    item: u64,
    #[serde(flatten)]
    result: &'a ResultInfo,
}

impl Results {
    pub async fn execute(self, global: &Global) -> Result<Exit> {
        global.with_backend(async |backend| self.visit(backend, global).await).await.map(|()| Exit::SUCCESS)
    }

    async fn visit(&self, backend: &Backend, global: &Global) -> Result<()> {
        let job = backend.job(self.job.find(backend).await?).await?;
        let (mut table, mut names, mut found) = (Table::new(&["ITEM", "NAME", "SIZE", "TYPE"]), BTreeSet::new(), 0);
        let take = async |page: &[ItemInfo]| {
            let mut json = String::new();
            for (item, result) in page.iter().flat_map(|item| item.results.iter().map(|result| (item.item, result))) {
                if self.name.as_ref().is_some_and(|name| *name != result.name) {
                    names.extend((names.len() < NAMES_KEPT).then(|| result.name.clone()));
                    continue;
                }
                found += 1;
                match (&self.to, &self.name) {
                    (Some(folder), _) => {
                        let below = job.input_kind.as_ref().map(|_| item.to_string()).unwrap_or_default();
                        save(backend, job.id, item, &result.name, &folder.join(below)).await?;
                    }
                    _ if global.json => json += &print::json_line(&Listed { item, result })?,
                    (None, Some(name)) if copy(backend, job.id, item, name, |bytes| print::report(bytes)).await? => {}
                    (None, Some(_)) => return Ok(false),
                    (None, None) => {
                        table.row(&[&item.to_string(), &result.name, &print::size(result.size), &result.media_type]);
                    }
                }
            }
            let is_table = found > 0 && !global.json && self.to.is_none() && self.name.is_none();
            print::report(if is_table { table.take() } else { json })
        };
        let filter = ItemFilter { numbers: self.item.into_iter().collect(), ..ItemFilter::default() };
        backend.each_page(job.id, filter, take).await?;
        match (found, &self.name, &self.to) {
            (0, Some(name), _) => {
                return Err(Error::not_found(format!(
                    "job {} has no result {name:?}{}",
                    job.id,
                    suggestion(name, &names)
                )));
            }
            (0, None, _) => {
                global.note(&format!("job {} has no named results; commands write them to $TOWPATH_RESULTS", job.id))
            }
            (_, _, Some(folder)) => {
                global.note(&format!("copied {} to {}", print::counted(found, "file"), folder.display()))
            }
            _ => {}
        }
        Ok(())
    }
}

/// Hands `write` each piece of a result, for as long as it answers true.
async fn copy(
    backend: &Backend,
    id: JobId,
    item: u64,
    name: &str,
    mut write: impl FnMut(&[u8]) -> Result<bool>,
) -> Result<bool> {
    let mut download = backend.read(id, item, Source::Result(name.into())).await?;
    while let Some(piece) = download.chunk().await? {
        if !write(&piece)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The file appears whole or not at all.
async fn save(backend: &Backend, id: JobId, item: u64, name: &str, folder: &Path) -> Result<()> {
    if !NamedResult::is_valid_name(name) {
        return Err(Error::failed(format!("the result {name:?} would lie outside {}", folder.display())));
    }
    let path = folder.join(name);
    let failed = |error: io::Error| Error::failed(format!("cannot write {}: {error}", path.display()));
    let parent = path.parent().unwrap_or(folder);
    let create = |path: &Path| fs::File::create_new(path);
    let mut file =
        fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().make_in(parent, create)).map_err(failed)?;
    copy(backend, id, item, name, |bytes| file.write_all(bytes).map(|()| true).map_err(failed)).await?;
    file.persist(&path).map(drop).map_err(|error| failed(error.error))
}
