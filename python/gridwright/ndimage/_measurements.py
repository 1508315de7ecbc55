"""Connected components, and what each label holds."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._functions import reductions
from .._functions.labels import sum_by_label
from .._runtime import parse
from .._runtime.arrays import FLOAT64, HALVES, INDEX, host_values, is_dtype
from .._runtime.backends import Array, DType
from .._runtime.calls import Call, Launch
from .._runtime.compiling import splits_graph
from .._runtime.dispatch import primitive
from ._arguments import Image, image_of

_LABEL_TYPES = frozenset(map(np.dtype, ("i4", "u4", "i8", "u8")))
# The columns of `gridwright::region`
_COUNT, _BEGIN, _END, _LEAST, _MOST, _COLUMNS = 0, 1, 4, 11, 12, 13


@primitive("label", "input", also=HALVES)
def _label(call: Call, neighbours: int, periodic: Any, dtype: str) -> Launch:
    (array,) = call.inputs
    wraps = parse.per_axis(call.name, "periodic", periodic, array.rank, parse.flag)
    outputs = [call.output(array.but(dtype=np.dtype(dtype))), array.empty((1,), INDEX)]
    options = {"neighbours": neighbours, "periodic": wraps}
    return Launch("label_components", options, [array], outputs, sharing_key=())


def generate_binary_structure(rank: int, connectivity: int) -> NDArray[np.bool_]:
    """The neighbours that differ along at most `connectivity` axes, as a NumPy array."""
    steps = np.abs(np.indices((3,) * max(rank, 0)) - 1).sum(0)
    return np.asarray(steps <= max(connectivity, 1))


def _neighbours(image: Image, structure: Any) -> int:
    """As the bits of `gridwright::connectivity`."""
    name, cube = image.operation, generate_binary_structure(3, 1)
    if structure is not None:
        flags = host_values(name, "structure", structure) != 0
        if flags.ndim != image.rank:
            raise RuntimeError(f"{name}: structure and input must have equal rank")
        if any(side != 3 for side in flags.shape):
            raise ValueError(f"{name}: structure has shape {flags.shape}, expected sides of 3")
        if not np.array_equal(flags, np.flip(flags)):
            raise ValueError(f"{name}: the structure is not symmetric about its centre")
        cube[...] = False
        cube[(1,) * (3 - image.rank)] = flags
    return sum(1 << int(place) for place in np.flatnonzero(cube))


@splits_graph
def label(input: Array, structure: Any = None, output: Any = None, *, periodic: Any = False) -> Any:
    """The connected components of the voxels that are not 0, and their number. It waits.

    Given an `output` array, it returns only the number. Components also meet across the sides of
    the axes that are `periodic`, which SciPy does not offer.
    """
    image = image_of("label", input, traced=False)
    usual = INDEX if math.prod(image.shape) >= 2**31 - 2 else np.dtype(np.int32)
    is_array = output is not None and not is_dtype(output)
    wanted = usual if output is None else image.type_of(output)
    dtype, count = wanted if wanted in _LABEL_TYPES else usual, 0

    def make(outputs: tuple[Array, ...]) -> Array:
        nonlocal count
        options = (_neighbours(image, structure), periodic, dtype.name)
        labels, found = _label.run((image.array,), options, outputs)
        count = host_values("label", "input", found).item()
        if count > _largest_label(wanted):
            raise RuntimeError(f"label: there are {count} components, too many for {wanted}")
        return labels

    labels = image.deliver(make, dtype, output, ValueError)
    return count if is_array else (labels, count)


def _largest_label(dtype: DType) -> int:
    if dtype.kind == "f":
        return int(2 ** (np.finfo(dtype).nmant + 1))
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


@primitive("measure_regions", "labels", "input", also=HALVES)
def _regions(call: Call, rows: int) -> Launch:
    labels, *values = call.inputs
    arrays = [labels.as_integers(or_flags=True), *[each.placed() for each in values]]
    return Launch(call.name, {}, arrays, [labels.empty((rows, _COLUMNS), INDEX)], sharing_key=())


def _table(name: str, rows: int, *arrays: Array) -> NDArray[Any]:
    return host_values(name, "input", _regions.run(arrays, (rows,)))


@splits_graph
def find_objects(input: Array, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """The bounding box of each label from 1 on, or None for one that is absent. It waits."""
    image = image_of("find_objects", input, traced=False)
    rows = parse.integer(image.operation, "max_label", max_label, 48)
    if rows < 1:
        highest = host_values("ndimage", "input", reductions.max(image.array))
        rows = max(int(highest.item()), 0)
    axes = range(3 - image.rank, 3)
    return [
        tuple([slice(row[_BEGIN + i], row[_END + i]) for i in axes]) if row[_COUNT] else None
        for row in _table(image.operation, rows, image.array).tolist()
    ]


def touching_sides(labels: Array, count: int) -> NDArray[np.bool_]:
    """For each label from 1 on and each axis, whether it reaches either end."""
    rows, rank = _table("label", count, labels), len(labels.shape)
    begins, ends = (rows[:, first + 3 - rank : first + 3] for first in (_BEGIN, _END))
    return np.asarray((begins == 0) | (ends == tuple(labels.shape)))


class _Groups:
    """An input, a label for each of its voxels, and the labels that are asked for."""

    def __init__(self, name: str, input: Array, labels: Array, index: Any) -> None:
        self.name, self.image = name, image_of(name, input, traced=False)
        self.values, backend = self.image.array, self.image.backend
        self.index = (
            np.array(1) if labels is None or index is None else host_values(name, "index", index)
        )
        if (self.index % 1 != 0).any():
            raise NotImplementedError(f"{name}: index has fractions, expected whole numbers")
        if labels is None:
            self.labels = (self.values != self.values) | True
            return
        own = image_of(name, labels, "labels", traced=False)
        self.labels = self.image.beside(own)
        if index is None:
            self.labels = self.labels > 0
        elif own.dtype.kind not in "biu":
            whole = backend.copy(self.labels, INDEX)
            if bool((whole != self.labels).any()):
                raise NotImplementedError(f"{name}: labels has fractions, expected whole numbers")
            self.labels = whole
        if own.shape != self.image.shape:
            shape = np.broadcast_shapes(own.shape, self.image.shape)
            places = np.ones(shape, bool)
            self.labels, self.values = (
                each * backend.upload(places) for each in (self.labels, self.values)
            )

    def sums(self, *fields: Array) -> tuple[NDArray[Any], NDArray[Any]]:
        """The counts, and each field's sums along a last axis. An absent label has zeros."""
        found = sum_by_label(self.labels, *fields, background=None)
        present, counts, sums = (host_values(self.name, "input", each) for each in found)
        rows = np.searchsorted(present, self.index)
        is_there = (rows < len(present)) & (
            np.append(present, present.dtype.type(0))[rows] == self.index
        )
        rows = np.where(is_there, rows, len(present))
        return np.append(counts, 0)[rows], np.vstack([sums, np.zeros(len(fields), sums.dtype)])[
            rows
        ]

    def extremes(self, column: int) -> NDArray[Any]:
        index, dtype = self.index.astype(INDEX), self.image.dtype
        first, last = (int(index.min()), int(index.max())) if index.size else (1, 0)
        shift = first - 1 if first < 1 or last > 2**16 + 2 * (last - first) else 0
        if last - shift > max(math.prod(self.values.shape), index.size, 2**20):
            raise NotImplementedError(
                f"{self.name}: the labels span more values than there are voxels"
            )
        labels = self.image.backend.copy(self.labels, INDEX) - shift if shift else self.labels
        rows = _table(self.name, last - shift, labels, self.values)[index - shift - 1]
        if self.index.ndim == 0 and rows[_COUNT] == 0:
            raise ValueError(f"{self.name}: no voxel has the label, so there is no extreme")
        found: NDArray[Any] = rows[..., column].view(FLOAT64)
        if dtype.kind in "iu" and (abs(found) >= 2**53).any():
            raise NotImplementedError(f"{self.name}: the integers reach 2^53")
        return found.astype(FLOAT64 if dtype in HALVES and dtype.kind != "f" else dtype)

    def result(self, found: NDArray[Any]) -> Array:
        return self.image.backend.upload(np.asarray(found))[()]


@splits_graph
def sum_labels(input: Array, labels: Array = None, index: Any = None) -> Array:
    """The sum of the input for each label in `index`, exact and rounded once. It waits."""
    own = _Groups("sum_labels", input, labels, index)
    found = own.sums(own.values)[1][..., 0]
    # For one label, SciPy's type is that of NumPy's sum.
    found = found.astype(FLOAT64 if own.index.ndim else np.empty(0, own.image.dtype).sum().dtype)
    return own.result(found)


@splits_graph
def mean(input: Array, labels: Array = None, index: Any = None) -> Array:
    """The mean of the input for each label in `index`, or NaN for one that is absent. It waits."""
    own = _Groups("mean", input, labels, index)
    counts, sums = own.sums(own.values)
    return own.result(sums[..., 0] / counts)


@splits_graph
def minimum(input: Array, labels: Array = None, index: Any = None) -> Array:
    """The least of the input for each label in `index`, or 0 for one that is absent. It waits."""
    own = _Groups("minimum", input, labels, index)
    return own.result(own.extremes(_LEAST))


@splits_graph
def maximum(input: Array, labels: Array = None, index: Any = None) -> Array:
    """The largest of the input for each label in `index`, or 0 for one that is absent. It waits."""
    own = _Groups("maximum", input, labels, index)
    return own.result(own.extremes(_MOST))


@splits_graph
def center_of_mass(input: Array, labels: Array = None, index: Any = None) -> Any:
    """For each label in `index`, the mean position with the input as the weight. It waits."""
    own = _Groups("center_of_mass", input, labels, index)
    moments = []
    for places in np.indices(own.values.shape, FLOAT64, sparse=True):
        moments.append(own.sums(own.values * own.image.backend.upload(places))[1][..., 0])
    found = (np.stack(moments) / own.sums(own.values)[1][..., 0]).T
    return tuple(found) if found.ndim == 1 else [tuple(each) for each in found]
