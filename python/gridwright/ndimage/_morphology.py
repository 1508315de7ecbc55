"""Binary morphology, and distances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._functions.moves import gather
from .._runtime import parse
from .._runtime.arrays import FLOAT64, HALVES, host_values, is_dtype
from .._runtime.backends import Array
from .._runtime.calls import Call, Launch
from .._runtime.compiling import splits_graph
from .._runtime.dispatch import primitive
from ._arguments import Image, image_of
from ._measurements import generate_binary_structure, label, touching_sides
from ._ranks import Window

_BOOL = np.dtype(bool)


def _structure(image: Image, axes: Sequence[int], given: Any) -> NDArray[np.bool_]:
    if given is None:
        return generate_binary_structure(len(axes), 1)
    flags = np.asarray(host_values(image.operation, "structure", given) != 0)
    if flags.ndim != len(axes):
        raise RuntimeError(
            f"{image.operation}: structure has {flags.ndim} axes, expected {len(axes)}"
        )
    if flags.size == 0:
        raise RuntimeError(f"{image.operation}: structure must not be empty")
    return flags


def _morphed(
    name: str,
    dilations: Sequence[bool],
    input: Array,
    structure: Any,
    iterations: int,
    mask: Array,
    output: Any,
    border_value: Any,
    origin: Any,
    axes: Any,
) -> Array:
    """Erodes or dilates so many times, for each of `dilations` in turn."""
    image, steps = image_of(name, input), parse.integer(name, "iterations", iterations)
    own = image.axes(axes)
    flags = _structure(image, own, structure)
    if mask is not None:
        given = image_of(name, mask, "mask")
        if given.shape != image.shape:
            raise RuntimeError(f"{name}: mask has shape {given.shape}, expected {image.shape}")
        mask = image.beside(given) != 0

    def make(_: object) -> Array:
        found = image.array if image.dtype == _BOOL else image.array != 0
        for dilates in dilations:
            window = Window(image, own, flags, origin)
            if steps < 1 and not flags[tuple([window.centre[axis] for axis in sorted(own)])]:
                raise NotImplementedError(
                    f"{name}: without its centre a structure may never settle"
                )
            if dilates:
                window.mirror()
            found = _repeated(window, dilates, found, steps, mask, float(bool(border_value)))
        return found

    return image.deliver(make, _BOOL, None if is_dtype(output) else output, is_direct=False)


def _repeated(
    window: Window, dilates: bool, found: Array, steps: int, mask: Array, border: float
) -> Array:
    """With fewer steps than 1, until nothing changes."""
    while True:
        before = found
        if window.count > 0:
            found = window.ranked(before, -1 if dilates else 0, "constant", border)
        else:
            found = before & False if dilates else before | True
        if mask is not None:
            found = (found & mask) | (before & ~mask)
        steps -= 1
        if steps == 0 or (steps < 0 and not (found != before).any()):
            return found


@splits_graph
def binary_erosion(
    input: Array,
    structure: Any = None,
    iterations: int = 1,
    mask: Array = None,
    output: Any = None,
    border_value: Any = 0,
    origin: Any = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Array:
    """Keeps the voxels about which the whole structure lies in the input."""
    rest = structure, iterations, mask, output, border_value, origin, axes
    return _morphed("binary_erosion", [False], input, *rest)


@splits_graph
def binary_dilation(
    input: Array,
    structure: Any = None,
    iterations: int = 1,
    mask: Array = None,
    output: Any = None,
    border_value: Any = 0,
    origin: Any = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Array:
    """Adds the voxels about which the mirrored structure meets the input."""
    rest = structure, iterations, mask, output, border_value, origin, axes
    return _morphed("binary_dilation", [True], input, *rest)


@splits_graph
def binary_opening(
    input: Array,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Any = 0,
    mask: Array = None,
    border_value: Any = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Array:
    """An erosion and then a dilation, which removes what is thinner than the structure."""
    rest = structure, iterations, mask, output, border_value, origin, axes
    return _morphed("binary_opening", [False, True], input, *rest)


@splits_graph
def binary_closing(
    input: Array,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Any = 0,
    mask: Array = None,
    border_value: Any = 0,
    brute_force: bool = False,
    *,
    axes: Any = None,
) -> Array:
    """A dilation and then an erosion, which fills gaps that are thinner than the structure."""
    rest = structure, iterations, mask, output, border_value, origin, axes
    return _morphed("binary_closing", [True, False], input, *rest)


@splits_graph
def binary_fill_holes(
    input: Array, structure: Any = None, output: Any = None, origin: Any = 0, *, axes: Any = None
) -> Array:
    """Adds the zeros that the structure does not connect to the outside. It waits."""
    image = image_of("binary_fill_holes", input, traced=False)
    own, gaps = image.axes(axes), image.array == 0
    flags = _structure(image, own, structure)
    window = Window(image, own, flags, origin)
    cube = np.zeros((3,) * image.rank, bool)
    if flags.shape == (3,) * len(own) and not any(window.origin):
        cube[tuple(image.spread(own, [slice(None)] * len(own), 1)[: image.rank])] = flags
    reaches = [bool(cube.take(0, axis).any()) for axis in range(image.rank)]

    def make(_: object) -> Array:
        if cube.any() and np.array_equal(cube, np.flip(cube)):
            labels, count = label(gaps, cube)
            is_filled = np.append(True, ~touching_sides(labels, count)[:, reaches].any(1))
            (found,) = gather(image.backend.reshape(labels, (-1,)), image.backend.upload(is_filled))
            found = image.backend.reshape(found, image.shape)
        else:
            rest = flags, 0, gaps, None, 1, origin, axes
            found = ~_morphed(image.operation, [True], gaps & False, *rest)
        return found

    filled = image.deliver(make, _BOOL, output, is_direct=False)
    return None if filled is output else filled


@primitive("distance_transform_edt", "input", also=HALVES)
def _distances(call: Call, spacing: Sequence[float]) -> Launch:
    (array,) = call.inputs
    options = {"spacing": spacing, "as_scipy_if_full": True}
    return Launch(
        "distance_transform",
        options,
        [array],
        [call.output(array.but(dtype=FLOAT64))],
        sharing_key=(),
    )


@splits_graph
def distance_transform_edt(
    input: Array,
    sampling: Any = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Array = None,
    indices: Array = None,
) -> Array:
    """The exact distance from each voxel that is not 0 to the nearest that is, in float64."""
    image = image_of("distance_transform_edt", input)
    name, image = image.operation, image._replace(shape=image.shape or (1,))
    if return_indices:
        raise NotImplementedError(f"{name}: the indices of the nearest voxels are not found")
    if not return_distances or indices is not None:
        raise RuntimeError(f"{name}: expected return_distances, and no indices")
    if distances is not None and image_of(name, distances, "distances").dtype != FLOAT64:
        raise RuntimeError(f"{name}: the array for the distances must be float64")
    listed = image.per_axis("sampling", 1 if sampling is None else sampling, image.rank)
    spacing = tuple([parse.real(name, "sampling", each) for each in listed])
    found = image.deliver(
        lambda outputs: _distances.run((image.array,), (spacing,), outputs), FLOAT64, distances
    )
    return found if distances is None else None
