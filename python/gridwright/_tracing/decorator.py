"""A user's Python function as a stencil."""

import dataclasses
import fractions
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from .. import _native
from .._runtime import parse
from .._runtime.arrays import CONVERTERS, FLOAT32, HALVES, float_type
from .._runtime.axes import Axes
from .._runtime.backends import CPU, Array, DType
from .._runtime.calls import MAX_AXES, Call, PlanSpec
from .._runtime.dispatch import Primitive
from .._runtime.dtypes import name_of
from .._runtime.grids import REALS, Grid, grid_of, grid_output, split_output
from .._runtime.parse import FLOAT32_MAX, FLOAT32_TINY, Amount, Mode, is_beyond_float32
from .._runtime.settings import FixedSettings
from .source import Source
from .tracer import FewerOffsetsError, Field, Trace, Tracer

_MAX_FIELDS = 8
_NUMBERS = (float, int, np.floating, np.integer, np.bool_, fractions.Fraction)


class Stencil(FixedSettings):
    """What `stencil` makes of a function. Call it with the function's arguments, and perhaps with
    `output`: a dtype, an array, or a tuple of arrays if the function returns one. It also takes
    `axes`, unless the function does."""

    mode: Mode
    cval: Amount
    spacing: float | Sequence[float]
    axes: Axes

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        mode: Mode = "reflect",
        cval: Amount = 0.0,
        spacing: float | Sequence[float] = 1.0,
        axes: Axes = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        parameters = inspect.signature(function).parameters
        self._takes_axes = "axes" not in parameters and all(
            each.kind is not each.VAR_KEYWORD for each in parameters.values()
        )
        if "output" in parameters:
            raise ValueError("stencil: the function has a parameter named output, which is taken")
        trace = functools.cache(functools.partial(_trace, function))
        self._fix(mode=mode, cval=cval, spacing=spacing, axes=axes)
        prepare = functools.partial(_prepare, trace, self.mode, self.cval, self.spacing)
        self._primitive = Primitive(
            "stencil", prepare, "the first field", "a later field", also=HALVES
        )

    def __call__(self, *args: Array, output: Array = None, **kwargs: Array) -> Any:
        axes = kwargs.pop("axes", self.axes) if kwargs and self._takes_axes else self.axes
        fields: tuple[Array, ...] = ()
        parameters, kinds = [], ""
        split: tuple[float, ...] = ()
        for value in (*args, *kwargs.values()) if kwargs else args:
            if isinstance(value, _NUMBERS):
                number = float(value)
            elif getattr(value, "ndim", None) == 0 or isinstance(value, complex):
                number = parse.real("stencil", "a parameter", value)
            else:
                fields += (value,)
                kinds += "f"
                continue
            parameters.append(number)
            if FLOAT32_TINY <= abs(number) <= FLOAT32_MAX or not is_beyond_float32(number):
                kinds += "n"
            else:
                kinds += "w"
                split += math.frexp(number)
        parameters += split
        if not 1 <= len(fields) <= _MAX_FIELDS:
            raise ValueError(
                f"stencil: {len(fields)} arguments are arrays, expected 1 to {_MAX_FIELDS}"
            )
        dtype, outputs = (None, output) if type(output) is tuple else split_output(output)
        options = (_strides_of(fields[0]), axes, dtype, kinds, *kwargs)
        return self._primitive.run(fields, options, outputs, parameters)


def _strides_of(field: Array) -> Sequence[int] | None:
    """None for C order, and for what is no array: the call will refuse that by name."""
    try:
        array, (backend, _, _) = CONVERTERS[type(field)](field)
    except (TypeError, ValueError):
        return None
    return backend.strides_unless_c_order(array)


def _contiguous_axis(grid: Grid, strides: Sequence[int] | None) -> int:
    """Which of the kernel's three axes lies along memory."""
    if strides is None or len(strides) != len(grid.shape):
        strides = range(len(grid.shape), 0, -1)
    steps = [abs(strides[axis]) * (grid.shape[axis] > 1) or math.inf for axis in grid.axes]
    fastest = min(reversed(range(grid.rank)), key=steps.__getitem__)
    return 2 if fastest == grid.rank - 1 else fastest


def _prepare(
    trace: Callable[..., tuple[Source, bool]],
    mode: Mode,
    cval: Amount,
    spacing: Any,
    call: Call,
    strides: Sequence[int] | None,
    axes: Axes,
    dtype: DType | None,
    kinds: str,
    *keywords: str,
) -> PlanSpec:
    from . import compiler  # Its imports are slow, and most programs never need them.

    name, (first, *later) = call.name, call.inputs
    last_axes = range(-min(first.rank, MAX_AXES), 0) or None
    grid = grid_of(first, last_axes if axes is None else axes)
    fields = [first, *[each.require_shape(first.shape).on_device_of(first) for each in later]]
    arithmetic, written = _types(call, dtype)
    if arithmetic != FLOAT32:
        kinds = kinds.replace("w", "n")
    try:
        source, returns_tuple = trace(kinds, keywords, grid.rank, arithmetic)
    except FewerOffsetsError as fewer:
        if axes is not None:
            raise
        grid = grid_of(first, range(-fewer.count, 0))
        source, returns_tuple = trace(kinds, keywords, grid.rank, arithmetic)
    sides = parse.sides(name, mode, cval, grid.rank, bool(call.outputs))
    spacing = parse.per_axis(name, "spacing", spacing, grid.rank, parse.real)
    if len(call.outputs) not in (0, source.outputs):
        raise ValueError(f"{name}: output must be a tuple of {source.outputs} arrays")
    shifted = [each for each, single in zip(fields, source.pointwise, strict=True) if not single]
    like = dataclasses.replace(first, dtype=written)
    results = tuple(grid_output(like, shifted) for _ in range(source.outputs))
    swapped = _contiguous_axis(grid, strides)
    if first.backend.device == CPU:
        code = compiler.cpu_code(source.for_cpu(swapped))
    else:
        stored = [each.dtype for each in fields]
        code = compiler.gpu_code(*source.for_gpu(swapped, stored, written), first.backend.device)
    in_double = arithmetic != FLOAT32
    options = (code, in_double, source.reach, source.pointwise, sides, spacing, grid.axes, swapped)
    result = results if returns_tuple else results[0]
    arrays = [each.reshape(grid.shape) for each in fields]
    return PlanSpec(_native.traced_stencil, options, (*arrays, *results), result)


def _types(call: Call, named: DType | None) -> tuple[DType, DType]:
    """The type of the arithmetic, and the one that the kernel writes."""
    read = {each.dtype for each in call.inputs}
    given = {each.dtype for each in call.outputs} if named is None else {named}
    if not given <= REALS:
        found = name_of(next(iter(given - REALS)))
        raise TypeError(f"{call.name}: output has dtype {found}, expected a real number type")
    wide = {dtype for dtype in given if dtype.itemsize > 2}
    arithmetic = FLOAT32 if named == FLOAT32 else float_type(*read, *wide)
    if not given and len(read) == 1 and read <= HALVES:
        given = read
    return arithmetic, given.pop() if len(given) == 1 else arithmetic


def _trace(
    function: Callable[..., Any], kinds: str, keywords: Sequence[str], rank: int, dtype: DType
) -> tuple[Source, bool]:
    """Runs the function on tracers. Gives its C++, and whether it returns a tuple.

    `kinds` has a letter for each argument: f for a field, n for a number, and w for a wide number,
    which is beyond float32's range. Parameters reach the kernel in the fields' type, so a wide one
    travels as a mantissa and an exponent, after all the numbers.
    """
    trace = Trace(rank)
    count = len(kinds) - kinds.count("f")
    arguments: list[Tracer] = []
    for i, kind in enumerate(kinds):
        if kind == "f":
            arguments.append(Field(trace))
        elif kind == "n":
            arguments.append(Tracer(trace, f"parameters[{i - kinds[:i].count('f')}]"))
        else:
            code = f"ldexp(double(parameters[{count}]), int(parameters[{count + 1}]))"
            arguments.append(Tracer(trace, trace.variable(code), is_wide=True))
            count += 2
    positional = len(arguments) - len(keywords)
    named = dict(zip(keywords, arguments[positional:], strict=True))
    returned = function(*arguments[:positional], **named)
    returns_tuple = isinstance(returned, (tuple, list))
    results = returned if returns_tuple else [returned]
    if returned is None or not 1 <= len(results) <= _MAX_FIELDS:
        raise ValueError(f"stencil: the function must return 1 to {_MAX_FIELDS} values")
    codes = [trace.number(each) for each in results]
    type_name = "float" if dtype == FLOAT32 else "double"
    return Source(trace, codes, count, type_name), returns_tuple


@overload
def stencil(
    function: Callable[..., Any],
    *,
    mode: Mode = ...,
    cval: Amount = ...,
    spacing: float | Sequence[float] = ...,
    axes: Axes = ...,
) -> Stencil: ...
@overload
def stencil(
    *,
    mode: Mode = ...,
    cval: Amount = ...,
    spacing: float | Sequence[float] = ...,
    axes: Axes = ...,
) -> Callable[[Callable[..., Any]], Stencil]: ...
def stencil(
    function: Callable[..., Any] | None = None,
    *,
    mode: Mode = "reflect",
    cval: Amount = 0.0,
    spacing: float | Sequence[float] = 1.0,
    axes: Axes = None,
) -> Stencil | Callable[[Callable[..., Any]], Stencil]:
    """Compiles a function of shifted fields and numbers into the library's stencil kernel.

    An array argument arrives as a field: `u[0, 1]` is its value one step along the last axis, `u`
    alone is its value here, and `u.index(axis)` is where here is. A number arrives as a parameter,
    which can change from call to call without compiling again. The function may use arithmetic,
    comparisons, `where` and NumPy's elementary functions, and may return a tuple. It is traced at
    the first call, so anything else that it reads is fixed. The options are `correlate`'s.
    Offsets count the arrays' last axes, or those that `axes` lists. Any others are a batch.

    >>> @gw.stencil(mode="wrap")
    ... def diffuse(u, rate):
    ...     return u + rate * (u[-1] - 2 * u + u[1])
    >>> diffuse([0, 8, 0, 0], 0.25)
    array([2., 4., 2., 0.])
    """
    make = functools.partial(Stencil, mode=mode, cval=cval, spacing=spacing, axes=axes)
    return make if function is None else make(function)
