import gridwright as gw
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

MODES = ["reflect", "wrap", "nearest", "mirror", "constant", "grid-wrap"]
SEEDS = st.integers(0, 2**32)


@given(array_shapes(max_dims=3, min_side=4, max_side=40), st.sampled_from(MODES), SEEDS)
def test_correlate_follows_scipy(device, shape, mode, seed):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=shape)
    weights = rng.normal(size=rng.integers(1, 6, len(shape)))
    origin = [int(rng.integers(-(n // 2), (n - 1) // 2 + 1)) for n in weights.shape]
    found = gw.correlate(device.put(a), weights, None, mode, 1.5, origin)
    assert_allclose(
        device.get(found), ndimage.correlate(a, weights, None, mode, 1.5, origin), atol=1e-12
    )


def test_each_side_has_its_own_boundary(device, rng):
    a, weights = rng.normal(size=(5, 6)), rng.normal(size=(3, 3))
    padded = np.vstack([2 * 3 - a[0], a, a[-1] + 4 * 0.5])
    padded = np.pad(padded, [(0, 0), (1, 1)], "wrap")
    found = gw.correlate(
        device.put(a), weights, mode=[("value", "gradient"), "wrap"], cval=[(3, 4), 0], spacing=0.5
    )
    assert_allclose(device.get(found), ndimage.correlate(padded, weights)[1:-1, 1:-1])


def test_interior_leaves_the_edges(device):
    output = device.put(np.full(4, 9, np.float32))
    gw.correlate(device.put([1.0, 2, 4, 8]), [1, 1, 1], output, "interior")
    assert_array_equal(device.get(output), [9, 7, 14, 9])
    with pytest.raises(ValueError, match="needs an output"):
        gw.correlate([1.0, 2], [1], mode="interior")


def test_new_weights_are_not_mistaken_for_the_last():
    weights = np.ones(3)
    assert gw.correlate([1, 1], weights)[0] == 3
    weights[0] = 5
    assert gw.correlate([1, 1], weights)[0] == 7


def test_streaming_gives_the_same_bits(rng):
    a, weights = rng.normal(size=(300, 200)), rng.normal(size=(3, 3))
    cap = a.nbytes // 2
    assert_array_equal(gw.correlate(a, weights, memory_cap=cap), gw.correlate(a, weights))
    assert_allclose(
        gw.weno_advection(a, (a, 2), memory_cap=cap), gw.weno_advection(a, (a, 2)), atol=1e-12
    )


def test_weights_on_many_offsets():
    assert_allclose(gw.fd_weights(1, range(17))[0], -2436559 / 720720, rtol=1e-14)


@given(array_shapes(max_dims=5, min_side=3, max_side=6), st.booleans(), SEEDS)
def test_derivative_follows_numpy(device, shape, uneven, seed):
    rng = np.random.default_rng(seed)
    a, axis = rng.normal(size=shape), int(rng.integers(-len(shape), len(shape)))
    spacing = np.cumsum(rng.uniform(0.5, 2, shape[axis])) if uneven else 0.3
    found = gw.derivative(device.put(a), axis, spacing=spacing)
    assert_allclose(device.get(found), np.gradient(a, spacing, axis=axis, edge_order=2), atol=1e-12)


def test_periodic_derivative_of_high_accuracy(every):
    x = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    found = gw.derivative(every.put(np.sin(x)), 0, 2, 8, x[1], True)
    assert_allclose(every.get(found), -np.sin(x), atol=1e-10)


def test_derivative_with_walls():
    found = gw.derivative([[1, 2]], 1, mode=("value", "reflect"), cval=(5, 0))
    assert_array_equal(found, [[-3.5, 0.5]])


def test_laplacian_and_biharmonic_follow_scipy(every, rng):
    a = rng.normal(size=(7, 8, 9))
    once = ndimage.laplace(a, mode="wrap")
    assert_allclose(every.get(gw.laplacian(every.put(a), periodic=True)), once, atol=1e-12)
    twice = gw.biharmonic(every.put(a), spacing=2, mode="wrap")
    assert_allclose(every.get(twice), ndimage.laplace(once, mode="wrap") / 16, atol=1e-12)


def test_laplacian_on_an_uneven_axis(device):
    y, x = np.arange(6.0)[:, None] * 0.5, np.array([0, 1, 1.5, 3.5, 4, 6])
    found = gw.laplacian(device.put(3 * y**2 + x**2), spacing=[0.5, device.put(x)])
    assert_allclose(device.get(found), 8)


def test_weno_takes_components_in_the_order_of_the_axes(every):
    z, y, x = np.mgrid[:12, :13, :14] / 10
    phi = every.put(np.sin(x) + 2 * y + 3 * z)
    found = every.get(gw.weno_advection(phi, (every.put(y - 0.6), -1, every.put(z)), 0.1))
    wanted = 3 * (y - 0.6) - 2 + z * np.cos(x)
    assert_allclose(found[3:-3, 3:-3, 3:-3], wanted[3:-3, 3:-3, 3:-3], atol=1e-4)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: gw.correlate(a, [1, 2]), ValueError, r"weights has shape \(2,\)"),
        (lambda a: gw.correlate(a, a[:0]), ValueError, "weights has shape"),
        (lambda a: gw.correlate(a, a, mode="edge"), ValueError, "mode is 'edge'"),
        (lambda a: gw.correlate(a, a, mode=["wrap"]), ValueError, "mode has 1 items"),
        (lambda a: gw.correlate(a, a, origin=4), ValueError, "origin is 4"),
        (lambda a: gw.correlate(a, a, origin=0.5), TypeError, "origin is 0.5"),
        (lambda a: gw.correlate(a, a, cval="0"), TypeError, "cval is '0'"),
        (lambda a: gw.correlate(a[None, None], a), ValueError, "1 to 3 axes"),
        (lambda a: gw.derivative(a, 2), np.exceptions.AxisError, "axis 2"),
        (lambda a: gw.derivative(a, 0, order=2**40), ValueError, "order is"),
        (lambda a: gw.derivative(a, 0, spacing=[1, 2]), ValueError, "coordinates"),
        (lambda a: gw.derivative(a, 0, spacing=[]), ValueError, "spacing has shape"),
        (lambda a: gw.laplacian(a, periodic=True, mode="nearest"), ValueError, "both"),
        (lambda a: gw.laplacian(a, periodic="no"), TypeError, "periodic is 'no'"),
        (lambda a: gw.weno_advection(a, [a]), ValueError, "each of phi's 2 axes"),
        (lambda a: gw.weno_advection(a, [a, a[0]]), ValueError, r"velocity\[1\] has shape"),
    ],
)
def test_bad_options_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones((5, 5)))
