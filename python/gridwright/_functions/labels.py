"""Exact sums by label."""

from typing import Any

import numpy as np

from .._runtime import compiling, parse
from .._runtime.arrays import FLOAT64, FLOATS, HALVES, INDEX
from .._runtime.backends import Array
from .._runtime.calls import MAX_AXES, Call, Launch, Operand
from .._runtime.dispatch import Plan, primitive
from .._runtime.sizes import checked_size, known, needs_size


def sum_by_label(
    labels: Array,
    *fields: Array,
    background: int | None = 0,
    clear_labels: bool = False,
    size: int | None = None,
) -> tuple[Array, Array, Array]:
    """The labels present in ascending order, their counts, and `sums[label, field]`.

    Each sum is exact and rounded once, as `math.fsum`'s is. If all the fields hold integers, so do
    the sums. A field with one more axis in front gives a column for each of its components. Cells
    of the `background` are skipped, and `clear_labels` then sets all labels to it, or else to 0.

    With a `size` the results have so many rows, as they must if the labels are traced. The spare
    rows hold the background, or 0, and counts and sums of 0. More labels raise `OverflowError`.

    >>> present, counts, sums = gw.sum_by_label([7, 0, 7, 7, 2], [1e16, 5, 1, -1e16, 0.5])
    >>> present, counts, sums[:, 0]
    (array([2, 7]), array([1, 3]), array([0.5, 1. ]))
    """
    if size is None and compiling.is_compiling():
        settings = {"background": background, "clear_labels": clear_labels}
        return tuple(compiling.between_graphs(sum_by_label, labels, *fields, **settings))
    if size is None and needs_size(labels, *fields):
        size = len(sum_by_label(known("sum_by_label", "labels", labels), background=background)[0])
    outputs = (labels,) if clear_labels else ()
    found: tuple[Array, Array, Array] = _totals.run((labels, *fields), (background, size), outputs)
    return found


@primitive("sum_by_label", "labels", "a field", also=HALVES)
def _totals(call: Call, background: int | None, size: int | None) -> Launch:
    size = checked_size(call, size)
    if size is not None and call.outputs:
        raise ValueError(f"{call.name}: both size and clear_labels are given, expected one at most")
    launch = _sums(call, "sum_by_label", background, size)
    dtype = call.inputs[0].dtype
    fill = launch.options["background"]
    holds = (
        fill is not None
        and dtype.kind != "b"
        and np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max
    )
    return launch._replace(options={**launch.options, "fill_value": fill if holds else 0})


class SumByLabelPlan(Plan[tuple[Array, Array, Array, Array]]):
    """`sum_by_label` for a time loop: a call does not wait, since its results have a fixed size.

    It gives the number of labels present, and then the three arrays with `most_labels` rows, of
    which only so many are set. A call that meets more labels, or an integer sum that does not fit,
    gives no rows and clears nothing, and `check` then raises `OverflowError`. One table serves
    inputs of every shape.

    >>> plan = gw.SumByLabelPlan(most_labels=8)
    >>> rows, present, counts, sums = plan([3, 3, 1], [1.0, 2.0, 4.0])
    >>> plan.check()
    >>> sums[:rows, 0]
    array([4., 3.])
    """

    most_labels: int
    background: int | None
    clear_labels: bool

    def __init__(
        self, most_labels: int, *, background: int | None = 0, clear_labels: bool = False
    ) -> None:
        def run(labels: Array, *fields: Array) -> Any:
            if not clear_labels and (compiling.is_compiling() or needs_size(labels, *fields)):
                found = sum_by_label(labels, *fields, background=background, size=most_labels)
                return (found[1] > 0).sum(), *found
            outputs = (labels,) if clear_labels else ()
            return _padded.run((labels, *fields), (background, most_labels), outputs)

        super().__init__(run)
        self._fix(most_labels=most_labels, background=background, clear_labels=clear_labels)


@primitive("SumByLabelPlan", "labels", "a field", also=HALVES)
def _padded(call: Call, background: int | None, most: int) -> Launch:
    most = parse.integer(call.name, "most_labels", most, 48)
    if most < 1:
        raise ValueError(f"{call.name}: most_labels is {most}, expected at least 1")
    launch = _sums(call, "sum_by_label_plan", background, most)
    labels, *fields = call.inputs
    kinds = [(each.dtype in FLOATS | HALVES, _columns(each, labels)) for each in fields]
    return launch._replace(
        options={**launch.options, "most_labels": most},
        outputs=[labels.empty((), INDEX), *launch.outputs],
        result=lambda found: tuple(found[:4]),
        sharing_key=(labels.dtype, *[is_real for is_real, count in kinds for _ in range(count)]),
    )


def _columns(field: Operand, labels: Operand) -> int:
    has_components = field.rank > labels.rank and field.shape[1:] == labels.shape
    if not has_components:
        field.require_shape(labels.shape)
    return field.shape[0] if has_components else 1


def _sums(call: Call, operation: str, background: int | None, rows: int | None) -> Launch:
    labels, *fields = call.inputs
    labels = labels.as_integers(or_flags=True)
    columns = sum([_columns(field, labels) for field in fields])
    shape = labels.shape if 1 <= labels.rank <= MAX_AXES else (labels.size,)
    inputs = [
        each.placed().reshape(each.shape[: each.rank - labels.rank] + shape) for each in fields
    ]
    cleared = [call.output(labels, shape=shape)] if call.outputs else []
    if background is not None:
        background = parse.integer(call.name, "background", background, 64)
    are_integers = bool(fields) and not any(field.dtype in FLOATS | HALVES for field in fields)
    dtypes = (labels.dtype, INDEX, INDEX if are_integers else FLOAT64)
    sized = [] if rows is None else map(labels.empty, [(rows,), (rows,), (rows, columns)], dtypes)
    return Launch(
        operation,
        {"background": background, "clear_labels": bool(cleared)},
        inputs if cleared else [labels.reshape(shape), *inputs],
        [*sized, *cleared],
        result=lambda found: tuple(found[-3:]),
        found=dtypes if rows is None else (),
        waits=True,
    )
