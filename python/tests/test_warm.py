"""The decorator."""

import subprocess
import sys
from pathlib import Path

import pytest

import towpath

COUNTER = """
import os, towpath

@towpath.warm
def count(last):
    item = towpath.current()
    if last == "bad":
        print("attempt", item.attempt)
        raise towpath.Fatal("never")
    for number in range((item.checkpoint or 0) + 1, int(last) + 1):
        with open(item.results / "numbers.txt", "a") as numbers:
            print(number, file=numbers)
        if (number, item.attempt) == (3, 1):
            os._exit(1)
        item.save(number)
        item.progress(number / int(last))
    return [item.attempt, item.checkpoint, item.is_held()]

count.serve(batch={batch})
"""


def each(line: str, batch: int = 1) -> subprocess.CompletedProcess[str]:
    Path("counter.py").write_text(COUNTER.format(batch=batch))
    command = ["towpath", "each", "--warm", "--retries=2", "--", sys.executable, "counter.py"]
    return subprocess.run(command, input=line, capture_output=True, check=False, text=True)


@pytest.mark.parametrize("batch", [1, 8])
def test_crashed_function_carries_on_from_its_checkpoint(batch: int) -> None:
    assert each("4", batch).stdout == "[2,4,true]\n"
    assert subprocess.check_output(["towpath", "results", "1", "numbers.txt"]) == b"1\n2\n3\n4\n"


def test_fatal_error_is_not_retried() -> None:
    run = each("bad")
    assert (run.returncode, run.stdout) == (1, "")
    assert "Fatal: never" in run.stderr and "attempt 1" in run.stderr and "attempt 2" not in run.stderr
    assert "counter.py" in run.stderr and "_warm.py" not in run.stderr


def test_warm_program_run_as_a_plain_command_fails_and_says_why() -> None:
    Path("counter.py").write_text(COUNTER.format(batch=1))
    command = ["towpath", "each", "--range=1-1", "--", sys.executable, "counter.py"]
    run = subprocess.run(command, capture_output=True, check=False, text=True)
    assert run.returncode == 1 and "--warm" in run.stderr


def test_decorated_function_is_still_a_function() -> None:
    assert towpath.warm(abs)(-2) == 2
    with pytest.raises(towpath.Error, match="inside a function"):
        towpath.current()
