"""Maps NumPy's `axis` and `keepdims` onto kernels, which work along one axis."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from . import parse
from .backends import Array, DType, Shape
from .calls import MAX_VIEW_AXES, Operand, collapse_axes

Axes: TypeAlias = int | Sequence[int] | None


class Lines(NamedTuple):
    """An array seen as lines, the 1D slices along an axis. A reduction gives a value for each."""

    operand: Operand
    axis: int | None
    """The axis of `operand` along which the lines run. None makes the whole array one line."""
    length: int
    reduced_shape: Shape
    """The shape in which one value for each line is returned."""

    def empty(self, dtype: DType, listed: Shape = ()) -> Operand:
        """For a value of each line, which lie as the lines do, or for a list of such arrays."""
        array = self.operand
        axes = [each for each in range(array.rank) if self.axis not in (None, each)]
        shape = tuple(array.shape[each] for each in axes)
        if listed:
            return array.empty((math.prod(listed), *shape), dtype, listed + self.reduced_shape)
        return array.empty_like(dtype, shape, axes).but(result_shape=self.reduced_shape)


def reduced_axes(array: Operand, axis: Any) -> list[int]:
    """Those that NumPy's `axis` names, in ascending order."""
    name = array.call.name
    listed = range(array.rank) if axis is None else [axis] if parse.is_scalar(axis) else axis
    axes = sorted(parse.axis_of(name, each, array.rank) for each in listed)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name}: axis is {axis}, which repeats an axis")
    return axes


def lines(array: Operand, axis: Any, keepdims: bool = False) -> Lines:
    """Merges the reduced axes into one, which copies unless they are adjacent in memory.

    Over several axes but not all, a line's elements come in any order.
    """
    name, shape, axes = array.call.name, array.shape, reduced_axes(array, axis)
    others = [each for each in range(array.rank) if each not in axes]
    length, kept = math.prod(shape[each] for each in axes), tuple(shape[each] for each in others)
    reduced_shape = kept
    if parse.flag(name, "keepdims", keepdims):
        reduced_shape = tuple(1 if each in axes else extent for each, extent in enumerate(shape))
    if not others:
        return Lines(
            array if array.rank <= MAX_VIEW_AXES else array.reshape((length,)),
            None,
            length,
            reduced_shape,
        )
    if len(axes) == 1:
        whole = array.rank <= MAX_VIEW_AXES
        inner, along = (shape, axes[0]) if whole else collapse_axes(shape, axes[0])
        return Lines(array.reshape(inner), along, length, reduced_shape)
    before = sum(each < axes[0] for each in others) if axes else 0
    backend = array.backend

    def gather_axes(given: Array) -> Array:
        strides = backend.strides_unless_c_order(given)
        in_memory = sorted(axes, key=lambda each: -abs(strides[each])) if strides else axes
        return backend.permute(given, others[:before] + in_memory + others[before:])

    inner = (math.prod(kept[:before]), length, math.prod(kept[before:]))
    moved = array.apply(lambda given: gather_axes(given).reshape(inner), shape=inner)
    return Lines(moved, 1, length, reduced_shape)


def nonempty_lines(array: Operand, axis: Any, keepdims: bool = False) -> Lines:
    found = lines(array, axis, keepdims)
    if found.length == 0:
        raise array.error(f"has shape {array.shape}, expected some values to choose among")
    return found


def one_axis(array: Operand, axis: Any) -> int | None:
    return None if axis is None else parse.axis_of(array.call.name, axis, array.rank)
