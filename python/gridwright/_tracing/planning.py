"""Traces a stencil function for a call's arguments, and describes the call's plan."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

from .. import _native
from .._runtime import parse
from .._runtime.arrays import FLOAT32, FLOAT64, HALVES, float_type
from .._runtime.axes import Axes
from .._runtime.backends import CPU, Array, DType
from .._runtime.calls import MAX_AXES, Call, Operand, PlanSpec
from .._runtime.dtypes import name_of
from .._runtime.grids import REALS, as_evolving, checked_cap, grid_of, grid_output
from .tracer import FewerOffsetsError, Field, FieldList, Trace, Tracer

Kinds: TypeAlias = tuple[str | int, ...]
"""For each argument: "field", "number", the length of a list of fields, or "rows" for a list of
arrays that is one field."""

Nesting: TypeAlias = tuple[Any, ...] | None
"""None for one result, or else the nesting of each item of a tuple."""


_LIST_AS_ARRAY = (
    "stencil: a list of arrays is used as one array, or has more than "
    f"{_native.most_fields}; compute on its items, or stack them into an array"
)


class Loop(NamedTuple):
    memory_cap: Any
    flushes: bool
    counting: tuple[int, ...]
    """The parameters that are step numbers."""


class Traced(NamedTuple):
    """The last three have a bit for each field."""

    trace: Trace
    results: list[_native.Expression]
    nesting: Nesting
    as_number: int
    as_mask: int
    shifted: int


def trace_function(
    function: Callable[..., Any], kinds: Kinds, keywords: Sequence[str], rank: int
) -> Traced:
    trace = Trace(rank)
    arguments: list[Any] = []
    for place, kind in enumerate(kinds):
        if isinstance(kind, int):
            fields = [Field(trace, trace.formula.field()) for _ in range(kind)]
            arguments.append(FieldList(place, fields))
        elif kind in ("field", "rows"):
            arguments.append(Field(trace, trace.formula.field()))
        else:
            arguments.append(Tracer(trace, trace.formula.parameter()))
    positional = len(arguments) - len(keywords)
    named = dict(zip(keywords, arguments[positional:], strict=True))
    returned = function(*arguments[:positional], **named)
    if isinstance(returned, FieldList):
        returned.refuse()
    values = [] if returned is None else flattened(returned)
    if not 1 <= len(values) <= _native.most_fields:
        raise ValueError(f"stencil: the function must return 1 to {_native.most_fields} values")
    results = [trace.expression(each) for each in values]
    return Traced(trace, results, _nesting_of(returned), *_native.uses_of_fields(results))


def flattened(value: Any) -> list[Any]:
    if not isinstance(value, (tuple, list, FieldList)):
        return [value]
    return [leaf for item in value[:] for leaf in flattened(item)]


def _nesting_of(value: Any) -> Nesting:
    return (
        tuple(map(_nesting_of, value[:])) if isinstance(value, (tuple, list, FieldList)) else None
    )


def _nested(nesting: Nesting, results: Iterator[Operand]) -> Any:
    return next(results) if nesting is None else tuple([_nested(each, results) for each in nesting])


def prepare(
    trace: Callable[[Kinds, Sequence[str], int], Traced],
    settings: tuple[Any, Any, Any],
    call: Call,
    _strides: object,
    axes: Axes,
    dtype: DType | None,
    use: bool | Loop,
    kinds: Kinds,
    *keywords: str,
) -> PlanSpec:
    """The strides only tell calls apart, since the plan is made for its first arrays' layout."""
    name, (mode, cval, spacing) = call.name, settings
    fields = [each.on_device_of(call.inputs[0]) for each in call.inputs]
    if "rows" in kinds and axes is not None:
        raise TypeError(_LIST_AS_ARRAY)
    lead = max(fields, key=lambda each: (each.rank, each.size))
    grid = grid_of(lead, (range(-min(lead.rank, MAX_AXES), 0) or None) if axes is None else axes)
    try:
        traced = trace(kinds, keywords, grid.rank)
    except FewerOffsetsError as fewer:
        if "rows" in kinds:
            raise TypeError(_LIST_AS_ARRAY) from None
        if axes is not None:
            raise
        grid = grid_of(lead, range(-fewer.count, 0))
        traced = trace(kinds, keywords, grid.rank)
    arithmetic, written = _types(call, traced, dtype)
    sides = parse.sides(name, mode, cval, grid.rank, bool(use or call.outputs))
    count, loops = len(traced.results), isinstance(use, Loop)
    if loops and count > len(fields):
        raise ValueError(
            f"iterate: a step has {count} results, expected at most one for each of its "
            f"{len(fields)} arrays"
        )
    for place, each in enumerate(fields[:count] if loops else ()):
        # A staggered field has one cell fewer than the largest, at most.
        if each.rank < lead.rank or any(
            a < b - 1 for a, b in zip(each.shape, lead.shape, strict=True)
        ):
            raise ValueError(
                f"iterate: array {place} has shape {each.shape}, "
                f"expected {lead.shape}, since a result replaces it"
            )
    arrays = [
        as_evolving(each, written) if loops and i < count else each for i, each in enumerate(fields)
    ]
    if grid.shape != lead.shape:
        arrays = [each.require_shape(lead.shape).reshape(grid.shape) for each in arrays]
    arrays = arrays + [_kept(lead, each.astype(arithmetic)) for each in traced.trace.profiles]

    if len(call.outputs) not in (0, count):
        raise ValueError(f"{name}: output must be a tuple of {count} arrays")
    if loops:
        others = [fields[:i] + fields[i + 1 :] for i in range(count)]
        likes = [dataclasses.replace(each, dtype=written) for each in fields[:count]]
        results = list(map(grid_output, likes, others))
    elif use:
        results = [lead.empty((), FLOAT64) for _ in range(count)]
    else:
        if grid.shape != lead.shape:
            shapes = [lead.shape] * count
        elif call.outputs:
            shapes = [each.shape for each in call.outputs]
        else:
            given = [each.shape for each in arrays]
            found = _native.result_shapes(traced.results, given, grid.axes)
            shapes = list(map(tuple, found))
        # Results of different shapes are written one after another.
        unsafe = fields if len(set(shapes)) > 1 else _those(fields, traced.shifted)
        likes = [dataclasses.replace(lead, dtype=written, shape=shape) for shape in shapes]
        results = [grid_output(like, unsafe) for like in likes]

    factory, setting = _native.traced_stencil, cast(object, use)
    size = lead.size * arithmetic.itemsize if traced.trace.may_store else 0
    cap = checked_cap(use.memory_cap, lead) if isinstance(use, Loop) else None
    if isinstance(use, Loop):
        factory, setting = _native.traced_loop, ((cap, use.flushes), use.counting)
        size += sum(each.size for each in results) * written.itemsize
    if lead.backend.device != CPU or (cap is not None and _native.gpu_count() > 0):
        _load_nvrtc()
    steps = parse.per_axis(name, "spacing", spacing, grid.rank, parse.real)
    options = (traced.results, len(arrays), setting, arithmetic != FLOAT32, sides, steps, grid.axes)
    margins = (traced.trace.lowest, traced.trace.highest)
    result = _nested(traced.nesting, iter(results))
    return PlanSpec(factory, options + margins, (*arrays, *results), result, size)


def _those(fields: Sequence[Operand], bits: int) -> list[Operand]:
    return [each for i, each in enumerate(fields) if bits >> i & 1]


def _kept(lead: Operand, values: Array) -> Operand:
    """An array that the prepared call holds, where the lead is."""
    there = lead.backend.upload(values)
    slot = lead.call.add(lambda: there, None)
    return dataclasses.replace(lead, name="cval", slot=slot, dtype=values.dtype, shape=values.shape)


def _types(call: Call, traced: Traced, named: DType | None) -> tuple[DType, DType]:
    """The type of the arithmetic, and the one that the kernel writes. Masks have no say."""
    for mask in _those(call.inputs, traced.as_mask):
        if mask.dtype.kind not in "biu":
            raise TypeError(
                f"{call.name}: an array of {name_of(mask.dtype)} is used as a condition, "
                "expected a comparison such as u > 0, or a mask of booleans or integers"
            )
    counted = _those(call.inputs, traced.as_number | ~traced.as_mask) or call.inputs
    read = {each.dtype for each in counted}
    given = {each.dtype for each in call.outputs} if named is None else {named}
    if not given <= REALS:
        found = name_of(next(iter(given - REALS)))
        raise TypeError(f"{call.name}: output has dtype {found}, expected a real number type")
    wide = {dtype for dtype in given if dtype.itemsize > 2}
    arithmetic = FLOAT32 if named == FLOAT32 else float_type(*read, *wide)
    if not given and len(read) == 1 and read <= HALVES:
        given = read
    return arithmetic, given.pop() if len(given) == 1 else arithmetic


@functools.cache
def _load_nvrtc() -> None:
    """pip puts it where the library would not look. If there is none, the library says so."""
    from cuda import pathfinder  # It is slow to import, and most programs never need it.

    with contextlib.suppress(pathfinder.DynamicLibNotFoundError):
        pathfinder.load_nvidia_dynamic_lib("nvrtc")
