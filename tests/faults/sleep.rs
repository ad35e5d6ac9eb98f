//! Pauses that last for many leases.

use crate::support::{Sandbox, Signal, is_stopped, wait_until};
use crate::{NOTED, await_start, node};
use rustix::process::{Pid, kill_process};
use std::{fs, thread::sleep, time::Duration};

const FIVE_LEASES: Duration = Duration::from_secs(5);

fn children(parent: u32) -> Vec<u32> {
    let stats =
        fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read_to_string(entry.path().join("stat")));
    let if_child = |stat: String| {
        let is_child = stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse() == Ok(parent);
        stat.split(' ').next()?.parse().ok().filter(|_| is_child)
    };
    stats.filter_map(if_child).collect()
}

#[test]
fn sleep_of_the_whole_machine_costs_no_lease_and_counts_toward_no_timeout() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkfifo gate").ok();
    let script = "echo {} >> ran; read word < gate; sleep 0.2; echo $word";
    sandbox.pipe("hold", &format!("each --detach --timeout 4s --shell -- '{script}'")).ok();
    let nodes = [(); 2].map(|()| node(&sandbox, "-j1 --lease 1s"));
    await_start(&sandbox, "hold");
    // The watchdog sleeps too, so nothing pauses the command: it is only found to be late.
    let all: Vec<_> = nodes.iter().flat_map(|node| [vec![node.id()], children(node.id())].concat()).collect();
    assert_eq!(all.len(), 4);
    let signal = |signal| all.iter().for_each(|pid| kill_process(Pid::from_raw(*pid as i32).unwrap(), signal).unwrap());
    signal(Signal::STOP);
    sleep(FIVE_LEASES);
    signal(Signal::CONT);
    let _opener = sandbox.start_sh("echo awake > gate");
    sandbox.run("wait 1").ok();
    assert_eq!((sandbox.run("output 1").ok().as_str(), sandbox.read("ran").as_str()), ("awake\n", "hold\n"));
}

#[test]
fn run_that_is_stopped_by_ctrl_z_holds_up_nobody_and_goes_on_where_it_was() {
    let sandbox = Sandbox::on_sqlite();
    let _other = node(&sandbox, "--lease 1s");
    sandbox.write("items", "first\nhold\nlast\n");
    let run = sandbox.start(&format!("each -k -j1 --lease 1s --items items --shell -- '{NOTED}'"));
    await_start(&sandbox, "hold");
    run.signal_group(Signal::TSTP);
    wait_until("it has stopped", || is_stopped(run.id()));
    sleep(FIVE_LEASES);
    sandbox.run("run --detach -- touch go").ok();
    sandbox.run("wait 2").ok();
    run.signal_group(Signal::CONT);
    assert_eq!(run.finish().ok(), "first\nhold\nlast\n");
    assert_eq!(sandbox.read("ran"), "first\nhold\nlast\n");
}
