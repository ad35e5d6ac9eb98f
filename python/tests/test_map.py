"""`towpath.map`."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pytest

import towpath


def same(value: Any) -> Any:
    print('{"ok":"a stray print"}')
    os.system("cat; echo from a subprocess")
    return value


def noted(number: int) -> int:
    with open("calls", "a") as calls:
        print(number, file=calls)
    if number == 3 and not Path("mended").exists():
        raise ValueError("three is broken")
    return number * number


def calls() -> list[int]:
    return sorted(int(line) for line in Path("calls").read_text().split())


def test_values_come_back_as_they_went_whatever_is_printed() -> None:
    values = ["", "12", "two\nlines\r\n", "é\u2028😀", None, 2**80, 0.1, {"a": [True]}, "x" * 200_000]
    assert list(towpath.map(same, values)) == values


@pytest.mark.parametrize("chunksize", [1, 64])
def test_results_are_in_order(chunksize: int) -> None:
    assert list(towpath.map(math.isqrt, range(5_000), chunksize=chunksize)) == [math.isqrt(n) for n in range(5_000)]


def test_no_items_give_no_results() -> None:
    assert list(towpath.map(same, [])) == []


def test_failure_is_raised_in_its_place_and_only_it_runs_again() -> None:
    results = towpath.map(noted, range(6), name="squares")
    assert [next(results) for _ in range(3)] == [0, 1, 4]
    with pytest.raises(towpath.JobFailed, match="ValueError: three is broken") as failure:
        next(results)
    assert "Traceback" not in str(failure.value)
    Path("mended").touch()
    for _ in range(2):
        assert list(towpath.map(noted, range(6), name="squares")) == [0, 1, 4, 9, 16, 25]
    assert calls() == [0, 1, 2, 3, 3, 4, 5]


def test_name_is_not_matched_to_the_same_items_in_another_order() -> None:
    assert list(towpath.map(noted, [1, 2], name="pair")) == [1, 4]
    with pytest.raises(towpath.Refused):
        list(towpath.map(noted, [2, 1], name="pair"))


def test_leaving_early_stops_the_work() -> None:
    results = towpath.map(time.sleep, [0, 100], slots=1)
    next(results)
    results.close()
    assert b"SUSPENDED" in subprocess.check_output(["towpath", "show", "--json", "1"])


def test_function_that_workers_cannot_import_is_refused_at_once() -> None:
    for function in [lambda value: value, Path("bound").joinpath]:
        with pytest.raises(towpath.Error, match="top level"):
            towpath.map(function, ["a"])


SCRIPT = """
import os, time, towpath

def step(number):
    print(number, file=open("calls", "a"))
    while number == 5 and not os.path.exists("open"):
        time.sleep(0.01)
    return number

if {guard}:
    for result in towpath.map(step, range(10), name="steps", slots=1):
        print(result, flush=True)
"""


def test_script_that_was_killed_carries_on() -> None:
    Path("script.py").write_text(SCRIPT.format(guard="__name__ == '__main__'"))
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, start_new_session=True) as first:
        assert first.stdout and [int(first.stdout.readline()) for _ in range(5)] == [0, 1, 2, 3, 4]
        os.killpg(first.pid, 9)
    Path("open").touch()
    assert subprocess.check_output([sys.executable, "script.py"], text=True).split() == [str(n) for n in range(10)]
    assert calls()[:6] == [0, 1, 2, 3, 4, 5]


def test_script_without_a_main_guard_is_told_so() -> None:
    Path("script.py").write_text(SCRIPT.format(guard="True"))
    assert (
        "under `if __name__"
        in subprocess.run([sys.executable, "script.py"], capture_output=True, check=False, text=True).stderr
    )
