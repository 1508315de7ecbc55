"""Values at given ranks, quantiles and the top k, without a sort."""

import functools
from typing import Any

import numpy as np

from .. import _native
from .._runtime import parse
from .._runtime.arrays import FLOAT64, HALVES, INDEX, float_type
from .._runtime.axes import Axes, Lines, lines, nonempty_lines, one_axis
from .._runtime.backends import Array, DType
from .._runtime.calls import MAX_VIEW_AXES, Call, Operand, PlanSpec
from .._runtime.dispatch import Primitive, primitive
from .._runtime.host_inputs import host_list, integers

_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")  # As quantile_method.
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
def _select(call: Call, axis: Axes, keepdims: bool, magnitude: bool) -> PlanSpec:
    array, ranks = call.inputs
    magnitude = parse.flag(call.name, "magnitude", magnitude)
    found = _lines(array, axis, keepdims)
    dtype = (
        np.dtype(f"u{array.dtype.itemsize}")
        if magnitude and array.dtype.kind == "i"
        else array.dtype
    )
    result, is_packed = _results(array, found, ranks, dtype)
    operands = (found.operand, host_list(integers(ranks), array, INDEX), result)
    options = (call.workspace(), magnitude, found.axis, is_packed)
    return PlanSpec(_native.select, options, operands, result)


def _as_they_lie(array: Operand, axis: Any, keepdims: bool) -> Lines | None:
    """The lines along a single axis, of which the kernels take any layout without a copy."""
    if isinstance(axis, (tuple, list)) and len(axis) == 1:
        (axis,) = axis
    if (
        axis is None
        or not parse.is_scalar(axis)
        or not 1 < array.rank <= MAX_VIEW_AXES
        or array.size == 0
    ):
        return None
    name, shape = array.call.name, array.shape
    along = parse.axis_of(name, axis, array.rank)
    kept = (1,) if parse.flag(name, "keepdims", keepdims) else ()
    return Lines(array, along, shape[along], (*shape[:along], *kept, *shape[along + 1 :]))


def _lines(array: Operand, axis: Any, keepdims: bool) -> Lines:
    return _as_they_lie(array, axis, keepdims) or nonempty_lines(array, axis, keepdims)


def _results(array: Operand, found: Lines, wanted: Operand, dtype: DType) -> tuple[Operand, bool]:
    """A new array, and whether it is packed. One value for each line lies as the lines do."""
    shape = found.reduced_shape
    if wanted.rank > 0 or found.axis is None or found.operand is not array:
        return array.empty(wanted.shape + shape, dtype), True
    axes = [each for each in range(array.rank) if each != found.axis or len(shape) == array.rank]
    return array.empty_like(dtype, shape, axes), False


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
def _approximate(call: Call, tolerance: float, chance: float, seed: int, counts: bool) -> PlanSpec:
    name, (array, ranks) = call.name, call.inputs
    options = (
        call.workspace(),
        parse.real(name, "tolerance", tolerance),
        parse.real(name, "failure_probability", chance),
        parse.integer(name, "seed", seed, 65) % 2**64,
    )
    values = array.empty(ranks.shape, array.dtype)
    operands = (
        nonempty_lines(array, None).operand,
        host_list(integers(ranks), array, INDEX),
        values,
    )
    if not parse.flag(name, "return_ranks", counts):
        return PlanSpec(_native.select_approximate, options, operands, values)
    found = array.empty(ranks.shape, INDEX)
    return PlanSpec(_native.select_approximate, options, (*operands, found), (values, found))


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


def _quantiles(skips_nan: bool, call: Call, axis: Axes, method: str, keepdims: bool) -> PlanSpec:
    array, fractions = call.inputs
    if method not in _METHODS:
        raise ValueError(
            f"{call.name}: method is {method!r}, expected one of {', '.join(_METHODS)}"
        )
    found = _lines(array, axis, keepdims)
    widens = method in ("linear", "midpoint") and array.dtype not in HALVES
    result, is_packed = _results(
        array, found, fractions, float_type(array.dtype) if widens else array.dtype
    )
    options = (
        call.workspace(),
        call.name,
        _METHODS.index(method),
        skips_nan,
        found.axis,
        is_packed,
    )
    operands = (found.operand, host_list(fractions, array, FLOAT64), result)
    return PlanSpec(_native.quantile, options, operands, result)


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
def _topk(call: Call, k: int, axis: int | None, largest: bool, magnitude: bool) -> PlanSpec:
    name, (array,) = call.name, call.inputs
    axis = one_axis(array, axis)
    values, along, length, reduced_shape = _as_they_lie(array, axis, False) or lines(array, axis)
    k = parse.integer(name, "k", k, 64)
    if not 0 <= k <= length:
        raise ValueError(f"{name}: k is {k}, expected 0 to {length}")
    shape = (k,) if axis is None else (*reduced_shape[:axis], k, *reduced_shape[axis:])
    if along is not None and values is array:
        results = array.empty_like(array.dtype, shape), array.empty_like(INDEX, shape)
    else:
        results = array.empty(shape, array.dtype), array.empty(shape, INDEX)
    largest = parse.flag(name, "largest", largest)
    options = (call.workspace(), k, largest, parse.flag(name, "magnitude", magnitude), along)
    return PlanSpec(_native.topk, options, (values, *results), results)
