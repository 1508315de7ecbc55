"""Drawn reductions, beside CuPy and PyTorch on a GPU, and NumPy and Numba on the CPU."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import gridwright as gw
import numpy as np
from everyday import Draws, Kind, describe
from harness import Call, Row

_DTYPES = ["float32"] * 3 + ["float64", "int32", "int16", "float16", "uint8"]


def _array(draws: Draws) -> Any:
    """One to four axes, of which one may be short."""
    given = [0] * draws.choice([1, 2, 2, 2, 3, 3, 3, 4])
    if len(given) > 1 and draws.random() < 0.5:
        given[draws.randrange(len(given))] = draws.spread(3, 300)
    return draws.array(draws.extents(*given), draws.choice(_DTYPES))


def _axes(draws: Draws, rank: int) -> tuple[int, ...]:
    return tuple(sorted(draws.sample(range(rank), draws.choice([1, draws.randint(1, rank)]))))


def _peers(
    draws: Draws, a: Any, own: Callable[[Any], Any], torchs: Callable[[Any], Any]
) -> dict[str, Call]:
    """`own` serves the array's own library, and `torchs` PyTorch on the same memory."""
    if not draws.on_gpu:
        return {"NumPy": lambda: own(a)}
    tensor = importlib.import_module("torch").from_dlpack(a)
    return {"CuPy": lambda: own(a), "PyTorch": lambda: torchs(tensor)}


def extremes(draws: Draws) -> tuple[str, Row]:
    a = _array(draws)
    if draws.random() < 1 / 3:
        axis = draws.randrange(a.ndim)
        peers = _peers(draws, a, lambda x: x.argmax(axis), lambda x: x.argmax(axis))
        return f"argmax of {describe(a)} along {axis}", Row(lambda: gw.argmax(a, axis), peers, 0)
    axes = _axes(draws, a.ndim)
    peers = _peers(draws, a, lambda x: x.max(axes), lambda x: x.amax(axes))
    return f"max of {describe(a)} along {axes}", Row(lambda: gw.max(a, axes), peers, 0)


def count(draws: Draws) -> tuple[str, Row]:
    """The zeros, which the peers count without a temporary array where they can."""
    a = _array(draws)
    a[a < a.max() / 4] = 0
    axes = _axes(draws, a.ndim)
    length = int(np.prod([a.shape[axis] for axis in axes]))
    peers = _peers(
        draws,
        a,
        lambda x: length - draws.xp.asarray(draws.xp.count_nonzero(x, axes)),
        lambda x: length - x.count_nonzero(axes),
    )
    return f"count of {describe(a)} along {axes}", Row(lambda: gw.count(a, 0, axes), peers, 0)


def cumsum(draws: Draws) -> tuple[str, Row]:
    a = _array(draws)
    axis = draws.randrange(a.ndim)
    if a.dtype == "float16":
        # The peers add in float16. That is exact for sums that stay among -1, 0 and 1.
        moved = draws.xp.moveaxis(a, axis, 0)
        moved[...] = moved.round()
        moved[1:] = moved[1:] - moved[:-1]
    peers = _peers(draws, a, lambda x: x.cumsum(axis), lambda x: x.cumsum(axis).view(_sum_dtype(x)))
    tolerance = {"float32": 1e-3, "float64": 1e-10}.get(str(a.dtype), 0)
    return f"cumsum of {describe(a)} along {axis}", Row(
        lambda: gw.cumsum(a, axis), peers, tolerance
    )


def _sum_dtype(tensor: Any) -> Any:
    """The dtype of NumPy's sums, which unlike PyTorch's are unsigned for unsigned input."""
    torch = importlib.import_module("torch")
    if tensor.is_floating_point():
        return tensor.dtype
    return torch.uint64 if tensor.dtype == torch.uint8 else torch.int64


@functools.cache
def _numba_sums() -> Callable[..., Any]:
    numba = importlib.import_module("numba")

    def sums(labels: Any, field: Any, count: int, threads: int) -> Any:
        parts = np.zeros((threads, count))
        for part in numba.prange(threads):
            for i in range(part * len(labels) // threads, (part + 1) * len(labels) // threads):
                if labels[i] != 0:
                    parts[part, labels[i] - 1] += field[i]
        return parts.sum(0)

    return functools.partial(numba.njit(parallel=True)(sums), threads=numba.get_num_threads())


def pore_sums(draws: Draws) -> tuple[str, Row]:
    """The connected pores of smoothed noise. The peers are inexact, and know the largest label."""
    xp, shape = draws.xp, draws.extents(0, 0, 0)
    ndimage = importlib.import_module("cupyx.scipy.ndimage" if draws.on_gpu else "scipy.ndimage")
    smooth = ndimage.gaussian_filter(
        draws.array(shape, "float32", [0, 1, 2]), draws.uniform(1.5, 3)
    )
    labels, found = ndimage.label(
        smooth > 0.8416 * smooth.std()
    )  # A fifth of a normal distribution.
    field = draws.array(shape, draws.choice(["float32", "float64"]), [0, 1, 2])
    flat, values = labels.ravel(), field.ravel()
    peers: dict[str, Call] = {
        "CuPy" if draws.on_gpu else "NumPy": lambda: xp.bincount(flat, values)[1:]
    }
    if draws.on_gpu:
        torch = importlib.import_module("torch")
        at, weights = torch.from_dlpack(flat), torch.from_dlpack(values)
        peers["PyTorch"] = lambda: torch.bincount(at, weights)[1:]
    else:
        peers["Numba"] = lambda: _numba_sums()(flat, values, found)
    row = Row(
        lambda: gw.sum_by_label(labels, field)[2], peers, 1e-2 if field.itemsize == 4 else 1e-10
    )
    return f"{found} pores in {describe(field)}", row


KINDS: dict[str, Kind] = {
    "extremes": extremes,
    "count": count,
    "cumsum": cumsum,
    "pore-sums": pore_sums,
}
