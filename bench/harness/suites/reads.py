"""Whether pages, API calls and commands answer as fast from a large store as from a small one."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from ..figures import Figure, Reading, at_most
from ..rig import DRIVER, TOWPATH, Kind, Rig
from ..server import Server

# Job 1 has all the items, and job 2 only parameters. The task spin has no jobs.
QUICK_PATHS = ["/api/v1/jobs/2", "/uws/noop/async/2", "/uws/noop/async?LAST=100"]
PATHS = """
    /uws/noop/async?LAST=100&PHASE=QUEUED /uws/noop/async?LAST=100&PHASE=COMPLETED /uws/spin/async
    /uws/noop/async/2/phase /uws/noop/async/2/quote /uws/noop/async/2/parameters /uws/noop/async/2/results
    /uws/noop/async/2/results/result /uws/noop/availability /uws/noop/capabilities
    /api/v1/jobs /api/v1/jobs?phase=COMPLETED /api/v1/jobs?phase=ERROR /api/v1/jobs?phase=COMPLETED&task=noop
    /api/v1/jobs?owner=owner-7 /api/v1/jobs?owner=owner-0&task=spin /api/v1/jobs?owner=owner-7&phase=COMPLETED
    /api/v1/jobs?session=none /api/v1/jobs/1 /api/v1/jobs/1/input /api/v1/jobs/1/items
    /api/v1/jobs/1/items?state=failed /api/v1/jobs/1/items?state=waiting /api/v1/jobs/1/items/900/output
    /api/v1/jobs/2/output /api/v1/load /api/v1/nodes /api/v1/tasks /api/v1/schedules /api/v1/tokens /metrics
    / /jobs /jobs?phase=QUEUED /jobs?phase=COMPLETED&task=noop /jobs/1 /jobs/1?state=waiting /jobs/1/items/900
    /tasks /submit?task=noop
"""
# These are made in order, on one new job.
CHANGES: list[tuple[str, str, object]] = [
    *(("POST", f"/api/v1/jobs/{{}}/{verb}", None) for verb in ("pause", "resume", "abort", "retry")),
    ("PATCH", "/api/v1/jobs/{}/policy", {"retries": 1}),
    ("DELETE", "/uws/noop/async/{}", None),
    ("POST", "/api/v1/jobs", {"task": "noop", "session": "brief", "key": "brief"}),
    ("POST", "/api/v1/terminate", {"session": "brief"}),
    ("POST", "/api/v1/prune", {"session": "brief", "all": True}),
]
COMMANDS = """
    jobs; show 1; items 1 --state failed; output 2; results 2; wait 2; load; nodes; schedules; token list; run -- true;
    each --range 1-2 -- true; submit noop --session brief; pause last; resume --detach last; terminate --session brief; rm last
"""


@dataclass
class Filled:
    store: str
    server: Server


def fill(rig: Rig, kind: Kind, jobs: int, items: int) -> Filled:
    """Half of the one-item jobs are one owner's, and finished. The newer half are queued, for 1,000 owners."""
    store = rig.enter_context(rig.store(kind))
    rig.drive(DRIVER, store, f"bulk drain jobs=1 items={items}")
    rig.drive(DRIVER, store, f"bulk drain jobs={jobs // 2} owners=1")
    rig.drive(DRIVER, store, f"bulk jobs={jobs // 2} owners=1000")
    return Filled(store, Server.start(rig, store))


def reads(kind: Kind, rig: Rig) -> Iterator[Reading]:
    small, large = fill(rig, kind, 1_000, 1_000), fill(rig, kind, 1_000_000, 10_000_000)
    rig.settle(kind)
    for _ in rig.rounds:
        for path in QUICK_PATHS + PATHS.split():
            few, many = (median(one.server.milliseconds(path) for _ in range(9)) for one in (small, large))
            yield Reading(f"`GET {path}`", many, "ms", at_most(5 if path in QUICK_PATHS else 100), on_small_store=few)
        jobs = [(one.server, one.server.submit()) for one in (small, large)]
        for method, path, body in CHANGES:
            few, many = (server.milliseconds(path.format(job), method, body) for server, job in jobs)
            yield Reading(f"`{method} {path.format('JOB')}`", many, "ms", at_most(100), on_small_store=few)
        for command in map(str.strip, COMMANDS.split(";")):
            few, many = (rig.seconds([TOWPATH, *command.split()], one.store) * 1e3 for one in (small, large))
            yield Reading(f"`towpath {command}`", many, "ms", at_most(100), on_small_store=few)


def digest(figures: list[Figure]) -> list[Figure]:
    """Those with the tightest target, and the slowest of the other requests and of the commands."""
    quick = [figure for figure in figures if figure.target == at_most(5)]
    rest = sorted((figure for figure in figures if figure not in quick), key=lambda figure: -figure.value)
    commands = [figure for figure in rest if figure.name.startswith("`towpath")]
    return quick + [figure for figure in rest if figure not in commands][:5] + commands[:5]
