"""Towpath runs jobs that must finish. The engine is the `towpath` program; this package only talks to it."""

from ._client import Client, Job
from ._errors import Error, Fatal, JobFailed, Refused
from ._map import map
from ._warm import Item, current, warm

__all__ = [
    "Client",
    "Error",
    "Fatal",
    "Item",
    "Job",
    "JobFailed",
    "Refused",
    "current",
    "map",
    "warm",
]
