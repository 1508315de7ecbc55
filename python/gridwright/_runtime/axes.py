"""NumPy's `axis` and `keepdims`, as one axis of at most three."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from . import parse
from .backends import Shape
from .calls import MOST_AXES, Operand, folded

Axes: TypeAlias = int | Sequence[int] | None


class Lines(NamedTuple):
    operand: Operand
    axis: int | None
    """The kernel's, in `operand`. None makes all of it one line."""
    length: int
    rest: Shape
    """The shape of a result with one value for each line."""


def lines(array: Operand, axis: Any, keepdims: bool = False) -> Lines:
    """Several axes become one, by a copy unless they follow on in memory."""
    name, shape = array.call.name, array.shape
    listed = range(array.rank) if axis is None else [axis] if parse.is_single(axis) else axis
    axes = sorted(parse.axis_of(name, each, array.rank) for each in listed)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name}: axis is {axis}, which repeats an axis")
    others = [each for each in range(array.rank) if each not in axes]
    length, kept = math.prod(shape[each] for each in axes), tuple(shape[each] for each in others)
    rest = kept
    if parse.flag(name, "keepdims", keepdims):
        rest = tuple(1 if each in axes else extent for each, extent in enumerate(shape))
    if not others:
        return Lines(
            array if array.rank <= MOST_AXES else array.reshape((length,)), None, length, rest
        )
    if len(axes) == 1:
        inner, along = folded(shape, axes[0])
        return Lines(array.reshape(inner), along, length, rest)
    before = sum(each < axes[0] for each in others) if axes else 0
    order, place = others[:before] + axes + others[before:], array.place
    moved = array.then(lambda a: place.permute(a, order), shape=tuple(shape[i] for i in order))
    inner = (math.prod(kept[:before]), length, math.prod(kept[before:]))
    return Lines(moved.reshape(inner), 1, length, rest)


def filled_lines(array: Operand, axis: Any, keepdims: bool = False) -> Lines:
    found = lines(array, axis, keepdims)
    if found.length == 0:
        raise array.refusal(f"has shape {array.shape}, expected some values to choose among")
    return found


def one_axis(array: Operand, axis: Any) -> int | None:
    return None if axis is None else parse.axis_of(array.call.name, axis, array.rank)
