//! The job list, which is streamed, since UWS has no pages.

use super::fields::Fields;
use super::refusal::Reply;
use super::service::Service;
use super::status::read_phase;
use super::xml::{self, UWS, VERSION, Xml};
use crate::engine::JobFilter;
use crate::model::{Error, JobInfo, Phase, Result};
use axum::body::Body;
use futures_util::{StreamExt, stream};
use std::num::NonZeroUsize;

const JOBS_PER_PAGE: usize = 1_000;

struct Listing {
    service: Service,
    filter: JobFilter,
    left: usize,
    xml: Xml,
}

pub(super) async fn get(service: Service, mut query: Fields) -> Reply {
    let phases = match query.all("PHASE", read_phase)? {
        asked if asked.is_empty() => Phase::ALL.into_iter().filter(|phase| *phase != Phase::Archived).collect(),
        asked => Phase::ALL.into_iter().filter(|phase| asked.contains(&Some(*phase))).collect::<Vec<_>>(),
    };
    let read_count =
        |text: &str| text.trim().parse().map_err(|_| Error::invalid("it must be a whole number above zero"));
    let last = query.one("LAST", read_count)?.map_or(usize::MAX, NonZeroUsize::get);
    let (left, created_after) = (if phases.is_empty() { 0 } else { last }, query.one("AFTER", str::parse)?);
    let filter = JobFilter { phases, created_after, task: Some(service.task.name.to_string()), ..JobFilter::default() };
    let mut listing = Listing { service, filter, left, xml: Xml::new() };
    listing.xml.open("uws:jobs", &[&UWS[..], &[VERSION]].concat());

    // The first page is read beforehand, so that a store that is down gets its status.
    let (first, rest) = listing.next_page().await?;
    if rest.is_none() {
        return Ok(xml::respond(first));
    }
    let rest = stream::try_unfold(rest, async |listing| match listing {
        Some(listing) => listing.next_page().await.map(Some),
        None => Ok(None),
    });
    Ok(xml::respond(Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

impl Listing {
    /// Gives the next piece of the document, and itself unless that is the last.
    async fn next_page(mut self) -> Result<(String, Option<Self>)> {
        let filter = JobFilter { limit: self.left.min(JOBS_PER_PAGE), ..self.filter.clone() };
        let page = self.service.engine.jobs(filter).await?;
        // Whoever has an anonymous job's address controls it, so not even an admin's list shows one.
        page.iter().filter(|job| job.handle.is_none()).for_each(|job| self.write(job));
        self.filter.before = page.last().map(|job| job.id);
        Ok(if page.is_empty() || self.left == 0 { (self.xml.finish(), None) } else { (self.xml.take(), Some(self)) })
    }

    fn write(&mut self, job: &JobInfo) {
        let (xml, id) = (&mut self.xml, job.id.to_string());
        xml.open("uws:jobref", &[("id", &id), ("xlink:type", "simple"), ("xlink:href", &self.service.job_url(&id))]);
        xml.value("uws:phase", job.phase);
        xml.optional("uws:runId", job.label.as_ref());
        xml.nillable("uws:ownerId", job.owner.as_ref());
        xml.value("uws:creationTime", job.created);
        xml.close();
        self.left = self.left.saturating_sub(1);
    }
}
