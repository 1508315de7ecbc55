"""Drawn correlations and differences. Beyond the edges of a correlation the field is 0.

On the GPU every call allocates its result. On the CPU each writes to an array that it keeps, and
Numba runs a loop with the taps written out, in memory order, on an input that is padded beforehand.
"""

import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any

import gridwright as gw
import numpy as np
from everyday import Draws, Kind, describe
from harness import Call, Row

Drawn = tuple[str, Row]


def _weights(draws: Draws, box: Sequence[int], taps: int | None = None) -> Any:
    size = math.prod(box)
    values = np.zeros(size)
    for place in draws.sample(range(size), min(taps or size, size)):
        values[place] = draws.randint(1, 64) * draws.choice([-1, 1]) / 256
    return values.reshape(box)


def _small_weights(draws: Draws, rank: int) -> Any:
    """A full box of up to 27 taps, or as many scattered over a larger one."""
    is_sparse = draws.random() < 0.25
    while True:
        box = [draws.randint(2, 7) if rank == 2 else draws.randint(1, 5) for _ in range(rank)]
        if math.prod(box) >= 2 and (is_sparse or math.prod(box) <= 27):
            return _weights(draws, box, draws.randint(5, 27) if is_sparse else None)


def _in_numba(a: Any, weights: Any, dtype: Any) -> Call:
    numba = importlib.import_module("numba")
    order = sorted(range(a.ndim), key=lambda axis: -a.strides[axis])
    stored, taps = a.transpose(order), weights.transpose(order)
    if stored.dtype == np.float16:  # Numba cannot read it.
        stored = stored.astype(np.float32)
    padded = np.pad(stored, [(n // 2, (n - 1) // 2) for n in taps.shape])
    result = np.empty(stored.shape, dtype)
    lines = ["def loops(padded, result):"]
    for k, extent in enumerate(stored.shape):
        lines.append(f"{' ' * (k + 1)}for i{k} in {'prange' if k == 0 else 'range'}({extent}):")
    terms = (
        f"real({taps[at]}) * padded[{', '.join(f'i{k} + {d}' for k, d in enumerate(at))}]"
        for at in zip(*np.nonzero(taps), strict=True)
    )
    cell = ", ".join(f"i{k}" for k in range(a.ndim))
    lines.append(f"{' ' * (a.ndim + 1)}result[{cell}] = {' + '.join(terms)}")
    names = {"prange": numba.prange, "real": np.dtype(dtype).type}
    exec("\n".join(lines), names)
    loops = numba.njit(parallel=True, fastmath=True)(names["loops"])
    turned_back = result.transpose(np.argsort(order))
    return lambda: (loops(padded, result), turned_back)[1]


def _in_torch(a: Any, weights: Any, axes: Sequence[int], dtype: Any) -> Call:
    torch = importlib.import_module("torch")
    torch.backends.cudnn.allow_tf32 = False
    real = getattr(torch, np.dtype(dtype).name)
    kernel = torch.as_tensor(weights, dtype=real, device="cuda")[None, None]
    convolve = getattr(torch.nn.functional, f"conv{len(axes)}d")
    last = tuple(range(a.ndim - len(axes), a.ndim))
    moved = torch.from_dlpack(a).movedim(tuple(axes), last)
    grid = moved.shape[-len(axes) :]
    padding, crop = [n // 2 for n in weights.shape], (..., *map(slice, grid))

    def call() -> Any:
        found = convolve(moved.to(real).reshape(-1, 1, *grid), kernel, padding=padding)[crop]
        return found.reshape(moved.shape).movedim(last, tuple(axes))

    return call


def _correlation(draws: Draws, a: Any, weights: Any, axes: Sequence[int] | None = None) -> Drawn:
    axes = axes or range(a.ndim)
    dtype = np.float64 if a.dtype == np.float64 else np.float32
    whole = np.expand_dims(weights, [axis for axis in range(a.ndim) if axis not in axes])
    ours = functools.partial(gw.correlate, a, weights, mode="constant", axes=tuple(axes))
    if draws.on_gpu:
        ndimage = importlib.import_module("cupyx.scipy.ndimage")
        on_gpu = draws.xp.asarray(whole, dtype)
        ours = functools.partial(ours, output=dtype)
        peers = {"CuPy": lambda: ndimage.correlate(a, on_gpu, dtype, "constant")}
        peers["PyTorch"] = _in_torch(a, weights, axes, dtype)
    else:
        ours = functools.partial(ours, output=np.empty_like(a, dtype))
        peers = {"Numba": _in_numba(a, whole, dtype)}
    return f"{np.count_nonzero(weights)} taps in {weights.shape} on {describe(a)}", Row(
        ours, peers, 1e-5
    )


def _floats(draws: Draws, *given: int) -> Any:
    return draws.array(draws.extents(*given), draws.choice(["float32", "float64"]))


def footprints(draws: Draws) -> Drawn:
    a = _floats(draws, *[0] * draws.randint(2, 3))
    return _correlation(draws, a, _small_weights(draws, a.ndim))


def one_axis(draws: Draws) -> Drawn:
    a = _floats(draws, *[0] * draws.randint(1, 3))
    return _correlation(
        draws, a, _weights(draws, [draws.randint(5, 17)]), [draws.randrange(a.ndim)]
    )


def short_axis(draws: Draws) -> Drawn:
    given = [0] * draws.randint(1, 2)
    given.insert(draws.randint(0, len(given)), draws.spread(4, 24))
    return _correlation(draws, _floats(draws, *given), _small_weights(draws, len(given)))


def batches(draws: Draws) -> Drawn:
    side, other, channels = draws.spread(16, 128), draws.spread(16, 128), draws.randint(2, 4)
    given, axes = draws.choice(
        [
            ((0, side, other), (1, 2)),
            ((0, 0, channels), (0, 1)),
            ((0, side, other, channels), (1, 2)),
            ((0, 0, 0, channels), (0, 1, 2)),
            ((0, side, other, draws.spread(16, 64)), (1, 2, 3)),
        ]
    )
    return _correlation(draws, _floats(draws, *given), _small_weights(draws, len(axes)), axes)


def narrow_types(draws: Draws) -> Drawn:
    shape = draws.extents(*[0] * draws.randint(2, 3))
    a = draws.array(shape, draws.choice(["uint8", "int16", "float16"]))
    return _correlation(draws, a, _small_weights(draws, a.ndim))


def full_box(box: Sequence[int], draws: Draws) -> Drawn:
    a = draws.array(draws.extents(*[0] * len(box)), "float32")
    return _correlation(draws, a, _weights(draws, box))


def small_grids(draws: Draws) -> Drawn:
    a = draws.array((draws.randint(64, 200), draws.randint(64, 200)), "float64", (0, 1))
    return _correlation(draws, a, np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]], float))


def differences(is_uneven: bool, draws: Draws) -> Drawn:
    """A first derivative, since that is what the peers have with these edges."""
    a = _floats(draws, *[0] * draws.randint(2, 3))
    axis = draws.randrange(a.ndim)
    spacing: Any = 0.5
    if is_uneven:
        spacing = np.cumsum([draws.randint(4, 12) / 8 for _ in range(a.shape[axis])])
    own = draws.xp.asarray(spacing, a.dtype) if is_uneven else spacing
    peers: dict[str, Call] = {
        "CuPy" if draws.on_gpu else "NumPy": lambda: draws.xp.gradient(
            a, own, axis=axis, edge_order=2
        )
    }
    if draws.on_gpu:
        torch = importlib.import_module("torch")
        tensor, places = torch.from_dlpack(a), torch.from_dlpack(own) if is_uneven else own
        peers["PyTorch"] = lambda: torch.gradient(tensor, spacing=[places], dim=axis, edge_order=2)[
            0
        ]
    ours = functools.partial(gw.derivative, a, axis, spacing=spacing)
    return f"derivative along {axis} on {describe(a)}", Row(ours, peers, 1e-5)


KINDS: dict[str, Kind] = {
    "footprints": footprints,
    "one-axis": one_axis,
    "short-axis": short_axis,
    "batches": batches,
    "narrow-types": narrow_types,
    "9x9": functools.partial(full_box, (9, 9)),
    "5x5x5": functools.partial(full_box, (5, 5, 5)),
    "differences": functools.partial(differences, False),
    "uneven": functools.partial(differences, True),
    "small-grids": small_grids,
}
