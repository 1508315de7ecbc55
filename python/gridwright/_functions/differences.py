"""Finite differences."""

import functools
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._runtime import parse
from .._runtime.arrays import COMPLEXES, HALVES, host_values
from .._runtime.axes import Axes
from .._runtime.backends import Array
from .._runtime.calls import Call, Launch
from .._runtime.dispatch import Primitive, primitive
from .._runtime.grids import arithmetic_of, grid_of, linear_output, split_output
from .._runtime.parse import Amount, Mode, Periodic


def fd_weights(order: int, offsets: Array) -> NDArray[np.float64]:
    """The weights that give the derivative of that order at 0 from the values at the offsets.

    >>> gw.fd_weights(2, [-1, 0, 1])
    array([ 1., -2.,  1.])
    """
    name = "fd_weights"
    at = _line(name, "offsets", offsets)
    return np.array(_native.fd_weights(parse.integer(name, "order", order), at))


def derivative(
    a: Array,
    axis: int,
    order: int = 1,
    accuracy: int = 2,
    spacing: float | Array = 1.0,
    periodic: bool = False,
    *,
    mode: str | Sequence[str] | None = None,
    cval: float | Sequence[float] = 0.0,
    output: Array = None,
) -> Array:
    """A derivative along one axis, whose error falls as the spacing to the power `accuracy`.

    `spacing` is a number, or each value's coordinate along the axis. Near the ends the formula is
    one-sided, unless the axis is `periodic`, or `mode` names one of `correlate`'s boundaries or a
    (low, high) pair. The types of `a` and `output` are as in `correlate`.

    >>> gw.derivative([1, 2, 4, 7, 11, 16], 0, spacing=[0, 1, 1.5, 3.5, 4, 6])
    array([-1. ,  3. ,  3.5,  6.7,  6.9, -1.9])
    """
    dtype, outputs = split_output(output)
    options = (axis, order, accuracy, spacing, periodic, mode, cval, dtype)
    return _derivative.run((a,), options, outputs)


@primitive("derivative", "a", also=HALVES | COMPLEXES)
def _derivative(
    call: Call,
    axis: int,
    order: int,
    accuracy: int,
    spacing: Any,
    periodic: bool,
    mode: Any,
    cval: Any,
    dtype: Any,
) -> Launch:
    name, field = call.name, call.inputs[0]
    grid = grid_of(field, [axis])
    wraps = parse.flag(name, "periodic", periodic)
    ends = parse.sides(name, [_mode(name, mode, wraps)], [cval], 1, bool(call.outputs))
    order = parse.integer(name, "order", order)
    accuracy = parse.integer(name, "accuracy", accuracy)
    step, coordinates = _spacing(name, spacing)
    result = linear_output(field, grid, dtype)
    is_exact = _is_exact(order, accuracy, [(step, coordinates)], ends.amounts)
    options = {
        "arithmetic": arithmetic_of(field, result, dtype, ends.amounts, is_exact),
        "axis": grid.axes[0],
        "order": order,
        "accuracy": accuracy,
        "spacing": step,
        "coordinates": coordinates,
    }
    return Launch(name, options | ends.options, [field.reshape(grid.shape)], [result])


def laplacian(
    a: Array,
    accuracy: int = 2,
    spacing: float | Sequence[float | Array] = 1.0,
    periodic: Periodic = False,
    *,
    mode: Mode | None = None,
    cval: Amount = 0.0,
    output: Array = None,
    axes: Axes = None,
) -> Array:
    """The sum of the second derivatives over one to three axes.

    `spacing` is a number, or for each axis a number or coordinates. The edges are as in
    `derivative`, and `periodic`, `mode`, `cval`, `output` and `axes` as in `correlate`.

    >>> y, x = np.mgrid[:4, :4]
    >>> gw.laplacian(x**2 + y**2)[0]
    array([4., 4., 4., 4.])
    """
    dtype, outputs = split_output(output)
    return _laplacian.run((a,), (accuracy, spacing, periodic, mode, cval, dtype, axes), outputs)


def biharmonic(
    a: Array,
    accuracy: int = 2,
    spacing: float | Sequence[float | Array] = 1.0,
    periodic: Periodic = False,
    *,
    mode: Mode | None = None,
    cval: Amount = 0.0,
    output: Array = None,
    axes: Axes = None,
) -> Array:
    """The Laplacian squared, with `laplacian`'s options.

    >>> gw.biharmonic([0, 0, 1, 0, 0], periodic=True)
    array([ 1., -4.,  6., -4.,  1.])
    """
    dtype, outputs = split_output(output)
    return _biharmonic.run((a,), (accuracy, spacing, periodic, mode, cval, dtype, axes), outputs)


def _over_the_grid(
    order: int,
    call: Call,
    accuracy: int,
    spacing: Any,
    periodic: Periodic,
    mode: Any,
    cval: Any,
    dtype: Any,
    axes: Axes,
) -> Launch:
    name, field = call.name, call.inputs[0]
    grid = grid_of(field, axes)
    steps = [_spacing(name, each) for each in parse.broadcast(name, "spacing", spacing, grid.rank)]
    accuracy = parse.integer(name, "accuracy", accuracy)
    sides = parse.sides(name, _mode(name, mode, periodic), cval, grid.rank, bool(call.outputs))
    result = linear_output(field, grid, dtype)
    is_exact = _is_exact(order, accuracy, steps, sides.amounts)
    options = {
        "arithmetic": arithmetic_of(field, result, dtype, sides.amounts, is_exact),
        "axes": grid.axes,
        "accuracy": accuracy,
        "spacing": [step for step, _ in steps],
        **{f"coordinates{axis}": own for axis, (_, own) in enumerate(steps) if own},
    }
    return Launch(name, options | sides.options, [field.reshape(grid.shape)], [result])


_laplacian, _biharmonic = (
    Primitive(name, functools.partial(_over_the_grid, order), "a", also=HALVES | COMPLEXES)
    for name, order in (("laplacian", 2), ("biharmonic", 4))
)


def _is_exact(
    order: int, accuracy: int, steps: Sequence[tuple[float, Sized]], amounts: Sequence[float]
) -> bool:
    """Whether float32 holds every partial sum of a difference of 16-bit integers."""
    is_plain = all(step == 1 and not len(coordinates) for step, coordinates in steps)
    return order <= 2 and accuracy <= 2 and is_plain and not any(amounts)


def _mode(operation: str, mode: Any, periodic: Any) -> Any:
    found = parse.with_periodic(operation, mode, periodic, None, "one_sided")
    return "one_sided" if found is None else found


def _spacing(operation: str, spacing: Any) -> tuple[float, list[float]]:
    """An even spacing, or else the coordinates."""
    if parse.is_scalar(spacing):
        return parse.real(operation, "spacing", spacing), []
    return 1.0, _line(operation, "spacing", spacing)


def _line(operation: str, name: str, value: Array) -> list[float]:
    values = host_values(operation, name, value)
    if values.ndim != 1 or values.size == 0:
        raise ValueError(
            f"{operation}: {name} has shape {values.shape}, expected a list of numbers"
        )
    return list(map(float, values.tolist()))
