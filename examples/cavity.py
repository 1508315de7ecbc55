"""The lid-driven cavity at a Reynolds number of 100, on a staggered grid.

The pressure lies at the cells' centres, and each velocity on the faces that it crosses. Artificial
compressibility brings the flow to its steady state, in which the velocity has no divergence.
"""

import argparse
import importlib
from typing import Any

import gridwright as gw
import numpy as np

VISCOSITY = 0.01
# u along the vertical centre line, by height: Ghia, Ghia and Shin (1982), table I,
# doi:10.1016/0021-9991(82)90058-4.
PUBLISHED = {0.1016: -0.06434, 0.2813: -0.15662, 0.4531: -0.2109, 0.6172: -0.13641, 0.8516: 0.23151}


def around(f: Any) -> Any:
    return f[0, 1] + f[0, -1] + f[1, 0] + f[-1, 0] - 4 * f


@gw.stencil
def accelerate(u: Any, v: Any, p: Any, lid: Any, cells: Any, dt: Any) -> tuple[Any, Any]:
    """Face (j, i) of u lies left of cell (j, i), and that of v below it."""
    u = gw.with_boundary(u, "value", [(0, lid), 0])
    v = gw.with_boundary(v, "value")
    at_corner = (u + u[-1, 0]) * (v + v[0, -1]) / 4
    along_x, along_y = (u + u[0, 1]) ** 2 / 4 + p, (v + v[1, 0]) ** 2 / 4 + p
    du = along_x[0, -1] - along_x + at_corner - at_corner[1, 0] + VISCOSITY * cells * around(u)
    dv = along_y[-1, 0] - along_y + at_corner - at_corner[0, 1] + VISCOSITY * cells * around(v)
    # The first and last faces are the walls themselves.
    return (
        gw.where((u.index(1) > 0) & (u.index(1) < cells), u + dt * cells * du, 0),
        gw.where((v.index(0) > 0) & (v.index(0) < cells), v + dt * cells * dv, 0),
    )


@gw.stencil
def outflow(u: Any, v: Any) -> Any:
    return u[0, 1] - u + v[1, 0] - v


@gw.stencil
def compress(p: Any, u: Any, v: Any, rate: Any) -> Any:
    return p - rate * outflow(u, v)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--cells", type=int, default=48, help="along a side; an even number")
    given = parser.parse_args()
    xp, n = importlib.import_module(given.library), given.cells

    u, v, p = xp.zeros((n, n + 1)), xp.zeros((n + 1, n)), xp.zeros((n, n))
    lid = xp.ones(n + 1)  # It could have any profile.
    dt = min(0.1 / (VISCOSITY * n**2), 0.2 / n)
    for _ in range(int(60 / dt)):
        u, v = accelerate(u, v, p, lid, n, dt)
        compress(p, u, v, dt * n, output=p)

    divergence = float(abs(outflow(u, v)).max())
    found = np.interp(list(PUBLISHED), (np.arange(n) + 0.5) / n, u[:, n // 2].tolist())
    error = abs(found - list(PUBLISHED.values())).max()
    print(f"divergence: {divergence:.2g}\nlargest difference from the published flow: {error:.2g}")
    if not (divergence < 1e-3 and error < 0.006):
        raise SystemExit("the flow is not the published one")


if __name__ == "__main__":
    main()
