"""An array as a batch of grids, and the types in which a stencil reads, computes and writes it."""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import parse
from .arrays import COMPLEX64, COMPLEXES, FLOAT32, FLOAT64, FLOATS, HALVES, as_dtype, is_dtype
from .backends import ANY_DEVICE, CPU, Array, DType, Shape
from .calls import MAX_AXES, MAX_VIEW_AXES, Operand
from .dtypes import name_of

REALS = FLOATS | HALVES | {np.dtype(code) for code in "bBhHiIlLqQ"}
_MOST_AXES = MAX_VIEW_AXES - 1  # The parts of a complex array take one more.


class Grid(NamedTuple):
    """`axes` form the grid, in an array of `shape`. That may have fewer batch axes."""

    shape: Shape
    axes: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.axes)


def grid_of(field: Operand, axes: Any) -> Grid:
    """`axes` is one axis or a sequence of them, or None for all."""
    name, shape = field.call.name, field.shape
    if axes is None:
        if not 1 <= field.rank <= MAX_AXES:
            hint = ", or `axes` to name the grid's" if field.rank else ""
            raise field.error(f"has shape {shape}, expected 1 to {MAX_AXES} axes{hint}")
        return Grid(shape, tuple(range(field.rank)))
    listed = [axes] if parse.is_scalar(axes) else axes
    found = tuple([parse.axis_of(name, each, field.rank) for each in listed])
    if not 1 <= len(found) <= MAX_AXES or len(set(found)) < len(found):
        raise ValueError(f"{name}: axes is {axes!r}, expected 1 to {MAX_AXES} different axes")
    if field.rank <= _MOST_AXES:
        return Grid(shape, found)
    keys = itertools.groupby(range(field.rank), lambda axis: axis if axis in found else None)
    runs = [list(run) for _, run in keys]
    merged = tuple([math.prod(shape[axis] for axis in run) for run in runs])
    return Grid(merged, tuple([runs.index([axis]) for axis in found]))


def split_output(output: Array) -> tuple[Any, tuple[Array, ...]]:
    """An `output` that is a dtype or an array, as an option and as the outputs of a call."""
    if output is None:
        return None, ()
    return (output, ()) if is_dtype(output) else (None, (output,))


def linear_output(field: Operand, grid: Grid, dtype: Any, may_be_input: bool = False) -> Operand:
    """The result of weights or differences, which write any type. Integers give float64."""
    written = COMPLEXES if field.dtype in COMPLEXES else REALS
    if dtype is None:
        dtype = field.dtype if field.dtype in FLOATS | HALVES | COMPLEXES else FLOAT64
    dtype = as_dtype(dtype)
    if dtype not in written:
        wanted = "complex64 or complex128" if written is COMPLEXES else "a real number type"
        raise TypeError(f"{field.call.name}: output is {name_of(dtype)}, expected {wanted}")
    unsafe = [] if may_be_input else [field]
    return field.call.output(
        field.but(dtype=dtype), unsafe, grid.shape, dtypes=written, keeps_order=True
    )


def arithmetic_of(
    field: Operand, result: Operand, dtype: Any, numbers: Iterable[float], is_benign: bool
) -> str:
    """Float32 serves if the caller names it, or if it holds the values of both arrays.

    Integers into a float32 array are the exception, unless the sum `is_benign`: the caller may
    count on a result that is rounded once. `numbers` are those that the kernel multiplies or adds.
    Where an integer array left the choice open, one beyond float32's range calls for float64.
    """
    if dtype is not None and result.dtype in (FLOAT32, COMPLEX64):
        return "float32"
    if field.dtype.kind in "biu" and result.dtype == FLOAT32 and not is_benign:
        return "float64"
    if not all(
        each.dtype.itemsize <= 2 or each.dtype in (FLOAT32, COMPLEX64) for each in (field, result)
    ):
        return "float64"
    is_wide = field.dtype.kind in "biu" and any(map(parse.is_beyond_float32, numbers))
    return "float64" if is_wide else "float32"


def checked_cap(memory_cap: Any, field: Operand) -> int | None:
    if memory_cap is None:
        return None
    cap = parse.integer(field.call.name, "memory_cap", memory_cap, 64)
    if cap < 0:
        raise ValueError(f"{field.call.name}: memory_cap is {cap}, expected 0 or more bytes")
    if field.backend.device not in (CPU, ANY_DEVICE):
        raise field.error(f"is on {field.backend}, expected a host array with memory_cap")
    return cap


def checked_steps(steps: Any) -> int:
    count = parse.integer("iterate", "steps", steps, 64)
    if not 0 <= count <= 2**53:
        raise ValueError(f"iterate: steps is {count}, expected 0 to 2**53")
    return count


def as_evolving(field: Operand, dtype: DType) -> Operand:
    """A time loop's field in the type of its results."""
    if dtype.kind in "biu" and not (field.dtype.kind in "biu" and np.can_cast(field.dtype, dtype)):
        raise TypeError(
            f"iterate: a field has dtype {field.dtype}, which the output's {dtype} cannot hold"
        )
    return field.as_type(dtype)
