"""A call of each kind that has a derivative, with the shapes of the arrays that vary."""

import gridwright as gw
import numpy as np

RNG = np.random.default_rng(3)
WEIGHTS = RNG.normal(size=(3, 2))
WALLS = {"mode": [("value", "gradient"), ("mirror", "constant")], "cval": [(1, 2), (0, 3)]}
LABELS = [[7, 0, 7, 2], [2, 2, -5, 7], [0, 7, 7, 2]]
MATRIX = np.array([[1.0, 0.5, -1, 2, 0.3], [9, 8, 7, 9, 8], [-1, 2, 1, 0.5, 1]])
FIRST_STEP = gw.StepNumber(2)
UNEVEN = [0, 1, 1.5, 3.5, 4, 6]


def lap(f):
    return f[0, 1] + f[0, -1] + f[1, 0] + f[-1, 0] - 4 * f


def dominant(ab, upper):
    """Adds 9 to the main diagonal, in any library."""
    rows = np.eye(len(ab))[upper].reshape(-1, *[1] * (ab.ndim - 1))
    return ab + 9 * (ab.new_tensor(rows) if hasattr(ab, "new_tensor") else rows.astype(ab.dtype))


@gw.stencil(mode="wrap")
def react(u, rate):
    return u + 0.1 * lap(u) + 0.1 * rate * u * (1 - u)


@gw.stencil(**WALLS)
def walled(u, k):
    return (k * np.sin(u))[1, 0] * u[-1, 1] + u.index(0) * u[0, -2] ** 2


@gw.stencil
def wetted(c, wetting, inlet):
    c = gw.with_boundary(c, ["gradient", ("value", "reflect")], [wetting * c**2, (inlet, 0)])
    return c + 0.01 * lap(gw.with_boundary(c**3 - lap(c), "reflect"))


@gw.stencil(mode="constant")
def wave(u, before, speed, n):
    return 2 * u - before + 0.1 * speed**2 * lap(u) + np.cos(n) * u * u / 50, u


@gw.stencil(mode="nearest")
def staggered(p, u):
    return p * (u[0, 1] - u) + p[0, -1] * p[0, 1], u * (p - p[0, -1])


held = gw.stencil(lambda u: u + 0.1 * lap(u) * np.cos(u), mode="interior")
logarithm = gw.stencil(lambda u: np.log(u[1] ** 2 + u**2) / (u[-1] ** 2 + u**2), mode="constant")

CASES = {
    "correlate": (lambda u: gw.correlate(u, WEIGHTS, origin=(1, -1), **WALLS), [(4, 5)]),
    "weights": (lambda u, w: gw.correlate(u, w, axes=(2, 0), **WALLS), [(4, 2, 3), (3, 2)]),
    "derivative": (lambda u: gw.derivative(u, 1, accuracy=4, spacing=0.5), [(2, 12)]),
    "uneven": (lambda u: gw.laplacian(u, spacing=[UNEVEN, 2.0]), [(6, 4)]),
    "biharmonic": (lambda u: gw.biharmonic(u, mode=["wrap", "reflect"]), [(4, 5)]),
    "one matrix": (lambda ab, b: gw.solve_banded((2, 1), dominant(ab, 1), b, 1), [(4, 5), (2, 5)]),
    "periodic": (
        lambda ab, b: gw.solve_banded((2, 2), dominant(ab, 2), b, periodic=True),
        [(5, 4, 2), (4, 2)],
    ),
    "constant matrix": (lambda b: gw.solve_banded((1, 1), MATRIX, b), [(5, 2)]),
    "factor": (
        lambda ab, b, c: gw.BandedFactor((0, 1), dominant(ab, 1)).solve(b, 1, plus=[(0.5, c)]),
        [(2, 1, 3), (2, 3), (2, 3)],
    ),
    "lattice": (lambda u: gw.lattice_gradient(u, mode="reflect", spacing=0.5), [(2, 3, 2)]),
    "biased": (
        lambda u: gw.lattice_gradient(u, scheme="biased", mode="value", cval=1, axes=(2, 0, 1)),
        [(2, 3, 2)],
    ),
    "sites": (lambda u: gw.lattice_laplacian(u, [17, 18, 17]), [(3, 3, 4)]),
    "labels": (
        lambda a, b: gw.sum_by_label(LABELS, a, b, size=4)[2],
        [(3, 4), (2, 3, 4)],
    ),
    "cumsum": (lambda a: gw.cumsum(a, exclusive=True) + gw.cumsum(a, 0).reshape(-1), [(2, 3)]),
    "sort": (lambda a: gw.sort(a, 0), [(4, 2)]),
    "extremes": (lambda a: (gw.max(a, (0, 2)), *gw.extremes(a)[:2]), [(2, 3, 2)]),
    "median": (lambda a: (gw.median(a), gw.quantile(a, [0.1, 0.6], (0, 2))), [(2, 3, 2)]),
    "quantiles": (lambda a: gw.nanquantile(a, [k / 9 for k in range(10)], 1), [(2, 5)]),
    "fractions": (lambda a, q: gw.quantile(a, 0.4 + q / 100, 0), [(5, 2), (2,)]),
    "select": (lambda a: gw.select(a, [[1], [3]], 1, magnitude=True), [(2, 5)]),
    "topk": (lambda a: (gw.topk(a, 2, 0)[0], gw.topk(a, 3, largest=False)[0]), [(4, 2)]),
    "sort_by_key": (gw.sort_by_key, [(4,), (4, 2)]),
    "gather": (lambda a: gw.gather([2, 0, 2], a), [(3, 2, 2)]),
    "compact": (lambda a: gw.compact([1, 0, 1], a, size=4, fill_value=2), [(3, 2)]),
    "stencil": (react, [(3, 4), ()]),
    "walls": (walled, [(3, 4), (3, 1)]),
    "varying walls": (wetted, [(4, 3), (), (4,)]),
    "staggered": (staggered, [(2, 3), (2, 4)]),
    "sum": (lambda u: held.sum(u) + logarithm.sum(u), [(4, 5)]),
    "loop": (lambda u, rate: react.iterate(u, rate, steps=11), [(3, 4), ()]),
    "wave": (lambda *a: wave.iterate(*a, FIRST_STEP, steps=5), [(3, 3), (3, 3), (3,)]),
    "held edges": (lambda u: held.iterate(u, steps=4), [(4, 5)]),
    "iterate": (lambda u, w: gw.iterate(u, w / 3, mode="value", cval=1, steps=4), [(5,), (2,)]),
    "linear loop": (lambda u: gw.iterate(u, WEIGHTS / 3, axes=(1, 0), steps=3), [(4, 3)]),
}


def values_for(name, batch=(), seed=0):
    rng = np.random.default_rng(seed)
    return [rng.uniform(-1, 1, (*batch, *shape)) for shape in CASES[name][1]]


def as_tuple(found):
    return found if isinstance(found, tuple) else (found,)
