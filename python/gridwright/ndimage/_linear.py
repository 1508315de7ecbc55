"""Linear filters."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import hermite_e
from numpy.typing import NDArray

from .._runtime import parse
from .._runtime.arrays import FLOAT64, HALVES, as_dtype, host_values
from .._runtime.backends import Array, DType
from .._runtime.calls import Call, Launch
from .._runtime.compiling import splits_graph
from .._runtime.dispatch import primitive
from .._runtime.dtypes import name_of
from ._arguments import Image, image_of, refuse_complex
from ._ranks import Window


@primitive("ndimage", "input", also=HALVES)
def _linear(
    call: Call, operation: str, options: Any, weights: bytes, modes: Any, cval: float, dtype: str
) -> Launch:
    (array,) = call.inputs
    named = dict(options) | {"weights": np.frombuffer(weights).tolist()}
    named |= parse.sides(call.name, modes, cval, array.rank, False).options
    output = (
        call.output(array.but(dtype=as_dtype(dtype)))
        if call.outputs
        else array.empty(array.shape, as_dtype(dtype))
    )
    return Launch(operation, named, [array], [output], sharing_key=())


def _run(
    image: Image,
    operation: str,
    options: Mapping[str, Any],
    weights: NDArray[Any],
    modes: Sequence[str],
    cval: Any,
    output: Any,
) -> Array:
    refuse_complex(image.operation, "cval", cval)
    dtype, amount = image.type_of(output), parse.real(image.operation, "cval", cval)
    if dtype in HALVES:
        raise NotImplementedError(f"{image.operation}: expected an output of 32 or 64-bit floats")
    settings = operation, tuple(options.items()), weights.tobytes(), modes, amount, name_of(dtype)
    return image.deliver(
        lambda outputs: _linear.run((image.array,), settings, outputs), dtype, output
    )


def _weights(name: str, given: Any) -> NDArray[np.float64]:
    refuse_complex(name, "weights", given)
    return np.asarray(host_values(name, "weights", given), FLOAT64)


class _Line(NamedTuple):
    axis: int
    weights: NDArray[np.float64]
    origin: int = 0
    divisor: int = 1


def _separable(
    image: Image, lines: Sequence[_Line], modes: Sequence[str], cval: Any, output: Any
) -> Array:
    if not lines:
        dtype: DType = image.type_of(output)
        return image.deliver(
            lambda _: image.backend.copy(image.array, dtype), dtype, output, is_direct=False
        )
    for each in lines:
        if not 0 <= each.weights.size // 2 + each.origin < each.weights.size:
            raise ValueError(
                f"{image.operation}: invalid origin {each.origin}, for {each.weights.size} weights"
            )
    options = {
        "axes": tuple([each.axis for each in lines]),
        "lengths": tuple([each.weights.size for each in lines]),
        "origin": tuple([each.origin for each in lines]),
        "divisors": tuple([each.divisor for each in lines]),
    }
    weights = np.concatenate([each.weights for each in lines])
    return _run(image, "separable_filter", options, weights, modes, cval, output)


def _along(
    name: str,
    input: Array,
    weights: Any,
    axis: int,
    output: Any,
    mode: str,
    cval: float,
    origin: int,
) -> Array:
    image, own = image_of(name, input), _weights(name, weights)
    if own.ndim != 1 or own.size == 0:
        raise RuntimeError(f"{name}: no filter weights given: their shape is {own.shape}")
    line = _Line(parse.axis_of(name, axis, image.rank), own, parse.integer(name, "origin", origin))
    if name == "convolve1d":
        line = line._replace(weights=own[::-1], origin=own.size % 2 - 1 - line.origin)
    return _separable(image, [line], image.modes([line.axis], mode), cval, output)


@splits_graph
def correlate1d(
    input: Array,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Array:
    """The sum of each voxel's neighbours along an axis, times the weights."""
    return _along("correlate1d", input, weights, axis, output, mode, cval, origin)


@splits_graph
def convolve1d(
    input: Array,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Array:
    """As `correlate1d`, with the weights reversed."""
    return _along("convolve1d", input, weights, axis, output, mode, cval, origin)


def _in_box(
    name: str,
    input: Array,
    weights: Any,
    output: Any,
    mode: Any,
    cval: float,
    origin: Any,
    axes: Any,
) -> Array:
    image, own = image_of(name, input), _weights(name, weights)
    listed = image.axes(axes)
    if own.size == 0:
        raise RuntimeError(f"{name}: no filter weights given: their shape is {own.shape}")
    if own.ndim != len(listed):
        raise RuntimeError(
            f"{name}: weights.ndim ({own.ndim}) must match len(axes) ({len(listed)})"
        )
    window = Window(image, listed, np.ones(own.shape, bool), origin)
    if not isinstance(mode, str):
        raise RuntimeError(f"{name}: a sequence of modes is not supported")
    if name == "convolve":
        own = np.flip(own)
        window.mirror()
    options = {"box": window.box, "origin": window.origin}
    return _run(image, "box_filter", options, own, image.modes(listed, mode), cval, output)


@splits_graph
def correlate(
    input: Array,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    """The sum of each voxel's neighbours, times the weights."""
    return _in_box("correlate", input, weights, output, mode, cval, origin, axes)


@splits_graph
def convolve(
    input: Array,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    """As `correlate`, with the weights reversed along each axis."""
    return _in_box("convolve", input, weights, output, mode, cval, origin, axes)


@splits_graph
def laplace(
    input: Array, output: Any = None, mode: Any = "reflect", cval: float = 0.0, *, axes: Any = None
) -> Array:
    """The sum of the second differences along the axes."""
    image = image_of("laplace", input)
    listed, dtype = image.axes(axes), image.type_of(output)
    modes, second = image.modes(listed, mode), np.array([1.0, -2.0, 1.0])
    if not listed:
        return _separable(image, [], modes, cval, output)
    is_whole = image.dtype.kind in "biu" and parse.real("laplace", "cval", cval).is_integer()
    if dtype.kind in "biu" and not is_whole:  # Each axis's part is truncated by itself.
        first, *rest = (
            _separable(image, [_Line(axis, second)], modes, cval, dtype) for axis in listed
        )
        return image.deliver(lambda _: sum(rest, first), dtype, output, is_direct=False)
    weights = np.zeros(image.spread(listed, [3] * len(listed), 1))
    for axis in listed:
        weights[
            tuple([slice(None) if i == axis else n // 2 for i, n in enumerate(weights.shape)])
        ] += second
    return _run(image, "box_filter", {"box": weights.shape}, weights, modes, cval, output)


@splits_graph
def sobel(
    input: Array, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: float = 0.0
) -> Array:
    """The central difference along an axis, smoothed by 1, 2, 1 along each of the others."""
    image = image_of("sobel", input)
    first, axes = parse.axis_of("sobel", axis, image.rank), image.axes(None)
    lines = [_Line(first, np.array([-1.0, 0.0, 1.0]))]
    lines += [_Line(each, np.array([1.0, 2.0, 1.0])) for each in axes if each != first]
    return _separable(image, lines, image.modes(axes, mode), cval, output)


def _gaussian(sigma: float, order: int, radius: int) -> NDArray[np.float64]:
    """Its derivatives are Hermite's polynomials times it. Correlating turns the odd ones round."""
    places = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * places**2)
    factor = hermite_e.hermeval(places / sigma, [0] * order + [1]) / sigma**order
    found: NDArray[np.float64] = factor * (bell / bell.sum())
    return found


@splits_graph
def gaussian_filter(
    input: Array,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Array:
    """Blurs with a Gaussian, or with a derivative of one. `sigma` is in voxels."""
    name = "gaussian_filter"
    image, lines = image_of(name, input), []
    listed = image.axes(axes)
    given = {"sigma": sigma, "order": order, "radius": radius}
    each_axis = [image.per_axis(key, value, len(listed)) for key, value in given.items()]
    for axis, own_sigma, own_order, own_radius in zip(listed, *each_axis, strict=True):
        if (deviation := parse.real(name, "sigma", own_sigma)) <= 1e-15:
            continue
        if parse.integer(name, "order", own_order) < 0:
            raise ValueError(f"{name}: order is {order}, expected 0 or more")
        reach = math.floor(truncate * deviation + 0.5) if own_radius is None else own_radius
        if not isinstance(reach, numbers.Integral) or not 0 <= int(reach) < 2**15:
            raise ValueError(f"{name}: the radius is {reach}, expected an integer from 0 to 32767")
        lines.append(_Line(axis, _gaussian(deviation, int(own_order), int(reach))))
    return _separable(image, lines, image.modes(listed, mode), cval, output)


@splits_graph
def uniform_filter(
    input: Array,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    """The mean in a box about each voxel."""
    name = "uniform_filter"
    image, lines = image_of(name, input), []
    listed = image.axes(axes)
    sides, shifts = (
        image.per_axis("size", size, len(listed)),
        image.per_axis("origin", origin, len(listed)),
    )
    for axis, side, shift in zip(listed, sides, shifts, strict=True):
        if (count := parse.integer(name, "size", int(side), 17)) > 1:
            lines.append(_Line(axis, np.ones(count), parse.integer(name, "origin", shift), count))
    return _separable(image, lines, image.modes(listed, mode), cval, output)
