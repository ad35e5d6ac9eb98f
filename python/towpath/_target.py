"""Names a function so that another process can load it."""

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

from ._errors import Error

_is_loading = False


def name_of(function: Callable[..., Any]) -> str:
    """`module:function`, or `/path/script.py:function` for one in the main script."""
    if _is_loading:
        raise Error('each worker imports this script, so call towpath.map under `if __name__ == "__main__":`')
    module, name = getattr(function, "__module__", None), getattr(function, "__qualname__", "<unnamed>")
    if module not in sys.modules or "<" in name or not _is_found(sys.modules[module], name, function):
        raise Error(f"workers cannot import {function!r}; define it with def, at the top level of a file")
    if module == "__main__":
        main = sys.modules[module]
        path = getattr(main, "__file__", "")
        if not os.path.isfile(path):
            raise Error(f"workers cannot import {name}, which was typed in; move it to a file and import it")
        module = main.__spec__.name if main.__spec__ else os.path.abspath(path)
    return f"{module}:{name}"


def _is_found(module: object, name: str, function: object) -> bool:
    try:
        return bool(_attribute(module, name) == function)
    except AttributeError:
        return False


def _attribute(module: object, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), module)


def load(target: str) -> Any:
    global _is_loading
    place, _, name = target.rpartition(":")
    _is_loading = True
    try:
        module = _run_script(place) if os.sep in place or place.endswith(".py") else importlib.import_module(place)
    finally:
        _is_loading = False
    return _attribute(module, name)


def _run_script(path: str) -> object:
    loader = importlib.machinery.SourceFileLoader("__towpath_main__", os.path.abspath(path))
    spec = importlib.machinery.ModuleSpec(loader.name, loader, origin=loader.path)
    spec.has_location = True
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, os.path.dirname(loader.path))
    sys.argv = [path]
    loader.exec_module(module)
    return module
