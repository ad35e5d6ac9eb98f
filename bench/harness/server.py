"""A running `towpath serve`, and the timing of requests to it."""

import http.client
import json
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .rig import TETHERED_TOWPATH, TOWPATH, Rig

# The rate lets only the first job start, so the rest stay as they were put.
CONFIG = """
[tasks.noop]
command = ["true"]
rate = "1/h"
"""


@dataclass
class Server:
    pid: int
    port: int
    token: str

    @classmethod
    def start(cls, rig: Rig, store: str) -> "Server":
        """It ends with the rig."""
        (rig.folder / "towpath.toml").write_text(CONFIG)
        token = rig.output([TOWPATH, "token", "create", "bench", "--admin"], store).strip()
        rig.errors.write_text("")
        process = rig.enter_context(rig.started([*TETHERED_TOWPATH, "serve", "--listen", "127.0.0.1:0"], store))
        while not (listening := re.search(r"listening on http://127.0.0.1:(\d+)\s", rig.errors.read_text())):
            if process.poll() is not None:
                raise RuntimeError(f"the server did not start:\n{rig.errors.read_text()}")
            time.sleep(0.01)
        return cls(process.pid, int(listening[1]), token)

    def send(self, method: str, path: str, body: object = None) -> http.client.HTTPConnection:
        """Sends a request on a new connection, without waiting for its answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        return connection

    def submit(self) -> Any:
        return json.loads(answer(self.send("POST", "/api/v1/jobs", {"task": "noop"})))["id"]

    def milliseconds(self, path: str) -> float:
        started = time.perf_counter()
        answer(self.send("GET", path))
        return (time.perf_counter() - started) * 1e3


def answer(connection: http.client.HTTPConnection) -> bytes:
    response = connection.getresponse()
    body = response.read()
    connection.close()
    if response.status >= 300:
        raise RuntimeError(f"the server answered {response.status}: {body[:500]!r}")
    return body


def megabytes(pid: int, field: str = "VmRSS") -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024 / 1e6
