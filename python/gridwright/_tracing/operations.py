"""What a stencil function can do beyond NumPy's own functions."""

import inspect
import keyword
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native
from .._runtime import parse
from .._runtime.arrays import check_plain, host_values
from .._runtime.parse import Mode, Periodic
from .._runtime.settings import FixedSettings
from .tracer import Field, FieldList, Trace, Tracer, constant, trace_of


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Chooses between two values in a stencil function. Both are computed.

    The condition is a comparison, or a mask: an array of booleans or integers.

    >>> @gw.stencil(periodic=True)
    ... def upwind(u, speed):
    ...     return speed * gw.where(speed > 0, u[0] - u[-1], u[1] - u[0])
    >>> upwind([0, 1, 3], 2.0)
    array([-6.,  2.,  4.])
    """
    if trace := trace_of((condition, if_true, if_false)):
        return trace.call("where", condition, if_true, if_false)
    for each in condition, if_true, if_false:
        check_plain("where", "an argument", each)
    return np.where(condition, if_true, if_false)[()]


def erf(x: Any) -> Any:
    """The error function, which NumPy lacks, in a stencil function. SciPy's works there too.

    >>> gw.stencil(gw.erf)([0, 10])
    array([0., 1.])
    """
    if trace := trace_of((x,)):
        return trace.call("erf", x)
    check_plain("erf", "x", x)
    return np.vectorize(math.erf, [float])(x)[()]


def with_boundary(
    value: Any,
    mode: Mode = "reflect",
    cval: Any = 0.0,
    *,
    periodic: Periodic = False,
    spacing: float | Sequence[float] | None = None,
    like: Any = None,
) -> Any:
    """In a stencil function, a field or an expression whose own values these walls extend.

    `periodic`, `mode` and `cval` are `correlate`'s, in lists or tuples. A wall's value may also be
    a parameter, an array over that face, or any expression, which is taken at the cells that touch
    the wall. `spacing` is the stencil's by default. On a staggered grid, `like` may name the field
    whose shape the expression has. A list gives a list.

    >>> @gw.stencil
    ... def heat(u, left):
    ...     u = gw.with_boundary(u, [("value", "reflect")], [(left, 0)])
    ...     return u + 0.25 * (u[-1] - 2 * u + u[1])
    >>> heat([0, 0, 0], 4.0)
    array([2., 0., 0.])
    """
    name = "with_boundary"
    mode = parse.with_periodic(name, mode, periodic, "reflect")
    if isinstance(value, (list, tuple, FieldList)):
        return [with_boundary(each, mode, cval, spacing=spacing, like=like) for each in value[:]]
    trace = _trace_for(name, value, like)
    for option in mode, cval:
        if isinstance(option, (list, tuple)):
            trace.check_axes(len(option), f"{name} is given {len(option)} items", "items")
    amounts = [_as_amount(trace, each) for each in _each_side(cval, trace.rank)]
    numbers = [0.0 if isinstance(each, Tracer) else each for each in amounts]
    pairs = list(zip(numbers[::2], numbers[1::2], strict=True))
    sides = parse.sides(name, mode, pairs, trace.rank, has_output=True)
    values = [
        (side // 2, side % 2 == 1, trace.expression(amount))
        for side, amount in enumerate(amounts)
        if isinstance(amount, Tracer) and sides.modes[side] in parse.WITH_AMOUNT
    ]
    steps = (
        () if spacing is None else parse.per_axis(name, "spacing", spacing, trace.rank, parse.real)
    )
    model = None if like is None else trace.expression(like)
    inside, modes = trace.expression(value), " ".join(sides.modes)
    bounded = _native.with_boundary(inside, modes, sides.amounts, values, model, steps)
    return (Field if isinstance(value, Field) else Tracer)(trace, bounded)


def _each_side(cval: Any, rank: int) -> list[Any]:
    def items(value: Any, count: int) -> Sequence[Any]:
        if isinstance(value, (list, tuple)):
            return parse.broadcast("with_boundary", "cval", value, count)
        if getattr(value, "shape", None) in ((count,), (count, 2)):
            raise ValueError(
                f"with_boundary: cval has an array of shape {tuple(value.shape)}, which could be "
                f"one face's values or {count} items; use a list for items, or a pair of faces"
            )
        return [value] * count

    return [side for axis in items(cval, rank) for side in items(axis, 2)]


def _as_amount(trace: Trace, amount: Any) -> Any:
    if parse.is_scalar(amount):
        return amount
    trace.profiles.append(host_values("with_boundary", "cval", amount).copy())
    return Field(trace, trace.formula.field())


def _trace_for(name: str, *values: Any) -> Trace:
    if trace := trace_of(values):
        return trace
    raise TypeError(
        f"{name}: it is given a {type(values[0]).__name__}, "
        "expected a value that a stencil function has made of its arguments"
    )


def differentiate(value: Any, variable: Any) -> Any:
    """In a stencil function, the partial derivative with respect to one of its arguments.

    The variable is a parameter, or a field at one offset.

    >>> gw.stencil(lambda c: gw.differentiate(c**2 * c[1], c))([1, 2, 3])
    array([ 4., 12., 18.])
    """
    trace = _trace_for("differentiate", variable)
    return Tracer(trace, _native.differentiate(trace.expression(value), trace.expression(variable)))


class Formula(FixedSettings):
    """A function of the `names`, given as text, to make a stencil of or to call in one.

    It is written as in Python, with `^` for `**` too, and may use `pi` and NumPy's functions by
    their bare names. The text is parsed and never run. A mistake raises ValueError, with its
    position.

    >>> step = gw.Formula("u + rate * (u[-1] - 2*u + u[1])", "u", "rate")
    >>> gw.stencil(step, periodic=True)([0, 8, 0, 0], rate=0.25)
    array([2., 4., 2., 0.])
    >>> gw.Formula("x^2 if x > 0 else 0", "x")(3)
    9.0
    """

    text: str
    names: tuple[str, ...]

    def __init__(self, text: str, *names: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"Formula: text is a {type(text).__name__}, expected a str")
        for name in names:
            if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
                raise ValueError(f"Formula: a name is {name!r}, expected one that Python allows")
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
        self._fix(text=text, names=names)
        trial = _native.Formula(0)
        trial.parse(text, dict.fromkeys(names, trial.field()))
        self._rank = trial.rank()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = self.__signature__.bind(*args, **kwargs).arguments
        trace = trace_of(given.values())
        if trace is None:
            numbers = {name: constant(value) for name, value in given.items()}
            return _native.Formula(0).parse(self.text, numbers).value()
        if self._rank:
            trace.check_axes(self._rank, f"the text has shifts of {self._rank} offsets", "offsets")
        names = {name: trace.expression(value) for name, value in given.items()}
        return Tracer(trace, trace.formula.parse(self.text, names))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text, *self.names)
