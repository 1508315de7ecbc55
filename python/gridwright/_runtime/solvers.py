"""What the solvers' classes share."""

import math
from collections.abc import Sequence

import numpy as np

from . import parse
from .arrays import FLOAT32, to_array
from .backends import Array, Backend


def time_to_reach(name: str, time: float) -> float:
    time = parse.real(f"{name}.advance_to", "time", time)
    if math.isinf(time):
        raise ValueError(f"{name}.advance_to: time is {time}, expected a finite one")
    return time


def pickled_levels(backend: Backend, levels: Sequence[Array]) -> tuple[Array, list[Array]]:
    """A tiny array comes first. It records the library and the device, to which they return."""
    return backend.upload(np.zeros(1, FLOAT32)), [backend.for_pickle(each) for each in levels]


def unpickled_levels(name: str, marker: Array, levels: Sequence[Array]) -> list[Array]:
    backend = to_array(name, "start", marker)[1][0]
    return [backend.upload(each) if isinstance(each, np.ndarray) else each for each in levels]
