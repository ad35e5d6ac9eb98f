"""A durable map, as one run of `towpath each --warm`."""

import collections
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable
from typing import IO, Any, TypeVar

from . import _target
from ._errors import Error, JobFailed, Refused
from ._warm import decode, encode

T = TypeVar("T")
R = TypeVar("R")

_REFUSALS = (2, 75, 77)
# What comes before this line is the items' logs.
_CLOSING = re.compile(r"job \d+ (stopped|is suspended)")


def program() -> str:
    """The `towpath` program that came with this package, or else the one on PATH."""
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    found = shutil.which(
        "towpath", path=os.pathsep.join([sysconfig.get_path("scripts"), user_scripts, *os.get_exec_path()])
    )
    if found is None:
        raise Error("the towpath program was not found; install this package from its wheel")
    return found


def map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    name: str | None = None,
    slots: int | None = None,
    chunksize: int = 1,
    **options: object,
) -> Generator[R, None, None]:
    """Yields `function(item)` for each item, in order, from warm processes. Items and results travel as JSON.

    Work starts when the first result is asked for. Called again with the same `name`, it carries on where it
    stopped. Other options are those of `towpath each`: `retries=2`, `timeout="30s"`, `store="jobs.db"`.
    """
    worker = [sys.executable, "-m", "towpath", _target.name_of(function), "--numbered", f"--batch={chunksize}"]
    flags = [*_flags({"name": name, "slots": slots, **options}), "--warm", "--keep-order", "--jsonl=-"]
    return _run([program(), "each", *flags, "--", *worker], items)


def _flags(options: dict[str, object]) -> Generator[str, None, None]:
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if value is not None and value is not False:
                yield flag if value is True else f"{flag}={value}"


def _run(command: list[str], items: Iterable[Any]) -> Generator[Any, None, None]:
    # Not a pipe: if this process died while filling one, the job would take half of the items for all of them.
    with tempfile.TemporaryFile("w+") as spool:
        total = 0
        for total, item in enumerate(items, 1):
            # The position keeps a named job from being matched to the same items in another order.
            spool.write(f"[{total},{encode(item)}]\n")
        if total == 0:
            return
        spool.seek(0)
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path)}
        # On a terminal the program draws its own progress bar.
        errors = None if sys.stderr.isatty() else subprocess.PIPE
        process = subprocess.Popen(
            command,
            stdin=spool,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            encoding="utf-8",
            errors="replace",
        )
    last_words: collections.deque[str] = collections.deque(maxlen=20)
    relay = threading.Thread(target=_relay, args=(process.stderr, last_words), daemon=True)
    relay.start()
    given = 0
    with process:
        try:
            for line in process.stdout or ():
                position, result = decode(line)[0]
                # After a failed item the rest still run, so that the next call finds them done.
                if position == given + 1:
                    given = position
                    yield result
        except BaseException:
            process.terminate()
            raise
        finally:
            if process.stdout:
                process.stdout.close()
            relay.join()
    said = "".join(last_words).strip() or "see the messages above"
    if process.returncode in _REFUSALS:
        raise Refused(said, process.returncode)
    if process.returncode != 0 or given < total:
        raise JobFailed(f"the map stopped after {given} of {total} results: {said}")


def _relay(source: IO[str] | None, last_words: collections.deque[str]) -> None:
    for line in source or ():
        if _CLOSING.match(line):
            last_words.clear()
        last_words.append(line)
        sys.stderr.write(line)
