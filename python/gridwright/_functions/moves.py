"""Moves the rows of several arrays at once, and fills arrays."""

from collections.abc import Sequence

from .. import _native
from .._runtime.arrays import take
from .._runtime.backends import Array
from .._runtime.calls import MOST_AXES, Call, Operand, Recipe
from .._runtime.dispatch import routine
from .._runtime.host_inputs import integers, one_value
from .reductions import count


def sort_by_key(keys: Array, *arrays: Array) -> tuple[Array, ...]:
    """The keys in stable, ascending order, and then each array with its rows in that order.

    >>> gw.sort_by_key([2, 1], [[20, 21], [10, 11]])
    (array([1, 2]), array([[10, 11],
           [20, 21]]))
    """
    return tuple(_sort_by_key.run((keys, *arrays)))


@routine("sort_by_key", "keys", "an array")
def _sort_by_key(call: Call) -> Recipe:
    keys, *arrays = call.inputs
    ordered = keys.as_line().empty(keys.shape, keys.dtype)
    pairs, results = _transfers(keys, arrays, keys.size, keys.size)
    operands = (keys, ordered, *pairs)
    return Recipe(_native.sort_by_key, (call.workspace(),), operands, (ordered, *results))


def gather(indices: Array, array: Array, *arrays: Array) -> tuple[Array, ...]:
    """`array[indices]` for each array. A negative index is an error, as is one past the end.

    >>> gw.gather([2, 0], [10, 11, 12], [0.5, 1.5, 2.5])
    (array([12, 10]), array([2.5, 0.5]))
    """
    return tuple(_gather.run((array, indices, *arrays)))


@routine("gather", "an array", "indices", "an array")
def _gather(call: Call) -> Recipe:
    first, indices, *others = call.inputs
    indices = integers(indices).as_line().beside(first)
    pairs, results = _transfers(first, [first, *others], (*first.shape, 1)[0], indices.size)
    return Recipe(_native.gather, (call.workspace(),), (indices, *pairs), results)


def compact(flags: Array, array: Array, *arrays: Array) -> tuple[Array, ...]:
    """Each array's rows whose flag is not zero, in order. It waits, to learn their number.

    >>> gw.compact([True, False, True], [10, 11, 12])
    (array([10, 12]),)
    """
    dropped = int(count(take("compact", "flags", flags)[0], 0))
    return tuple(_compact.run((flags, array, *arrays), (dropped,)))


@routine("compact", "flags", "an array")
def _compact(call: Call, dropped: int) -> Recipe:
    flags, *arrays = call.inputs
    flags = integers(flags, or_flags=True).as_line()
    pairs, results = _transfers(flags, arrays, flags.size, flags.size - dropped)
    return Recipe(_native.compact, (call.workspace(),), (flags, *pairs), results)


def _transfers(
    first: Operand, arrays: Sequence[Operand], rows: int, new_rows: int
) -> tuple[list[Operand], tuple[Operand, ...]]:
    """Each source and its target in turn, and the targets alone."""
    pairs, targets = [], []
    for array in arrays:
        array = array.shaped((rows, *array.shape[1:])).beside(first)
        targets.append(array.empty((new_rows, *array.shape[1:]), array.dtype))
        if 0 not in array.shape[1:]:
            pairs += [array if array.rank == 1 else array.then(array.place.packed), targets[-1]]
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


@routine("fill", "a", "value", "indices")
def _fill(call: Call) -> Recipe:
    array, value, *listed = call.inputs
    indices = [integers(each).as_line().beside(array) for each in listed]
    operands = (_target(call), *indices, one_value(value, array))
    return Recipe(_native.fill_at if indices else _native.fill, (call.workspace(),), operands, ())


def fill_sequence(a: Array, start: float = 0, step: float = 1) -> None:
    """Sets an array's elements, in C order, to start, start + step, and so on.

    >>> a = np.empty(3)
    >>> gw.fill_sequence(a, 1, 0.5)
    >>> a
    array([1. , 1.5, 2. ])
    """
    _fill_sequence.run((a, start, step), (), (a,))


@routine("fill_sequence", "a", "start", "step")
def _fill_sequence(call: Call) -> Recipe:
    array, *values = call.inputs
    if array.dtype == bool:
        raise array.refusal("has dtype bool, expected numbers", TypeError)
    operands = (_target(call), *[one_value(value, array) for value in values])
    return Recipe(_native.fill_sequence, (call.workspace(),), operands, ())


def _target(call: Call) -> Operand:
    target = call.output(call.inputs[0])
    return target if target.rank <= MOST_AXES else target.reshape((target.size,))
