"""<L x, y> = <x, L' y>, for random operators. L x comes from the plain calls on NumPy's arrays."""

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_allclose

MODES = ["reflect", "nearest", "mirror", "constant", "value", "gradient"]


def draw_walls(rng, rank, more=()):
    pairs = [tuple(map(str, rng.choice([*MODES, *more], 2))) for _ in range(rank)]
    modes = ["wrap" if rng.random() < 0.25 else pair for pair in pairs]
    return {"mode": modes, "cval": rng.normal(size=(rank, 2)).tolist()}


def draw_grid(rng, least, most, rank=None):
    """An array's shape, and the axes of its grid."""
    rank = rank or int(rng.integers(1, 4))
    axes = rng.permutation(rank + int(rng.integers(0, 2)))[:rank].tolist()
    extents = rng.integers(least, max(most // rank, least + 2), max(axes) + 1)
    return tuple([int(n) if axis in axes else 2 for axis, n in enumerate(extents)]), axes


def pull_back(library, function, arrays, cotangents):
    """Gives the results' changes along the arrays themselves, and the arrays' cotangents."""
    module = library.module
    if library.name == "torch":
        given = tuple(map(library.put, arrays))
        changes = module.func.jvp(function, given, tuple([each + 0 for each in given]))[1]
        back = module.func.vjp(function, *given)[1](tuple(map(library.put, cotangents)))
        return list(map(library.get, changes)), list(map(library.get, back))
    with module.enable_x64(True):  # JAX's cotangents are the conjugates of PyTorch's.
        given, weights = (
            tuple(map(library.put, each)) for each in (arrays, map(np.conj, cotangents))
        )
        changes, back = module.jit(
            lambda a, w: (module.jvp(function, a, a)[1], module.vjp(function, *a)[1](w))
        )(given, weights)
        return list(map(library.get, changes)), [library.get(each).conj() for each in back]


def inner(ones, others):
    return sum(np.vdot(a, b).real for a, b in zip(ones, others, strict=True))


def check_linear(library, rng, function, shape, dtype="f8"):
    x = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype == "c16" else 0)
    change = function(x) - function(0 * x)
    y = rng.normal(size=change.shape) * (1 + 2j if dtype == "c16" else 1)
    (found,), back = pull_back(library, lambda a: (function(a),), [x], [y])
    scale = 1e-11 * (1 + abs(change).max())
    assert_allclose(found, change, atol=scale)
    assert_allclose(inner([x], back), inner([change], [y]), atol=scale * x.size)


@pytest.mark.parametrize("seed", range(30))
def test_weights(tracing, seed):
    rng = np.random.default_rng(seed)
    shape, axes = draw_grid(rng, 1, 90 if seed % 2 else 9)
    weights = rng.normal(size=rng.integers(1, 6, len(axes)))
    extents = [weights.shape[sorted(axes).index(axis)] for axis in axes]
    origin = [int(rng.integers(-(n // 2), (n + 1) // 2)) for n in extents]
    options = {"origin": origin, "axes": axes, "spacing": 0.5, **draw_walls(rng, len(axes))}
    dtype = "c16" if seed % 5 == 0 else "f8"
    check_linear(tracing, rng, lambda a: gw.correlate(a, weights, **options), shape, dtype)
    u = rng.normal(size=shape) * (2 - 1j if dtype == "c16" else 1)
    y = rng.normal(size=shape) * (1 + 1j if dtype == "c16" else 1)
    _, (_, back) = pull_back(tracing, lambda *a: (gw.correlate(*a, **options),), [u, weights], [y])
    along = rng.normal(size=weights.shape)
    assert_allclose(inner([along], [back]), inner([gw.correlate(u, along, **options)], [y]), 1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_differences(tracing, seed):
    rng = np.random.default_rng(seed)
    shape, axes = draw_grid(rng, 9, 130)
    options = {"accuracy": int(rng.choice([2, 4])), **draw_walls(rng, len(axes), ["one_sided"] * 4)}
    spacing = rng.uniform(0.5, 2, len(axes)).tolist()
    if seed % 4 == 0:
        spacing[0] = np.cumsum(rng.uniform(0.5, 1, shape[axes[0]]))
        options["mode"][0] = "one_sided"
    if seed % 3 == 0:
        options |= {"mode": options["mode"][0], "cval": options["cval"][0], "spacing": spacing[0]}
        call, options = gw.derivative, options | {"axis": axes[0], "order": seed // 3 % 5}
    else:
        call = gw.laplacian if seed % 3 == 1 else gw.biharmonic
        options |= {"spacing": spacing, "axes": axes}
    check_linear(tracing, rng, lambda a: call(a, **options), shape, "f8" if seed % 7 else "c16")


@pytest.mark.parametrize("scheme", ["central", "biased", "mixed", None])
def test_the_lattice(tracing, rng, scheme):
    shape, axes = draw_grid(rng, 2, 36, 3)
    options = {"axes": axes, "spacing": 0.7, **draw_walls(rng, 3)}
    call, more = (gw.lattice_gradient, {"scheme": scheme}) if scheme else (gw.lattice_laplacian, {})
    check_linear(tracing, rng, lambda a: call(a, **options, **more), shape)
    sites = gw.lattice_sites(rng.random((6, 7, 8)) < 0.5, halo=2).tolist()
    check_linear(tracing, rng, lambda a: call(a, sites, **more), (6, 7, 8))


@pytest.mark.parametrize("seed", range(18))
def test_solves(tracing, seed):
    rng = np.random.default_rng(seed)
    lower, upper, axis = seed % 3, seed // 3 % 3, int(rng.integers(3))
    shape = tuple(rng.integers(1, 40 if seed % 2 else 4, 3).tolist())
    rows = [(shape[axis],), shape, shape[1:], (shape[0], 1, shape[2])][seed % 4]
    ab, along = (rng.uniform(-1, 1, (lower + upper + 1, *rows)) for _ in range(2))
    ab[upper] += 6
    b = rng.normal(size=shape) * (1 + 1j if seed % 5 == 0 else 1)

    def solve(ab, b):
        return (gw.solve_banded((lower, upper), ab, b, axis, periodic=seed >= 9),)

    y = rng.normal(size=shape) * (1 - 2j if seed % 5 == 0 else 1)
    _, back = pull_back(tracing, solve, [ab, b], [y])
    ends = [inner(solve(ab + k * along, b + k * y), [y]) for k in (-1e-6, 1e-6)]
    assert_allclose(inner([along, y], back), (ends[1] - ends[0]) / 2e-6, 1e-6, 1e-7)


def draw_formula(rng, rank, depth, count):
    """A function of a list of fields and a parameter."""
    kind = rng.integers(7) if depth else -1
    if kind < 0:
        which, by = rng.integers(count), tuple(rng.integers(-1, 2, rank).tolist())
        return lambda fields, k: fields[which][by]
    a, b = (draw_formula(rng, rank, depth - 1, count) for _ in range(2))
    by, walls = tuple(rng.integers(-1, 2, rank).tolist()), draw_walls(rng, rank)

    def varying(fields, k):
        amounts = [(k * fields[0], np.sin(k)), (1.0, fields[-1] ** 2), (k, 0.5)][:rank]
        return gw.with_boundary(a(fields, k), walls["mode"], amounts, like=fields[0])[by]

    return [
        lambda *x: a(*x) * b(*x),
        lambda *x: a(*x) - x[1] * b(*x)[by],
        lambda *x: np.tanh(a(*x))[by] + b(*x),
        lambda *x: gw.with_boundary(a(*x), **walls, like=x[0][0])[by] + b(*x),
        lambda *x: a(*x) / (2 + b(*x) ** 2) + x[0][0].index(0) * a(*x) / 9,
        lambda *x: gw.where(a(*x) > 0.123, a(*x), np.exp(b(*x) / 9)),
        varying,
    ][kind]


@pytest.mark.parametrize("seed", range(36))
def test_formulas(tracing, seed):
    if tracing.device == "gpu" and seed % 4 != (tracing.name == "jax"):
        pytest.skip("a GPU's compiler is slow, so each library takes a quarter of the formulas")
    rng = np.random.default_rng(seed)
    shape, axes = draw_grid(rng, 5, 70 if seed % 2 else 12)
    rank, steps = len(axes), 4 if seed % 3 == 0 else None
    parts = [draw_formula(rng, rank, 2 if rank < 3 else 1, 3) for _ in range(2)]
    walls = draw_walls(rng, rank, ["interior"] if steps else [])
    stencil = gw.stencil(
        lambda u, v, w, k: (parts[0]([u, v, w], k) / 2 + u, parts[1]([u, v, w], k) / 2 - v),
        axes=axes,
        spacing=0.5,
        **walls,
    )
    other = list(shape)
    other[axes[0]] = [shape[axes[0]], 1][seed % 5 == 0]
    arrays = [rng.uniform(-0.5, 0.5, own) for own in (shape, shape, other, ())]

    def call(*given):
        return stencil(*given) if steps is None else stencil.iterate(*given, steps=steps)

    y = [rng.normal(size=each.shape) for each in call(*arrays)]
    along = [rng.normal(size=each.shape) for each in arrays]
    changes, back = pull_back(tracing, call, arrays, y)
    assert_allclose(inner(arrays, back), inner(changes, y), 1e-9, 1e-9)
    ends = [
        inner(call(*[a + k * d for a, d in zip(arrays, along, strict=True)]), y)
        for k in (-1e-8, 1e-8)
    ]
    assert_allclose(inner(along, back), (ends[1] - ends[0]) / 2e-8, 1e-4, 1e-4)
