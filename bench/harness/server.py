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

[tasks.spin]
command = ["timeout", "60", "sha256sum", "/dev/zero"]
"""


class Connection(http.client.HTTPConnection):
    headers: dict[str, str]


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

    def send(self, method: str, path: str, body: object = None) -> Connection:
        """Sends a request on a new connection, without waiting for its answer."""
        connection = Connection("127.0.0.1", self.port, timeout=90)
        connection.headers = {"Authorization": f"Bearer {self.token}"}
        connection.request(method, path, None if body is None else json.dumps(body), connection.headers)
        return connection

    def submit(self, task: str = "noop") -> Any:
        return json.loads(answer(self.send("POST", "/api/v1/jobs", {"task": task})))["id"]

    def milliseconds(self, path: str, method: str = "GET", body: object = None) -> float:
        started = time.perf_counter()
        answer(self.send(method, path, body))
        return (time.perf_counter() - started) * 1e3


def answer(connection: Connection) -> bytes:
    """Follows redirects, as a UWS client does."""
    response = connection.getresponse()
    body = response.read()
    connection.close()
    if response.status == http.client.SEE_OTHER:
        connection.request("GET", response.headers["Location"], headers=connection.headers)
        return answer(connection)
    if response.status >= 300:
        raise RuntimeError(f"the server answered {response.status}: {body[:500]!r}")
    return body


def megabytes(pid: int, field: str = "Rss") -> float:
    _, *lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return int(dict(line.split(":") for line in lines)[field].split()[0]) * 1024 / 1e6
