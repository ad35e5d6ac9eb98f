"""Each test gets a folder and a store of its own. The package under test is the installed one."""

import os
from pathlib import Path

import pytest

from towpath._map import program


@pytest.fixture(autouse=True)
def sandbox(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in [name for name in os.environ if name.startswith("TOWPATH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TOWPATH_STORE", str(tmp_path / "store" / "towpath.db"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", os.path.dirname(program()), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
