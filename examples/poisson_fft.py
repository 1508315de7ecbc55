"""The pressure solve of a channel flow: Poisson's equation between two walls.

usage: python examples/poisson_fft.py [--library numpy|cupy] [--cells N]

It solves laplacian(p) = f on a unit cube that is periodic in y and x, with dp/dz = 0 at the walls.
An FFT along y and x leaves a tridiagonal system along z for each pair of wavenumbers. Its matrix is
real and its right side complex.
"""

import argparse
import importlib
import sys
from typing import Any

import gridwright as gw

parser = argparse.ArgumentParser(description="Solves Poisson's equation between two walls.")
parser.add_argument("--library", choices=["numpy", "cupy"], default="numpy")
parser.add_argument("--cells", type=int, default=64, help="along z and x; y has half as many again")
arguments = parser.parse_args()
if arguments.cells < 8:
    parser.error(f"--cells is {arguments.cells}, expected at least 8")

xp = importlib.import_module(arguments.library)
nz, ny, nx = arguments.cells, arguments.cells * 3 // 2, arguments.cells
dz, dy, dx = 1 / nz, 1 / ny, 1 / nx

# What the second differences along y and x multiply each Fourier mode by.
along_y = -((2 * xp.sin(xp.pi * xp.fft.fftfreq(ny)) / dy) ** 2)
along_x = -((2 * xp.sin(xp.pi * xp.fft.rfftfreq(nx)) / dx) ** 2)

ab = xp.full((3, nz, ny, nx // 2 + 1), 1 / dz**2)
ab[1] = along_y[:, None] + along_x - 2 / dz**2
ab[1, 0] += 1 / dz**2  # Nothing flows through a wall.
ab[1, -1] += 1 / dz**2

# The mean mode is singular, since p is known only up to a constant. Doubling its first diagonal
# entry picks the solution that is 0 there, provided that f sums to 0.
ab[1, 0, 0, 0] *= 2
factor = gw.BandedFactor((1, 1), ab)


def solve_poisson(f: Any) -> Any:
    """The p of mean 0 whose Laplacian is f less its mean. Axes before (z, y, x) are a batch."""
    modes = xp.fft.rfft2(f)
    mean_mode = modes[..., 0, 0]
    mean_mode -= mean_mode.mean(axis=-1, keepdims=True)
    factor.solve(modes, axis=-3, output=modes)
    mean_mode -= mean_mode.mean(axis=-1, keepdims=True)
    return xp.fft.irfft2(modes, (ny, nx))


# A closed form, whose first term lies in the mean mode, and noise. They share the matrices.
z, y, x = xp.meshgrid(*[(xp.arange(n) + 0.5) / n for n in (nz, ny, nx)], indexing="ij")
layer = xp.cos(2 * xp.pi * z)
wave = xp.cos(xp.pi * z) * xp.sin(2 * xp.pi * y) * xp.cos(4 * xp.pi * x)
noise = xp.random.default_rng(1).random((nz, ny, nx))
smooth, rough = solve_poisson(xp.stack([-(xp.pi**2) * (4 * layer + 21 * wave), noise]))

error = float(abs(smooth - (layer + wave)).max())
walled = xp.concatenate([rough[:1], rough, rough[-1:]])
laplacian = xp.diff(walled, 2, axis=0) / dz**2
for axis, step in (1, dy), (2, dx):
    laplacian += gw.derivative(rough, axis, spacing=step, order=2, periodic=True)
residual = float(abs(laplacian - (noise - noise.mean())).max())
print(f"error: {error:.3e}")
print(f"residual: {residual:.3e}")
if not (error < 20 * dz**2 and residual < 1e-12 * nz):
    sys.exit("the solution is wrong")
