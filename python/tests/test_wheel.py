"""The wheel carries the program."""

import gzip
import subprocess
import sys
from pathlib import Path

import towpath
from towpath._map import program


def test_program_and_types_are_installed_in_the_environment() -> None:
    assert Path(program()).is_relative_to(sys.prefix)
    assert Path(towpath.__file__).is_relative_to(sys.prefix)
    assert Path(towpath.__file__).with_name("py.typed").exists()


def test_main_job_prints_what_xargs_would() -> None:
    for number in range(20):
        Path(f"{number}.gz").write_bytes(gzip.compress(b"x" * number))
    ours, theirs = (
        subprocess.check_output(f"find . -name '*.gz' | {runner}", shell=True)
        for runner in ["towpath each -k -- sha256sum {}", "xargs sha256sum"]
    )
    assert ours == theirs
    assert ours.count(b"\n") == 20
