"""PFHub's material by the classical Runge-Kutta method, on the solver's grid."""

import numpy as np


def integrate(start, length, periodic, duration):
    """The steps are short enough for spacings from 1.25, and leave an error below 1e-8."""
    spacing = np.divide(length, start.shape)

    def laplacian(field):
        total = 0
        for axis, side in enumerate(spacing):
            cells = np.arange(field.shape[axis])
            for step in -1, 1:
                neighbour = field.take(cells + step, axis, mode="wrap" if periodic else "clip")
                total = total + (neighbour - field) / side**2
        return total

    def rate(c):
        return 5 * laplacian(10 * (c - 0.3) * (0.7 - c) * (1 - 2 * c) - 2 * laplacian(c))

    c, steps = start.astype(float), round(duration / 0.005)
    step = duration / steps
    for _ in range(steps):
        first = rate(c)
        second = rate(c + step / 2 * first)
        third = rate(c + step / 2 * second)
        c = c + step / 6 * (first + 2 * second + 2 * third + rate(c + step * third))
    return c
