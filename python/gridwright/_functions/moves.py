"""Moves the rows of several arrays at once, and fills arrays."""

from collections.abc import Sequence

from .. import _native
from .._runtime.arrays import HALVES, to_array
from .._runtime.backends import Array
from .._runtime.calls import MAX_VIEW_AXES, Call, Operand, PlanSpec
from .._runtime.dispatch import primitive
from .._runtime.host_inputs import integers, one_value
from .reductions import count


def sort_by_key(keys: Array, *arrays: Array) -> tuple[Array, ...]:
    """The keys in stable, ascending order, and then each array with its rows in that order.

    >>> gw.sort_by_key([2, 1], [[20, 21], [10, 11]])
    (array([1, 2]), array([[10, 11],
           [20, 21]]))
    """
    return tuple(_sort_by_key.run((keys, *arrays)))


@primitive("sort_by_key", "keys", "an array", also=HALVES)
def _sort_by_key(call: Call) -> PlanSpec:
    keys, *arrays = call.inputs
    ordered = keys.require_1d().empty(keys.shape, keys.dtype)
    pairs, results = _transfers(keys, arrays, keys.size, keys.size)
    operands = (keys, ordered, *pairs)
    return PlanSpec(_native.sort_by_key, (call.workspace(),), operands, (ordered, *results))


def gather(indices: Array, array: Array, *arrays: Array) -> tuple[Array, ...]:
    """`array[indices]` for each array. A negative index is an error, as is one past the end.

    >>> gw.gather([2, 0], [10, 11, 12], [0.5, 1.5, 2.5])
    (array([12, 10]), array([2.5, 0.5]))
    """
    return tuple(_gather.run((array, indices, *arrays)))


@primitive("gather", "an array", "indices", "an array", also=HALVES)
def _gather(call: Call) -> PlanSpec:
    first, indices, *others = call.inputs
    indices = integers(indices).require_1d().on_device_of(first)
    pairs, results = _transfers(first, [first, *others], (*first.shape, 1)[0], indices.size)
    return PlanSpec(_native.gather, (call.workspace(),), (indices, *pairs), results)


def compact(flags: Array, array: Array, *arrays: Array) -> tuple[Array, ...]:
    """Each array's rows whose flag is not zero, in order. It waits, to learn their number.

    >>> gw.compact([True, False, True], [10, 11, 12])
    (array([10, 12]),)
    """
    dropped = int(count(to_array("compact", "flags", flags, HALVES)[0], 0))
    return tuple(_compact.run((flags, array, *arrays), (dropped,)))


@primitive("compact", "flags", "an array", also=HALVES)
def _compact(call: Call, dropped: int) -> PlanSpec:
    flags, *arrays = call.inputs
    flags = integers(flags, or_flags=True).require_1d()
    pairs, results = _transfers(flags, arrays, flags.size, flags.size - dropped)
    return PlanSpec(_native.compact, (call.workspace(),), (flags, *pairs), results)


def _transfers(
    first: Operand, arrays: Sequence[Operand], rows: int, new_rows: int
) -> tuple[list[Operand], tuple[Operand, ...]]:
    """Allocates a target for each array. Gives [source, target, ...], and the targets alone."""
    pairs, targets = [], []
    for array in arrays:
        array = array.require_shape((rows, *array.shape[1:])).on_device_of(first)
        targets.append(array.empty((new_rows, *array.shape[1:]), array.dtype))
        if 0 not in array.shape[1:]:
            pairs += [
                array if array.rank == 1 else array.apply(array.backend.contiguous),
                targets[-1],
            ]
    return pairs, tuple(targets)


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
def _fill(call: Call) -> PlanSpec:
    array, value, *listed = call.inputs
    indices = [integers(each).require_1d().on_device_of(array) for each in listed]
    operands = (_target(call), *indices, one_value(value, array))
    return PlanSpec(_native.fill_at if indices else _native.fill, (call.workspace(),), operands, ())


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
def _fill_sequence(call: Call) -> PlanSpec:
    array, *values = call.inputs
    if array.dtype == bool:
        raise array.error("has dtype bool, expected numbers", TypeError)
    operands = (_target(call), *[one_value(value, array) for value in values])
    return PlanSpec(_native.fill_sequence, (call.workspace(),), operands, ())


def _target(call: Call) -> Operand:
    target = call.output(call.inputs[0], max_axes=MAX_VIEW_AXES)
    return target if target.rank <= MAX_VIEW_AXES else target.reshape((target.size,))
