"""Whether pages, API calls and commands answer as fast from a large store as from a small one."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from ..figures import Reading, at_most
from ..rig import DRIVER, TOWPATH, Kind, Rig
from ..server import Server

# Each with its limit in milliseconds. Job 1 has all the items, and job 2 only parameters.
PATHS = {
    "/api/v1/jobs/2": 5,
    "/uws/noop/async/2": 5,
    "/uws/noop/async?LAST=100": 5,
    "/uws/noop/async?LAST=100&PHASE=QUEUED": 100,
    "/api/v1/jobs": 100,
    "/api/v1/jobs?phase=COMPLETED": 100,
    "/api/v1/jobs?phase=ERROR": 100,
    "/api/v1/jobs?owner=owner-7": 100,
    "/api/v1/jobs/1": 100,
    "/api/v1/jobs/1/items": 100,
    "/api/v1/jobs/1/items?state=failed": 100,
    "/api/v1/jobs/1/items/900/output": 100,
    "/api/v1/load": 100,
    "/metrics": 100,
    "/": 100,
    "/jobs": 100,
    "/jobs?phase=QUEUED": 100,
    "/jobs/1": 100,
    "/jobs/1/items/900": 100,
    "/tasks": 100,
    "/submit?task=noop": 100,
}
COMMANDS = ["jobs", "show 1", "items 1 --state failed", "output 2", "load", "nodes", "run -- true"]


@dataclass
class Filled:
    store: str
    server: Server


def fill(rig: Rig, kind: Kind, jobs: int, items: int) -> Filled:
    """Half of the one-item jobs are finished, and the newer half queued."""
    store = rig.enter_context(rig.store(kind))
    rig.drive(DRIVER, store, f"bulk drain jobs=1 items={items}")
    rig.drive(DRIVER, store, f"bulk drain jobs={jobs // 2}")
    rig.drive(DRIVER, store, f"bulk jobs={jobs // 2} owners=1000")
    return Filled(store, Server.start(rig, store))


def reads(kind: Kind, rig: Rig) -> Iterator[Reading]:
    small, large = fill(rig, kind, 1_000, 1_000), fill(rig, kind, 1_000_000, 10_000_000)
    rig.settle(kind)
    for _ in rig.rounds:
        for path, limit in PATHS.items():
            few, many = (median(one.server.milliseconds(path) for _ in range(9)) for one in (small, large))
            yield Reading(f"`GET {path}`", many, "ms", at_most(limit), on_small_store=few)
        for command in COMMANDS:
            few, many = (rig.seconds([TOWPATH, *command.split()], one.store) * 1e3 for one in (small, large))
            yield Reading(f"`towpath {command}`", many, "ms", at_most(100), on_small_store=few)
