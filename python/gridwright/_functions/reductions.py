"""Counts, minima and maxima."""

import functools

from .. import _native
from .._runtime import parse
from .._runtime.arrays import HALVES, INDEX
from .._runtime.axes import Axes, lines, nonempty_lines, one_axis
from .._runtime.backends import Array
from .._runtime.calls import Call, PlanSpec
from .._runtime.dispatch import Primitive, primitive
from .._runtime.host_inputs import one_value

_MINIMUM, _MAXIMUM, _ARGMIN, _ARGMAX = range(4)


def count(
    a: Array, value: float, axis: Axes = None, *, tolerance: float = 0.0, keepdims: bool = False
) -> Array:
    """How many elements equal a value, or lie within `tolerance` of it. NaN equals nothing.

    An array of integers must be able to hold the value.

    >>> gw.count([[0, 255, 0], [0, 0, 0]], 0, axis=1)
    array([2, 3])
    """
    return _count.run((a, value), (axis, tolerance, keepdims))


@primitive("count", "a", "value", also=HALVES)
def _count(call: Call, axis: Axes, tolerance: float, keepdims: bool) -> PlanSpec:
    array, value = call.inputs
    values, along, _, reduced_shape = lines(array, axis, keepdims)
    result = array.empty(reduced_shape, INDEX)
    options = (call.workspace(), parse.real(call.name, "tolerance", tolerance), along)
    return PlanSpec(_native.count, options, (values, one_value(value, array), result), result)


def min(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """As `numpy.min`.

    >>> gw.min([[3, 1], [2, 4]], axis=0)
    array([2, 1])
    """
    return _min.run((a,), (axis, keepdims))


def max(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """As `numpy.max`.

    >>> gw.max([1, np.nan, 2])
    np.float64(nan)
    """
    return _max.run((a,), (axis, keepdims))


def argmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """As `numpy.argmin`.

    >>> gw.argmin([2, 1, 1])
    np.int64(1)
    """
    return _argmin.run((a,), (axis, keepdims))


def argmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """As `numpy.argmax`.

    >>> gw.argmax([[3, 1], [2, 4]], axis=1)
    array([0, 1])
    """
    return _argmax.run((a,), (axis, keepdims))


def extremes(
    a: Array, axis: int | None = None, *, keepdims: bool = False
) -> tuple[Array, Array, Array, Array]:
    """`min`, `max`, `argmin` and `argmax` at once.

    >>> [int(each) for each in gw.extremes([5, 9, 2])]
    [2, 9, 2, 1]
    """
    found: tuple[Array, Array, Array, Array] = _extremes.run((a,), (axis, keepdims))
    return found


def _find(wanted: tuple[int, ...], call: Call, axis: Axes, keepdims: bool) -> PlanSpec:
    (array,) = call.inputs
    if wanted[-1] >= _ARGMIN:
        axis = one_axis(array, axis)
    values, along, _, reduced_shape = nonempty_lines(array, axis, keepdims)
    results = tuple(
        array.empty(reduced_shape, INDEX if each >= _ARGMIN else array.dtype) for each in wanted
    )
    result = results if len(results) > 1 else results[0]
    return PlanSpec(_native.extremes, (call.workspace(), wanted, along), (values, *results), result)


def _finder(name: str, *wanted: int) -> Primitive:
    return Primitive(name, functools.partial(_find, wanted), "a", also=HALVES)


_min, _max = _finder("min", _MINIMUM), _finder("max", _MAXIMUM)
_argmin, _argmax = _finder("argmin", _ARGMIN), _finder("argmax", _ARGMAX)
_extremes = _finder("extremes", _MINIMUM, _MAXIMUM, _ARGMIN, _ARGMAX)
