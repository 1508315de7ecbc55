"""Traces a stencil function for a call's arguments, and describes the call's plan."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import _native
from .._runtime import parse
from .._runtime.arrays import FLOAT32, FLOAT64, HALVES, as_dtype, float_type
from .._runtime.axes import Axes
from .._runtime.backends import CPU, Array, DType
from .._runtime.calls import MAX_AXES, Call, Launch, Operand
from .._runtime.dtypes import name_of
from .._runtime.grids import REALS, as_evolving, checked_cap, grid_of
from .tracer import FewerOffsetsError, Field, FieldList, Trace, Tracer

Kinds: TypeAlias = tuple[str | int, ...]
"""For each argument: "field", "number", the length of a list of fields, "rows" for a list of
arrays that is one field, or "traced number", which the kernel reads as a flat field."""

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
    listing: str
    results: int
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
        elif kind == "traced number":
            arguments.append(Tracer(trace, trace.formula.flat_field()))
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
    listing, uses = _native.listing(results), _native.uses_of_fields(results)
    return Traced(trace, listing, len(results), _nesting_of(returned), *uses)


def flattened(value: Any) -> list[Any]:
    if not isinstance(value, (tuple, list, FieldList)):
        return [value]
    return [leaf for item in value[:] for leaf in flattened(item)]


def _nesting_of(value: Any) -> Nesting:
    return (
        tuple(map(_nesting_of, value[:])) if isinstance(value, (tuple, list, FieldList)) else None
    )


def _nested(nesting: Nesting, results: Iterator[Array]) -> Any:
    return next(results) if nesting is None else tuple([_nested(each, results) for each in nesting])


def prepare(
    trace: Callable[[Kinds, Sequence[str], int], Traced],
    settings: tuple[Any, Any, Any],
    call: Call,
    _strides: object,
    axes: Axes,
    dtype: Any,
    use: bool | Loop,
    kinds: Kinds,
    *keywords: str,
) -> Launch:
    """The strides only tell calls apart, since the plan is made for its first arrays' layout."""
    name, (mode, cval, spacing) = call.name, settings
    fields = [_placed(each) for each in call.inputs]
    if fields[0].rank == 0 and "traced number" in kinds and isinstance(use, Loop):
        raise TypeError("iterate: a traced number comes before the arrays, expected it after them")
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
    arithmetic, written = _types(call, traced, None if dtype is None else as_dtype(dtype))
    sides = parse.sides(name, mode, cval, grid.rank, bool(use or call.outputs))
    count, loops = traced.results, isinstance(use, Loop)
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
        arrays = [a.require_shape(lead.shape).reshape(grid.shape) if a.rank else a for a in arrays]
    arrays = arrays + [_kept(lead, each.astype(arithmetic)) for each in traced.trace.profiles]

    if len(call.outputs) not in (0, count):
        raise ValueError(f"{name}: output must be a tuple of {count} arrays")
    if loops:
        unsafe = [fields[:i] + fields[i + 1 :] for i in range(count)]
        likes = [each.but(dtype=written) for each in fields[:count]]
    elif not use:
        if call.outputs and grid.shape == lead.shape:
            shapes = [each.shape for each in call.outputs]
        elif all(each.shape in ((), grid.shape) for each in arrays):
            shapes = [lead.shape] * count
        else:
            given = [each.shape or (1,) for each in arrays]
            shapes = list(map(tuple, _native.result_shapes(traced.listing, given, grid.axes)))
        # Results of different shapes are written one after another.
        is_mixed = any(each != shapes[0] for each in shapes)
        unsafe = [fields if is_mixed else _those(fields, traced.shifted)] * count
        likes = [lead.but(dtype=written, shape=shape) for shape in shapes]
    if use is True:
        results = [lead.empty((), FLOAT64) for _ in range(count)]
    else:
        merged = None if grid.shape == lead.shape else grid.shape
        pairs = zip(likes, unsafe, strict=True)
        results = [call.output(like, others, merged, keeps_order=True) for like, others in pairs]

    options: dict[str, Any] = {
        "formula": traced.listing,
        "arithmetic": arithmetic.name,
        "spacing": parse.per_axis(name, "spacing", spacing, grid.rank, parse.real),
        "axes": grid.axes,
        "lowest_margin": traced.trace.lowest,
        "highest_margin": traced.trace.highest,
        **sides.options,
    }
    if isinstance(use, Loop):
        options["memory_cap"] = checked_cap(use.memory_cap, lead)
        options |= {"flush_subnormals": use.flushes, "step_numbers": use.counting}
    else:
        options["sums"] = use
    may_use_gpu = lead.backend.device != CPU or options.get("memory_cap") is not None
    if may_use_gpu and _native.gpu_count() > 0:
        load_nvrtc()
    nesting = traced.nesting
    return Launch(
        "iterate_stencil" if loops else "stencil",
        options,
        arrays,
        results,
        result=None if nesting is None else lambda found: _nested(nesting, iter(found)),
        waits=loops,
    )


def _placed(field: Operand) -> Operand:
    """PyTorch lets a number stay on the CPU."""
    home: Any = field.call.backend
    is_number = field.rank == 0 and field.backend.library == home.library and home.is_traced
    return field.apply(home.moved_here, backend=home) if is_number else field.placed()


def _those(fields: Sequence[Operand], bits: int) -> list[Operand]:
    return [each for i, each in enumerate(fields) if bits >> i & 1]


def _kept(lead: Operand, values: Array) -> Operand:
    """An array that the prepared call holds, where the lead is."""
    upload = functools.partial(lead.backend.upload, values)
    get = upload if lead.backend.is_traced else functools.cache(upload)
    return lead.but(
        name="cval", get=lambda _: get(), dtype=values.dtype, shape=values.shape, argument=None
    )


def _types(call: Call, traced: Traced, named: DType | None) -> tuple[DType, DType]:
    """The types of the arithmetic and of what the kernel writes. Masks and numbers have no say."""
    for mask in _those(call.inputs, traced.as_mask):
        if mask.dtype.kind not in "biu":
            raise TypeError(
                f"{call.name}: an array of {name_of(mask.dtype)} is used as a condition, "
                "expected a comparison such as u > 0, or a mask of booleans or integers"
            )
    counted = [
        each for each in _those(call.inputs, traced.as_number | ~traced.as_mask) if each.rank
    ]
    counted = counted or call.inputs
    read = {each.dtype for each in counted}
    given = {each.dtype for each in call.outputs} if named is None else {named}
    if not given <= REALS:
        found = name_of(next(iter(given - REALS)))
        raise TypeError(f"{call.name}: output has dtype {found}, expected a real number type")
    wide = {dtype for dtype in given if dtype.itemsize > 2}
    arithmetic = FLOAT32 if named == FLOAT32 else float_type(*read, *wide)
    if not given and len(read) == 1 and read <= HALVES:
        given = read
    narrowed = call.backend.narrowed
    return narrowed(arithmetic), narrowed(given.pop() if len(given) == 1 else arithmetic)


@functools.cache
def load_nvrtc() -> None:
    """pip puts it where the library would not look. If there is none, the library says so."""
    from cuda import pathfinder  # It is slow to import, and most programs never need it.

    with contextlib.suppress(pathfinder.DynamicLibNotFoundError):
        pathfinder.load_nvidia_dynamic_lib("nvrtc")
