"""Towpath's library beside other queues, each at the best of its settings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from ..figures import Baseline, Reading, at_least, at_most
from ..rig import DRIVER, Kind, Rig

NAMES = {
    "single": "Submit one at a time",
    "concurrent": "Submit from 64 at once",
    "bulk": "Submit in bulk",
    "drain": "Drain",
    "latency": "Submit to start, median",
}


@dataclass(frozen=True)
class Contender:
    peer: str
    settings: str
    # Enough for its drain to last some seconds.
    jobs: int = 0

    @property
    def driver(self) -> list[str]:
        peers = os.environ["PEERS"]
        if self.peer == "graphile-worker":
            return ["node", f"{peers}/peers/graphile-worker/main.js"]
        return [f"{peers}/target/release/examples/{self.peer}"]


@dataclass
class Sweep:
    """Its first round tries every contender. Later rounds run only those that won a measure."""

    kind: Kind
    measures: str
    contenders: list[Contender]

    def best(self, rig: Rig) -> dict[str, Baseline]:
        results = {
            one: rig.drive_afresh(one.driver, self.kind, f"{self.measures} {one.settings} jobs={one.jobs} seconds=0.7")
            for one in self.contenders
        }
        winners = {}
        for measure in self.measures.split():
            by_value = sorted((figures[measure], index) for index, figures in enumerate(results.values()))
            winners[measure] = self.contenders[by_value[0 if measure == "latency" else -1][1]]
        self.contenders = list(dict.fromkeys(winners.values()))
        return {
            measure: Baseline(f"{one.peer}, {one.settings}".strip(", "), results[one][measure])
            for measure, one in winners.items()
        }


def compare(ours: dict[str, float], best: dict[str, Baseline], targets: dict[str, float]) -> Iterator[Reading]:
    for measure, bound in targets.items():
        unit, target = ("ms", at_most(bound)) if measure == "latency" else ("/s", at_least(bound))
        yield Reading(NAMES[measure], ours[measure], unit, target, best[measure], ours.get(f"floor_{measure}"))


def sqlite(rig: Rig) -> Iterator[Reading]:
    sizes = {100: 20_000, 1_000: 80_000, 10_000: 80_000}
    draining = Sweep(
        "sqlite", "bulk drain", [Contender("effectum", f"batch={size}", jobs) for size, jobs in sizes.items()]
    )
    submitting = Sweep("sqlite", "latency single concurrent", [Contender("effectum", "")])
    for _ in rig.rounds:
        ours = rig.drive_afresh(DRIVER, "sqlite", "bulk drain jobs=2e6")
        best = draining.best(rig)
        ours |= rig.drive_afresh(DRIVER, "sqlite", "latency single concurrent floor seconds=0.7")
        best |= submitting.best(rig)
        yield from compare(ours, best, {"drain": 8, "bulk": 2, "concurrent": 3, "latency": 0.5, "single": 2})
        floor = Baseline("bare SQLite", ours["floor_single"])
        yield Reading("One at a time, against the floor", ours["single"], "/s", at_least(0.7), floor)


def postgres_submit(rig: Rig) -> Iterator[Reading]:
    pools = [Contender("apalis", f"pool={pool}") for pool in (4, 10, 32)]
    pools += [
        Contender("graphile-worker", f"batch={batch} pool={pool}") for batch, pool in ((0, 4), (0, 10), (500, 32))
    ]
    sweep = Sweep("postgres", "latency single concurrent", pools)
    for _ in rig.rounds:
        ours = rig.drive_afresh(DRIVER, "postgres", "latency single concurrent floor seconds=0.7")
        yield from compare(ours, sweep.best(rig), {"concurrent": 5, "single": 1, "latency": 1})


def postgres_drain(rig: Rig) -> Iterator[Reading]:
    settings = [
        "batch=500 concurrency=24",
        "batch=2000 concurrency=24",
        "batch=2000 concurrency=200",
        "batch=8000 concurrency=24",
    ]
    contenders = [Contender("graphile-worker", setting, 150_000) for setting in settings]
    sweep = Sweep("postgres", "bulk drain", [*contenders, Contender("apalis", "batch=1000", 40_000)])
    for _ in rig.rounds:
        ours = rig.drive_afresh(DRIVER, "postgres", "bulk drain floor jobs=1e6 seconds=0.7")
        yield from compare(ours, sweep.best(rig), {"drain": 3, "bulk": 2})
