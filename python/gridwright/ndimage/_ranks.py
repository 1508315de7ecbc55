"""Rank filters."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime import parse
from .._runtime.arrays import HALVES, host_values
from .._runtime.backends import Array, Shape
from .._runtime.calls import Call, Launch
from .._runtime.compiling import splits_graph
from .._runtime.dispatch import primitive
from ._arguments import Image, image_of


@primitive("rank_filter", "input", also=HALVES)
def _rank_filter(
    call: Call, box: Shape, flags: bytes, rank: int, origin: Shape, mode: Any, cval: float
) -> Launch:
    (array,) = call.inputs
    options = {"box": box, "footprint": tuple(flags), "rank": rank, "origin": origin}
    sides = parse.sides(call.name, mode, cval, array.rank, False).options
    output = (
        call.output(array, dtypes={array.dtype})
        if call.outputs
        else array.empty(array.shape, array.dtype)
    )
    return Launch(call.name, options | sides, [array], [output], sharing_key=())


class Window:
    """A footprint on some axes of an image, with its origin."""

    def __init__(
        self, image: Image, axes: Sequence[int], cells: NDArray[Any] | Shape, origin: Any
    ) -> None:
        """`cells` are a footprint's flags, whose axes are in ascending order, or a box's sides."""
        name = image.operation
        if isinstance(cells, tuple):
            self.box, self.flags = tuple(image.spread(axes, cells, 1)), b""
        else:
            self.box = tuple(image.spread(sorted(axes), cells.shape, 1))
            self.flags = b"" if cells.all() else cells.tobytes()
        self.count = sum(self.flags) if self.flags else math.prod(self.box)
        shifts = [
            parse.integer(name, "origin", k) for k in image.per_axis("origin", origin, len(axes))
        ]
        # With a footprint on all the axes, SciPy heeds no order that they are given in.
        is_in_order = len(axes) == image.rank and not isinstance(cells, tuple)
        self.origin = tuple(image.spread(sorted(axes) if is_in_order else axes, shifts, 0))
        for side, shift in zip(self.box, self.origin, strict=True):
            if not 0 <= side // 2 + shift < side:
                raise ValueError(f"{name}: invalid origin {origin}, for a footprint of {self.box}")

    @property
    def centre(self) -> Shape:
        """The cell that lies on the voxel itself."""
        return tuple([n // 2 + k for n, k in zip(self.box, self.origin, strict=True)])

    def mirror(self) -> None:
        self.flags = self.flags[::-1]
        self.origin = tuple([n % 2 - 1 - k for n, k in zip(self.box, self.origin, strict=True)])

    def ranked(
        self, array: Array, rank: int, mode: Any, cval: float, outputs: tuple[Array, ...] = ()
    ) -> Array:
        options = (self.box, self.flags, rank, self.origin, mode, cval)
        return _rank_filter.run((array,), options, outputs)


def _cells(
    image: Image, count: int, size: Any, footprint: Any, is_extreme: bool
) -> NDArray[Any] | Shape:
    name = image.operation
    if footprint is None:
        if size is None:
            raise RuntimeError(f"{name}: no footprint or filter size provided")
        sides = tuple(
            [parse.integer(name, "size", n, 17) for n in image.per_axis("size", size, count)]
        )
        if not is_extreme and not (min(sides, default=1) >= 1 and math.prod(sides) < 2**16):
            raise RuntimeError(f"{name}: size is {size}, expected from 1 to 65535 cells")
        return tuple([max(n, 1) for n in sides]) if is_extreme else np.ones(sides, bool)
    if size is not None:
        warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=5)
    flags: NDArray[Any] = np.asarray(host_values(name, "footprint", footprint) != 0)
    if not flags.any():
        raise (ValueError if is_extreme else RuntimeError)(f"{name}: the footprint is all zero")
    if is_extreme and flags.all() and flags.ndim > 0:
        return tuple(image.per_axis("footprint.shape", flags.shape, count))
    if flags.ndim != count:
        raise RuntimeError(f"{name}: footprint.ndim ({flags.ndim}) must match len(axes) ({count})")
    return flags


def _filtered(
    name: str,
    rank: int | None,
    input: Array,
    size: Any,
    footprint: Any,
    output: Any,
    mode: Any,
    cval: float,
    origin: Any,
    axes: Any,
) -> Array:
    """No rank stands for the median."""
    image = image_of(name, input)
    own = image.axes(axes)
    window = Window(image, own, _cells(image, len(own), size, footprint, rank is not None), origin)
    if not isinstance(mode, str) and (rank is None or window.flags):
        raise RuntimeError(f"{name}: a sequence of modes is not supported with this footprint")
    modes = image.modes(own, mode)
    has_constant = any("constant" in each for each in modes)
    amount = parse.real(name, "cval", cval) if has_constant else 0.0
    if image.dtype.kind in "biu":
        ends = (
            (0, 1)
            if image.dtype.kind == "b"
            else (np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
        )
        if not (amount.is_integer() and ends[0] <= amount <= ends[1]):
            raise NotImplementedError(f"{name}: cval is {cval}, which {image.dtype} cannot hold")
    wanted = window.count // 2 if rank is None else rank
    return image.deliver(
        lambda outputs: window.ranked(image.array, wanted, modes, amount, outputs),
        image.dtype,
        output,
    )


@splits_graph
def median_filter(
    input: Array,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    """The median in a box of a `size`, or in a `footprint`, about each voxel."""
    return _filtered(
        "median_filter", None, input, size, footprint, output, mode, cval, origin, axes
    )


@splits_graph
def minimum_filter(
    input: Array,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    """The least value in a box of a `size`, or in a `footprint`, about each voxel."""
    return _filtered("minimum_filter", 0, input, size, footprint, output, mode, cval, origin, axes)


@splits_graph
def maximum_filter(
    input: Array,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    """The largest value in a box of a `size`, or in a `footprint`, about each voxel."""
    return _filtered("maximum_filter", -1, input, size, footprint, output, mode, cval, origin, axes)
