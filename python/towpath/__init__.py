"""Towpath runs jobs that must finish. The engine is the `towpath` program; this package only talks to it."""

from ._client import Client, Job
from ._errors import Error, Fatal, JobFailed, Refused
from ._map import executable, map
from ._warm import Item, Warm, current, warm

__all__ = [
    "Client",
    "Error",
    "Fatal",
    "Item",
    "Job",
    "JobFailed",
    "Refused",
    "Warm",
    "current",
    "executable",
    "map",
    "warm",
]
