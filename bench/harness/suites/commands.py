"""The command line: commands and warm processes beside the usual tools, and what it needs in memory."""

import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from ..figures import Baseline, Reading, at_least, at_most
from ..rig import ROOT, TETHERED_TOWPATH, TOWPATH, Rig, expect, shell
from ..server import megabytes

ECHO = shlex.join([sys.executable, str(ROOT / "bench/programs/echo.py")])
IMAP = shlex.join([sys.executable, str(ROOT / "bench/programs/imap.py")])
PEAK = "command time --format %M --output peak"
MILLION = 1_000_000
IDLE_SECONDS = 5


def lines_per_second(rig: Rig, lines: int, script: str) -> float:
    """The script must print the numbers from 1 to `lines`, in any order."""
    with rig.store("sqlite") as store:
        rig.settle("sqlite")
        seconds = rig.seconds(shell(f"{script} > printed"), store)
    printed = sorted(map(int, (rig.folder / "printed").read_text().split()))
    expect(f"whether `{script}` printed each item once", printed == list(range(1, lines + 1)), True)
    return lines / seconds


def commands(rig: Rig) -> Iterator[Reading]:
    for _ in rig.rounds:
        ours = lines_per_second(rig, 10_000, "seq 10000 | towpath each -j2 -- /bin/echo {}")
        xargs = lines_per_second(rig, 10_000, "seq 10000 | xargs -P2 -n1 /bin/echo")
        parallel = lines_per_second(rig, 1_000, "seq 1000 | PARALLEL_SHELL=/bin/sh parallel -j2 --joblog log /bin/echo")
        yield Reading("Commands, beside xargs", ours, "/s", at_least(1.15), Baseline("xargs", xargs))
        yield Reading("Commands, beside GNU parallel", ours, "/s", at_least(5), Baseline("GNU parallel", parallel))
        with rig.store("sqlite") as store:
            first, *later = (rig.seconds([TOWPATH, "run", "--", "true"], store) * 1e3 for _ in range(21))
        yield Reading("`run -- true`", median(later), "ms", at_most(20))
        yield Reading("`run -- true`, creating the store", first, "ms")


def warm(rig: Rig) -> Iterator[Reading]:
    items = 200_000
    for _ in rig.rounds:
        each = f"towpath each -j2 -k --warm --range 1-{items} -- {ECHO}"
        single, batched = lines_per_second(rig, items, each), lines_per_second(rig, items, f"{each} 64")
        imap = Baseline("Pool.imap", lines_per_second(rig, items, f"{IMAP} {items}"))
        yield Reading("Warm Python, an item at a time", single, "/s", at_least(2), imap)
        yield Reading("Warm Python, in batches of 64", batched, "/s", at_least(2), imap)


def memory(rig: Rig) -> Iterator[Reading]:
    def peak() -> float:
        return int((rig.folder / "peak").read_text().split()[-1]) * 1024 / 1e6

    for _ in rig.rounds:
        with rig.store("sqlite") as store:
            seconds = rig.seconds(shell(f"seq {MILLION} | towpath each --detach -- /bin/echo"), store)
        yield Reading("Accept a million items", seconds, "s", at_most(2))

        lines_per_second(rig, MILLION, f"seq {MILLION} | {PEAK} towpath each -j2 -k --warm -- {ECHO} 64")
        yield Reading("Run a million items in warm processes", peak(), "MB", at_most(50))

        with rig.store("sqlite") as store:
            script = f"seq {MILLION} | {PEAK} timeout 4 towpath each -j2 -k -- /bin/echo > printed; echo $?"
            expect("the status of a run that was stopped", rig.output(shell(script), store).strip(), "124")
        yield Reading("Run the first 4 s of a million commands", peak(), "MB", at_most(50))

        with rig.store("sqlite") as store:
            flood = shlex.quote("head -c {} /dev/zero >&2 & head -c {} /dev/zero; wait")
            printed = rig.output(shell(f"echo 2GB | {PEAK} towpath each -q --shell -- {flood} 2>&1 | wc -c"), store)
        expect("the size of the output", int(printed) // 1_000, 4_000_000)
        yield Reading("Run an item that prints 2 GB on each stream", peak(), "MB", at_most(50))
        yield from idle_node(rig)


def idle_node(rig: Rig) -> Iterator[Reading]:
    """The node and its watchdog together. The watchdog is a fork, and the pages that they share are counted once."""
    (rig.folder / "towpath.toml").write_text('[tasks.noop]\ncommand = ["true"]\n')
    with rig.store("sqlite") as store, rig.started([*TETHERED_TOWPATH, "work"], store) as node:
        rig.output([TOWPATH, "submit", "noop", "--wait"], store)
        time.sleep(1)
        children = [
            int(pid) for path in Path(f"/proc/{node.pid}/task").glob("*/children") for pid in path.read_text().split()
        ]
        before = sum(map(processor_seconds, [node.pid, *children]))
        time.sleep(IDLE_SECONDS)
        used = sum(map(processor_seconds, [node.pid, *children])) - before
        size = megabytes(node.pid) + sum(megabytes(child, "Private_Dirty") for child in children)
    yield Reading("An idle node's memory", size, "MB", at_most(15))
    yield Reading("An idle node's share of a core", used / IDLE_SECONDS * 100, "%", at_most(0.5))


def processor_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
