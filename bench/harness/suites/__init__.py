"""The list of suites. Each yields its readings, round after round."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from ..figures import Figure, Reading
from ..rig import Rig
from . import commands, growth, queues, reads, requests


@dataclass(frozen=True)
class Suite:
    title: str
    measure: Callable[[Rig], Iterable[Reading]]
    rounds: int = 3
    published: Callable[[list[Figure]], list[Figure]] = list


SUITES = {
    "sqlite": Suite("the library on SQLite, beside effectum", queues.sqlite),
    "postgres-submit": Suite("submitting to PostgreSQL, beside graphile-worker and apalis", queues.postgres_submit),
    "postgres-drain": Suite("bulk submission and drain on PostgreSQL, beside the same", queues.postgres_drain),
    "commands": Suite("commands, beside xargs and GNU parallel", commands.commands),
    "warm": Suite("warm Python processes, beside Pool.imap", commands.warm),
    "memory": Suite("a million items, 2 GB of output, and an idle node", commands.memory, rounds=1),
    "http": Suite("submissions over HTTP, beside /healthz", requests.submissions, rounds=7),
    "waiters": Suite("HTTP clients that wait for jobs", requests.waiters),
    "parked": Suite("a million delayed or blocked jobs, and a chain", growth.parked),
    "history": Suite("five million finished jobs in PostgreSQL", growth.history),
    "shapes-sqlite": Suite(
        "payloads, keys, limits, retries and owners, small and large", partial(growth.shapes, "sqlite"), 1
    ),
    "shapes-postgres": Suite("the same on PostgreSQL", partial(growth.shapes, "postgres"), 1),
    "reads-sqlite": Suite(
        "pages, API calls and commands, on a small and a large store",
        partial(reads.reads, "sqlite"),
        published=reads.digest,
    ),
    "reads-postgres": Suite("the same on PostgreSQL", partial(reads.reads, "postgres"), published=reads.digest),
}
