"""Exact sums by label."""

import operator
from typing import Any

from .. import _native
from .._runtime import parse
from .._runtime.arrays import FLOAT64, FLOATS, HALVES, INDEX
from .._runtime.backends import Array, DType
from .._runtime.calls import MAX_AXES, Call, DynamicResult, Operand, PlanSpec
from .._runtime.dispatch import Plan, primitive
from .._runtime.host_inputs import integers


def sum_by_label(
    labels: Array, *fields: Array, background: int | None = 0, clear_labels: bool = False
) -> tuple[Array, Array, Array]:
    """The labels present in ascending order, their counts, and `sums[label, field]`.

    Each sum is exact and rounded once, as `math.fsum`'s is. If all the fields hold integers, so do
    the sums. A field with one more axis in front gives a column for each of its components. Cells
    of the `background` are skipped, and `clear_labels` then sets all labels to it, or else to 0.

    >>> present, counts, sums = gw.sum_by_label([7, 0, 7, 7, 2], [1e16, 5, 1, -1e16, 0.5])
    >>> present, counts, sums[:, 0]
    (array([2, 7]), array([1, 3]), array([0.5, 1. ]))
    """
    outputs = (labels,) if clear_labels else ()
    found: tuple[Array, Array, Array] = _totals.run((labels, *fields), (background,), outputs)
    return found


@primitive("sum_by_label", "labels", "a field", also=HALVES)
def _totals(call: Call, background: int | None) -> PlanSpec:
    operands, dtype, options = _columns(call, background)
    labels = operands[0]
    found = DynamicResult(labels.backend, (labels.dtype, INDEX, dtype))
    return PlanSpec(_native.sum_by_label, options, operands, found)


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
            outputs = (labels,) if clear_labels else ()
            return _padded.run((labels, *fields), (background, most_labels), outputs)

        super().__init__(run)
        self._fix(most_labels=most_labels, background=background, clear_labels=clear_labels)


@primitive("SumByLabelPlan", "labels", "a field", also=HALVES)
def _padded(call: Call, background: int | None, most: int) -> PlanSpec:
    operands, dtype, options = _columns(call, background)
    labels, most = operands[0], parse.integer(call.name, "most_labels", most, 48)
    if most < 1:
        raise ValueError(f"{call.name}: most_labels is {most}, expected at least 1")
    results = (
        labels.empty((), INDEX),
        labels.empty((most,), labels.dtype),
        labels.empty((most,), INDEX),
        labels.empty((most, len(operands) - 1), dtype),
    )
    size = most * (600 * (len(operands) - 1) + 100)
    types = (labels.dtype, *[column.dtype in FLOATS | HALVES for column in operands[1:]])
    return PlanSpec(
        _native.label_plan, (*options, most), (*operands, *results), results, size, types
    )


def _columns(call: Call, background: int | None) -> tuple[list[Operand], DType, tuple[Any, ...]]:
    """The labels and each column, the sums' dtype, and the kernel's options."""
    labels, *fields = call.inputs
    labels = integers(labels, or_flags=True)
    operands = [call.output(labels) if call.outputs else labels]
    for field in fields:
        field = field.on_device_of(labels)
        if field.shape[1:] == labels.shape and field.rank > labels.rank:
            parts = map(operator.itemgetter, range(field.shape[0]))
            operands += [field.apply(part, shape=labels.shape) for part in parts]
        else:
            operands.append(field.require_shape(labels.shape))
    if not 1 <= labels.rank <= MAX_AXES:
        operands = [each.reshape((labels.size,)) for each in operands]
    are_integers = bool(fields) and not any(field.dtype in FLOATS | HALVES for field in fields)
    if background is not None:
        background = parse.integer(call.name, "background", background, 64)
    options = (len(operands) - 1, are_integers, background, bool(call.outputs))
    return operands, INDEX if are_integers else FLOAT64, options
