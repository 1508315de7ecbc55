"""The values that a user's function runs on. Each operation on them adds to an expression graph."""

import numbers
import operator
from collections.abc import Iterable
from types import EllipsisType, NoneType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .. import _native


class FewerOffsetsError(ValueError):
    """A shift has fewer offsets than the trace has axes."""

    def __init__(self, message: str, count: int) -> None:
        super().__init__(message)
        self.count = count


class OneArrayError(TypeError):
    """A list of arrays is used as the one array that NumPy would make of it."""

    def __init__(self, argument: int) -> None:
        super().__init__("stencil: a list of arrays is used as one array")
        self.argument = argument


class Trace:
    """One run of a function on tracers."""

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.formula = _native.Formula(rank)
        self.profiles: list[NDArray[Any]] = []
        """The walls' arrays that the function holds itself. They are the formula's last fields."""
        self.lowest, self.highest = [0] * rank, [0] * rank
        """Of the offsets at which fields are read, whether or not the results use them."""

    def expression(self, value: Any) -> _native.Expression:
        if not isinstance(value, Tracer):
            return constant(value)
        if value.trace is not self:
            raise ValueError("stencil: the function uses a value that it kept from another call")
        return value.expression

    def call(self, function: str, *operands: Any) -> "Tracer":
        return Tracer(self, _native.call(function, [self.expression(each) for each in operands]))

    def check_axes(self, count: int, found: str, unit: str) -> None:
        """For something that has an item for each of the grid's axes."""
        if count != self.rank:
            message = (
                f"stencil: {found}, expected {self.rank} {unit}: one for each of the grid's axes, "
                "which all shifts and walls must agree on"
            )
            raise (
                FewerOffsetsError(message, count) if 0 < count < self.rank else ValueError(message)
            )


def constant(value: Any) -> _native.Expression:
    if isinstance(value, FieldList):
        value.refuse()
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, (bool, np.bool_)):
        return _native.truth(bool(value))
    if not isinstance(value, numbers.Real):
        raise TypeError(
            f"stencil: the function uses a {type(value).__name__}, expected numbers and its "
            "own arguments; pass an array as an argument"
        )
    return _native.constant(float(value))


def trace_of(values: Iterable[Any]) -> Trace | None:
    """That of the first tracer among the values."""
    for value in values:
        if isinstance(value, FieldList):
            value.refuse()
        if isinstance(value, Tracer):
            return value.trace
    return None


class Tracer(np.lib.mixins.NDArrayOperatorsMixin):
    """A number or a condition that is known only as the stencil runs."""

    def __init__(self, trace: Trace, expression: _native.Expression) -> None:
        self.trace, self.expression = trace, expression

    def __getitem__(self, key: int | tuple[int, ...]) -> "Tracer":
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(each, slice | NoneType | EllipsisType) for each in items):
            raise TypeError(
                "stencil: a field is sliced, expected integer offsets from one cell, as in u[0, 1]"
            )
        offsets = tuple(map(operator.index, items))
        self.trace.check_axes(len(offsets), f"a field is read at {offsets}", "offsets")
        if isinstance(self, Field):
            self.trace.lowest = list(map(min, self.trace.lowest, offsets))
            self.trace.highest = list(map(max, self.trace.highest, offsets))
        # The graph has the real limit, and C++ has room for this one.
        limited = [min(max(each, -(2**30)), 2**30) for each in offsets]
        return Tracer(self.trace, self.expression.shifted(limited))

    def index(self, axis: int) -> "Tracer":
        """The point's index along an axis, as a number of the fields' type."""
        rank = self.trace.rank
        if not -rank <= operator.index(axis) < rank:
            raise np.exceptions.AxisError(axis, rank, "stencil")
        return Tracer(self.trace, self.trace.formula.index(axis % rank))

    def clip(self, min: Any = None, max: Any = None) -> "Tracer":
        above = self if min is None else self.trace.call("maximum", self, min)
        return above if max is None else self.trace.call("minimum", above, max)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # `total += term` names its own left side as the output, and takes the new value.
        if options.get("out", (self,))[0] is self:
            options.pop("out", None)
        if not _native.has_function(ufunc.__name__) or method != "__call__" or options:
            raise TypeError(f"stencil: this use of numpy.{ufunc.__name__} cannot be traced")
        return self.trace.call(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return self.trace.call("where", *args)
        if function is np.clip and len(args) < 4 and "out" not in kwargs:
            limits = {name.removeprefix("a_"): value for name, value in kwargs.items()}
            return Tracer(self.trace, self.trace.expression(args[0])).clip(*args[1:], **limits)
        raise TypeError(f"stencil: numpy.{function.__name__} cannot be traced")

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "stencil: Python cannot branch on a value of the grid or a parameter, as `if`, `and`, "
            "`or`, `min` and `max` do; use gridwright.where(condition, a, b), with & and |"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "stencil: the value is not known yet; use numpy.exp for math.exp, and so on"
        )

    def __index__(self) -> NoReturn:
        raise TypeError("stencil: an offset or a count must be a constant, not an argument")

    def __iter__(self) -> NoReturn:
        raise TypeError("stencil: a field cannot be iterated over; read it at offsets, as u[0, 1]")


class Field(Tracer):
    """An array around the point being computed. Without offsets it stands for its own centre."""


class FieldList(np.lib.mixins.NDArrayOperatorsMixin):
    """The fields of an argument that is a list of arrays.

    Such a list may also stand for the array of which they are the rows. Only its use tells.
    """

    def __init__(self, argument: int, fields: list[Field]) -> None:
        self._argument, self._fields = argument, fields

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, key: Any) -> Any:
        return self.refuse() if isinstance(key, tuple) else self._fields[key]

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise OneArrayError(self._argument)

    index = __array_ufunc__ = __array_function__ = refuse
