"""Values at given ranks, quantiles and the top k, without a sort."""

import functools
from typing import Any

import numpy as np

from .._runtime import parse
from .._runtime.arrays import HALVES, INDEX, float_type
from .._runtime.axes import Axes, lines, nonempty_lines, one_axis
from .._runtime.backends import Array
from .._runtime.calls import Call, Launch
from .._runtime.dispatch import Primitive, primitive

_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
_HALF = np.array(0.5)


def select(
    a: Array, ranks: Array, axis: Axes = None, *, keepdims: bool = False, magnitude: bool = False
) -> Array:
    """The values that a sort would put at those ranks, counted from 0. NaNs rank last.

    The ranks' axes come first in the result, as `q`'s do in `quantile`. With `magnitude` it selects
    among the absolute values, and gives those; for signed integers, unsigned.

    >>> gw.select([30, 10, 40, 20], [0, 2])
    array([10, 30])
    """
    return _select.run((a, ranks), (axis, keepdims, magnitude))


@primitive("select", "a", "ranks", also=HALVES)
def _select(call: Call, axis: Axes, keepdims: bool, magnitude: bool) -> Launch:
    array, ranks = call.inputs
    magnitude = parse.flag(call.name, "magnitude", magnitude)
    found = nonempty_lines(array, axis, keepdims)
    dtype = (
        np.dtype(f"u{array.dtype.itemsize}")
        if magnitude and array.dtype.kind == "i"
        else array.dtype
    )
    options, values = (
        {"magnitude": magnitude, "axis": found.axis},
        {"ranks": ranks.as_integers().readable()},
    )
    result = found.empty(dtype, ranks.shape)
    return Launch("select", options, [found.operand], [result], values, sharing_key=())


def select_approximate(
    a: Array,
    ranks: Array,
    *,
    tolerance: float = 0.005,
    failure_probability: float = 1e-6,
    seed: int = 0,
    return_ranks: bool = False,
) -> Any:
    """Elements of about those ranks in the whole array, from a sample alone.

    Each is within `tolerance * a.size` of its rank, but for `failure_probability` over the choice
    of seed. With `return_ranks`, one pass over the array finds their true ranks too.

    >>> value, rank = gw.select_approximate(np.arange(10**6), 1000, return_ranks=True)
    >>> bool(value == rank and abs(rank - 1000) <= 5000)
    True
    """
    return _approximate.run((a, ranks), (tolerance, failure_probability, seed, return_ranks))


@primitive("select_approximate", "a", "ranks", also=HALVES)
def _approximate(call: Call, tolerance: float, chance: float, seed: int, counts: bool) -> Launch:
    name, (array, ranks) = call.name, call.inputs
    options = {
        "tolerance": parse.real(name, "tolerance", tolerance),
        "failure_probability": parse.real(name, "failure_probability", chance),
        "seed": parse.integer(name, "seed", seed, 65) % 2**64,
    }
    found, values = nonempty_lines(array, None), {"ranks": ranks.as_integers().readable()}
    dtypes = [array.dtype, INDEX] if parse.flag(name, "return_ranks", counts) else [array.dtype]
    results = [found.empty(dtype, ranks.shape) for dtype in dtypes]
    return Launch(name, options, [found.operand], results, values, sharing_key=())


def quantile(
    a: Array, q: Array, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    """As `numpy.quantile`, with the methods linear, lower, higher, nearest and midpoint.

    Floats keep their type, float16 and bfloat16 too. So do integers, unless the method blends two
    values. A blend is worked out in float64, and rounded once.

    >>> gw.quantile([[1, 2, 3], [4, 6, 8]], [0.25, 1], axis=1)
    array([[1.5, 5. ],
           [3. , 8. ]])
    """
    return _quantile.run((a, q), (axis, method, keepdims))


def nanquantile(
    a: Array, q: Array, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    """As `quantile`, without the NaNs. A line of nothing else gives NaN.

    >>> gw.nanquantile([1, np.nan, 3], 0.75)
    np.float64(2.5)
    """
    return _nanquantile.run((a, q), (axis, method, keepdims))


def median(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """As `numpy.median`, but an empty array is an error.

    >>> gw.median([4, 1, 3, 2])
    np.float64(2.5)
    """
    return _median.run((a, _HALF), (axis, "midpoint", keepdims))


def nanmedian(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """As `median`, without the NaNs.

    >>> gw.nanmedian([4, np.nan, 3, 2])
    np.float64(3.0)
    """
    return _nanmedian.run((a, _HALF), (axis, "midpoint", keepdims))


def _quantiles(skips_nan: bool, call: Call, axis: Axes, method: str, keepdims: bool) -> Launch:
    array, fractions = call.inputs
    if method not in _METHODS:
        raise ValueError(
            f"{call.name}: method is {method!r}, expected one of {', '.join(_METHODS)}"
        )
    found = nonempty_lines(array, axis, keepdims)
    widens = method in ("linear", "midpoint") and array.dtype not in HALVES
    dtype = call.backend.narrowed(float_type(array.dtype)) if widens else array.dtype
    options = {"method": method, "skip_nan": skips_nan, "axis": found.axis}
    result, values = found.empty(dtype, fractions.shape), {"q": fractions.readable()}
    return Launch("quantile", options, [found.operand], [result], values, sharing_key=())


_quantile, _nanquantile, _median, _nanmedian = (
    Primitive(name, functools.partial(_quantiles, name.startswith("nan")), "a", "q", also=HALVES)
    for name in ("quantile", "nanquantile", "median", "nanmedian")
)


def topk(
    a: Array, k: int, axis: int | None = None, *, largest: bool = True, magnitude: bool = False
) -> tuple[Array, Array]:
    """The k largest values in descending order, or the smallest ascending, and their indices.

    Without an axis the indices are flat. Ties go to the lower index, and NaNs rank largest. With
    `magnitude` it ranks by absolute value, and the values keep their signs.

    >>> gw.topk([3, 9, 1, 9, 4], 3)
    (array([9, 9, 4]), array([1, 3, 4]))
    """
    found: tuple[Array, Array] = _topk.run((a,), (k, axis, largest, magnitude))
    return found


@primitive("topk", "a", also=HALVES)
def _topk(call: Call, k: int, axis: int | None, largest: bool, magnitude: bool) -> Launch:
    name, (array,) = call.name, call.inputs
    axis = one_axis(array, axis)
    values, along, length, reduced_shape = lines(array, axis)
    k = parse.integer(name, "k", k, 64)
    if not 0 <= k <= length:
        raise ValueError(f"{name}: k is {k}, expected 0 to {length}")
    shape = (k,) if axis is None else (*reduced_shape[:axis], k, *reduced_shape[axis:])
    dtypes = (array.dtype, INDEX)
    if along is None:
        results = [array.empty((k,), dtype) for dtype in dtypes]
    else:
        seen = (*values.shape[:along], k, *values.shape[along + 1 :])
        results = [values.empty_like(dtype, seen).but(result_shape=shape) for dtype in dtypes]
    options = {
        "k": k,
        "largest": parse.flag(name, "largest", largest),
        "magnitude": parse.flag(name, "magnitude", magnitude),
        "axis": along,
    }
    return Launch(name, options, [values], results, sharing_key=())
