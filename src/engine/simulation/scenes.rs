//! Orders of events that are staged one by one, so as not to be left to chance.

use super::requests::{Request, TASKS};
use super::{LEASE, World, wire::Fault};
use crate::engine::turn::submit::NewJob;
use crate::model::{Ending, Phase, Spec, Work};

/// Each failed turn is followed by the usual checks, among them that places and running items equal live leases.
#[test]
fn claim_that_fails_at_each_of_its_steps_in_turn_leaks_no_place() {
    let (mut claims, mut seeds) = (0, 0..100);
    while claims < 30 {
        let mut world = World::new(seeds.next().expect("turns claim something"), false);
        for _ in 0..30 {
            (0..5).for_each(|_| world.step(u32::MAX));
            let (head, running) = (world.view.head.clone(), world.actors[0].running.len());
            let mut faults = [Fault::Commit].into_iter().chain((0..1_000).map(Fault::Statement));
            while world.view.head == head {
                assert_eq!(world.actors[0].running.len(), running, "an attempt came of a turn that failed");
                world.turn(0, Some(faults.next().expect("the turn has an end")), true);
            }
            claims += usize::from(world.actors[0].running.len() > running);
        }
        world.everything_ends();
    }
}

#[test]
fn sweep_changes_nothing_if_the_item_is_finished_or_reclaimed_between_its_read_and_its_write() {
    let (holder, sweeper, rival) = (0, 1, 2);
    for is_finished in [true, false] {
        let mut world = World::new(0, false);
        let spec = Spec { work: Work::Task(TASKS[0].into()), ..Spec::default() }.into();
        let job = NewJob { spec, key: None, params: "1".into(), task: None, terms: Some(Default::default()) };
        world.actors[holder].requests.push(Request::Submit(vec![job]));
        world.turn(holder, None, true);
        let id = world.actors[holder].running[0].id.job;
        for _ in 0..3 {
            world.wire.advance(LEASE / 4);
            world.turn(sweeper, None, true);
        }
        world.wire.advance(LEASE / 4);
        world.actors[sweeper].poll();
        assert_eq!(world.actors[sweeper].ledger.lost_nodes(world.wire.time()).count(), 1);

        if is_finished {
            world.actors[holder].end(0, Ending::Done);
            world.turn(holder, None, true);
        } else {
            (0..20).for_each(|_| world.turn(rival, None, true));
            assert_eq!(world.actors[rival].running.len(), 1);
        }
        let before = world.view.jobs[&id].status.clone();
        assert_eq!(before.phase, if is_finished { Phase::Completed } else { Phase::Executing });
        (0..20).for_each(|_| world.turn(sweeper, None, true));
        assert_eq!((&world.view.jobs[&id].status, world.actors[sweeper].running.len()), (&before, 0));
    }
}
