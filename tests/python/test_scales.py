"""Factors that float32 cannot hold, where the result fits."""

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_a_biharmonic_in_metres(every):
    found = gw.biharmonic(every.put(np.float32(1e-6 * np.arange(8.0) ** 4)), spacing=1e-10)
    assert every.get(found).dtype == np.float32
    assert_allclose(every.get(found), 2.4e35, rtol=1e-3)


def test_coordinates_across_many_orders_of_magnitude(device):
    x = 2.0 ** np.arange(-75, 75)
    u = np.float32(x**1.5)
    found = device.get(gw.derivative(device.put(u), 0, 2, spacing=x))
    local = [np.polyfit([0.5, 1, 2, 4], np.float64(u[i - 1 : i + 3]), 3) for i in range(1, 148)]
    wanted = [np.polyval(np.polyder(each, 2), 1) for each in local] / x[1:148] ** 2
    assert_allclose(found[1:148], wanted, rtol=1e-6)


@pytest.mark.parametrize("size", [1e-50, 1e-40, 1e50])
def test_what_float32_would_lose_is_refused(device, size):
    u = device.put(np.ones(7, "f4"))
    for call in (
        lambda: gw.correlate(u, [size, 0, -size]),
        lambda: gw.weno_advection(u, [size], spacing=size),
        lambda: gw.BandedFactor((0, 0), np.ones((1, 7), "f4")).solve(u, plus=[(size, u)]),
        lambda: gw.lattice_laplacian(u[None, None], mode="wrap", spacing=size),
    ):
        with pytest.raises(ValueError, match="beyond the range of float32"):
            call()
    assert_allclose(device.get(gw.correlate(u, [size], np.float64)), size)


def test_what_is_negligible_may_round_to_zero(device):
    u = device.put(np.arange(7, dtype="f4"))
    assert_array_equal(device.get(gw.correlate(u, [1e-60, 2, 1e-60])), 2 * np.arange(7))
    assert_array_equal(device.get(gw.weno_advection(u, [1e-60])), 0)
    assert_array_equal(device.get(gw.correlate(u, [1, 0, 0], mode="constant", cval=1e-60))[0], 0)


def test_a_boundary_that_overflows_is_refused(device):
    with pytest.raises(ValueError, match=r"1e\+40 gives values too large for float32"):
        gw.laplacian(device.put(np.ones(3, "f4")), spacing=1e5, mode="constant", cval=1e40)


def test_a_traced_stencil_keeps_numbers_that_float32_would_lose(device):
    @gw.stencil(mode="wrap")
    def scaled(u, large, plain, small):
        step = u[1] - u
        return (
            step / 1e-48,
            plain - 1e40 * step,
            step * -large,
            gw.where(u > small, u / small, plain),
        )

    u = np.float32([0, 1e-30, 3e-30])
    for dtype in np.float32, np.float64:
        found = [device.get(each) for each in scaled(device.put(u.astype(dtype)), 1e60, 2, 1e-55)]
        step = np.roll(np.float64(u), -1) - u
        wanted = [step * 1e48, 2 - 1e40 * step, step * -1e60, [2, 1e25, 3e25]]
        assert found[0].dtype == dtype
        assert_allclose(found, wanted, rtol=1e-6)
