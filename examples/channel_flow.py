"""Flow between two walls by the D3Q19 lattice-Boltzmann method, against Poiseuille's parabola."""

import argparse
import importlib
import itertools
from collections.abc import Sequence
from typing import Any

import gridwright as gw
import numpy as np

VELOCITIES = [e for e in itertools.product((-1, 0, 1), repeat=3) if 0 in e]
WEIGHTS = [(1 / 3, 1 / 18, 1 / 36)[3 - e.count(0)] for e in VELOCITIES]
# With this relaxation time, a bounce-back wall lies just halfway between two cells.
TAU = 0.5 + 3**0.5 / 4
VISCOSITY = (TAU - 0.5) / 3


def dot(e: Sequence[int], values: Sequence[Any]) -> Any:
    return sum(sign * value for sign, value in zip(e, values, strict=True) if sign)


def moments(f: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The density, and the momentum along z, y and x."""
    return sum(f), [dot([e[axis] for e in VELOCITIES], f) for axis in range(3)]


@gw.stencil(periodic=True)
def step(f: Sequence[Any], solid: Any, force: Any) -> list[Any]:
    """Streaming, and then a BGK collision with Guo's term for a force along x."""
    arrived = []
    for i, (z, y, x) in enumerate(VELOCITIES):
        # The opposite velocity is as far from the list's end. A solid neighbour turns it back.
        arrived.append(gw.where(solid[-z, -y, -x], f[-1 - i], f[i][-z, -y, -x]))
    density, momentum = moments(arrived)
    u = [each / density for each in (momentum[0], momentum[1], momentum[2] + force / 2)]
    square = sum(each**2 for each in u)
    after = []
    for e, weight, own in zip(VELOCITIES, WEIGHTS, arrived, strict=True):
        along = dot(e, u)
        equilibrium = weight * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * square)
        push = (1 - 0.5 / TAU) * weight * (3 * (e[2] - u[2]) + 9 * along * e[2]) * force
        after.append(gw.where(solid, weight, own + (equilibrium - own) / TAU + push))
    return after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--width", type=int, default=16, help="in cells")
    given = parser.parse_args()
    xp, width = importlib.import_module(given.library), given.width

    # One solid layer is both walls, since the grid is periodic. The mask broadcasts along z and x.
    shape = (4, width + 1, 8)
    solid = (xp.arange(width + 1) == width)[:, None]
    f = [xp.full(shape, weight) for weight in WEIGHTS]
    force = 8 * VISCOSITY * 0.01 / width**2
    for _ in range(int(2 * width**2 / VISCOSITY)):
        f = step(f, solid, force)

    # The collision has added the whole force, of which half belongs to this step's velocity.
    density, momentum = moments(f)
    speed = ((momentum[2] - force / 2) / density)[:, :width]
    y = xp.arange(width)[:, None] + 0.5
    exact = force / (2 * VISCOSITY) * y * (width - y)
    error = float(abs(speed - exact).max() / exact.max())
    print(f"largest error: {error:.2g}")
    if not error < 1e-4 or not np.isclose(float(density[:, :width].mean()), 1, rtol=1e-11):
        raise SystemExit("the flow is not Poiseuille's")


if __name__ == "__main__":
    main()
