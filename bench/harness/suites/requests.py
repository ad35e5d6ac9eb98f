"""The server under load: submissions, and clients that wait."""

import os
import re
import time
from collections.abc import Iterator
from statistics import median

from ..figures import Baseline, Reading, at_least, at_most
from ..rig import Rig, expect
from ..server import Server, answer, megabytes

WAITERS = 10_000
SUBMIT_SCRIPT = """
wrk.method = "POST"
wrk.body = '{"task":"noop"}'
wrk.headers["Content-Type"] = "application/json"
"""


def submissions(rig: Rig) -> Iterator[Reading]:
    (rig.folder / "submit.lua").write_text(SUBMIT_SCRIPT)
    for are_apart, how in (False, "from one shell"), (True, "in separate sessions"):
        rig.gives_own_sessions = are_apart
        server = Server.start(rig, rig.enter_context(rig.store("sqlite")))
        options = ["--script", "submit.lua", "--header", f"Authorization: Bearer {server.token}"]
        for _ in rig.rounds:
            rig.settle("sqlite")
            health = Baseline("`/healthz`", requests_per_second(rig, server, "/healthz"))
            rate = requests_per_second(rig, server, "/api/v1/jobs", *options)
            yield Reading(f"Durable submissions, with the server and `wrk` {how}", rate, "/s", at_least(0.4), health)


def waiters(rig: Rig) -> Iterator[Reading]:
    server = Server.start(rig, rig.enter_context(rig.store("sqlite")))
    # Only the first job runs.
    server.submit()
    for _ in rig.rounds:
        wake = median(wake_milliseconds(server) for _ in range(50))
        yield Reading("From asking for an abort to a waiter's answer", wake, "ms", at_most(5))
        yield from hold_waiters(server)


def requests_per_second(rig: Rig, server: Server, path: str, *options: str) -> float:
    report = rig.output(["wrk", "-t1", "-c64", "-d3s", *options, f"http://127.0.0.1:{server.port}{path}"])
    expect("what wrk counts as failed", re.findall(r"(?:Non-2xx|Socket errors).*", report), [])
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


def wake_milliseconds(server: Server) -> float:
    job = server.submit()
    waiter = server.send("GET", f"/uws/noop/async/{job}?WAIT=60")
    time.sleep(0.01)
    started = time.perf_counter()
    abort = server.send("POST", f"/api/v1/jobs/{job}/abort")
    woken = answer(waiter)
    seconds = time.perf_counter() - started
    answer(abort)
    expect("whether the waiter saw the abort", b"ABORTED" in woken, True)
    return seconds * 1e3


def hold_waiters(server: Server) -> Iterator[Reading]:
    jobs = [server.submit() for _ in range(100)]
    held = [server.send("GET", f"/uws/noop/async/{jobs[index % len(jobs)]}?WAIT=60") for index in range(WAITERS)]
    time.sleep(1)
    yield Reading("Memory with 10,000 waiters", megabytes(server.pid), "MB", at_most(300))
    spinning = [server.submit("spin") for _ in range(os.cpu_count() or 1)]
    time.sleep(0.2)
    status = median(server.milliseconds(f"/uws/noop/async/{jobs[0]}") for _ in range(99))
    yield Reading("A status call beside them, with every slot computing", status, "ms", at_most(5))
    for job in spinning + jobs:
        answer(server.send("POST", f"/api/v1/jobs/{job}/abort"))
    expect("the number of waiters that saw the abort", sum(b"ABORTED" in answer(waiter) for waiter in held), WAITERS)
