"""The Cahn-Hilliard equation on the solver's grid, by another method: ETDRK4 on Fourier modes.

It is written for PFHub's material at a spacing of 1, and solves a batch of starts at once. The
field is kept as its distance from the mean, so that the smallest ripples keep their digits.
"""

import numpy as np
from scipy import fft

MOBILITY, KAPPA, BARRIER, MIDDLE, HALF_GAP = 5, 2, 5, 0.5, 0.2


def free_energy(c, periodic):
    axes = tuple(range(1, c.ndim))
    density = BARRIER * ((c - MIDDLE) ** 2 - HALF_GAP**2) ** 2
    for axis in axes:
        beyond = np.take(c, [0 if periodic else -1], axis)
        density += KAPPA / 2 * np.diff(c, axis=axis, append=beyond) ** 2
    return density.sum(axes)


def weights(rate, step):
    """Cox and Matthews's coefficients, as means over a circle, which avoids their cancellation."""
    z = step * rate[..., None] + np.exp(1j * np.pi * (np.arange(8) + 0.5) / 8)
    e = np.exp(z)
    parts = [
        (np.exp(z / 2) - 1) / z,
        (-4 - z + e * (4 - 3 * z + z * z)) / z**3,
        (2 + z + e * (z - 2)) / z**3,
        (-4 - 3 * z - z * z + e * (4 - z)) / z**3,
    ]
    return [np.exp(step * rate / 2)] + [step * part.mean(-1).real for part in parts]


def energies(starts, periodic, times, longest_step=0.125):
    """The free energy of each start at each time. The times are multiples of the longest step."""
    axes, shape = tuple(range(1, starts.ndim)), starts.shape[1:]
    forward = (
        (lambda u: fft.rfftn(u, axes=axes)) if periodic else (lambda u: fft.dctn(u, axes=axes))
    )
    back = (
        (lambda v: fft.irfftn(v, shape, axes)) if periodic else (lambda v: fft.idctn(v, axes=axes))
    )
    mean = starts.mean(axes, keepdims=True)
    v = forward(starts - mean)
    modes = np.ix_(*map(np.arange, v.shape[1:]))
    period = 1 if periodic else 2
    k2 = sum(4 * np.sin(np.pi * j / (period * n)) ** 2 for j, n in zip(modes, shape, strict=True))
    offset = mean - MIDDLE
    rate = -MOBILITY * k2 * (KAPPA * k2 + 4 * BARRIER * (3 * offset**2 - HALF_GAP**2))

    def force(v):
        u = back(v)
        return -MOBILITY * k2 * forward(4 * BARRIER * u * u * (3 * offset + u))

    found, time, step = [], 0, longest_step / 4**5
    half, q, first, middle, last = weights(rate, step)
    while len(found) < len(times):
        of_v = force(v)
        a = half * v + q * of_v
        of_a = force(a)
        of_b = force(half * v + q * of_a)
        of_c = force(half * a + q * (2 * of_b - of_v))
        v = half * half * v + first * of_v + 2 * middle * (of_a + of_b) + last * of_c
        v = forward(back(v))  # Rounding breaks the symmetry of a real field, and that would grow.
        time += step
        if time == times[len(found)]:
            found.append(free_energy(back(v) + mean, periodic))
        if time == 32 * step and step < longest_step:
            step *= 4
            half, q, first, middle, last = weights(rate, step)
    return np.transpose(found)
