"""A suite's scratch folder and stores, and the running of programs in them."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
TOWPATH = str(RELEASE / "towpath")
# For a node or server, which would otherwise outlive a benchmark that is killed.
TETHERED_TOWPATH = ["setpriv", "--pdeathsig", "KILL", TOWPATH]
DRIVER = [str(RELEASE / "examples/driver")]
PATIENCE_SECONDS = 180

Kind = Literal["sqlite", "postgres"]
Measured = dict[str, float]


def psql(*statements: str) -> None:
    options = [word for statement in statements for word in ("--command", statement)]
    subprocess.run(["psql", "--quiet", os.environ["POSTGRES_URL"], *options], check=True)


class Rig(ExitStack):
    """All that it makes is removed on exit."""

    def __init__(self, rounds: int) -> None:
        super().__init__()
        self.rounds = range(rounds)
        # Beside the build, since /tmp may be in memory, where a sync costs nothing.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=RELEASE.parent)))
        self.numbers = count()
        # Linux shares the cores among sessions first, and among their threads only then.
        self.gives_own_sessions = True

    @contextmanager
    def store(self, kind: Kind) -> Iterator[str]:
        """A new, empty store."""
        name = f"bench_{next(self.numbers)}"
        if kind == "sqlite":
            (self.folder / name).mkdir()
            try:
                yield str(self.folder / name / "store.db")
            finally:
                shutil.rmtree(self.folder / name)
        else:
            psql(f"CREATE DATABASE {name}")
            try:
                yield f"{os.environ['POSTGRES_URL'].rpartition('/')[0]}/{name}"
            finally:
                psql(f"DROP DATABASE {name} WITH (FORCE)")

    def settle(self, kind: Kind) -> None:
        """Writes out what earlier work left in caches, so that the next contender does not pay for it."""
        if kind == "postgres":
            psql("CHECKPOINT")
        os.sync()

    @contextmanager
    def started(self, command: Sequence[str], store: str = "") -> Iterator["subprocess.Popen[str]"]:
        """A program whose process group is killed on the way out. Its standard error goes to `self.errors`."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TOWPATH_")}
        environment |= {"TOWPATH_STORE": store, "PATH": f"{RELEASE}:{os.environ['PATH']}"}
        with (
            self.errors.open("a") as errors,
            subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=self.gives_own_sessions,
                process_group=None if self.gives_own_sessions else 0,
            ) as process,
        ):
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    @property
    def errors(self) -> Path:
        return self.folder / "errors"

    def output(self, command: Sequence[str], store: str = "") -> str:
        with self.started(command, store) as process:
            output, _ = process.communicate(timeout=PATIENCE_SECONDS)
        if process.returncode != 0:
            raise RuntimeError(f"{shlex.join(command)} failed:\n{self.errors.read_text()[-2000:]}")
        return output

    def seconds(self, command: Sequence[str], store: str = "") -> float:
        started = time.perf_counter()
        self.output(command, store)
        return time.perf_counter() - started

    def drive(self, driver: Sequence[str], store: str, words: str) -> Measured:
        figures: Measured = json.loads(self.output([*driver, store, *words.split()]))
        return figures

    def drive_afresh(self, driver: Sequence[str], kind: Kind, words: str) -> Measured:
        with self.store(kind) as store:
            self.settle(kind)
            return self.drive(driver, store, words)


def shell(script: str) -> list[str]:
    return ["bash", "-o", "pipefail", "-c", script]


def expect(what: str, found: object, wanted: object) -> None:
    """A figure counts only if the work was really done."""
    if found != wanted:
        raise RuntimeError(f"{what} is {found!r}, and should be {wanted!r}")
