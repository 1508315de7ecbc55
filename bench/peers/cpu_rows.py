"""Beside SciPy, NumPy, Numba and Devito. Beyond the edges the field is 0.

Numba and Devito run on all threads and write to an array that they keep, so gridwright does too.
Numba's input is padded beforehand, as Devito's is.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import formulas
import gridwright as gw
import numba
import numpy as np
import scipy.linalg
from formulas import WEIGHTS, Shifted
from harness import Call, Device, Row
from scipy import ndimage

DEVICE = Device("cpu", np.asarray, lambda _: None)
parallel: Callable[[Any], Any] = numba.njit(parallel=True, fastmath=True, error_model="numpy")


_STAGGER = itertools.count()


def like_a_buffer(values: Any) -> Any:
    """A copy placed as the C++ benchmarks' arrays are: on a cache line, each at its own offset."""
    room = np.empty(values.size + 2**14)
    first = -room.ctypes.data % 4096 // 8 + next(_STAGGER) % 16 * 73 * 8
    placed = room[first : first + values.size].reshape(values.shape)
    placed[...] = values
    return placed


LIBRARIES = {"NumPy": like_a_buffer}


def normal(*shape: int, dtype: Any = np.float64, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, dtype=dtype)


def in_devito(formula: Callable[[Any], Any], values: Any) -> Call:
    import devito  # Only some rows need it.

    devito.configuration["language"] = "openmp"
    devito.configuration["log-level"] = "ERROR"
    grid = devito.Grid(shape=values.shape, dtype=np.float64)
    u, result = (devito.Function(name=name, grid=grid, space_order=2) for name in "ur")
    u.data[:] = values

    class Field:
        def __getitem__(self, offsets: tuple[int, ...]) -> Any:
            return u[tuple(axis + k for axis, k in zip(grid.dimensions, offsets, strict=True))]

    operator = devito.Operator(devito.Eq(result, formula(Field())))
    operator.apply(autotune="basic")

    def call() -> Any:
        operator.apply()
        return result.data

    return call


def in_numba(loops: Callable[..., None], padded: Any, output: Any, *rest: Any) -> Call:
    compiled, own = parallel(loops), np.empty_like(output)

    def call() -> Any:
        compiled(padded, own, *rest)
        return own

    return call


def box_row(cubed: bool) -> Row:
    u, output = normal(8192, 8192), np.empty((8192, 8192))

    def loops(padded: Any, result: Any) -> None:
        for y in numba.prange(result.shape[0]):
            for x in range(result.shape[1]):
                total = 0.0
                for i in range(3):
                    for j in range(3):
                        c = padded[y + i, x + j]
                        total += WEIGHTS[i, j] * (c * c * c - c if cubed else c)
                result[y, x] = total

    kept = np.empty_like(u)
    peers = {
        "SciPy": lambda: ndimage.correlate(
            u * u * u - u if cubed else u, WEIGHTS, kept, "constant"
        ),
        "Numba": in_numba(loops, np.pad(u, 1), output),
        "Devito": in_devito(formulas.cubic if cubed else formulas.weighted, u),
    }
    if cubed:
        traced = gw.stencil(formulas.cubic, mode="constant")
        return Row(lambda: traced(u, output=output), peers, 1e-8)
    return Row(lambda: gw.correlate(u, WEIGHTS, output, "constant"), peers, 1e-8)


def laplacian() -> Row:
    u = normal(384, 384, 384)
    output, kept = np.empty_like(u), np.empty_like(u)

    def loops(p: Any, result: Any) -> None:
        for z in numba.prange(result.shape[0]):
            for y in range(result.shape[1]):
                for x in range(result.shape[2]):
                    result[z, y, x] = (
                        p[z, y + 1, x + 1]
                        + p[z + 2, y + 1, x + 1]
                        + p[z + 1, y, x + 1]
                        + p[z + 1, y + 2, x + 1]
                        + p[z + 1, y + 1, x]
                        + p[z + 1, y + 1, x + 2]
                        - 6 * p[z + 1, y + 1, x + 1]
                    )

    star = formulas.seven_point(Shifted(np.pad([[[1.0]]], 2), 1))
    peers = {
        "SciPy": lambda: ndimage.correlate(u, star, kept, "constant"),
        "Numba": in_numba(loops, np.pad(u, 1), output),
        "Devito": in_devito(formulas.seven_point, u),
    }
    return Row(lambda: gw.laplacian(u, mode="constant", output=output), peers)


def weno() -> Row:
    phi, vy, vx = normal(3, 2048, 2048)
    output, padded = np.empty_like(phi), np.pad(phi, 3)
    inline = numba.njit(inline="always")
    slope = inline(formulas.weno_slope)

    def scalar(speed: Any, p: Any, q: Any, r: Any, s: Any, t: Any, u: Any, v: Any) -> Any:
        a, b = (q - p, r - q) if speed > 0 else (v - u, u - t)
        c, d, e = (s - r, t - s, u - t) if speed > 0 else (t - s, s - r, r - q)
        return speed * slope(a, b, c, d, e, max(abs(a), abs(b), abs(c), abs(d), abs(e)))

    along = inline(scalar)

    def loops(p: Any, result: Any, down: Any, across: Any) -> None:
        for y in numba.prange(result.shape[0]):
            row = p[y + 3]
            for x in range(result.shape[1]):
                k = x + 3
                result[y, x] = along(
                    down[y, x],
                    p[y, k],
                    p[y + 1, k],
                    p[y + 2, k],
                    row[k],
                    p[y + 4, k],
                    p[y + 5, k],
                    p[y + 6, k],
                ) + along(
                    across[y, x],
                    row[x],
                    row[x + 1],
                    row[x + 2],
                    row[k],
                    row[x + 4],
                    row[x + 5],
                    row[x + 6],
                )

    in_numpy = functools.partial(formulas.weno_along, np)
    peers = {
        "NumPy": lambda: formulas.weno(in_numpy, Shifted(padded, 3), vy, vx),
        "Numba": in_numba(loops, padded, output, vy, vx),
    }
    return Row(
        lambda: gw.weno_advection(phi, (vy, vx), mode="constant", output=output), peers, 1e-10
    )


def solve_banded() -> Row:
    """One matrix for all lines, which lie as LAPACK wants them."""
    ab, b = normal(3, 512) / 8, normal(65536, 512, seed=1)
    ab[1] += 2
    output = np.empty_like(b)

    def thomas(right: Any, x: Any, bands: Any) -> None:
        n = right.shape[1]
        inverse, upper = np.empty(n), np.zeros(n)
        inverse[0] = 1 / bands[1, 0]
        for i in range(1, n):
            upper[i - 1] = bands[0, i] * inverse[i - 1]
            inverse[i] = 1 / (bands[1, i] - bands[2, i - 1] * upper[i - 1])
        for line in numba.prange(right.shape[0]):
            last = x[line, 0] = right[line, 0] * inverse[0]
            for i in range(1, n):
                last = x[line, i] = (right[line, i] - bands[2, i - 1] * last) * inverse[i]
            for i in range(n - 2, -1, -1):
                last = x[line, i] = x[line, i] - upper[i] * last

    peers = {
        "SciPy": lambda: scipy.linalg.solve_banded((1, 1), ab, b.T, check_finite=False).T,
        "Numba": in_numba(thomas, b, output, ab),
    }
    return Row(lambda: gw.solve_banded((1, 1), ab, b, 1, output=output), peers)


def lattice() -> Row:
    side = 256
    phi, sites = normal(side, side, side), formulas.gyroid_sites(np, side)
    plan, output = gw.LatticeGradientPlan(sites), np.empty((3, len(sites)))
    directions = np.array(formulas.DIRECTIONS)
    steps = directions @ [side * side, side, 1]
    weights = directions / (24 * (directions**2).sum(1, keepdims=True))

    def loops(flat: Any, result: Any, listed: Any) -> None:
        for i in numba.prange(len(listed)):
            n, z, y, x = listed[i], 0.0, 0.0, 0.0
            for d in range(18):
                step = steps[d]
                change = 5 * flat[n + step] - flat[n + 2 * step] - 3 * flat[n] - flat[n - step]
                z, y, x = (
                    z + weights[d, 0] * change,
                    y + weights[d, 1] * change,
                    x + weights[d, 2] * change,
                )
            result[0, i], result[1, i], result[2, i] = z, y, x

    peers = {
        "NumPy": lambda: np.stack(formulas.mixed_gradient(phi.ravel(), sites, side)),
        "Numba": in_numba(loops, phi.ravel(), output, sites),
    }
    return Row(lambda: plan(phi, output=output), peers)


def sum_by_label() -> Row:
    """Three fields. The peers' sums are not exact, and they are told the largest label."""
    labels, fields = formulas.ball_labels(np, 256).ravel(), normal(3, 256**3)
    present = np.arange(1, 513)

    def loops(at: Any, result: Any, rows: Any) -> None:
        parts = np.zeros((64, 512, 3))
        for part in numba.prange(64):
            for i in range(part * len(at) // 64, (part + 1) * len(at) // 64):
                if at[i] != 0:
                    for column in range(3):
                        parts[part, at[i] - 1, column] += rows[column, i]
        result[:] = parts.sum(0)

    peers = {
        "SciPy": lambda: np.stack([ndimage.sum_labels(row, labels, present) for row in fields], 1),
        "NumPy": lambda: np.stack([np.bincount(labels, row)[1:] for row in fields], 1),
        "Numba": in_numba(loops, labels, np.empty((512, 3)), fields),
    }
    return Row(lambda: gw.sum_by_label(labels, fields)[2], peers)


def numpy_row(
    ours: Callable[[Any], Any],
    theirs: Callable[[Any], Any],
    tolerance: float = 0,
    size: int = 2**25 - 1,
) -> Callable[[], Row]:
    """NumPy takes one thread, and both allocate their result."""

    def make() -> Row:
        a = normal(size, dtype=np.float32)
        return Row(functools.partial(ours, a), {"NumPy": functools.partial(theirs, a)}, tolerance)

    return make


NINE = [k / 10 for k in range(1, 10)]
ROWS: dict[str, Callable[[], Row]] = {
    "correlate": lambda: box_row(False),
    "laplacian": laplacian,
    "stencil": lambda: box_row(True),
    "weno": weno,
    "solve_banded": solve_banded,
    "lattice": lattice,
    "sum_by_label": sum_by_label,
    "median": numpy_row(gw.median, np.median),
    "quantile": numpy_row(lambda a: gw.quantile(a, NINE), lambda a: np.quantile(a, NINE), 1e-6),
    "median-rows": numpy_row(
        lambda a: gw.median(a.reshape(-1, 1023), 1),
        lambda a: np.median(a.reshape(-1, 1023), 1),
        size=1023 * 2**15,
    ),
    "topk": numpy_row(
        lambda a: gw.topk(a, 1000)[0], lambda a: np.sort(np.partition(a, -1000)[-1000:])[::-1]
    ),
    "sort": numpy_row(gw.sort, np.sort),
    "argsort": numpy_row(gw.argsort, lambda a: np.argsort(a, stable=True), size=2**23),
    "cumsum": numpy_row(gw.cumsum, np.cumsum, 1e-3),
    "max": numpy_row(gw.max, np.max),
    "argmax": numpy_row(gw.argmax, np.argmax),
}
