"""Whether submitting and draining keep their speed as the store and the work grow."""

from collections.abc import Iterator

from ..figures import Baseline, Reading, at_least, at_most
from ..rig import DRIVER, Kind, Rig, shell

# The driver's settings, with a small and a ten times larger number for the braces.
SHAPES = {
    "Jobs of 10 bytes": ("jobs={} payload=10", 30_000),
    "Jobs of 100 kB": ("jobs={} payload=1e5", 300),
    "Items of 10 bytes in one job": ("jobs=1 items={} payload=10", 50_000),
    "Items of 100 kB in one job": ("jobs=1 items={} payload=1e5", 300),
    "Jobs of 100 items": ("jobs={} items=100", 500),
    "Jobs with keys": ("jobs={} keys=1", 10_000),
    "Jobs with `max_active = 8`": ("jobs={} max_active=8", 1_000),
    "Jobs that fail once": ("jobs={} retries=1", 300),
    "Jobs with a checkpoint": ("jobs={} checkpoints=1", 300),
    "Owners of 100,000 jobs": ("jobs=1e5 owners={}", 500),
}
COMMANDS = ["output 1", "items 1", "rm 1", "jobs --all", "terminate --all --waiting", "prune --all"]
COMMAND_SIZE = 10_000


def shapes(kind: Kind, rig: Rig) -> Iterator[Reading]:
    for _ in rig.rounds:
        for name, (settings, size) in SHAPES.items():
            small, large = (f"bulk drain {settings.format(count)}" for count in (size, size * 10))
            few, many = rig.drive_afresh(DRIVER, kind, small), rig.drive_afresh(DRIVER, kind, large)
            for measure, verb in ("bulk", "submit"), ("drain", "drain"):
                baseline = Baseline(f"{size:,}", few[measure])
                yield Reading(f"{name}: {verb}, with {size * 10:,}", many[measure], "/s", at_least(0.5), baseline)
        few, many = (rig.drive_afresh(DRIVER, kind, f"single tasks={count}") for count in (1, 1_000))
        name = "One job at a time, with 1,000 tasks"
        yield Reading(name, many["single"], "/s", at_least(0.5), Baseline("1", few["single"]))
        few, many = (command_rates(rig, kind, size) for size in (COMMAND_SIZE, COMMAND_SIZE * 10))
        for command, rate in many.items():
            baseline = Baseline(f"{COMMAND_SIZE:,}", few[command])
            yield Reading(f"`{command}`, with {COMMAND_SIZE * 10:,}", rate, "/s", at_least(0.5), baseline)


def command_rates(rig: Rig, kind: Kind, size: int) -> dict[str, float]:
    """The store has two finished jobs of `size` items, and `size` queued jobs."""
    with rig.store(kind) as store:
        rig.drive(DRIVER, store, f"bulk drain jobs=2 items={size}")
        rig.drive(DRIVER, store, f"bulk jobs={size}")
        return {command: size / rig.seconds(shell(f"towpath {command} > printed"), store) for command in COMMANDS}


def drain_rate(rig: Rig, kind: Kind, store: str, jobs: int) -> float:
    rig.drive(DRIVER, store, f"bulk jobs={jobs}")
    rig.settle(kind)
    return rig.drive(DRIVER, store, f"drain jobs={jobs}")["drain"]


def empty_store(rig: Rig, kind: Kind, jobs: int) -> Baseline:
    with rig.store(kind) as store:
        return Baseline("empty store", drain_rate(rig, kind, store, jobs))


def parked(rig: Rig) -> Iterator[Reading]:
    stores = {state: rig.enter_context(rig.store("sqlite")) for state in ("delayed", "blocked")}
    for state, store in stores.items():
        rig.drive(DRIVER, store, f"{state} jobs=1e6")
    for _ in rig.rounds:
        empty = empty_store(rig, "sqlite", 1_000_000)
        for state, store in stores.items():
            rate = drain_rate(rig, "sqlite", store, 1_000_000)
            yield Reading(f"Drain beside a million {state} jobs", rate, "/s", at_least(0.9), empty)
        seconds = rig.drive_afresh(DRIVER, "sqlite", "chain jobs=1000")["chain"]
        yield Reading("A chain of 1,000 dependent jobs", seconds, "s", at_most(2))


def history(rig: Rig) -> Iterator[Reading]:
    store = rig.enter_context(rig.store("postgres"))
    rig.drive(DRIVER, store, "bulk drain jobs=5e6")
    for _ in rig.rounds:
        rate, empty = drain_rate(rig, "postgres", store, 700_000), empty_store(rig, "postgres", 700_000)
        yield Reading("Drain after five million finished jobs", rate, "/s", at_least(0.8), empty)
