"""Stencils given by weights, and WENO."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime import compiling, parse
from .._runtime.arrays import COMPLEXES, FLOAT32, FLOAT64, HALVES, is_traced, to_array
from .._runtime.axes import Axes
from .._runtime.backends import CPU, UNCOMMITTED, Array
from .._runtime.calls import Call, Launch, Operand
from .._runtime.dispatch import Primitive, as_outputs, primitive
from .._runtime.dtypes import cast
from .._runtime.grids import (
    arithmetic_of,
    as_evolving,
    checked_cap,
    checked_steps,
    grid_of,
    linear_output,
    split_output,
)
from .._runtime.parse import (
    FLOAT32_MAX,
    FLOAT32_TINY,
    Amount,
    Mode,
    Periodic,
    Sides,
    is_beyond_float32,
)


def correlate(
    input: Array,
    weights: Array,
    output: Array = None,
    mode: Mode = "reflect",
    cval: Amount = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    periodic: Periodic = False,
    axes: Axes = None,
    spacing: float | Sequence[float] = 1.0,
    memory_cap: int | None = None,
) -> Array:
    """As `scipy.ndimage.correlate` on one to three axes, but integers give float64.

    `axes` names those that form the grid, and any others are a batch. The input may be complex, and
    the weights are real. `output` is an array or a dtype. The input is read as it is stored, and
    the result is rounded to the nearest value of the output's type; an integer saturates.

    Besides SciPy's modes there are "value" and "gradient", which set the field or its outward
    derivative at the wall to `cval`, and "interior". `mode` and `cval` may hold an item per axis,
    and an item may be a (low, high) pair. Only "gradient" uses `spacing`. `periodic=True` is
    `mode="wrap"`. With a flag for each axis, those flagged wrap round, and the others take `mode`.

    With `memory_cap`, host arrays pass through the GPU, if there is one, in slabs that take at most
    so many bytes. 0 allows half of what is free.

    >>> gw.correlate([1, 4, 9, 16], [1, -2, 1], mode="nearest")
    array([ 3.,  2.,  2., -7.])
    >>> gw.correlate([1, 1], [1, -2, 1], mode=[("value", "reflect")], cval=0)
    array([-2.,  0.])
    >>> gw.correlate(np.uint8([[1, 2], [3, 5]]), [1, 1], np.float32, axes=0)
    array([[2., 4.],
           [4., 7.]], dtype=float32)
    """
    dtype, outputs = split_output(output)
    inputs, fixed = _with_weights(input, weights)
    mode = parse.with_periodic("correlate", mode, periodic, "reflect")
    return _correlate.run(
        inputs, (fixed, dtype, mode, cval, origin, spacing, memory_cap, axes), outputs
    )


def iterate(
    input: Array,
    weights: Array,
    output: Array = None,
    mode: Mode = "reflect",
    cval: Amount = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    steps: int,
    periodic: Periodic = False,
    axes: Axes = None,
    spacing: float | Sequence[float] = 1.0,
    memory_cap: int | None = None,
    flush_subnormals: bool = False,
) -> Array:
    """What so many `steps` of `correlate` give, each on the result of the last, with the same bits.

    It takes several steps in each pass over memory. The input is first converted to the result's
    type. `output` may be the input itself, and cells that "interior" leaves out keep their values.
    With `flush_subnormals`, the CPU takes such numbers for 0, and is not slowed by them.

    >>> gw.iterate([0, 0, 16, 0, 0], [0.25, 0.5, 0.25], steps=2)
    array([1., 4., 6., 4., 1.])
    """
    dtype, outputs = split_output(output)
    inputs, fixed = _with_weights(input, weights)
    mode = parse.with_periodic("iterate", mode, periodic, "reflect")
    options = (fixed, dtype, mode, cval, origin, spacing, memory_cap, axes, bool(flush_subnormals))
    return _iterate.run(inputs, options, outputs, {"steps": checked_steps(steps)})


def _with_weights(field: Array, weights: Array) -> tuple[tuple[Array, ...], Array]:
    """Weights are an option, so that each set has a plan. Those that are traced are an input."""
    varies = hasattr(weights, "shape") if compiling.is_compiling() else is_traced(weights)
    return ((field, weights), None) if varies else ((field,), weights)


def _prepare_weights(
    call: Call,
    weights: Array,
    dtype: Any,
    mode: Mode,
    cval: Amount,
    origin: Any,
    spacing: Any,
    cap: Any,
    axes: Axes,
    flushes: bool | None = None,
) -> Launch:
    """`flushes` is given for a time loop alone."""
    name, field, loops = call.name, call.inputs[0], flushes is not None
    grid = grid_of(field, axes)
    traced = {"weights": call.inputs[1].readable()} if len(call.inputs) > 1 else {}
    if traced:
        weights_type, shape = traced["weights"].dtype, traced["weights"].shape
        if weights_type in COMPLEXES:
            raise traced["weights"].error(
                f"has dtype {weights_type}, expected real ones", TypeError
            )
        values = None
    else:
        taps, (backend, weights_type, shape) = to_array(name, "weights", weights, HALVES)
        is_near = backend.device in (CPU, field.backend.device) or field.backend.takes(backend)
        if field.backend is not UNCOMMITTED and not is_near:
            raise ValueError(
                f"{name}: weights is on {backend}, "
                f"expected {field.backend}, where the call runs, or a CPU"
            )
        values = cast(backend.download(taps), FLOAT64).ravel()
    if len(shape) != grid.rank:
        whose = "input" if axes is None else "grid"
        raise ValueError(
            f"{name}: weights has shape {tuple(shape)}, expected the {whose}'s {grid.rank} axes"
        )
    sides = parse.sides(name, mode, cval, grid.rank, loops or bool(call.outputs))
    result = linear_output(field, grid, dtype, may_be_input=loops)
    if loops:
        field = as_evolving(field, result.dtype)
    numbers, is_benign = sides.amounts, weights_type in HALVES | {FLOAT32}
    if values is not None:
        numbers += (_largest(values),)
        is_benign = is_benign or _loses_no_digits(field, values, sides)
    arithmetic = arithmetic_of(field, result, dtype, numbers, is_benign)
    if arithmetic == "float32" and values is not None:
        _check_fits_float32(f"{name}: the largest weight", values)
    options = {
        "arithmetic": arithmetic,
        "weights": None if values is None else values.tolist(),
        "footprint": tuple(map(int, shape)),
        "spacing": parse.per_axis(name, "spacing", spacing, grid.rank, parse.real),
        "origin": parse.per_axis(name, "origin", origin, grid.rank, parse.integer),
        "memory_cap": checked_cap(cap, field),
        "flush_subnormals": flushes,
        "axes": grid.axes,
    }
    inputs = [field.reshape(grid.shape)]
    return Launch(name, options | sides.options, inputs, [result], traced, waits=loops)


_correlate, _iterate = (
    Primitive(name, _prepare_weights, "input", "weights", also=HALVES | COMPLEXES)
    for name in ("correlate", "iterate")
)


def _loses_no_digits(field: Operand, weights: Array, sides: Sides) -> bool:
    """Whether a float32 sum over an integer field is exact, or has no terms that could cancel."""
    if any(sides.amounts):
        return False
    if field.dtype.kind in "bu" and (weights >= 0).all() and "value" not in sides.modes:
        return True
    return bool((weights == weights.round()).all() and abs(weights).sum() <= 256)


def weno_advection(
    phi: Array,
    velocity: Array | Sequence[Array | float],
    spacing: float | Sequence[float] = 1.0,
    *,
    periodic: Periodic = False,
    mode: Mode = "reflect",
    cval: Amount = 0.0,
    output: Array = None,
    axes: Axes = None,
    memory_cap: int | None = None,
) -> Array:
    """velocity . grad(phi), by fifth-order upwind WENO.

    `velocity` holds a component for each of the grid's axes, in their order: an array of phi's
    shape, or a number. A number is sent to a GPU at every call, which then waits; an array without
    axes that is already there avoids that. The other options are `correlate`'s.

    >>> ramp = np.arange(9.0)
    >>> gw.weno_advection(ramp, [2.0], spacing=0.5)[3:6]
    array([4., 4., 4.])
    """
    if not hasattr(velocity, "__iter__"):
        raise TypeError(f"weno_advection: velocity is {velocity!r}, expected one for each axis")
    mode = parse.with_periodic("weno_advection", mode, periodic, "reflect")
    options = (spacing, mode, cval, memory_cap, axes)
    return _weno.run((phi, *velocity), options, as_outputs(output))


@primitive("weno_advection", "phi", "velocity[0]", "velocity[1]", "velocity[2]")
def _weno(call: Call, spacing: Any, mode: Mode, cval: Amount, cap: Any, axes: Axes) -> Launch:
    name, (field, *speeds) = call.name, call.inputs
    grid = grid_of(field, axes)
    field = field.as_float(*[speed for speed in speeds if speed.rank > 0])
    if len(speeds) != grid.rank:
        whose = "phi" if axes is None else "the grid"
        raise ValueError(
            f"{name}: velocity has {len(speeds)} components, "
            f"expected one for each of {whose}'s {grid.rank} axes"
        )
    speeds = [speed.require_shape(speed.shape and field.shape) for speed in speeds]
    spacing = parse.per_axis(name, "spacing", spacing, grid.rank, parse.real)
    speeds = [_as_speed(speed, field, step) for speed, step in zip(speeds, spacing, strict=True)]
    sides = parse.sides(name, mode, cval, grid.rank, bool(call.outputs))
    options = {"spacing": spacing, "memory_cap": checked_cap(cap, field), "axes": grid.axes}
    result = call.output(field, [field], grid.shape, keeps_order=True)
    arrays = [each.reshape(each.shape and grid.shape) for each in (field, *speeds)]
    return Launch(name, options | sides.options, arrays, [result])


def _as_speed(speed: Operand, field: Operand, spacing: float) -> Operand:
    """Casts a speed to the field's dtype. As with NumPy's weak scalars, a number never promotes."""
    is_readable = speed.backend.device == CPU and not speed.backend.is_traced
    if is_readable and (speed.dtype, field.dtype) == (FLOAT64, FLOAT32):
        what, download = f"{speed.call.name}: {speed.name}", speed.backend.download
        # A speed that underflows is harmless, unless dividing by a tiny spacing would restore it.
        is_amplified = spacing < 2**-30

        def checked(number: Array) -> Array:
            size = abs(float(number))
            if size > FLOAT32_MAX or (is_amplified and size < FLOAT32_TINY):
                _check_fits_float32(what, download(number))
            return number

        speed = speed.apply(checked)
    return speed.as_type(field.dtype).placed()


def _largest(values: NDArray[Any]) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _check_fits_float32(what: str, values: NDArray[Any]) -> None:
    """Values that are tiny beside the largest may round to zero, as a Gaussian's tails do."""
    largest = _largest(values)
    if is_beyond_float32(largest):
        raise ValueError(
            f"{what} has size {largest:g}, which is beyond the range of float32; "
            "use float64, or other units"
        )
