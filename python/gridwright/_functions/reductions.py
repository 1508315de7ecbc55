"""Counts, minima and maxima."""

import functools
import math

from .. import _native
from .._runtime import parse
from .._runtime.arrays import HALVES, INDEX
from .._runtime.axes import Axes, one_axis, reduced_axes
from .._runtime.backends import Array, DType
from .._runtime.calls import MAX_VIEW_AXES, Call, Operand, PlanSpec
from .._runtime.dispatch import Primitive, primitive
from .._runtime.host_inputs import one_value

_MINIMUM, _MAXIMUM, _ARGMIN, _ARGMAX = range(4)


class _Reduction:
    """An array and its reduced axes as the kernels take them, which is without a copy."""

    def __init__(self, array: Operand, axis: Axes, keepdims: bool) -> None:
        self._array, self._reduced = array, reduced_axes(array, axis)
        keeps = parse.flag(array.call.name, "keepdims", keepdims)
        self._result_axes = [i for i in range(array.rank) if keeps or i not in self._reduced]
        self.is_empty = any(array.shape[i] == 0 for i in self._reduced)
        self.values, self.axes = array, tuple(self._reduced)
        self._is_reshaped = array.rank > MAX_VIEW_AXES or not self.axes
        if self._is_reshaped:
            others = [i for i in range(array.rank) if i not in self._reduced]
            order, backend = others + self._reduced, array.backend
            shape = tuple(math.prod(array.shape[i] for i in each) for each in (others, self.axes))
            self.values = array.apply(
                lambda a: backend.permute(a, order).reshape(shape), shape=shape
            )
            self.axes = (1,)

    def result(self, dtype: DType) -> Operand:
        """As NumPy's, it has its axes in the array's order in memory."""
        array = self._array
        shape = tuple(1 if i in self._reduced else array.shape[i] for i in self._result_axes)
        if self._is_reshaped:
            return array.empty(shape, dtype)
        return array.empty_like(dtype, shape, self._result_axes)

    @property
    def options(self) -> tuple[tuple[int, ...], bool]:
        """The axes, and whether the kernel is to see its results as one packed axis."""
        return self.axes, self._is_reshaped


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
    reduction = _Reduction(array, axis, keepdims)
    result = reduction.result(INDEX)
    options = (call.workspace(), parse.real(call.name, "tolerance", tolerance), *reduction.options)
    return PlanSpec(
        _native.count, options, (reduction.values, one_value(value, array), result), result
    )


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
    reduction = _Reduction(array, axis, keepdims)
    if reduction.is_empty:
        raise array.error(f"has shape {array.shape}, expected some values to choose among")
    results = tuple(reduction.result(INDEX if each >= _ARGMIN else array.dtype) for each in wanted)
    result = results if len(results) > 1 else results[0]
    options = (call.workspace(), wanted, *reduction.options)
    return PlanSpec(_native.extremes, options, (reduction.values, *results), result)


def _finder(name: str, *wanted: int) -> Primitive:
    return Primitive(name, functools.partial(_find, wanted), "a", also=HALVES)


_min, _max = _finder("min", _MINIMUM), _finder("max", _MAXIMUM)
_argmin, _argmax = _finder("argmin", _ARGMIN), _finder("argmax", _ARGMAX)
_extremes = _finder("extremes", _MINIMUM, _MAXIMUM, _ARGMIN, _ARGMAX)
