"""Sorts and running sums, whose results have their input's shape."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._runtime import parse
from .._runtime.arrays import FLOAT32, FLOATS, HALVES, INDEX, as_dtype, listed
from .._runtime.axes import one_axis
from .._runtime.backends import Array, DType
from .._runtime.calls import MAX_VIEW_AXES, Call, Launch, Operand, collapse_axes
from .._runtime.dispatch import as_outputs, primitive

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")
_REALS = FLOATS | HALVES


def sort(
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    out: Array = None,
) -> Array:
    """As `numpy.sort`. A zero comes back as +0. `out` may be `a`.

    >>> gw.sort([3, np.nan, -1])
    array([-1.,  3., nan])
    """
    return _sort.run((a,), (axis, kind), as_outputs(out))


@primitive("sort", "a", also=HALVES)
def _sort(call: Call, axis: int | None, kind: str | None) -> Launch:
    _check_kind(call, kind)
    return _along(call.inputs[0], axis, call.inputs[0].dtype)


def argsort(
    a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    """As `numpy.argsort`. It is stable, whatever `kind` and `stable` allow.

    >>> gw.argsort([2, 1, 2, 1])
    array([1, 3, 0, 2])
    """
    return _argsort.run((a,), (axis, kind))


@primitive("argsort", "a", also=HALVES)
def _argsort(call: Call, axis: int | None, kind: str | None) -> Launch:
    _check_kind(call, kind)
    return _along(call.inputs[0], axis, INDEX)


def cumsum(
    a: Array,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array = None,
    *,
    exclusive: bool = False,
) -> Array:
    """As `numpy.cumsum`. An `exclusive` sum leaves each element's own value out. `out` may be `a`.

    Float sums have the same bits on every run, but are not added in NumPy's order. Those of
    float16 and bfloat16 are added in float32, and each is then rounded.

    >>> gw.cumsum([1, 2, 3]), gw.cumsum([1, 2, 3], exclusive=True)
    (array([1, 3, 6]), array([0, 1, 3]))
    """
    return _cumsum.run((a,), (axis, dtype, exclusive), as_outputs(out))


@primitive("cumsum", "a", also=HALVES)
def _cumsum(call: Call, axis: int | None, dtype: Any, exclusive: bool) -> Launch:
    (array,) = call.inputs
    if dtype is not None:
        dtype = as_dtype(dtype).newbyteorder("=")
    elif call.outputs:
        dtype = call.outputs[0].dtype
        if _REALS & {array.dtype, dtype}:
            own, given = (FLOAT32 if each in HALVES else each for each in (array.dtype, dtype))
            dtype = dtype if dtype in HALVES else np.result_type(own, given)
    elif array.dtype in _REALS:
        dtype = array.dtype
    else:
        dtype = np.cumsum(np.empty(0, array.dtype)).dtype
    if dtype not in _REALS and dtype.kind not in "iu":
        raise TypeError(f"{call.name}: dtype is {dtype}, expected {listed(_REALS)} or integers")
    exclusive = parse.flag(call.name, "exclusive", exclusive)
    if array.dtype in _REALS and dtype not in _REALS:
        array = array.as_type(dtype)
    return _along(array, axis, dtype, exclusive=exclusive)


def _check_kind(call: Call, kind: str | None) -> None:
    if kind not in _KINDS:
        raise ValueError(f"{call.name}: kind is {kind!r}, expected one of {_KINDS}")


def _along(array: Operand, axis: int | None, dtype: DType, **options: object) -> Launch:
    call, axis = array.call, one_axis(array, axis)
    if axis is None:
        array = array.reshape((array.size,))
    shape, along = array.shape, axis or 0
    if array.rank > MAX_VIEW_AXES:
        shape, along = collapse_axes(shape, along)
    result = call.output(array.but(dtype=dtype), shape=shape, keeps_order=True)
    inputs = [array.reshape(shape)]
    return Launch(call.name, {"axis": along, **options}, inputs, [result], sharing_key=())
