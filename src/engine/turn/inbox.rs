//! Admits the rows of the inbox table as ordinary submissions.
//!
//! A row goes in the commit that accepts its job, so it is admitted exactly once, however many nodes look.

use crate::engine::ledger::Ledger;
use crate::engine::turn::submit::NewJob;
use crate::engine::{Engine, Shared, Submission};
use crate::model::admission::Place;
use crate::model::{Caller, Error, ErrorCode, InputKind, Policy, Result, bounds};
use crate::store::Letter;
use bytes::Bytes;
use serde_json::value::RawValue;
use std::time::{Duration, Instant};
use std::{collections::VecDeque, sync::Arc};

const ROWS_PER_TURN: usize = 1_000;
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

pub(in crate::engine) struct Inbox {
    engine: Engine,
    /// The tasks that had rows at the last look, and that this node is to deal with. They take turns.
    waiting: VecDeque<String>,
    looked: Option<Instant>,
}

impl Inbox {
    /// Only a node that runs declared tasks serves the inbox.
    pub fn new(shared: &Arc<Shared>, ledger: &Ledger) -> Option<Self> {
        let runs_tasks = ledger.applicant.as_ref().is_some_and(|node| !node.offer.tasks.is_empty());
        let inbox = || Self { engine: Engine::within(shared), waiting: VecDeque::new(), looked: None };
        (runs_tasks && shared.database.has_inbox()).then(inbox)
    }

    /// A task that only other nodes have declared is left to them. One that none has is taken up, to be refused.
    pub fn look(&mut self, ledger: &mut Ledger) -> Result<()> {
        if self.looked.is_none_or(|looked| looked.elapsed() >= LOOK_INTERVAL) {
            let mut tasks = ledger.store.inbox_tasks()?;
            let is_declared = |task: &str| !task.is_empty() && ledger.head.accounts.contains_key(task);
            tasks.retain(|task| self.engine.known(task).is_ok() || !is_declared(task));
            fastrand::shuffle(&mut tasks);
            (self.waiting, self.looked) = (tasks.into(), Some(Instant::now()));
        }
        Ok(())
    }

    pub fn wants_turn(&self, ledger: &Ledger) -> bool {
        self.next_with_room(ledger).is_some()
    }

    /// Until the node has joined, the store may not know its tasks' limits.
    fn next_with_room(&self, ledger: &Ledger) -> Option<usize> {
        ledger.my_node()?;
        self.waiting.iter().position(|task| has_room(ledger, task))
    }

    /// Deals with the oldest rows of one task.
    pub fn admit(&mut self, ledger: &mut Ledger) -> Result<()> {
        self.look(ledger)?;
        let Some(task) = self.next_with_room(ledger).and_then(|next| self.waiting.remove(next)) else { return Ok(()) };
        let letters = ledger.store.first_letters(&task, ROWS_PER_TURN)?;
        let jobs: Vec<_> = letters.into_iter().map(|letter| (letter.id, self.prepare(&task, letter))).collect();
        let keys: Vec<_> = jobs.iter().filter_map(|(_, job)| job.as_ref().ok()?.scoped_key()).collect();
        ledger.load_keys(keys.iter().map(String::as_str))?;
        let (mut admitted, edits) = (Vec::new(), ledger.edits);
        for (id, job) in jobs {
            match job.and_then(|job| ledger.submit(&job, &Caller::Trusted)) {
                Ok(_) => admitted.push(id),
                Err(error) if error.code() == ErrorCode::Full => continue,
                Err(error) if matches!(error.code(), ErrorCode::Unavailable | ErrorCode::Failed) => return Err(error),
                Err(error) => ledger.store.refuse_letter(id, &error.to_string())?,
            }
            ledger.edits += 1;
        }
        if ledger.edits != edits {
            self.waiting.push_back(task);
            ledger.store.delete_letters(&admitted)?;
        }
        Ok(())
    }

    /// Whatever goes wrong here is the row's fault, and must not fail the turn.
    fn prepare(&self, task: &str, letter: Letter) -> Result<NewJob> {
        let batch = submission(task, letter).and_then(|submission| self.engine.prepare([submission]));
        let job = batch.map_err(|error| Error::invalid(error.to_string()))?.jobs.pop();
        job.ok_or_else(|| Error::invalid("the row holds no job"))
    }
}

fn has_room(ledger: &Ledger, task: &str) -> bool {
    ledger.head.admit(task, Place::Ready).is_ok()
}

fn submission(task: &str, letter: Letter) -> Result<Submission> {
    bounds::check_size("the JSON in params and items", letter.bytes, bounds::INBOX_ROW_BYTES)?;
    let mut submission = Submission::task(task).policy(Policy {
        cooldown: letter.cooldown.map(Into::into),
        on_duplicate: letter.on_duplicate.map(|mode| mode.parse()).transpose()?,
        priority: letter.priority,
        ..Policy::default()
    });
    if let Some(items) = letter.items {
        let items: Vec<&RawValue> =
            serde_json::from_str(&items).map_err(|_| Error::invalid("items must be a JSON array"))?;
        let items = items.iter().map(|item| Bytes::copy_from_slice(item.get().as_bytes())).collect();
        submission = submission.raw_items(InputKind::Json, items);
    }
    if let Some(params) = letter.params {
        submission.params = Ok(params.into());
    }
    submission.key = letter.key;
    let options = submission.options.get_or_insert_default();
    (options.spec.session, options.spec.label, options.terms.at) = (letter.session, letter.label, letter.run_at);
    options.spec.owner = letter.owner.map(Into::into);
    Ok(submission)
}
