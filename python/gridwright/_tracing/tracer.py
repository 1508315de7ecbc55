"""Records what a user's stencil function does, as C++ statements.

The statements are built from this file's templates, numbered variables, integers and hexadecimal
floats alone. No name or other text of the user's enters them.
"""

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .._runtime.arrays import check_plain
from .._runtime.parse import is_beyond_float32

_MAX_OFFSET = {1: 64, 2: 32, 3: 8}  # By the number of axes. A GPU's tile must hold the halo.
_MAX_MULTIPLIED_POWER = 64


class FewerOffsetsError(ValueError):
    """A field is read with fewer offsets than the trace has axes."""

    def __init__(self, message: str, count: int) -> None:
        super().__init__(message)
        self.count = count


class Trace:
    """The distinct statements so far, and the offsets at which each field is read.

    A number beyond float32's range is wide: it stays a double, as does all that is made from it.
    """

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.statements: dict[str, str] = {}
        self.offsets: list[set[tuple[int, ...]]] = []

    def variable(self, expression: str) -> str:
        return self.statements.setdefault(expression, f"v{len(self.statements)}")

    def number(self, value: Any, wide: bool = False) -> str:
        """C++ for a traced value or a Python number, in the fields' type or as a double."""
        kind = "double" if wide else "T"
        if isinstance(value, Tracer):
            code = value.code_in(self)
            return f"{kind}({code})" if value.is_condition or value.is_wide != wide else code
        plain = _constant(value)
        if math.isfinite(plain):
            return f"{kind}({float.hex(plain)})"
        if math.isnan(plain):
            return f"gridwright::detail::not_a_number<{kind}>()"
        return f"{kind}({'' if plain > 0 else '-'}__builtin_huge_val())"

    def condition(self, value: Any) -> str:
        if isinstance(value, Tracer) and value.is_condition:
            return value.code_in(self)
        if isinstance(value, (bool, np.bool_)):
            return "true" if value else "false"
        raise TypeError(
            "stencil: a number is used as a condition, expected a comparison such as u > 0"
        )

    def apply(self, template: str, *operands: Any, is_condition: bool = False) -> "Tracer":
        wide = any(map(_is_wide, operands))
        expression = template.format(*[self.number(each, wide) for each in operands])
        return Tracer(self, self.variable(expression), is_condition, wide and not is_condition)

    def combine(self, template: str, *conditions: Any) -> "Tracer":
        expression = template.format(*map(self.condition, conditions))
        return Tracer(self, self.variable(f"bool({expression})"), True)

    def add(self, left: Any, right: Any) -> "Tracer":
        """A product that is added is fused here, so that every compiler rounds it alike."""
        for product, other in (right, left), (left, right):
            if isinstance(product, Tracer) and product.factors:
                return self.apply("fma({}, {}, {})", *product.factors, other)
        return self.apply("{} + {}", left, right)

    def multiply(self, left: Any, right: Any) -> "Tracer":
        product = self.apply("{} * {}", left, right)
        product.factors = (left, right)
        return product

    def negate(self, value: Any) -> "Tracer":
        if isinstance(value, Tracer) and value.factors:
            return self.multiply(self.negate(value.factors[0]), value.factors[1])
        return self.apply("-{}", value)

    def subtract(self, left: Any, right: Any) -> "Tracer":
        return self.add(left, self.negate(right))

    def power(self, base: Any, exponent: Any) -> "Tracer":
        if not isinstance(exponent, numbers.Real):
            return self.apply("pow({}, {})", base, exponent)
        times = float(exponent)
        if times == 0.5:
            return self.apply("sqrt({})", base)
        if not times.is_integer() or abs(times) > _MAX_MULTIPLIED_POWER:
            return self.apply("pow({}, {})", base, times)
        if times < 0:
            return self.apply("{} / {}", 1, self.power(base, -times))
        if times < 2:
            return self.apply("{}", base if times else 1)
        if times % 2:
            return self.multiply(self.power(base, times - 1), base)
        root = self.power(base, times / 2)
        return self.multiply(root, root)


def _constant(value: Any) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, (numbers.Real, np.bool_)):
        raise TypeError(
            f"stencil: the function uses a {type(value).__name__}, expected numbers and its "
            "own arguments; pass an array as an argument"
        )
    return float(value)


def _is_wide(value: Any) -> bool:
    return value.is_wide if isinstance(value, Tracer) else is_beyond_float32(_constant(value))


def _arithmetic(template: str, is_condition: bool = False) -> Callable[..., "Tracer"]:
    return lambda trace, *operands: trace.apply(template, *operands, is_condition=is_condition)


def _logic(template: str) -> Callable[..., "Tracer"]:
    return lambda trace, *operands: trace.combine(template, *operands)


_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_SAME_NAME = "sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh floor ceil fabs"

# By the names of NumPy's ufuncs, through which Python's operators come too.
_OPERATIONS: dict[str, Callable[..., "Tracer"]] = {
    "add": Trace.add,
    "subtract": Trace.subtract,
    "multiply": Trace.multiply,
    "negative": Trace.negate,
    "power": Trace.power,
    "square": lambda trace, value: trace.multiply(value, value),
    "positive": _arithmetic("{}"),
    "divide": _arithmetic("{} / {}"),
    "absolute": _arithmetic("fabs({})"),
    "minimum": _arithmetic("({0} < {1}) | ({0} != {0}) ? {0} : {1}"),
    "maximum": _arithmetic("({0} > {1}) | ({0} != {0}) ? {0} : {1}"),
    "sign": _arithmetic("{0} != {0} ? {0} : T({0} > 0) - T({0} < 0)"),
    "isnan": _arithmetic("{0} != {0}", is_condition=True),
    "arctan2": _arithmetic("atan2({}, {})"),
    "hypot": _arithmetic("hypot({}, {})"),
    "copysign": _arithmetic("copysign({}, {})"),
    "invert": _logic("!{}"),
    "logical_not": _logic("!{}"),
    **{name: _arithmetic(name + "({})") for name in _SAME_NAME.split()},
    **{f"arc{name}": _arithmetic(f"a{name}({{}})") for name in ("sin", "cos", "tan")},
    **{name: _arithmetic(f"{{}} {sign} {{}}", True) for name, sign in _COMPARISONS.items()},
    **{
        f"{family}_{name}": _logic(f"{{}} {sign} {{}}")
        for family in ("bitwise", "logical")
        for name, sign in (("and", "&"), ("or", "|"), ("xor", "^"))
    },
}


class Tracer(np.lib.mixins.NDArrayOperatorsMixin):
    """A number or a condition that is known only as the stencil runs."""

    def __init__(
        self, trace: Trace, code: str, is_condition: bool = False, is_wide: bool = False
    ) -> None:
        self._trace, self._code = trace, code
        self.is_condition, self.is_wide = is_condition, is_wide
        self.factors: tuple[Any, Any] | None = None

    def code_in(self, trace: Trace) -> str:
        if trace is not self._trace:
            raise ValueError("stencil: the function uses a value that it kept from another call")
        return self._code

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # `total += term` names its own left side as the output, and takes the new value.
        if options.get("out", (self,))[0] is self:
            options.pop("out", None)
        operation = _OPERATIONS.get(ufunc.__name__)
        if operation is None or method != "__call__" or options:
            raise TypeError(f"stencil: this use of numpy.{ufunc.__name__} cannot be traced")
        return operation(self._trace, *operands)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return where(*args)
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


class Field(Tracer):
    """An array around the point being computed. Without offsets it stands for its own centre."""

    def __init__(self, trace: Trace) -> None:
        self._name = f"field{len(trace.offsets)}"
        self._read: set[tuple[int, ...]] = {(0,) * trace.rank}
        trace.offsets.append(self._read)
        super().__init__(trace, trace.variable(f"centre({self._name})"))

    def __getitem__(self, key: int | tuple[int, ...]) -> Tracer:
        trace = self._trace
        offsets = tuple(map(operator.index, key if isinstance(key, tuple) else (key,)))
        if len(offsets) != trace.rank:
            message = f"stencil: a field is read at {offsets}, expected {trace.rank} offsets"
            if 0 < len(offsets) < trace.rank:
                raise FewerOffsetsError(message, len(offsets))
            raise ValueError(message)
        if max(map(abs, offsets)) > _MAX_OFFSET[trace.rank]:
            raise ValueError(
                f"stencil: a field is read at {offsets}, "
                f"expected offsets of at most {_MAX_OFFSET[trace.rank]}"
            )
        if not any(offsets):
            return Tracer(trace, self._code)
        self._read.add(offsets)
        listed = ", ".join(map(int.__repr__, offsets))
        return Tracer(trace, trace.variable(f"{self._name}({listed})"))

    def __iter__(self) -> NoReturn:
        raise TypeError("stencil: a field cannot be iterated over; read it at offsets, as u[0, 1]")

    def index(self, axis: int) -> Tracer:
        """The point's index along an axis, as a number of the fields' type."""
        rank = self._trace.rank
        if not -rank <= operator.index(axis) < rank:
            raise np.exceptions.AxisError(axis, rank, "stencil")
        return Tracer(self._trace, self._trace.variable(f"T(at.{'zyx'[-rank:][axis]})"))


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Chooses between two values in a stencil function. Both are computed.

    >>> @gw.stencil(mode="wrap")
    ... def upwind(u, speed):
    ...     return speed * gw.where(speed > 0, u[0] - u[-1], u[1] - u[0])
    >>> upwind([0, 1, 3], 2.0)
    array([-6.,  2.,  4.])
    """
    traced = [each for each in (condition, if_true, if_false) if isinstance(each, Tracer)]
    if not traced:
        for each in condition, if_true, if_false:
            check_plain("where", "an argument", each)
        return np.where(condition, if_true, if_false)[()]
    trace = traced[0]._trace
    return trace.apply(trace.condition(condition) + " ? {} : {}", if_true, if_false)
