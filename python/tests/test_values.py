"""Values that JSON has no form for."""

from pathlib import Path
from typing import Any

import numpy
import pytest

import towpath


def squared(number: Any) -> Any:
    return numpy.square(number)


def test_numpy_scalars_travel_and_other_objects_are_refused_by_type() -> None:
    assert list(towpath.map(squared, numpy.arange(3))) == [0, 1, 4]
    for value in [numpy.arange(3), Path("a")]:
        with pytest.raises(TypeError, match=f"no {type(value).__name__}; convert it"):
            list(towpath.map(repr, [value]))
