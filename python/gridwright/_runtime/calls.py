"""Records what a call must do to its arrays, from their shapes and dtypes alone.

As in JAX's tracing, a primitive's `prepare` function sees operands, which stand for arrays but hold
no values. Each cast, reshape, upload or allocation that it asks for is recorded as a step. Later
calls with the same array specs and options only replay the steps.
"""

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

from .. import _native
from .arrays import COMPLEXES, FLOATS, ArraySpec, complex_type, float_type, listed
from .backends import CPU, HOST, UNCOMMITTED, Array, Backend, DType, Shape
from .dtypes import name_of

MAX_AXES = 3
"""The most axes of a grid."""
MAX_VIEW_AXES = 16
"""The most axes of an array that a kernel takes as it is."""
Factory: TypeAlias = Callable[..., _native.Plan]
Step: TypeAlias = tuple[Callable[..., Array], int | None]
"""A function that makes a new array, and the slot of its argument, or None if it has none."""


@dataclasses.dataclass(frozen=True)
class Operand:
    """Stands for the array in one slot of a call. Methods that give a new one record a step."""

    call: "Call"
    name: str
    slot: int
    backend: Backend
    dtype: DType
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def error(self, fault: str, kind: type[Exception] = ValueError) -> Exception:
        return kind(f"{self.call.name}: {self.name} {fault}")

    def apply(self, step: Callable[[Array], Array], **changes: Any) -> "Operand":
        """Records `step(array)`. `changes` says how the result's backend, dtype or shape differ."""
        return dataclasses.replace(self, slot=self.call.add(step, self.slot), **changes)

    def empty(self, shape: Shape, dtype: DType) -> "Operand":
        """A new array of the same library, on the same device."""
        slot = self.call.add(self.backend.allocator(shape, dtype), None)
        return Operand(self.call, "the result", slot, self.backend, dtype, shape)

    def empty_like(
        self, dtype: DType, shape: Shape | None = None, axes: Sequence[int | None] | None = None
    ) -> "Operand":
        """As `empty`, with its axes in this array's order in memory. JAX has only C order.

        The shape is this array's, unless one is given. If that has another rank, `axes` says which
        of this array's axes each of its own stands for. None is a new axis, the slowest.
        """
        shape = self.shape if shape is None else shape
        if sum(extent > 1 for extent in shape) < 2:
            return self.empty(shape, dtype)
        step = self.backend.allocator_like(shape, dtype, axes or range(self.rank))
        return self.apply(step, name="the result", dtype=dtype, shape=shape)

    def copy(self, dtype: DType, keeps_order: bool = False) -> "Operand":
        """In C order, unless it `keeps_order` of the axes in memory."""
        backend = self.backend
        return self.apply(lambda array: backend.copy(array, dtype, keeps_order), dtype=dtype)

    def as_type(self, dtype: DType) -> "Operand":
        return self if dtype == self.dtype else self.copy(dtype, keeps_order=True)

    def as_float(self, *others: "Operand") -> "Operand":
        """In the `float_type` of it, the others and the call's outputs. Complex stays complex."""
        operands = (*others, *self.call.outputs)
        common = complex_type if self.dtype in COMPLEXES else float_type
        return self.as_type(common(self.dtype, *[each.dtype for each in operands]))

    def require_1d(self) -> "Operand":
        if self.rank != 1:
            raise self.error(f"has shape {self.shape}, expected one axis")
        return self

    def reshape(self, shape: Shape) -> "Operand":
        """Only for inputs, since it copies if the strides demand that, and always in JAX."""
        return self if shape == self.shape else self.apply(lambda a: a.reshape(shape), shape=shape)

    def require_shape(self, shape: Shape) -> "Operand":
        """The operand itself. Raises ValueError if it has another shape."""
        if self.shape != shape:
            raise self.error(f"has shape {self.shape}, expected {shape}")
        return self

    def on_device_of(self, other: "Operand") -> "Operand":
        """Uploads a list or a number to the other's device. An array must be there already."""
        own, theirs = self.backend, other.backend
        if own.device == theirs.device and (own.device == CPU or own.library == theirs.library):
            return self
        if own is UNCOMMITTED:
            return self.apply(theirs.upload, backend=theirs)
        if own.device != theirs.device:
            raise self.error(f"is on {own}, expected {theirs}, where the call runs")
        raise self.error(
            f"is a {own.library} array in a call on {theirs.library} arrays, "
            "expected one library, since each has its own streams",
            TypeError,
        )

    def on_host(self, other: "Operand") -> "Operand":
        """Downloads a small array that the host reads. It may be on the host or with `other`."""
        if self.backend.device == CPU:
            return self
        return self.on_device_of(other).apply(self.backend.download, backend=HOST)


class DynamicResult(NamedTuple):
    """Results whose shapes depend on the data, so they are allocated after the plan has run."""

    backend: Backend
    dtypes: tuple[DType, ...]

    def fetch(self, found: _native.DynamicResult) -> tuple[Array, ...]:
        backend, specs = self.backend, zip(found.shapes(), self.dtypes, strict=True)
        arrays = tuple([backend.allocator(tuple(shape), dtype)() for shape, dtype in specs])
        found.copy_to(backend.launch_context(), list(map(backend.export, arrays)))
        return arrays


class PlanSpec(NamedTuple):
    """What `prepare` returns: how to make the native plan, what to run it on, and what to return.

    The plan is `factory(context, stream_owner, arrays, *options)`, on the first input's device.
    """

    factory: Factory
    options: tuple[object, ...]
    operands: Sequence[Operand]
    result: Operand | tuple[Operand, ...] | DynamicResult
    nbytes: int = 0
    """Roughly the memory that the plan holds, for the cache's budget. 0 if it is always small."""
    sharing_key: Hashable = None
    """What the plan depends on of the arrays. Calls with equal keys and options share one plan."""


class Call:
    """The record of one call: its operands and its steps.

    At run time the arrays lie in a list, and an operand's slot is its index there. The list holds
    the inputs, then the outputs that the caller gave, then each step's result.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[tuple[str, ArraySpec]],
        aliases: Sequence[Sequence[int]],
        workspace: Callable[[], _native.Workspace],
    ) -> None:
        """`aliases` holds, for each output given, the slots of inputs that are the same object."""
        operands = [
            Operand(self, own, slot, backend, dtype, tuple(shape))
            for slot, (own, (backend, dtype, shape)) in enumerate(arguments)
        ]
        count = len(operands) - len(aliases)
        self.name, self.workspace = name, workspace
        self.inputs, self.outputs = operands[:count], operands[count:]
        self.steps: list[Step] = []
        self.targets: list[int] = []  # The slot that the kernel writes, for each output given.
        self._aliases = aliases

    def add(self, step: Callable[..., Array], source: int | None) -> int:
        self.steps.append((step, source))
        return len(self.inputs) + len(self.outputs) + len(self.steps) - 1

    def output(
        self,
        like: Operand,
        must_not_alias: Sequence[Operand] = (),
        max_axes: int = MAX_AXES,
        *,
        dtypes: Set[DType] = frozenset(),
        keeps_order: bool = False,
    ) -> Operand:
        """The caller's next output, or else a new array, of `like`'s shape and dtype.

        The caller's may also have one of the `dtypes`, which the kernel must then write. If it has
        another precision, more than `max_axes` axes, or is one of `must_not_alias`, the kernel
        writes a temporary, which is copied to it afterwards.

        A new array is in C order. With `keeps_order` and at most `max_axes` axes, it has them in
        the order that `like`'s array has in memory.
        """
        keeps_order = keeps_order and like.rank <= max_axes
        if not self.outputs:
            dtype = like.dtype
            return like.empty_like(dtype) if keeps_order else like.empty(like.shape, dtype)
        number = len(self.targets)
        own = self.outputs[number]
        if own.backend is UNCOMMITTED:
            raise own.error("is a list or a number, expected an array", TypeError)
        castable = next((each for each in (FLOATS, COMPLEXES) if like.dtype in each), {like.dtype})
        if own.dtype not in dtypes and own.dtype not in castable:
            wanted = " or ".join(listed({*castable, *dtypes}).rsplit(", ", 1))
            raise own.error(f"has dtype {name_of(own.dtype)}, expected {wanted}", TypeError)
        own = own.on_device_of(like).require_shape(like.shape)
        clashes = any(each.slot in self._aliases[number] for each in must_not_alias)
        dtype = own.dtype if own.dtype in dtypes else like.dtype
        if clashes or own.dtype != dtype or own.rank > max_axes:
            own = own.copy(dtype, keeps_order)
        self.targets.append(own.slot)
        return own


def collapse_axes(shape: Shape, axis: int) -> tuple[Shape, int]:
    """A shape of at most three axes with the same lines along `axis`, and that axis in it."""
    if len(shape) <= MAX_AXES:
        return shape, axis
    return (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])), 1
