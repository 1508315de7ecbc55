"""SciPy's rules for arguments, with the kinds of error that it raises."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._runtime import parse
from .._runtime.arrays import HALVES, as_dtype, is_dtype, to_array
from .._runtime.backends import Array, Backend, DType, Shape
from .._runtime.calls import MAX_AXES

_MODES = {"reflect", "constant", "nearest", "mirror", "wrap"}
_MODES |= {"grid-mirror", "grid-wrap", "grid-constant"}


class Image(NamedTuple):
    """A function's input. Its `array` has one axis if the caller's has none."""

    operation: str
    array: Array
    backend: Backend
    dtype: DType
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    def per_axis(self, name: str, value: Any, count: int) -> list[Any]:
        items = [value] * count if parse.is_scalar(value) else list(value)
        if len(items) != count:
            raise RuntimeError(
                f"{self.operation}: {name} has {len(items)} items, but a sequence argument must "
                f"have length equal to input rank, or to the {count} axes named"
            )
        return items

    def axes(self, given: Any) -> list[int]:
        if given is None:
            return list(range(self.rank))
        try:
            listed = [given] if parse.is_scalar(given) else given
            found = [
                parse.axis_of(self.operation, operator.index(each), self.rank) for each in listed
            ]
        except np.exceptions.AxisError as error:
            raise ValueError(f"{error}; it is out of range") from None
        if len(set(found)) < len(found):
            raise ValueError(f"{self.operation}: axes must be unique, but are {given}")
        return found

    def spread(self, axes: Sequence[int], values: Sequence[Any], usual: Any) -> list[Any]:
        """One for each axis of the array, from one for each of some."""
        own = dict(zip(axes, values, strict=True))
        return [own.get(axis, usual) for axis in range(max(self.rank, 1))]

    def beside(self, other: "Image") -> Array:
        """Another argument's array, in this one's library."""
        if other.backend.library == self.backend.library or other.backend.is_traced:
            return other.array
        return self.backend.upload(other.backend.download(other.array))

    def modes(self, axes: Sequence[int], mode: Any) -> list[str]:
        found = self.spread(axes, self.per_axis("mode", mode, len(axes)), "nearest")
        if not set(found) <= _MODES:
            names = ", ".join(sorted(_MODES))
            raise RuntimeError(f"{self.operation}: mode is {mode!r}, expected one of {names}")
        return found

    def type_of(self, output: Any) -> DType:
        """That which `output` asks for, or else the input's."""
        if output is None:
            return self.dtype
        if not is_dtype(output):
            return image_of(self.operation, output, "output").dtype
        refuse_complex(self.operation, "output", np.empty(0, as_dtype(output)))
        return as_dtype(output).newbyteorder("=")

    def deliver(
        self,
        make: Callable[[tuple[Array, ...]], Array],
        dtype: DType,
        output: Any,
        shape_error: type[Exception] = RuntimeError,
        is_direct: bool = True,
    ) -> Array:
        """`make(outputs)` computes in `dtype`. `output` is None, another dtype, or an array.

        If it `is_direct`, `make` may be given that array to write.
        """
        if output is None or is_dtype(output):
            found = self._shaped(make(()))
            wanted = dtype if output is None else as_dtype(output)
            return found if wanted == dtype else self.backend.copy(found, wanted)
        _, (_, own_type, own_shape) = to_array(self.operation, "output", output, HALVES)
        if tuple(own_shape) != self.shape:
            raise shape_error(
                f"{self.operation}: output has shape {tuple(own_shape)}, expected {self.shape}"
            )
        if (
            is_direct
            and own_type == dtype
            and self.rank > 0
            and not _may_overlap(self.array, output)
        ):
            return make((output,))
        # A pandas frame would take an ellipsis for the name of a new column.
        output[slice(None) if self.rank > 0 else ...] = self._shaped(make(()))
        return output

    def _shaped(self, found: Array) -> Array:
        return found if self.rank > 0 else self.backend.reshape(found, ())


def _may_overlap(a: Array, b: Array) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.may_share_memory(a, b)
    if hasattr(a, "untyped_storage") and hasattr(b, "untyped_storage"):
        return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())
    blocks = [getattr(getattr(each, "data", None), "mem", None) for each in (a, b)]
    return blocks[0] is blocks[1]


def refuse_complex(operation: str, name: str, value: Any) -> None:
    if isinstance(value, complex) or "complex" in str(getattr(value, "dtype", "")):
        raise NotImplementedError(f"{operation}: {name} is complex, expected real numbers")


def image_of(operation: str, value: Any, name: str = "input", traced: bool = True) -> Image:
    refuse_complex(operation, name, value)
    array, (backend, dtype, shape) = to_array(operation, name, value, HALVES, traced)
    if len(shape) > MAX_AXES:
        raise NotImplementedError(f"{operation}: {name} has {len(shape)} axes, expected at most 3")
    whole = array if shape else backend.reshape(array, (1,))
    return Image(operation, whole, backend, dtype, tuple(shape))
