"""The program's side of the warm protocol."""

import functools
import inspect
import json
import os
import stat
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

from ._errors import Error, Fatal

P = ParamSpec("P")
R = TypeVar("R")


def _as_json(value: Any) -> Any:
    # A NumPy scalar acts as the number that it becomes. An array does not act as a list, nor a path as a string.
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        return value.item()
    kind = type(value).__name__
    raise TypeError(f"items and results travel as JSON, which has no {kind}; convert it, as with str() or .tolist()")


encode = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_as_json).encode
decode = json.JSONDecoder().raw_decode


class Channel:
    """Takes standard input and output for the protocol, so that no print or subprocess can disturb it."""

    def __init__(self) -> None:
        # Without --warm the input is /dev/null, and each item would pass for done with nothing called.
        if stat.S_ISCHR(os.fstat(0).st_mode):
            raise SystemExit("this is a warm program: run it with towpath each --warm, or with warm = true in a task")
        sys.stdout.flush()
        self.lines = open(os.dup(0), encoding="utf-8", newline="\n")  # noqa: SIM115 (open for the process's life)
        self.replies = os.dup(1)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self.is_batched = False

    def send(self, line: str) -> None:
        unsent = line.encode()
        while unsent:
            unsent = unsent[os.write(self.replies, unsent) :]

    def ask(self, message: dict[str, Any]) -> Any:
        self.send(encode(message) + "\n")
        answer = self.lines.readline()
        if not answer:
            raise SystemExit("towpath: the node has gone")
        return json.loads(answer)


class Item:
    """The attempt that is running."""

    def __init__(self, channel: Channel, sent: dict[str, Any]) -> None:
        self._channel = channel
        self._sent = sent
        self.job: int = sent["job"]
        self.number: int = sent["item"]
        self.attempt: int = sent["attempt"]
        self.fence: int = sent["fence"]
        self.params: dict[str, Any] = sent["params"]

    @property
    def checkpoint(self) -> Any:
        """The last saved state, or None."""
        return self._sent["checkpoint"]

    @property
    def results(self) -> Path:
        """The folder whose files become this item's named results."""
        folder = Path(os.environ["TOWPATH_RESULTS"])
        if self._channel.is_batched:
            folder /= str(self.number)
            folder.mkdir(exist_ok=True)
        return folder

    def save(self, state: Any) -> None:
        """Returns once the state, and the result files so far, are durable. Flush those files first."""
        self._channel.ask({"item": self.number, "checkpoint": state})
        self._sent["checkpoint"] = state

    def progress(self, share: float) -> None:
        """Reports how much is done, from 0 to 1."""
        self._channel.send(encode({"item": self.number, "progress": float(share)}) + "\n")

    def is_held(self) -> bool:
        """Whether this attempt still holds its item."""
        return bool(self._channel.ask({"item": self.number, "ask": "held"})["held"])


_running: tuple[Channel, dict[str, Any]] | None = None


def current() -> Item:
    """The item that this process is working on."""
    if _running is None:
        raise Error("towpath.current() works only inside a function that Towpath is running")
    return Item(*_running)


def serve(channel: Channel, call: Callable[[Any, dict[str, Any]], Any], batch: int) -> None:
    """Answers each item with `call(input, params)`, until input ends."""
    global _running
    channel.is_batched = batch > 1
    channel.send(encode({"ready": True, "batch": batch} if batch > 1 else {"ready": True}) + "\n")
    for line in channel.lines:
        received = decode(line)[0]
        for sent in received if batch > 1 else (received,):
            _running = channel, sent
            try:
                reply = f'{{"item":{sent["item"]},"ok":{encode(call(sent["input"], sent["params"]))}}}\n'
            except Exception as error:  # noqa: BLE001 (any failure is the item's)
                _print_traceback(error)
                message = f"{type(error).__name__}: {error}"
                reply = encode({"item": sent["item"], "error": message, "fatal": isinstance(error, Fatal)}) + "\n"
            sys.stdout.flush()
            channel.send(reply)
    _running = None


def _print_traceback(error: Exception) -> None:
    """Leaves out this package's frames, which come first."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def caller(function: Callable[..., Any]) -> Callable[[Any, dict[str, Any]], Any]:
    """Passes the parameters by name, and the item first unless the function has no place for one."""
    try:
        first = next(iter(inspect.signature(function).parameters.values()), None)
    except ValueError:  # A built-in that does not describe itself.
        return lambda item, params: function(item, **params)
    if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return lambda _, params: function(**params)
    name = first.name
    return lambda item, params: function(**params) if name in params else function(item, **params)


class Warm(Generic[P, R]):
    """A function that can be called as before, or served as a warm program."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def serve(self, batch: int = 1) -> None:
        """Takes items from Towpath until there are no more. A `batch` above 1 saves time on very short items."""
        serve(Channel(), caller(self._function), batch)


def warm(function: Callable[P, R]) -> Warm[P, R]:
    """Gives the function a `serve` method, which makes this process a warm program."""
    return Warm(function)
