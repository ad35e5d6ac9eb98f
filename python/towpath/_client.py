"""A thin client for the JSON API of `towpath serve`."""

import json
import os
import secrets
import time
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from ._errors import Error, JobFailed, Refused

_LONGEST_POLL_SECONDS = 30.0
_UNFINISHED = ("PENDING", "QUEUED", "EXECUTING", "HELD", "SUSPENDED")


class Client:
    """Talks to one server. The defaults are TOWPATH_SERVER and TOWPATH_TOKEN."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = (url or os.environ.get("TOWPATH_SERVER", "")).rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise Error("give the server's URL, such as http://127.0.0.1:8080, or set TOWPATH_SERVER")
        self._token = (token or os.environ.get("TOWPATH_TOKEN", "")).strip()

    def submit(
        self,
        task: str,
        params: Mapping[str, Any] | None = None,
        *,
        items: Iterable[Any] | None = None,
        files: Mapping[str, str | os.PathLike[str]] | None = None,
        **settings: Any,
    ) -> "Job":
        """Returns once the job is on the server's disk. `settings` are the API's: `key`, `session`, `retries`…"""
        request = {"task": task, "params": dict(params or {}), **settings}
        if items is not None:
            request["items"] = list(items)
        text = json.dumps(request, allow_nan=False).encode()
        body: bytes | Iterator[bytes] = text
        media_type = "application/json"
        if files:
            boundary = secrets.token_hex(16)
            paths = {name: Path(path) for name, path in files.items()}
            for path in paths.values():
                path.stat()
            body, media_type = _multipart(boundary, text, paths), f"multipart/form-data; boundary={boundary}"
        with self._open("POST", "/jobs", body, media_type) as answer:
            accepted = json.load(answer)
        return Job(self, accepted["id"], accepted["duplicate"])

    def job(self, id: int | str) -> "Job":
        """A job that was submitted earlier, by its number or handle."""
        return Job(self, id)

    def _open(
        self, method: str, path: str, body: bytes | Iterator[bytes] | None = None, media_type: str = ""
    ) -> BinaryIO:
        request = urllib.request.Request(f"{self.url}/api/v1{path}", body, method=method)
        if media_type:
            request.add_header("Content-Type", media_type)
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            answer: BinaryIO = urllib.request.urlopen(request, timeout=_LONGEST_POLL_SECONDS * 3)
        except urllib.error.HTTPError as error:
            with error:
                is_problem = error.headers.get_content_type() == "application/problem+json"
                raise Refused(json.load(error)["detail"] if is_problem else str(error), error.code) from None
        except OSError as error:
            raise Error(f"cannot reach {self.url}: {error}") from error
        return answer


def _multipart(boundary: str, request: bytes, files: Mapping[str, Path]) -> Iterator[bytes]:
    def head(names: str) -> bytes:
        return f"--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode(errors="replace")

    unsafe = str.maketrans('"\\\r\n', "____")
    yield head('name="job"') + request + b"\r\n"
    for name, path in files.items():
        yield head(f'name="{name.translate(unsafe)}"; filename="{path.name.translate(unsafe)}"')
        with path.open("rb") as file:
            while chunk := file.read(1 << 16):
                yield chunk
        yield b"\r\n"
    yield f"--{boundary}--\r\n".encode()


@dataclass(frozen=True)
class Job:
    """A job on a server."""

    client: Client = field(repr=False)
    id: int | str
    duplicate: bool = False

    def _open(self, method: str, path: str) -> BinaryIO:
        return self.client._open(method, f"/jobs/{quote(str(self.id), safe='')}{path}")

    def _json(self, method: str, path: str) -> dict[str, Any]:
        with self._open(method, path) as answer:
            return dict(json.load(answer))

    def status(self) -> dict[str, Any]:
        """What `towpath show --json` prints."""
        return self._json("GET", "")

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """Gives the status once the job has completed. Raises JobFailed if it ends otherwise, or TimeoutError."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            seconds = max(0.0, min(deadline - time.monotonic(), _LONGEST_POLL_SECONDS))
            status = self._json("GET", f"?wait={seconds:.3f}")
            if status["phase"] == "COMPLETED":
                return status
            if status["phase"] not in _UNFINISHED:
                causes = "".join(f"\n  {group['message']}" for group in status["failures"])
                raise JobFailed(f"job {self.id} ended as {status['phase']}: {status['reason']}{causes}")
            if time.monotonic() >= deadline:
                raise TimeoutError(f"job {self.id} is still {status['phase']}")

    def output(self) -> bytes:
        """Waits for the job to complete, and gives the output of all its items, in order."""
        self.wait()
        with self._open("GET", "/output") as answer:
            return answer.read()

    def result(self, name: str, item: int = 1) -> BinaryIO:
        """Waits for the job to complete, and opens a named result for reading."""
        self.wait()
        return self._open("GET", f"/items/{item}/results/{quote(name)}")

    def abort(self) -> dict[str, Any]:
        """Stops the job, and gives its status."""
        return self._json("POST", "/abort")
