//! Reads a job's items: one, or all of them a page at a time.

use super::Backend;
use crate::ItemFilter;
use crate::model::{Error, ItemInfo, JobId, Result};

pub(crate) const PAGE_ITEMS: usize = 1_000;

impl Backend {
    pub async fn item(&self, id: JobId, number: u64) -> Result<ItemInfo> {
        let found = self.items(id, ItemFilter { numbers: vec![number], ..ItemFilter::default() }).await?.pop();
        found.ok_or_else(|| Error::not_found(format!("job {id} has no item {number}")))
    }

    /// Hands `take` each page of a job's items, for as long as it answers true.
    pub async fn each_page(
        &self,
        id: JobId,
        filter: ItemFilter,
        mut take: impl AsyncFnMut(&[ItemInfo]) -> Result<bool>,
    ) -> Result<()> {
        let mut filter = ItemFilter { limit: PAGE_ITEMS, ..filter };
        while let page = self.items(id, filter.clone()).await?
            && let Some(last) = page.last()
            && take(&page).await?
        {
            filter.after = last.item;
        }
        Ok(())
    }
}
