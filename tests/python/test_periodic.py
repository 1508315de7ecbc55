"""Every call with edges takes `periodic`."""

import inspect
import pickle

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FIELD = np.random.default_rng(0).normal(size=(6, 7, 8))
WEIGHTS = np.random.default_rng(1).normal(size=(3, 3, 3))


def skew(u):
    return u[1, 0, 0] - u[0, -1, 0] / 2 + u[0, 0, 1] / 4


CALLS = {
    "correlate": lambda a, **edges: gw.correlate(a, WEIGHTS, **edges),
    "iterate": lambda a, **edges: gw.iterate(a, WEIGHTS, steps=2, **edges),
    "laplacian": gw.laplacian,
    "biharmonic": gw.biharmonic,
    "weno_advection": lambda a, **edges: gw.weno_advection(a, [a, a, a], **edges),
    "lattice_gradient": gw.lattice_gradient,
    "lattice_laplacian": gw.lattice_laplacian,
    "stencil": lambda a, **edges: gw.stencil(skew, **edges)(a),
    "with_boundary": lambda a, **edges: gw.stencil(lambda u: skew(gw.with_boundary(u, **edges)))(a),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("periodic", [True, (True, False, False), np.array([False, True, True])])
def test_it_is_the_middle_of_a_tiled_grid(device, name, periodic):
    wraps = np.broadcast_to(periodic, 3)
    walls = {} if periodic is True else {"mode": ["nearest"] * 3}
    found = device.get(CALLS[name](device.put(FIELD), periodic=periodic, **walls))
    tiled = CALLS[name](np.tile(FIELD, 1 + 2 * wraps), mode="nearest")
    middle = [slice(n * wrap, n * wrap + n) for n, wrap in zip(FIELD.shape, wraps, strict=True)]
    assert_allclose(found, tiled[..., *middle], rtol=1e-12, atol=1e-12)


def test_every_call_with_a_mode_has_it():
    for name in gw.__all__:
        if not name.endswith(("Error", "Warning")):
            parameters = inspect.signature(getattr(gw, name)).parameters
            assert "mode" not in parameters or parameters["periodic"].default is False, name


def test_the_other_axes_keep_the_default_edges():
    a = FIELD[0]
    assert_array_equal(
        gw.laplacian(a, periodic=(False, True)), gw.laplacian(a, mode=("one_sided", "wrap"))
    )
    assert gw.stencil(skew, periodic=(False, True, False)).mode == ("reflect", "wrap", "reflect")


def test_plans_and_pickles_keep_it():
    corner = gw.lattice_gradient(FIELD, mode="wrap")[:, 0, 0, :1]
    assert_allclose(gw.LatticeGradientPlan([0], periodic=True)(FIELD), corner)
    assert gw.LatticeLaplacianPlan([0], periodic=True).periodic is True
    assert gw.stencil(skew, mode=[("wrap", "wrap"), "nearest", "periodic"]).periodic == (1, 0, 1)
    assert pickle.loads(pickle.dumps(gw.stencil(skew, periodic=True))).mode == "wrap"


def test_cahn_hilliard_takes_flags_that_are_alike():
    assert gw.CahnHilliard(FIELD[0], periodic=(True, True)).periodic is True
    with pytest.raises(ValueError, match="all axes alike"):
        gw.CahnHilliard(FIELD[0], periodic=(True, False))


def test_the_words_of_the_case_files_are_modes():
    found = gw.correlate(
        [[1, 2], [3, 4]], np.eye(3)[:, :1] * [1, 0, 0], mode=("no-flux", "periodic")
    )
    assert_array_equal(found, [[2, 1], [2, 1]])


def test_under_torch_compile(on_torch):
    def shifted(a):
        return gw.correlate(a, [[0.0, 0.0, 1.0]], periodic=(False, True))

    compiled = on_torch.module.compile(shifted, fullgraph=True, backend="eager")
    assert_array_equal(on_torch.get(compiled(on_torch.put(FIELD[0]))), np.roll(FIELD[0], -1, 1))


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("edges", "error", "words"),
    [
        ({"periodic": True, "mode": "nearest"}, ValueError, "both periodic and mode"),
        ({"periodic": [True] * 3, "mode": ["nearest"] * 2}, ValueError, "mode has 2 items"),
        ({"periodic": (True, False)}, ValueError, "2 items|2 offsets|3 offsets"),
        ({"periodic": "yes"}, TypeError, "periodic is 'yes'"),
    ],
)
def test_refusals(name, edges, error, words):
    with pytest.raises(error, match=words):
        CALLS[name](FIELD, **edges)
