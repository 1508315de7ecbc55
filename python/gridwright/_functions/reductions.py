"""Counts, minima and maxima."""

import functools
import math

from .._runtime import parse
from .._runtime.arrays import HALVES, INDEX
from .._runtime.axes import Axes, one_axis, reduced_axes
from .._runtime.backends import Array, DType
from .._runtime.calls import MAX_VIEW_AXES, Call, Launch, Operand
from .._runtime.dispatch import Primitive, primitive


class _Reduction:
    """An array and its reduced axes as the kernels take them, which is without a copy."""

    def __init__(self, array: Operand, axis: Axes, keepdims: bool) -> None:
        reduced, keeps = (
            reduced_axes(array, axis),
            parse.flag(array.call.name, "keepdims", keepdims),
        )
        others = [i for i in range(array.rank) if i not in reduced]
        self._shape = tuple(
            array.shape[i] if i in others else 1 for i in range(array.rank) if keeps or i in others
        )
        self.is_empty = any(array.shape[i] == 0 for i in reduced)
        self.values, self.axes = array, tuple(reduced)
        if array.rank > MAX_VIEW_AXES or not reduced:
            order, backend = others + reduced, array.backend
            shape = tuple(math.prod(array.shape[i] for i in each) for each in (others, reduced))
            self.values = (
                array.apply(lambda a: backend.permute(a, order)).but(shape=()).reshape(shape)
            )
            self.axes = (1,)

    def result(self, dtype: DType) -> Operand:
        """As NumPy's, it has its axes in the array's order in memory."""
        kept = [i for i in range(self.values.rank) if i not in self.axes]
        shape = tuple(self.values.shape[i] for i in kept)
        return self.values.empty_like(dtype, shape, kept).but(result_shape=self._shape)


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
def _count(call: Call, axis: Axes, tolerance: float, keepdims: bool) -> Launch:
    array, value = call.inputs
    reduction = _Reduction(array, axis, keepdims)
    options = {"tolerance": parse.real(call.name, "tolerance", tolerance), "axes": reduction.axes}
    values = {"value": value.require_shape(()).readable()}
    outputs = [reduction.result(INDEX)]
    return Launch("count", options, [reduction.values], outputs, values, sharing_key=())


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


def _find(wanted: str, call: Call, axis: Axes, keepdims: bool) -> Launch:
    (array,) = call.inputs
    if "arg" in wanted:
        axis = one_axis(array, axis)
    reduction = _Reduction(array, axis, keepdims)
    if reduction.is_empty:
        raise array.error(f"has shape {array.shape}, expected some values to choose among")
    results = [reduction.result(INDEX if "arg" in each else array.dtype) for each in wanted.split()]
    options = {"results": wanted, "axes": reduction.axes}
    return Launch("extremes", options, [reduction.values], results, sharing_key=())


def _finder(name: str, wanted: str = "") -> Primitive:
    return Primitive(name, functools.partial(_find, wanted or name), "a", also=HALVES)


_min, _max, _argmin, _argmax = map(_finder, ("min", "max", "argmin", "argmax"))
_extremes = _finder("extremes", "min max argmin argmax")
