"""A kernel as PyTorch and JAX record it, and the form of its rules."""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._runtime.arrays import COMPLEXES, FLOATS, HALVES
from .._runtime.backends import Array, Backend, DType, Shape
from .._runtime.calls import Launch

Changes: TypeAlias = Sequence[Array | None]
"""A tangent or a cotangent for each of some arrays. None stands for 0."""

INEXACT = FLOATS | HALVES | COMPLEXES
INT32 = np.dtype(np.int32)


class Spec(NamedTuple):
    """Stands for a result, or for an array that a rule has not asked to save."""

    shape: Shape
    dtype: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Kernel:
    """An operation of `gridwright/dynamic.hpp` with its options. It is plain data."""

    operation: str
    options: Mapping[str, Any]
    results: tuple[Spec, ...]
    operands: tuple[str, ...] = ()
    """The names of the values that come as arrays, after the inputs."""
    constants: Mapping[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    """The other values, on the host."""

    def but(self, results: Sequence[Spec] | None = None, /, **options: Any) -> "Kernel":
        own = self.results if results is None else tuple(results)
        return dataclasses.replace(self, options={**self.options, **options}, results=own)

    def replace(self, **changes: Any) -> "Kernel":
        return dataclasses.replace(self, **changes)

    def batched(self, size: int, /, **options: Any) -> "Kernel":
        """With one more axis in front of each result, and of the arrays' named `axis` or `axes`."""
        if self.options.get("axis") is not None:
            options.setdefault("axis", self.options["axis"] + 1)
        if self.options.get("axes"):
            options.setdefault("axes", [axis + 1 for axis in self.options["axes"]])
        return self.but([Spec((size, *shape), dtype) for shape, dtype in self.results], **options)

    @functools.cached_property
    def text(self) -> str:
        return json.dumps({name: own for name, own in self.options.items() if own is not None})

    @functools.cached_property
    def _key(self) -> object:
        constants = [(name, a.dtype, a.shape, a.tobytes()) for name, a in self.constants.items()]
        return self.operation, self.text, self.results, self.operands, *constants

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return self.operation


class Namespace(Backend):
    """The backend of traced arrays, and the array functions that rules are written with.

    Those that PyTorch and JAX spell alike are found in `module`. Dtypes are NumPy's.
    """

    is_traced = True
    module: Any
    index: DType
    real: DType
    """The widest integer and float that there are."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)

    def traced_runner(self, launch: Launch) -> Any:
        results = tuple([Spec(each.shape, each.dtype) for each in launch.outputs])
        traced = {name: own for name, own in launch.values.items() if self.is_operand(own.backend)}
        kernel = Kernel(launch.operation, launch.options, results, tuple(traced))
        operands = [*launch.inputs, *traced.values()]
        fixed = {name: own for name, own in launch.values.items() if name not in traced}

        def run(arrays: list[Array], numbers: Mapping[str, Any]) -> list[Array]:
            constants = constants_of(numbers)
            for name, own in fixed.items():
                constants[name] = np.array(own.backend.download(own.get(arrays)))
            return self.bind(
                kernel.replace(constants=constants), [each.get(arrays) for each in operands]
            )

        return run

    def is_operand(self, backend: Backend) -> bool:
        """Whether a value on that backend joins the kernel's arrays, or else its constants."""
        return backend.is_traced

    def bind(self, kernel: Kernel, arrays: Sequence[Array]) -> list[Array]:
        """Runs a kernel, as an operation that the library can trace and transform."""
        raise NotImplementedError

    def dtype_of(self, array: Array) -> DType:
        raise NotImplementedError

    def cast(self, array: Array, dtype: DType) -> Array:
        raise NotImplementedError

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        raise NotImplementedError

    def arange(self, count: int) -> Array:
        raise NotImplementedError

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        """As `numpy.take_along_axis`. The indices are within range."""
        raise NotImplementedError

    def scatter(self, values: Array, indices: Array, axis: int, length: int) -> Array:
        """The transpose of `take`, from an axis of that length."""
        raise NotImplementedError

    def shifted(self, array: Array, by: int, axis: int) -> Array:
        """As `roll`, but what would wrap round is undefined."""
        return self.roll(array, by, axis)

    def search(self, ordered: Array, values: Array) -> Array:
        """As `numpy.searchsorted`."""
        raise NotImplementedError

    def comparable(self, labels: Array) -> Array:
        """In a dtype that the library can search and index."""
        raise NotImplementedError

    def moved_here(self, value: Array) -> Array:
        """A small array that may have been left on the host."""
        return value

    def pairing(self, cotangent: Array, change: Array) -> Array:
        """Their product as a real number, by the library's convention for complex ones."""
        raise NotImplementedError

    def spec(self, array: Array) -> Spec:
        return Spec(tuple(array.shape), self.dtype_of(array))

    def sum_to(self, array: Array, shape: Shape) -> Array:
        """The transpose of broadcasting."""
        extra = array.ndim - len(shape)
        axes = tuple([i for i in range(array.ndim) if i < extra or shape[i - extra] == 1])
        return (array.sum(axes) if axes else array).reshape(shape)

    def required(self, holds: Array, message: str, after: Sequence[Array] = ()) -> Array:
        """Fails the program unless all hold.

        Its result is 1, and must be used to be computed. Then the arrays `after` are computed too.
        """
        kernel = Kernel("require", {"message": message}, (Spec((), INT32),))
        return self.bind(kernel, [self.cast(holds.all(), INT32), *after])[0]


class Point(NamedTuple):
    """Where a kernel is differentiated. An array that its rule does not save is a `Spec`."""

    xp: Namespace
    kernel: Kernel
    arrays: Sequence[Array]
    results: Sequence[Array]
    moving: Sequence[bool]
    """For each array, whether it has a tangent, or its cotangent is wanted."""

    def or_zeros(self, changes: Changes, likes: Sequence[Array]) -> list[Array]:
        xp = self.xp
        pairs = zip(changes, likes, strict=True)
        return [xp.zeros(*xp.spec(like)) if own is None else own for own, like in pairs]


class Rule:
    """An operation's derivatives, in terms of operations that have rules too."""

    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        """Which arrays the derivatives need, and whether they need the results."""
        return [True] * len(moving), False

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        """The results' tangents."""
        raise NotImplementedError(f"gridwright: {at.kernel.operation} has no derivative")

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        """The arrays' cotangents. Some result has one."""
        raise NotImplementedError(f"gridwright: {at.kernel.operation} has no derivative")

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        """The results for a batch, which is the first axis of each, and of the `mapped` arrays."""
        return xp.bind(kernel.batched(size), with_batch(xp, arrays, mapped, size))


def constants_of(numbers: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    return {name: np.asarray(own) for name, own in numbers.items() if own not in (None, [])}


def with_batch(
    xp: Namespace, arrays: Sequence[Array], mapped: Sequence[bool], size: int
) -> list[Array]:
    pairs = zip(arrays, mapped, strict=True)
    return [own if has else xp.broadcast_to(own, (size, *own.shape)) for own, has in pairs]


def only(cotangents: Changes) -> Array:
    """That of the one result. A rule is not asked unless some result has one."""
    return cotangents[0]


def total(parts: Sequence[Array | None]) -> Array | None:
    found = [each for each in parts if each is not None]
    return sum(found[1:], found[0]) if found else None
