"""Calls whose shapes, layouts, types and axes are drawn from a seed."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness import Device, Row, measure


class Draws(random.Random):
    """Draws for one device. `xp` is its array library: CuPy or NumPy."""

    xp: Any
    on_gpu: bool

    def spread(self, least: int, most: int) -> int:
        """A whole number, evenly spread in its logarithm."""
        return min(most, int(least * ((most + 1) / least) ** self.random()))

    def extents(self, *given: int) -> tuple[int, ...]:
        """Replaces each 0 by a drawn extent, so that there are 10 to 60 million cells."""
        cells = self.spread(10**7, 6 * 10**7) / math.prod(filter(None, given))
        found, left = [], given.count(0)
        for extent in given:
            if extent == 0:
                even = cells ** (1 / left)
                left -= 1
                extent = math.ceil(even * 2 ** self.uniform(-1, 1) if left else cells)
                cells /= extent
            found.append(extent)
        return tuple(found)

    def order(self, rank: int) -> list[int]:
        """An order of axes in memory, slowest first: C's, Fortran's or any other."""
        axes = list(range(rank))
        return self.choice([axes, axes, axes[::-1], self.sample(axes, rank)])

    def array(self, shape: Sequence[int], dtype: str, order: Sequence[int] | None = None) -> Any:
        """Noise, with its axes in that order in memory, or else in a drawn one."""
        order = self.order(len(shape)) if order is None else order
        generator = self.xp.random.default_rng(self.getrandbits(32))
        wide = "float64" if dtype == "float64" else "float32"
        values = generator.random([shape[axis] for axis in order], dtype=wide)
        values = values * 2 - 1 if "float" in dtype else values * (127 if "8" in dtype else 32767)
        return values.astype(dtype).transpose([order.index(axis) for axis in range(len(shape))])


Kind = Callable[[Draws], tuple[str, Row]]
"""Draws a call, and says what it drew."""


def describe(array: Any) -> str:
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return f"{array.dtype} {array.shape} order {' '.join(map(str, order))}"


def results(
    device: Device, xp: Any, kinds: dict[str, Kind], seed: int, count: int
) -> Iterator[dict[str, Any]]:
    """For each kind, the draws with the median and with the least lead over the fastest peer."""
    for name, kind in kinds.items():
        draws = Draws(f"{name} {seed}")
        draws.xp, draws.on_gpu = xp, device.name == "gpu"
        rows: list[dict[str, Any]] = []
        for _ in range(count):
            drawn, row = kind(draws)
            rows.append(measure(device, "everyday", row) | {"drawn": drawn})
        rows.sort(key=lambda row: min(row["peers"].values()) / row["seconds"])
        yield rows[len(rows) // 2] | {"workload": f"{name} median"}
        yield rows[0] | {"workload": f"{name} worst"}
