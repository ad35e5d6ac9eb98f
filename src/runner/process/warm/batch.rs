//! Hands items to a warm process, and follows them until each is answered or the process is lost.

use super::Warm;
use super::link::{Heard, Link};
use crate::model::protocol::{self, Assignment, Body, Message};
use crate::model::{Ending, Failure, FailureKind, Outcome, Span};
use crate::runner::process::results::Folder;
use crate::runner::process::trouble::{failure, may_be_shutdown};
use crate::runner::process::work::Work;
use crate::runner::process::{Bench, Program, SHOW_EVERY, Trouble};
use crate::runner::supervisor::{Child, TICK};
use crate::runner::{Attempt, Live};
use bytes::Bytes;
use serde_json::{Map, Value};
use std::{borrow::Cow, collections::VecDeque, io::Write, path::Path, time::Duration};

/// Somebody may clear the scratch folder away. Items that follow closer than this are spared the look.
const RECHECK_FOLDER_AFTER: Duration = Duration::from_millis(1);

struct Batch<'a> {
    bench: &'a Bench,
    is_array: bool,
    /// With their indexes.
    unanswered: VecDeque<(usize, Work<'a>)>,
    results: &'a Folder,
    /// Once the folder is seen to be used, it is not asked again.
    has_results: bool,
    /// When the last answer came. Timeouts count from then.
    since: Duration,
    report: &'a mut dyn FnMut(usize, Outcome),
}

impl Warm {
    /// Runs the first few attempts, and gives their number: zero if the process turns out to have gone.
    pub fn serve(
        &mut self,
        bench: &Bench,
        program: &Program,
        attempts: &[Attempt],
        report: &mut dyn FnMut(usize, Outcome),
    ) -> Result<usize, Trouble> {
        bench.await_lease()?;
        let has_paused = bench.supervisor.clock().saturating_sub(self.last_served) > RECHECK_FOLDER_AFTER;
        if has_paused && !self.results.is_untouched() && self.results.clear().is_err() {
            self.put_down();
            return Ok(0);
        }
        let (is_array, size) = (self.batch.is_some(), self.batch_size(attempts));
        let mut unanswered = VecDeque::with_capacity(size);
        for (index, attempt) in attempts.iter().take(size).enumerate() {
            // Without a checkpoint, nothing is put in the folder.
            let folder = results_of(&self.results, is_array && attempt.checkpoint.is_some(), attempt);
            match Work::begin(bench, program, attempt, &folder) {
                Ok(work) => unanswered.push_back((index, work)),
                Err(trouble) if index == 0 => return self.results.clear().and(Err(trouble)),
                Err(_) => break,
            }
        }
        let count = unanswered.len();
        let Some(child) = &mut self.child else { return Ok(0) };
        if !child.send(|line| write_items(line, &unanswered, is_array)) {
            self.put_down();
            return Ok(0);
        }
        (self.served, self.last_served) = (self.served + count as u64, bench.supervisor.clock());
        let (results, since) = (&self.results, self.last_served);
        let mut batch = Batch { bench, is_array, unanswered, results, has_results: false, since, report };
        if let Err(ending) = batch.follow(child, &mut self.link) {
            self.child = None;
            batch.give_up(ending, &mut self.link);
        }
        let has_results = batch.has_results;
        drop(batch);
        if has_results && self.results.clear().is_err() {
            self.put_down();
        }
        Ok(count)
    }

    /// A reply names only its item's number, so a batch never holds one number twice.
    fn batch_size(&self, attempts: &[Attempt]) -> usize {
        let Some((first, others)) = attempts.split_first().filter(|(first, _)| !first.is_suspect) else { return 1 };
        let left = first.request.spec.policy.recycle_after.map_or(u64::MAX, |most| most.saturating_sub(self.served));
        let most = self.appetite().min(left.try_into().unwrap_or(usize::MAX));
        let mut numbers = rustc_hash::FxHashSet::default();
        let fits = |it: &&Attempt| !it.is_suspect && it.id.item != first.id.item && numbers.insert(it.id.item);
        1 + others.iter().take(most.saturating_sub(1)).take_while(fits).count()
    }
}

fn results_of<'a>(results: &'a Folder, is_array: bool, attempt: &Attempt) -> Cow<'a, Path> {
    if is_array { results.path.join(attempt.id.item.to_string()).into() } else { results.path.as_path().into() }
}

fn write_items(line: &mut Vec<u8>, works: &VecDeque<(usize, Work)>, is_array: bool) {
    for (index, work) in works {
        if is_array {
            line.push(if *index == 0 { b'[' } else { b',' });
        }
        let Attempt { id, number, fence, request, input, .. } = work.attempt;
        let input = request.spec.inputs.as_ref().zip(input.as_deref());
        let params = &params_with_paths(work);
        Assignment { id: *id, attempt: *number, fence: *fence, input, params, checkpoint: work.state.as_deref() }
            .write(line);
    }
    line.extend_from_slice(if is_array { b"]\n" } else { b"\n" });
}

fn params_with_paths<'a>(work: &Work<'a>) -> Cow<'a, [u8]> {
    let stored = &work.attempt.request.params;
    if work.uploads.is_empty() {
        return Cow::Borrowed(stored);
    }
    let mut params: Map<String, Value> = serde_json::from_slice(stored).unwrap_or_default();
    for (name, value) in &mut params {
        let own = work.uploads.iter().filter(|(param, _)| param == name);
        let paths: Vec<Value> = own.map(|(_, path)| path.to_string_lossy().into()).collect();
        if let Some(path) = paths.first() {
            *value = if value.is_array() { paths.into() } else { path.clone() };
        }
    }
    Value::from(params).to_string().into_bytes().into()
}

impl<'a> Batch<'a> {
    /// An error is how the unanswered items end. The process is dead by then.
    fn follow(&mut self, child: &mut Child, link: &mut Link) -> Result<(), Ending> {
        let mut next_show = self.since + SHOW_EVERY;
        loop {
            child.pump(TICK, None, &mut |stream, bytes| link.take(stream, bytes));
            let now = self.bench.supervisor.clock();
            let status = child.has_exited().then(|| child.finish(&mut |stream, bytes| link.take(stream, bytes)));
            let heeded = self.heed(child, link, if status.is_some() { Duration::MAX } else { now }, now);
            if let Some(status) = status.map(Result::unwrap_or_default) {
                link.take_as_log(b"");
                let crash =
                    failure(FailureKind::Crash, "the warm process died, with ", status, &link.log.recent_text());
                let is_shutdown = !self.unanswered.is_empty() && may_be_shutdown(status) && self.bench.is_stopping();
                return Err(if is_shutdown { Ending::Interrupted } else { Ending::Failed(crash.into()) });
            }
            let first = self.unanswered.front().map(|(_, work)| work);
            if first.is_none() && heeded.is_ok() {
                return Ok(());
            }
            let stopped = self.bench.seat.stop.is_set().then_some(Trouble::Stopped);
            let trouble = stopped.or(heeded.err()).or_else(|| link.log.trouble.clone());
            let overdue = first.and_then(Work::timeout).filter(|limit| now.saturating_sub(self.since) >= *limit);
            if trouble.is_some() || overdue.is_some() {
                child.terminate(&mut |_, bytes| link.take_as_log(bytes));
                link.take_as_log(b"");
                return Err(self.blame(trouble, overdue.unwrap_or_default(), &link.log.recent_text()));
            }
            if let Some(first) = first.filter(|_| now >= next_show) {
                next_show = now + SHOW_EVERY;
                first.show(Live {
                    progress: None,
                    output_tail: Some(link.log.recent().into()).filter(|it: &Bytes| !it.is_empty()),
                });
            }
        }
    }

    /// Among several items the one at fault is unknown, so each gets a crash, which is free and is retried alone.
    fn blame(&self, trouble: Option<Trouble>, limit: Duration, log: &str) -> Ending {
        let is_alone = self.unanswered.len() == 1;
        let failure = match trouble {
            None if is_alone => Failure::timeout(limit, log),
            None => Failure::new(FailureKind::Crash, &format!("its batch had no answer for {}", Span(limit)), log),
            Some(Trouble::Item(why)) => {
                Failure::new(if is_alone { FailureKind::Error } else { FailureKind::Crash }, &why, log)
            }
            Some(trouble) => return self.bench.ending(trouble, Ending::Interrupted),
        };
        Ending::Failed(failure.into())
    }

    /// Acts on the lines that have come.
    fn heed(&mut self, child: &mut Child, link: &mut Link, heard_at: Duration, now: Duration) -> Result<(), Trouble> {
        let mut answered: Vec<(usize, Work, Ending)> = Vec::new();
        let heeded = loop {
            let Some(heard) = link.next(heard_at) else { break Ok(()) };
            let acted = match heard {
                Heard::Stray => continue,
                // One of the two was a stray print. Kept for the next item, it would shift every later answer.
                Heard::Message(Message { body: Body::Ok(_) | Body::Error { .. }, .. })
                    if self.unanswered.is_empty() =>
                {
                    let why = "the warm program answered one item twice; print anything else on standard error";
                    if let Some((_, work, ending)) = answered.last_mut() {
                        work.output = Default::default();
                        *ending = Ending::Failed(Failure::new(FailureKind::Error, why, "").into());
                    }
                    Err(Trouble::Item(why.into()))
                }
                _ if self.unanswered.is_empty() => continue,
                Heard::Malformed(why) => Err(Trouble::Item(format!("the warm program {why}"))),
                Heard::Message(message) => self.act(message, child),
            };
            match acted {
                Ok(None) => {}
                Ok(Some((index, mut work, mut ending))) => {
                    if let Ending::Failed(failure) = &mut ending {
                        child.drain(&mut |stream, bytes| link.take(stream, bytes));
                        failure.detail =
                            Failure::new(failure.kind, "", &(link.log.recent_text() + &failure.detail)).detail;
                    }
                    work.log.append(std::mem::take(&mut link.log), self.bench.scratch()?);
                    answered.push((index, work, ending));
                }
                Err(trouble) => break Err(trouble),
            }
        };
        if !answered.is_empty() {
            let since = std::mem::replace(&mut self.since, now);
            self.has_results = self.has_results || !self.results.is_untouched();
            let took = now.saturating_sub(since) / answered.len() as u32;
            if let Some((_, work, _)) = answered.last_mut().filter(|_| self.unanswered.is_empty()) {
                work.log.append(std::mem::take(&mut link.log), self.bench.scratch()?);
            }
            answered.into_iter().for_each(|(index, work, ending)| self.end(index, work, ending, took));
            // Storing their results may have waited out an outage, which is not the next item's time.
            if !self.unanswered.is_empty() {
                self.since = self.bench.supervisor.clock();
            }
        }
        heeded
    }

    /// Gives the item that the message ends, if it ends one.
    fn act(&mut self, message: Message, child: &mut Child) -> Result<Option<(usize, Work<'a>, Ending)>, Trouble> {
        let position = match (message.item, &message.body) {
            (_, Body::Ready { .. }) => return Ok(None),
            (None, Body::Progress(_) | Body::AskHeld) => Some(0),
            (None, _) => (self.unanswered.len() == 1).then_some(0),
            (Some(item), _) => self.unanswered.iter().position(|(_, work)| work.attempt.id.item == item),
        };
        let Some((position, (_, work))) = position.and_then(|at| Some((at, self.unanswered.get_mut(at)?))) else {
            let why = "the warm program sent a reply whose \"item\" is missing, or is not one that it owes";
            return Err(Trouble::Item(why.into()));
        };
        let ending = match message.body {
            Body::Ok(value) => {
                let scratch = self.bench.scratch()?;
                protocol::print_value(value, |bytes| work.output.write(bytes, scratch));
                Ending::Done
            }
            Body::Error { message, is_fatal } => Ending::Failed(
                Failure { fatal: is_fatal, ..Failure::new(FailureKind::Error, &message, &message) }.into(),
            ),
            Body::Checkpoint(state) => {
                let folder = results_of(self.results, self.is_array, work.attempt);
                work.save(Bytes::copy_from_slice(state.get().as_bytes()), &folder)?;
                child.send(|line| line.extend_from_slice(b"{\"saved\":true}\n"));
                return Ok(None);
            }
            Body::AskHeld => {
                child.send(|line| _ = writeln!(line, "{{\"held\":{}}}", work.is_held()));
                return Ok(None);
            }
            Body::Progress(share) => {
                work.show(Live { progress: Some(share), output_tail: None });
                return Ok(None);
            }
            Body::Ready { .. } => return Ok(None),
        };
        Ok(self.unanswered.remove(position).map(|(index, work)| (index, work, ending)))
    }

    fn end(&mut self, index: usize, work: Work, ending: Ending, took: Duration) {
        let folder = self.has_results.then(|| results_of(self.results, self.is_array, work.attempt));
        (self.report)(index, work.end(ending, folder.as_deref(), took));
    }

    fn give_up(&mut self, ending: Ending, link: &mut Link) {
        let took = self.bench.supervisor.clock().saturating_sub(self.since);
        self.has_results = !self.results.is_untouched();
        while let Some((index, mut work)) = self.unanswered.pop_front() {
            if let Ok(scratch) = self.bench.scratch() {
                work.log.append(std::mem::take(&mut link.log), scratch);
            }
            self.end(index, work, ending.clone(), took);
        }
    }
}
