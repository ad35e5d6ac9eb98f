//! A seeded simulation: several processes drive the real ledger, turn, model and store code through random requests
//! and faults, and every commit is checked. `docs/simulation.md` says how to run it for longer and replay a seed.

mod actor;
mod invariants;
mod promises;
mod requests;
mod scenes;
mod view;
mod wire;

use crate::model::{Ending, InputState, Limits, Phase, Timestamp};
use crate::store::{Store, driver::Access};
use actor::{Actor, LEASE};
use promises::History;
use requests::{Request, TASKS, millis, one_in};
use std::{collections::BTreeMap, env, time::Duration};
use view::View;
use wire::{Fault, Wire};

const QUICK_STEPS: u64 = 30_000;
/// A run goes on until each thing of interest has come about this often.
const FEWEST_OF_EACH: u64 = 5;
/// The slots and number of tasks of each process. The first can run anything, and the last is a client.
const CAST: [(u32, usize); 5] = [(3, 2), (2, 2), (1, 1), (2, 0), (0, 0)];
const ROUNDS_TO_END: u32 = 1_000;

struct World {
    seed: u64,
    steps: u64,
    wire: Wire,
    reader: Store,
    view: View,
    actors: Vec<Actor>,
    history: History,
    is_traced: bool,
}

impl World {
    fn new(seed: u64, is_traced: bool) -> Self {
        fastrand::seed(seed);
        let wire = Wire::new();
        let mut actors: Vec<_> = CAST.iter().map(|(slots, tasks)| Actor::new(&wire, *slots, *tasks)).collect();
        let limits = |most: u64| Limits {
            max_active: one_in(2).then(|| fastrand::u64(1..most)),
            max_queued: one_in(2).then(|| fastrand::u64(0..2 * most)),
        };
        let ledger = &mut actors[0].ledger;
        ledger.begin(Access::Write { patience: LEASE }).unwrap();
        ledger.head.limits = limits(6);
        for task in TASKS {
            let rate = one_in(6).then(|| "20/s".parse().unwrap());
            ledger.head.change_account(task, |account| account.set_limits(limits(4), rate));
        }
        // With enough tasks that have no jobs, commits leave their accounts out.
        (0..fastrand::u8(..20)).for_each(|idle| ledger.head.change_account(&format!("idle {idle}"), |_| ()));
        ledger.edits += 1;
        ledger.commit().unwrap();
        let mut reader = wire.store();
        let view = View::read(&mut reader).unwrap();
        Self { seed, steps: 0, wire, reader, view, actors, history: History::default(), is_traced }
    }

    /// `calm` is how many steps pass between faults, roughly.
    fn step(&mut self, calm: u32) {
        self.steps += 1;
        self.wire.advance(if one_in(2_000) { millis(0..20_000) } else { millis(0..30) });
        let now = self.wire.time();
        let awake: Vec<_> = (0..CAST.len()).filter(|index| self.actors[*index].frozen_until <= now).collect();
        let Some(index) = fastrand::choice(awake) else { return };
        let actor = &mut self.actors[index];
        match fastrand::u8(..20) {
            _ if one_in(calm) => self.strike(index, now),
            0..4 => actor.requests.push(Request::random(&self.view, now, actor.ledger.applicant.is_some())),
            4..12 if !actor.running.is_empty() => actor.work(),
            4..13 => actor.poll(),
            _ => self.turn(index, None, !one_in(20)),
        }
    }

    fn strike(&mut self, index: usize, now: Timestamp) {
        let actor = &mut self.actors[index];
        match fastrand::u8(..10) {
            0..2 => self.turn(index, Some(Fault::Commit), true),
            2..4 => self.turn(index, Some(Fault::Statement(fastrand::u32(..16))), true),
            // Long enough to fall out of the log of commits.
            4 if one_in(25) => actor.frozen_until = now + millis(0..200_000),
            4..7 => actor.frozen_until = now + millis(0..3_000),
            7 => self.restart(index),
            // The commit stands, but the process dies before anyone hears of it.
            8 => {
                self.turn(index, None, true);
                self.restart(index);
            }
            _ => {
                actor.is_leaving = true;
                self.turn(index, None, true);
                self.restart(index);
            }
        }
    }

    fn restart(&mut self, index: usize) {
        self.history.note("restarts", 1);
        self.actors[index] = Actor::new(&self.wire, CAST[index].0, CAST[index].1);
    }

    fn turn(&mut self, index: usize, fault: Option<Fault>, does_own_work: bool) {
        self.wire.arm(fault);
        let turn = self.actors[index].turn(does_own_work);
        self.wire.arm(None);
        if self.is_traced {
            eprintln!("step {}: process {index}, fault {fault:?}, own work {does_own_work}: {turn:?}", self.steps);
        }
        let after = View::read(&mut self.reader).unwrap();
        assert_eq!(self.wire.count_rows("ready"), after.entries.len(), "a lane was closed with entries in it");
        invariants::check(&after);
        if let Some(turn) = &turn {
            invariants::check_cache(&after, &self.actors[index].ledger);
            self.history.check(&self.view, turn, &after);
        } else {
            assert_eq!(after.head, self.view.head, "a turn that failed was committed");
        }
        self.history.note(if turn.is_some() { "turns" } else { "turns rolled back" }, 1);
        self.view = after;
    }

    /// Lets some time pass, in which every attempt succeeds and every process takes a turn.
    fn round(&mut self) {
        self.wire.advance(LEASE / 4);
        for index in 0..CAST.len() {
            let actor = &mut self.actors[index];
            (0..actor.running.len()).for_each(|_| actor.end(0, Ending::Done));
            self.turn(index, None, true);
        }
    }

    /// Faults stop, and users do only what a job cannot end without.
    fn everything_ends(&mut self) {
        for _ in 0..ROUNDS_TO_END {
            self.round();
            let unfinished: Vec<_> = self.view.jobs.values().filter(|job| !job.status.phase.is_finished()).collect();
            if unfinished.is_empty() && self.actors.iter().all(|actor| actor.requests.is_empty()) {
                return;
            }
            let needs = unfinished.into_iter().filter_map(|job| match job.status.phase {
                Phase::Pending => Some(Request::Abort(job.id)),
                _ if job.status.input == InputState::Open => Some(Request::SetInput(job.id, InputState::Whole)),
                phase if phase == Phase::Suspended || job.spec().is_foreground() => Some(Request::Resume(job.id)),
                _ => None,
            });
            self.actors[0].requests.extend(needs);
        }
        let stuck: Vec<_> = self.view.jobs.values().filter(|job| !job.status.phase.is_finished()).collect();
        panic!("these never end: {stuck:?}");
    }

    fn deleting_leaves_nothing(&mut self) {
        for _ in 0..5 {
            self.actors[0].requests.extend(self.view.jobs.keys().rev().map(|id| Request::Remove(*id)));
            self.round();
            self.wire.advance(Duration::from_secs(86_400));
        }
        for table in ["jobs", "statuses", "inputs", "items", "ready", "timers", "keys", "dependents"] {
            assert_eq!(self.wire.count_rows(table), 0, "rows are left in {table}; the timers: {:?}", self.view.timers);
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("at step {}; to replay it, set TOWPATH_SIMULATION_REPLAY={}", self.steps, self.seed);
        }
    }
}

fn simulate(seed: u64, is_traced: bool) -> World {
    let mut world = World::new(seed, is_traced);
    let calm = fastrand::choice([12, 40, 150]).unwrap();
    let steps = if seed % 25 == 24 { 20_000 } else { fastrand::u32(200..3_000) };
    (0..steps).for_each(|_| world.step(calm));
    world.everything_ends();
    world.deleting_leaves_nothing();
    world
}

#[test]
fn promises_hold_at_every_step_whatever_fails() {
    let setting =
        |name: &str| env::var(format!("TOWPATH_SIMULATION_{name}")).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = setting("REPLAY") {
        return drop(simulate(seed, true));
    }
    let (mut seeds, mut steps, mut seen) = (setting("SEED").unwrap_or(0).., 0, BTreeMap::<_, u64>::new());
    let wanted = setting("STEPS").unwrap_or(QUICK_STEPS);
    while steps < wanted || seen.values().any(|count| *count < FEWEST_OF_EACH) {
        assert!(steps < wanted + 20 * QUICK_STEPS, "something hardly ever comes about: {seen:#?}");
        let world = simulate(seeds.next().unwrap(), false);
        steps += world.steps;
        world.history.seen.iter().for_each(|(what, count)| *seen.entry(*what).or_default() += count);
        if world.seed % 100 == 99 {
            eprintln!("{steps} steps so far");
        }
    }
    eprintln!("{steps} steps, up to seed {}: {seen:#?}", seeds.start);
}
