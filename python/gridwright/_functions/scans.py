"""Histograms, Otsu's threshold and tortuosity."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from .._errors import AccuracyWarning
from .._runtime import parse
from .._runtime.arrays import FLOAT32, FLOAT64, HALVES, INDEX, host_values, to_array
from .._runtime.backends import Array, DType
from .._runtime.calls import MAX_AXES, MAX_VIEW_AXES, Call, Launch, Operand
from .._runtime.compiling import splits_graph
from .._runtime.dispatch import primitive
from .._runtime.dtypes import BFLOAT16
from .reductions import extremes


def _flat(array: Operand) -> Operand:
    return array if 1 <= array.rank <= MAX_VIEW_AXES else array.reshape((array.size,))


@splits_graph
def histogram(
    a: Array, bins: Any = 10, range: tuple[float, float] | None = None
) -> tuple[Array, Array]:
    """As `numpy.histogram`: the counts, and the bins' edges. `bins` is their number, or the edges.

    Without edges or a `range` it waits, to learn the extremes.

    >>> gw.histogram([0, 1, 1, 4], bins=2)
    (array([3, 1]), array([0., 2., 4.]))
    """
    array, (backend, dtype, shape) = to_array("histogram", "a", a, HALVES, traced=True)
    if isinstance(bins, str):
        raise NotImplementedError(f"histogram: bins is {bins!r}, expected a number or the edges")
    if not parse.is_scalar(bins):
        edges = np.array(host_values("histogram", "bins", bins))
        if edges.ndim != 1:
            raise ValueError(f"histogram: bins has shape {edges.shape}, expected one axis")
        if edges.dtype.kind in "iu" and (abs(edges.astype(FLOAT64)) >= 2**53).any():
            raise NotImplementedError("histogram: bins has integers from 2^53 on")
    else:
        if range is None and math.prod(shape) > 0:
            to_array("histogram", "a, without a range,", a, HALVES)
            ends = [host_values("histogram", "a", each) for each in extremes(array)[:2]]
            stand_in = np.array(ends, _known_to_numpy(dtype))
        else:
            stand_in = np.empty(0, _known_to_numpy(dtype))
        count = parse.integer("histogram", "bins", bins, 26)
        edges = np.histogram_bin_edges(stand_in, count, range)
    counts = _histogram.run((array, edges.astype(FLOAT64)))
    return counts, backend.upload(edges)


def _known_to_numpy(dtype: DType) -> DType:
    return FLOAT32 if dtype == BFLOAT16 else np.dtype(np.uint8) if dtype.kind == "b" else dtype


@primitive("histogram", "a", "bins", also=HALVES)
def _histogram(call: Call) -> Launch:
    array, edges = call.inputs
    counts = array.empty((max(edges.size - 1, 0),), INDEX)
    return Launch("histogram", {}, [_flat(array)], [counts], {"edges": edges}, sharing_key=())


@splits_graph
def threshold_otsu(image: Array, nbins: int = 256) -> float:
    """As scikit-image's: the values up to the result form the darker class. It waits.

    Integers have a bin for each value and give an `int`. Floats have `nbins` between the extremes.

    >>> gw.threshold_otsu([1, 2, 2, 8, 9])
    2
    """
    array, (_, dtype, _) = to_array("threshold_otsu", "image", image, HALVES)
    (found,) = host_values("threshold_otsu", "image", _otsu.run((array,), (nbins,))).tolist()
    return int(found) if dtype.kind in "biu" else float(found)


@primitive("threshold_otsu", "image", also=HALVES)
def _otsu(call: Call, nbins: int) -> Launch:
    (array,) = call.inputs
    options = {"bins": parse.integer(call.name, "nbins", nbins)}
    return Launch(call.name, options, [_flat(array)], [array.empty((1,), FLOAT64)], waits=True)


class Tortuosity(NamedTuple):
    """What `tortuosity` finds.

    >>> gw.tortuosity([1, 0, 1])
    Tortuosity(factor=inf, relative_diffusivity=0.0, flux_error=0.0, iterations=0)
    """

    factor: float
    """The porosity over the relative diffusivity, or infinity if nothing percolates."""
    relative_diffusivity: float
    """The flux, over that of a volume with no solid."""
    flux_error: float
    """The largest flux through a section less the smallest, over the flux."""
    iterations: int
    """Those of conjugate gradients."""


@splits_graph
def tortuosity(mask: Array, axis: int = 0, *, tolerance: float = 1e-3) -> Tortuosity:
    """Solves for steady diffusion along an axis, through the voxels that are not 0. It waits.

    The solve ends once `flux_error` is within the `tolerance`. The factor is then closer still.
    If single precision stops it short of that, it gives an `AccuracyWarning`.

    >>> round(gw.tortuosity([[1, 0], [1, 1], [0, 1]]).factor, 4)
    1.7778
    """
    array, _ = to_array("tortuosity", "mask", mask, HALVES)
    found = _tortuosity.run((array,), (axis, tolerance))
    factor, diffusivity, error, iterations = host_values("tortuosity", "mask", found).tolist()
    if error > tolerance:
        words = f"tortuosity: in single precision the flux balances only to {error:.2g}"
        warnings.warn(words, AccuracyWarning, stacklevel=3)
    return Tortuosity(factor, diffusivity, error, int(iterations))


@primitive("tortuosity", "mask", also=HALVES)
def _tortuosity(call: Call, axis: int, tolerance: float) -> Launch:
    (mask,) = call.inputs
    if not 1 <= mask.rank <= MAX_AXES:
        raise mask.error(f"has shape {mask.shape}, expected one to three axes")
    options = {
        "axis": parse.axis_of(call.name, axis, mask.rank),
        "tolerance": parse.real(call.name, "tolerance", tolerance),
    }
    return Launch(call.name, options, [mask], [mask.empty((4,), FLOAT64)], waits=True)
