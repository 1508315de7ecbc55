"""The rows' arithmetic, written once for every library. `u[i, j]` is a field at an offset."""

import itertools
from typing import Any

import numpy as np

WEIGHTS = np.random.default_rng(1).uniform(-1, 1, (3, 3))
TAPS = [(y - 1, x - 1, float(WEIGHTS[y, x])) for y in range(3) for x in range(3)]
DIRECTIONS = [e for e in itertools.product((-1, 0, 1), repeat=3) if 1 <= np.dot(e, e) <= 2]


class Shifted:
    """A padded array, read at offsets by slicing."""

    def __init__(self, padded: Any, halo: int) -> None:
        self.padded, self.halo = padded, halo

    def __getitem__(self, offsets: tuple[int, ...]) -> Any:
        halo, shape = self.halo, self.padded.shape
        parts = [slice(halo + k, shape[axis] - halo + k) for axis, k in enumerate(offsets)]
        return self.padded[tuple(parts)]


def weighted(u: Any) -> Any:
    return sum([weight * u[y, x] for y, x, weight in TAPS])


def cubic(u: Any) -> Any:
    return sum([weight * (u[y, x] ** 3 - u[y, x]) for y, x, weight in TAPS])


def seven_point(u: Any) -> Any:
    sides = u[1, 0, 0] + u[-1, 0, 0] + u[0, 1, 0] + u[0, -1, 0] + u[0, 0, 1] + u[0, 0, -1]
    return sides - 6 * u[0, 0, 0]


def weno_slope(a: Any, b: Any, c: Any, d: Any, e: Any, largest: Any) -> Any:
    """Jiang and Peng's blend of five differences, farthest upwind first."""
    floor = 1e-6 * largest**2 + 1e-99
    far = 1 / (13 / 12 * (a - 2 * b + c) ** 2 + (a - 4 * b + 3 * c) ** 2 / 4 + floor) ** 2
    middle = 6 / (13 / 12 * (b - 2 * c + d) ** 2 + (b - d) ** 2 / 4 + floor) ** 2
    near = 3 / (13 / 12 * (c - 2 * d + e) ** 2 + (3 * c - 4 * d + e) ** 2 / 4 + floor) ** 2
    slopes = (
        far * (2 * a - 7 * b + 11 * c) + middle * (5 * c - b + 2 * d) + near * (2 * c + 5 * d - e)
    )
    return slopes / (6 * (far + middle + near))


def weno_along(library: Any, speed: Any, *line: Any) -> Any:
    """From the seven values along one axis."""
    steps = [line[k + 1] - line[k] for k in range(6)]
    a, b, c, d, e = [library.where(speed > 0, steps[k], steps[5 - k]) for k in range(5)]
    largest = library.abs(a)
    for step in b, c, d, e:
        largest = library.maximum(largest, library.abs(step))
    return speed * weno_slope(a, b, c, d, e, largest)


def weno(along: Any, u: Any, vy: Any, vx: Any) -> Any:
    offsets = range(-3, 4)
    return along(vy, *[u[k, 0] for k in offsets]) + along(vx, *[u[0, k] for k in offsets])


def mixed_gradient(flat: Any, sites: Any, side: int) -> list[Any]:
    """The D3Q19 mixed gradient at sites that are two cells or more inside a cube."""
    here = 3 * flat[sites]
    totals: list[Any] = [0, 0, 0]
    for e in DIRECTIONS:
        step = (e[0] * side + e[1]) * side + e[2]
        change = 5 * flat[sites + step] - flat[sites + 2 * step] - here - flat[sites - step]
        for axis in range(3):
            if e[axis]:
                totals[axis] += e[axis] / (24 * (e[0] ** 2 + e[1] ** 2 + e[2] ** 2)) * change
    return totals


def gyroid_sites(library: Any, side: int) -> Any:
    """A fifth of a cube's cells, none near a face."""
    angle = library.arange(side) * (8 * np.pi / side)
    z, y, x = angle[:, None, None], angle[:, None], angle
    sin, cos = library.sin, library.cos
    inside = library.zeros((side,) * 3, bool)
    level = sin(x) * cos(y) + sin(y) * cos(z) + sin(z) * cos(x)
    inside[2:-2, 2:-2, 2:-2] = level[2:-2, 2:-2, 2:-2] > 0.9
    return library.flatnonzero(inside)


def ball_labels(library: Any, side: int) -> Any:
    """512 balls that fill a quarter of a cube, numbered from 1."""
    pitch, index = side // 8, library.arange(side)
    cell, square = index // pitch, (index % pitch - pitch / 2) ** 2
    inside = square[:, None, None] + square[:, None] + square < (0.4 * pitch) ** 2
    return (inside * (cell[:, None, None] * 64 + cell[:, None] * 8 + cell + 1)).astype("int32")
