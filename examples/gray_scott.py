"""The README's time loop: two chemicals react and diffuse into a maze (Gray and Scott's model).

usage: python examples/gray_scott.py [PICTURE.png]
"""

import sys
from typing import Any

import gridwright as gw
import numpy as np


def lap(f: Any) -> Any:
    return f[0, 1] + f[0, -1] + f[1, 0] + f[-1, 0] - 4 * f


@gw.stencil(periodic=True)
def step(u: Any, v: Any) -> Any:
    rate = u * v * v
    return u + 0.2 * lap(u) - rate + 0.03 * (1 - u), v + 0.1 * lap(v) + rate - 0.087 * v


seeds = np.random.default_rng(0).random((32, 32)) < 0.05
v = np.kron(seeds, np.full((8, 8), 0.3))
u = 1 - v

u, v = step.iterate(u, v, steps=10_000)

print(f"mean of v: {v.mean():.6f}")
if len(sys.argv) > 1:
    from matplotlib import pyplot

    pyplot.imsave(sys.argv[1], v, cmap="viridis")
