"""Describes a call from its arrays' shapes and dtypes alone.

A primitive's `prepare` function sees operands, which stand for arrays but hold no values. Each
knows how to get its array from a call's arguments, so a cast or a reshape is only noted here. It
happens at every call, in the arrays' own library, which can trace and differentiate it.
"""

import dataclasses
import math
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from .arrays import COMPLEXES, FLOATS, INDEX, ArraySpec, complex_type, float_type, listed
from .backends import CPU, UNCOMMITTED, Array, Backend, DType, Shape
from .dtypes import name_of

MAX_AXES = 3
"""The most axes of a grid."""
MAX_VIEW_AXES = 16
"""The most axes of an array that a kernel takes as it is."""


@dataclasses.dataclass(frozen=True)
class Operand:
    call: "Call"
    name: str
    get: Callable[[list[Array]], Array]
    backend: Backend
    dtype: DType
    shape: Shape
    argument: int | None = None
    """Which of the caller's arrays it is, or as an output is copied to."""
    result_shape: Shape | None = None
    """That in which an output is returned, if the kernel sees another."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def error(self, fault: str, kind: type[Exception] = ValueError) -> Exception:
        return kind(f"{self.call.name}: {self.name} {fault}")

    def but(self, **changes: Any) -> "Operand":
        return dataclasses.replace(self, **changes)

    def apply(self, step: Callable[[Array], Array], **changes: Any) -> "Operand":
        """`step(array)`. `changes` says how the result's backend, dtype or shape differ."""
        get = self.get
        return self.but(get=lambda arrays: step(get(arrays)), argument=None, **changes)

    def empty(self, shape: Shape, dtype: DType, result_shape: Shape | None = None) -> "Operand":
        """A new array of the same library, on the same device."""
        allocate = self.backend.allocator(shape, dtype)
        new = self.but(name="the result", get=lambda _: allocate(), argument=None)
        return new.but(shape=shape, dtype=dtype, result_shape=result_shape)

    def empty_like(
        self, dtype: DType, shape: Shape | None = None, axes: Sequence[int | None] | None = None
    ) -> "Operand":
        """As `empty`, with its axes in this array's order in memory. JAX has only C order.

        The shape is this array's, unless one is given. If that has another rank, `axes` says which
        of this array's axes each of its own stands for. None is a new axis, the slowest.
        """
        shape = self.shape if shape is None else shape
        if self.call.backend.is_traced or sum(extent > 1 for extent in shape) < 2:
            return self.empty(shape, dtype)
        step = self.backend.allocator_like(shape, dtype, axes or range(self.rank))
        return self.apply(step, name="the result", dtype=dtype, shape=shape)

    def copy(self, dtype: DType, keeps_order: bool = False) -> "Operand":
        """In C order, unless it `keeps_order` of the axes in memory."""
        backend = self.backend
        return self.apply(lambda array: backend.copy(array, dtype, keeps_order), dtype=dtype)

    def as_type(self, dtype: DType) -> "Operand":
        dtype = self.call.backend.narrowed(dtype)
        return self if dtype == self.dtype else self.copy(dtype, keeps_order=True)

    def as_float(self, *others: "Operand") -> "Operand":
        """In the `float_type` of it, the others and the call's outputs. Complex stays complex."""
        operands = (*others, *self.call.outputs)
        common = complex_type if self.dtype in COMPLEXES else float_type
        return self.as_type(common(self.dtype, *[each.dtype for each in operands]))

    def as_integers(self, or_flags: bool = False) -> "Operand":
        """Requires integers, or booleans with `or_flags`. An empty list, a float array, is cast."""
        if self.size == 0 and self.dtype in FLOATS:
            return self.as_type(INDEX)
        if self.dtype.kind not in ("iub" if or_flags else "iu"):
            raise self.error(f"has dtype {name_of(self.dtype)}, expected integers", TypeError)
        return self

    def reshape(self, shape: Shape) -> "Operand":
        """Only for inputs, since it copies if the strides demand that."""
        reshape = self.backend.reshape
        return self if shape == self.shape else self.apply(lambda a: reshape(a, shape), shape=shape)

    def require_1d(self) -> "Operand":
        if self.rank != 1:
            raise self.error(f"has shape {self.shape}, expected one axis")
        return self

    def require_shape(self, shape: Shape) -> "Operand":
        if self.shape != shape:
            raise self.error(f"has shape {self.shape}, expected {shape}")
        return self

    def placed(self) -> "Operand":
        """Uploads a list or a number to where the call runs. An array must be there already."""
        own, home = self.backend, self.call.backend
        if home.takes(own) or (own is UNCOMMITTED and home.device != CPU):
            return self.apply(home.upload, backend=home, dtype=home.narrowed(self.dtype))
        if own.device != home.device:
            raise self.error(f"is on {own}, expected {home}, where the call runs")
        if own.library != home.library and (own.device != CPU or home.is_traced):
            raise self.error(
                f"is a {own.library} array in a call on {home.library} arrays, "
                "expected one library, since each has its own streams",
                TypeError,
            )
        return self

    def readable(self) -> "Operand":
        """For a small array that the host reads. It may be there, or where the call runs."""
        own, home = self.backend, self.call.backend
        is_constant = home.takes(own) and not own.is_traced
        return self if own.device == CPU or is_constant else self.placed()


class Launch(NamedTuple):
    """What `prepare` returns: an operation of `gridwright/dynamic.hpp`, and what to give it."""

    operation: str
    options: Mapping[str, Any]
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    values: Mapping[str, Operand] = {}
    """The options that come as arrays, and so may change from call to call."""
    result: Callable[[list[Array]], Any] | None = None
    """Makes the call's result of its outputs. By default that is the only one, or a tuple."""
    found: Sequence[DType] = ()
    """The dtypes of results whose sizes depend on the data. They follow the outputs."""
    waits: bool = False
    """Whether the data can be at fault, or the run can be interrupted."""
    sharing_key: Hashable = None
    """What the plan depends on of the arrays. Calls with equal keys and options share one plan."""


class Call:
    """One call's arguments: its inputs, and then the outputs that the caller gave."""

    def __init__(
        self,
        name: str,
        backend: Backend,
        arguments: Sequence[tuple[str, ArraySpec]],
        aliases: Sequence[Sequence[int]],
    ) -> None:
        """`aliases` holds, for each output given, the inputs that are the same object."""
        self.name, self.backend = name, backend
        operands = [
            Operand(self, own, operator.itemgetter(place), home, dtype, tuple(shape), place)
            for place, (own, (home, dtype, shape)) in enumerate(arguments)
        ]
        count = len(operands) - len(aliases)
        self.inputs, self.outputs = operands[:count], operands[count:]
        self._unused = list(zip(self.outputs, aliases, strict=True))
        if self.outputs and backend.is_traced:
            raise self.outputs[0].error(
                "is given, but a call that is traced or carries a gradient makes its own", TypeError
            )

    def output(
        self,
        like: Operand,
        must_not_alias: Sequence[Operand] = (),
        shape: Shape | None = None,
        *,
        dtypes: Set[DType] = frozenset(),
        keeps_order: bool = False,
    ) -> Operand:
        """The caller's next output, or else a new array, of `like`'s shape and dtype.

        The kernel may see it in another `shape`. The caller's may also have one of the `dtypes`,
        which the kernel must then write. If it has another precision, must be reshaped, or is one
        of `must_not_alias`, the kernel writes a temporary, which is copied to it afterwards.

        A new array is in C order, unless it `keeps_order` of the axes of `like`'s array in memory.
        """
        shape = like.shape if shape is None else shape
        keeps_order = keeps_order and shape == like.shape
        if not self.outputs:
            dtype = like.dtype if like.dtype == INDEX else self.backend.narrowed(like.dtype)
            return like.empty_like(dtype) if keeps_order else like.empty(shape, dtype, like.shape)
        own, aliases = self._unused.pop(0)
        if own.backend is UNCOMMITTED:
            raise own.error(
                "is a list, a number or a wrapper, expected an array to write to", TypeError
            )
        castable = next((each for each in (FLOATS, COMPLEXES) if like.dtype in each), {like.dtype})
        if own.dtype not in dtypes and own.dtype not in castable:
            wanted = " or ".join(listed({*castable, *dtypes}).rsplit(", ", 1))
            raise own.error(f"has dtype {name_of(own.dtype)}, expected {wanted}", TypeError)
        own = own.placed().require_shape(like.shape)
        clashes = any(each.argument in aliases for each in must_not_alias)
        dtype = own.dtype if own.dtype in dtypes else like.dtype
        if clashes or own.dtype != dtype or shape != like.shape:
            return own.copy(dtype, keeps_order).reshape(shape).but(argument=own.argument)
        return own


def collapse_axes(shape: Shape, axis: int) -> tuple[Shape, int]:
    """A shape of at most three axes with the same lines along `axis`, and that axis in it."""
    if len(shape) <= MAX_AXES:
        return shape, axis
    return (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])), 1
