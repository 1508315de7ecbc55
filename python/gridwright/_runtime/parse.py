"""Checks options, and turns them into the plain numbers and tuples that the bindings expect."""

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from .arrays import check_plain, host_values

Mode: TypeAlias = str | Sequence[str | Sequence[str]]
"""One boundary for all sides, or an item per axis: one name, or a (low, high) pair."""

Amount: TypeAlias = float | Sequence[float | Sequence[float]]
"""A boundary's value, nested as a Mode may be."""

Periodic: TypeAlias = bool | Sequence[bool]
"""Whether the axes wrap round: one flag for all, or a flag for each."""

_T = TypeVar("_T")

FLOAT32_TINY, FLOAT32_MAX = 2.0**-126, float(np.finfo(np.float32).max)
"""The range in which float32 keeps all its digits."""

WITH_AMOUNT = ("constant", "value", "gradient")
_MODES = ("reflect", "wrap", "nearest", "mirror", *WITH_AMOUNT, "interior", "one_sided")
_ALIASES = {
    "periodic": "wrap",
    "no-flux": "reflect",
    "grid-mirror": "reflect",
    "grid-wrap": "wrap",
    "grid-constant": "constant",
}
"""The words of the case files, and SciPy's."""


def integer(operation: str, name: str, value: Any, bits: int = 32) -> int:
    check_plain(operation, name, value)
    try:
        result = operator.index(value)
    except TypeError:
        raise TypeError(f"{operation}: {name} is {value!r}, expected an integer") from None
    if result.bit_length() >= bits:
        raise ValueError(f"{operation}: {name} is {result}, which is out of range")
    return result


def real(operation: str, name: str, value: Any) -> float:
    if isinstance(value, numbers.Real):
        return float(value)
    if getattr(value, "shape", None) != ():
        raise TypeError(f"{operation}: {name} is {value!r}, expected a number")
    return float(host_values(operation, name, value))


def is_beyond_float32(value: float) -> bool:
    """Whether float32 would make a finite number infinite, or lose digits of a tiny one."""
    size = abs(value)
    if size < FLOAT32_TINY:
        return not math.ldexp(size, 149).is_integer()
    return 2.0**128 - 2.0**103 <= size < math.inf  # Less than that rounds down.


def flag(operation: str, name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_)):
        raise TypeError(f"{operation}: {name} is {value!r}, expected True or False")
    return bool(value)


def axis_of(operation: str, axis: Any, rank: int) -> int:
    index = integer(operation, "axis", axis)
    if not -rank <= index < rank:
        raise np.exceptions.AxisError(index, rank, operation)
    return index % rank


def is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not np.iterable(value)


def broadcast(operation: str, name: str, value: Any, count: int) -> Sequence[Any]:
    """`count` items: a scalar repeated, or a sequence of just that length."""
    if is_scalar(value):
        return (value,) * count
    items = tuple(value)
    if len(items) != count:
        raise ValueError(
            f"{operation}: {name} has {len(items)} items, expected a single value or {count} items"
        )
    return items


def per_axis(
    operation: str, name: str, value: Any, rank: int, convert: Callable[[str, str, Any], _T]
) -> tuple[_T, ...]:
    return tuple(
        [convert(operation, name, item) for item in broadcast(operation, name, value, rank)]
    )


class Sides(NamedTuple):
    """For the low and then the high side of each axis in turn."""

    modes: tuple[str, ...]
    amounts: tuple[float, ...]

    @property
    def options(self) -> dict[str, Any]:
        return {"mode": " ".join(self.modes), "cval": self.amounts}


def with_periodic(
    operation: str, mode: Any, periodic: Any, default: str | None, if_none: str = ""
) -> Any:
    """The mode that wraps the flagged axes. The call's `default` for it gives way."""
    if periodic is False:
        return mode
    flags = periodic.tolist() if isinstance(periodic, np.ndarray) else periodic
    if not isinstance(flags, (list, tuple)):
        if not flag(operation, "periodic", flags):
            return mode
        agrees = isinstance(mode, str) and (mode == default or _ALIASES.get(mode, mode) == "wrap")
        if mode is not default and not agrees:
            raise ValueError(f"{operation}: both periodic and mode are given, expected one")
        return "wrap"
    others = broadcast(operation, "mode", if_none if mode is None else mode, len(flags))
    wraps = [flag(operation, "periodic", each) for each in flags]
    return tuple(["wrap" if wraps[i] else others[i] for i in range(len(flags))])


def periodic_of(mode: Any) -> Periodic:
    """Which axes a mode wraps round."""
    if isinstance(mode, str):
        return _ALIASES.get(mode, mode) == "wrap"
    return tuple([bool(np.all(periodic_of(each))) for each in mode])


def sides(operation: str, mode: Any, cval: Any, rank: int, has_output: bool) -> Sides:
    def each_side(name: str, value: Any) -> list[Any]:
        axes = broadcast(operation, name, value, rank)
        return [side for axis in axes for side in broadcast(operation, name, axis, 2)]

    if isinstance(mode, tuple) and len(mode) != rank:  # `with_periodic` may have made it.
        broadcast(operation, "periodic or mode", mode, rank)
    modes = []
    for name in each_side("mode", mode):
        modes.append(_ALIASES.get(name, str(name)) if isinstance(name, str) else "")
        if modes[-1] not in _MODES:
            raise ValueError(f"{operation}: mode is {name!r}, expected one of {', '.join(_MODES)}")
    if "interior" in modes and not has_output:
        raise ValueError(
            f"{operation}: mode 'interior' leaves the edges untouched, so it needs an output"
        )
    return Sides(tuple(modes), tuple([real(operation, "cval", k) for k in each_side("cval", cval)]))
