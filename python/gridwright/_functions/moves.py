"""Moves the rows of several arrays at once, and fills arrays."""

import math
from collections.abc import Sequence

import numpy as np

from .._runtime import parse
from .._runtime.arrays import HALVES, to_array
from .._runtime.backends import Array
from .._runtime.calls import MAX_VIEW_AXES, Call, Launch, Operand
from .._runtime.dispatch import primitive
from .._runtime.sizes import checked_size, known
from .reductions import count


def sort_by_key(keys: Array, *arrays: Array) -> tuple[Array, ...]:
    """The keys in stable, ascending order, and then each array with its rows in that order.

    >>> gw.sort_by_key([2, 1], [[20, 21], [10, 11]])
    (array([1, 2]), array([[10, 11],
           [20, 21]]))
    """
    return tuple(_sort_by_key.run((keys, *arrays)))


@primitive("sort_by_key", "keys", "an array", also=HALVES)
def _sort_by_key(call: Call) -> Launch:
    keys, *arrays = call.inputs
    ordered = keys.require_1d().empty(keys.shape, keys.dtype)
    launch = _moving(call, keys, arrays, keys.size, keys.size)
    return launch._replace(outputs=[ordered, *launch.outputs], waits=False)


def gather(indices: Array, array: Array, *arrays: Array) -> tuple[Array, ...]:
    """`array[indices]` for each array. A negative index is an error, as is one past the end.

    >>> gw.gather([2, 0], [10, 11, 12], [0.5, 1.5, 2.5])
    (array([12, 10]), array([2.5, 0.5]))
    """
    return tuple(_gather.run((array, indices, *arrays)))


@primitive("gather", "an array", "indices", "an array", also=HALVES)
def _gather(call: Call) -> Launch:
    first, indices, *others = call.inputs
    indices = indices.as_integers().require_1d().placed()
    return _moving(call, indices, [first, *others], (*first.shape, 1)[0], indices.size)


def compact(
    flags: Array, array: Array, *arrays: Array, size: int | None = None, fill_value: float = 0
) -> tuple[Array, ...]:
    """Each array's rows whose flag is not zero, in order. It waits, to learn their number.

    With a `size`, which traced flags need, the results have so many rows, of which the spare ones
    hold `fill_value`. It is an error if more are kept.

    >>> gw.compact([True, False, True], [10, 11, 12])
    (array([10, 12]),)
    >>> gw.compact([True, False, True], [10, 11, 12], size=3, fill_value=-1)
    (array([10, 12, -1]),)
    """
    numbers = {} if size is None else {"fill_value": _as_number(fill_value)}
    size = _count_kept(flags) if size is None else size
    return tuple(_compact.run((flags, array, *arrays), (size,), (), numbers))


def _as_number(value: float) -> float:
    is_whole = isinstance(value, (int, np.integer))
    return int(value) if is_whole else parse.real("compact", "fill_value", value)


def _count_kept(flags: Array) -> int:
    values, (_, _, shape) = to_array("compact", "flags", known("compact", "flags", flags), HALVES)
    return math.prod(shape) - int(count(values, 0))


@primitive("compact", "flags", "an array", also=HALVES)
def _compact(call: Call, size: int) -> Launch:
    flags, *arrays = call.inputs
    flags = flags.as_integers(or_flags=True).require_1d()
    return _moving(call, flags, arrays, flags.size, checked_size(call, size) or 0)


def _moving(
    call: Call, first: Operand, arrays: Sequence[Operand], rows: int, new_rows: int
) -> Launch:
    """The kernel sees each array as one axis, or as packed rows."""
    inputs, outputs = [first], []
    for array in arrays:
        array, row = array.require_shape((rows, *array.shape[1:])).placed(), array.shape[1:]
        packed = (math.prod(row),) if row else ()
        whole = array.apply(array.backend.contiguous) if row else array
        inputs.append(whole.reshape((rows, *packed)))
        outputs.append(array.empty((new_rows, *packed), array.dtype, (new_rows, *row)))
    return Launch(call.name, {}, inputs, outputs, result=tuple, waits=True, sharing_key=())


def fill(a: Array, value: float, indices: Array = None) -> None:
    """Sets all of an array to a value, or just its elements at those flat indices.

    If an index is out of range, nothing is written.

    >>> a = np.zeros(4)
    >>> gw.fill(a, 7, indices=[1, 3])
    >>> a
    array([0., 7., 0., 7.])
    """
    _fill.run((a, value) if indices is None else (a, value, indices), (), (a,))


@primitive("fill", "a", "value", "indices", also=HALVES)
def _fill(call: Call) -> Launch:
    _, value, *listed = call.inputs
    indices = [each.as_integers().require_1d().placed() for each in listed]
    return _filling(call, indices, value=value)


def fill_sequence(a: Array, start: float = 0, step: float = 1) -> None:
    """Sets an array's elements, in C order, to start, start + step, and so on.

    `start` and `step` are first rounded to the array's type.

    >>> a = np.empty(3)
    >>> gw.fill_sequence(a, 1, 0.5)
    >>> a
    array([1. , 1.5, 2. ])
    """
    _fill_sequence.run((a, start, step), (), (a,))


@primitive("fill_sequence", "a", "start", "step", also=HALVES)
def _fill_sequence(call: Call) -> Launch:
    array, start, step = call.inputs
    if array.dtype == bool:
        raise array.error("has dtype bool, expected numbers", TypeError)
    return _filling(call, [], start=start, step=step)


def _filling(call: Call, indices: Sequence[Operand], **given: Operand) -> Launch:
    array = call.inputs[0]
    target = call.output(array, shape=None if array.rank <= MAX_VIEW_AXES else (array.size,))
    values = {name: each.require_shape(()).readable() for name, each in given.items()}
    return Launch(call.name, {}, indices, [target], values, sharing_key=len(indices))
