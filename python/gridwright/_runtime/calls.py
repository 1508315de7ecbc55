"""Works a call out ahead, from its options and the forms of its arrays.

A function's preparation sees operands, which stand for arrays but hold no values. What it does to
them is noted as steps. Later calls with the same forms and options only follow the steps.
"""

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import _native
from .arrays import FLOATS, Form, float_type
from .backends import ANYWHERE, CPU, HOST, Array, DType, Place, Shape

MOST_AXES = 3
Factory: TypeAlias = Callable[..., _native.Plan]
Step: TypeAlias = tuple[Callable[..., Array], int | None]
"""A function that makes the next slot's array, from the one in an earlier slot or from nothing."""


@dataclasses.dataclass(frozen=True)
class Operand:
    call: "Call"
    name: str
    slot: int
    place: Place
    dtype: DType
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def refusal(self, fault: str, kind: type[Exception] = ValueError) -> Exception:
        return kind(f"{self.call.name}: {self.name} {fault}")

    def then(self, step: Callable[[Array], Array], **changes: Any) -> "Operand":
        return dataclasses.replace(self, slot=self.call.add(step, self.slot), **changes)

    def empty(self, shape: Shape, dtype: DType) -> "Operand":
        """A new array in the same place."""
        slot = self.call.add(self.place.allocator(shape, dtype), None)
        return Operand(self.call, "the result", slot, self.place, dtype, shape)

    def copy(self, dtype: DType) -> "Operand":
        place = self.place
        return self.then(lambda array: place.copy(array, dtype), dtype=dtype)

    def as_type(self, dtype: DType) -> "Operand":
        return self if dtype == self.dtype else self.copy(dtype)

    def as_float(self, *others: "Operand") -> "Operand":
        """In the type to work in, which is as wide as the others and the call's outputs."""
        beside = (*others, *self.call.outputs)
        return self.as_type(float_type(self.dtype, *[each.dtype for each in beside]))

    def as_grid(self, *others: "Operand") -> "Operand":
        if not 1 <= self.rank <= MOST_AXES:
            raise self.refusal(f"has shape {self.shape}, expected 1 to {MOST_AXES} axes")
        return self.as_float(*others)

    def as_line(self) -> "Operand":
        if self.rank != 1:
            raise self.refusal(f"has shape {self.shape}, expected one axis")
        return self

    def reshape(self, shape: Shape) -> "Operand":
        """For reading: it is a copy if the strides demand one, and always in JAX."""
        return self if shape == self.shape else self.then(lambda a: a.reshape(shape), shape=shape)

    def shaped(self, shape: Shape) -> "Operand":
        """Itself, if it has that shape."""
        if self.shape != shape:
            raise self.refusal(f"has shape {self.shape}, expected {shape}")
        return self

    def beside(self, other: "Operand") -> "Operand":
        """On the other's device, where only a list or a number is sent."""
        own, theirs = self.place, other.place
        if own.device == theirs.device and (own.device == CPU or own.library == theirs.library):
            return self
        if own is ANYWHERE:
            return self.then(theirs.upload, place=theirs)
        if own.device != theirs.device:
            raise self.refusal(f"is on {own}, expected {theirs}, where the call runs")
        raise self.refusal(
            f"is a {own.library} array in a call on {theirs.library} arrays, "
            "expected one library, since each has its own streams",
            TypeError,
        )

    def on_host(self, other: "Operand") -> "Operand":
        """For small arrays, which may be on the host even if the other is on a GPU."""
        if self.place.device == CPU:
            return self
        return self.beside(other).then(self.place.download, place=HOST)


class Findings(NamedTuple):
    """Results whose sizes depend on the data. They are copied from the plan's run to that place."""

    place: Place
    dtypes: tuple[DType, ...]

    def fetch(self, found: _native.Findings) -> tuple[Array, ...]:
        place, forms = self.place, zip(found.shapes(), self.dtypes, strict=True)
        arrays = tuple([place.allocator(tuple(shape), dtype)() for shape, dtype in forms])
        found.copy_to(place.site(), list(map(place.export, arrays)))
        return arrays


class Recipe(NamedTuple):
    """The plan is `factory(*options)`. It runs on `operands`, where the first input lives."""

    factory: Factory
    options: tuple[object, ...]
    operands: Sequence[Operand]
    result: Operand | tuple[Operand, ...] | Findings
    size: int = 0
    """The bytes that the plan holds, roughly, if they can be many."""
    suits: Hashable = None
    """All that the plan needs of the arrays. If given, calls that agree in it share one plan."""


class Call:
    """The slots hold the inputs, then the outputs that the caller gave, then each step's array."""

    def __init__(
        self,
        name: str,
        arguments: Sequence[tuple[str, Form]],
        originals: Sequence[Sequence[int]],
        workspace: Callable[[], _native.Workspace],
    ) -> None:
        """`originals` has an item for each given output: the slots of the inputs that it is."""
        operands = [
            Operand(self, own, slot, place, dtype, tuple(shape))
            for slot, (own, (place, dtype, shape)) in enumerate(arguments)
        ]
        count = len(operands) - len(originals)
        self.name, self.workspace = name, workspace
        self.inputs, self.outputs = operands[:count], operands[count:]
        self.steps: list[Step] = []
        self.targets: list[int] = []  # Where the values for each given output end up.
        self._originals = originals

    def add(self, step: Callable[..., Array], source: int | None) -> int:
        self.steps.append((step, source))
        return len(self.inputs) + len(self.outputs) + len(self.steps) - 1

    def output(
        self, like: Operand, apart_from: Sequence[Operand] = (), most_axes: int = MOST_AXES
    ) -> Operand:
        """The caller's next output, or else a new array, of `like`'s shape and dtype.

        A stand-in takes its place if it has another precision or too many axes, or is one of
        the inputs that it must be apart from.
        """
        if not self.outputs:
            return like.empty(like.shape, like.dtype)
        number = len(self.targets)
        own = self.outputs[number]
        if own.place is ANYWHERE:
            raise own.refusal("is a list or a number, expected an array", TypeError)
        if own.dtype != like.dtype and not {own.dtype, like.dtype} <= FLOATS:
            wanted = "float32 or float64" if like.dtype in FLOATS else like.dtype
            raise own.refusal(f"has dtype {own.dtype}, expected {wanted}", TypeError)
        own = own.beside(like).shaped(like.shape)
        clashes = any(each.slot in self._originals[number] for each in apart_from)
        if clashes or own.dtype != like.dtype or own.rank > most_axes:
            own = own.copy(like.dtype)
        self.targets.append(own.slot)
        return own


def folded(shape: Shape, axis: int) -> tuple[Shape, int]:
    """A shape of at most three axes with the same lines along `axis`, and that axis in it."""
    if len(shape) <= MOST_AXES:
        return shape, axis
    return (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])), 1
