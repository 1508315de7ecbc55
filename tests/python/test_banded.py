import tracemalloc

import gridwright as gw
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal


def dense_solve(upper, ab, b, axis, periodic):
    n = b.shape[axis]
    x = np.empty_like(b)
    for line in np.ndindex(*np.delete(b.shape, axis)):
        at = (*line[:axis], slice(None), *line[axis:])
        matrix = np.zeros((n, n))
        for row, j in np.ndindex(len(ab), n):
            if periodic or 0 <= j + row - upper < n:
                matrix[(j + row - upper) % n, j] += (ab[row] if ab.ndim == 2 else ab[row][at])[j]
        x[at] = np.linalg.solve(matrix, b[at])
    return x


@settings(max_examples=150)
@given(
    st.tuples(st.integers(0, 2), st.integers(0, 2)),
    array_shapes(max_dims=4, max_side=5),
    st.tuples(st.booleans(), st.booleans()),
    st.sampled_from(["packed", "fortran", "reversed"]),
    st.integers(0, 2**32),
)
def test_solves_follow_a_dense_one(device, bands, shape, flags, layout, seed):
    rng, (periodic, shared) = np.random.default_rng(seed), flags
    axis, b = int(rng.integers(len(shape))), rng.normal(size=shape)
    ab = rng.uniform(-1, 1, (sum(bands) + 1, *([shape[axis]] if shared else shape)))
    ab[bands[1]] += 6
    matrix = {
        "packed": device.put(ab),
        "fortran": device.put(ab.T).T,
        "reversed": device.put(ab[::-1])[::-1],
    }[layout]
    wanted = dense_solve(bands[1], ab, b, axis, periodic)
    found = gw.solve_banded(bands, matrix, device.put(b), axis, periodic)
    assert_allclose(device.get(found), wanted, atol=1e-13)
    kept = gw.BandedFactor(bands, matrix, periodic).solve(device.put(b), axis)
    assert_allclose(device.get(kept), wanted, atol=1e-13)


def in_order(device, values, order):
    """The values on a device, with their axes in this order in memory."""
    return device.put(values.transpose(order)).transpose(np.argsort(order).tolist())


@settings(max_examples=150)
@given(
    st.tuples(st.integers(0, 2), st.integers(0, 2)),
    array_shapes(min_dims=2, max_dims=5, max_side=4),
    st.booleans(),
    st.sampled_from([np.float64, np.complex64, np.complex128]),
    st.integers(0, 2**32),
)
def test_broadcast_matrices_and_complex_sides(device, bands, shape, periodic, dtype, seed):
    rng = np.random.default_rng(seed)
    axis = int(rng.integers(len(shape)))
    b = rng.normal(size=shape) + (0 if dtype == np.float64 else 1j * rng.normal(size=shape))
    own = [rng.choice([1, extent]) for extent in shape[rng.integers(len(shape) - 1) :]]
    ab = rng.uniform(-1, 1, (sum(bands) + 1, *own)).astype(np.finfo(dtype).dtype)
    ab[bands[1]] += 6
    expanded = np.stack([np.broadcast_to(row, shape) for row in ab])
    wanted = dense_solve(bands[1], expanded, b, axis, periodic)
    matrix = in_order(device, ab, rng.permutation(ab.ndim))
    right = in_order(device, b.astype(dtype), rng.permutation(b.ndim))
    found = gw.solve_banded(bands, matrix, right, axis, periodic)
    assert found.dtype == dtype
    tolerance = 100 * np.finfo(dtype).eps
    assert_allclose(device.get(found), wanted, atol=tolerance)
    factor = gw.BandedFactor(bands, matrix, periodic)
    assert factor.solve(right, axis, plus=[(2, right)], output=right) is right
    assert_allclose(device.get(right), wanted + 2 * b, atol=tolerance)


@pytest.mark.parametrize("shape", [(40,), (40, 3)])
def test_complex_sides_in_every_library(every, rng, shape):
    ab, b = rng.normal(size=(3, 40)), rng.normal(size=shape) + 1j * rng.normal(size=shape)
    wanted = scipy.linalg.solve_banded((1, 1), ab, b)
    found = gw.solve_banded((1, 1), every.put(ab), every.put(b))
    assert_allclose(every.get(found), wanted, atol=1e-11 * abs(wanted).max())


def test_nothing_is_copied_or_expanded(rng):
    b = np.asfortranarray(rng.normal(size=(64, 50, 8, 10)) + 1j)
    ab = np.broadcast_to(
        np.array([1.0, 4, 1])[:, None, None, None, None] + rng.random(10), (3, *b.shape)
    )
    wanted = gw.solve_banded((1, 1), ab.copy(), b, periodic=True)
    assert wanted.flags.f_contiguous
    x = np.empty_like(b)
    tracemalloc.start()
    try:
        gw.solve_banded((1, 1), ab, b, periodic=True, output=x)
        gw.BandedFactor((1, 1), ab, periodic=True).solve(b, output=b)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < b.nbytes / 20
    assert_array_equal(x, wanted)
    assert_array_equal(b, wanted)


def test_more_axes_than_a_view_has(device):
    b = np.arange(12.0).reshape(2, *[1] * 16, 3, 2) * 1j
    for ab in np.full((1, 3), 2), np.full((1, *b.shape), 2):
        found = gw.solve_banded((0, 0), device.put(ab), device.put(b), -2)
        assert_array_equal(device.get(found), b / 2)


def test_a_singular_system_is_counted_in_c_order(device):
    ab = np.ones((1, 3, 1, 5))
    ab[0, 2, 0, 0] = ab[0, 1, 0, 3] = 0
    with pytest.raises(gw.SingularError) as caught:
        gw.solve_banded((0, 0), device.put(ab), device.put(np.ones((5, 4, 3, 2), complex)).T, 2)
    assert caught.value.system == 8


def test_only_the_right_side_may_be_complex():
    with pytest.raises(TypeError, match="ab has dtype complex128, expected a real matrix"):
        gw.solve_banded((0, 0), [[1j]], [1j])
    with pytest.raises(TypeError, match="ab has dtype complex128"):
        gw.BandedFactor((0, 0), [[1j]])
    with pytest.raises(TypeError, match="an addend has dtype complex128"):
        gw.BandedFactor((0, 0), [[1]]).solve([1], plus=[(1, [1j])])
    with pytest.raises(TypeError, match="output has dtype float64"):
        gw.solve_banded((0, 0), [[1]], [1j], output=np.ones(1))
    with pytest.raises(ValueError, match="NaN"):
        gw.solve_banded((0, 0), [[1]], [complex(1, np.inf)], check_finite=True)


@pytest.mark.parametrize("shape", [(700,), (700, 33)])
@pytest.mark.parametrize("per_system", [False, True])
def test_scipys_unused_corners_are_ignored_and_rows_exchanged(every, rng, shape, per_system):
    ab, b = rng.normal(size=(5, 700)), rng.normal(size=shape)
    wanted = scipy.linalg.solve_banded((2, 2), ab, b)
    ab[0, :2] = ab[1, 0] = ab[3, -1] = ab[4, -2:] = np.nan
    if per_system and b.ndim == 2:
        ab = np.repeat(ab[:, :, None], 33, 2)
    right = every.put(b)
    found = every.get(gw.solve_banded((2, 2), every.put(ab), right))
    assert_allclose(found, wanted, atol=1e-9 * abs(wanted).max())
    assert_array_equal(every.get(right), b)


def test_smallest_cases(every):
    assert_array_equal(every.get(gw.solve_banded((0, 0), [[2]], every.put([3]))), [1.5])
    none = gw.solve_banded((1, 1), np.ones((3, 4)), every.put(np.ones((4, 0))))
    assert every.get(none).shape == (4, 0)


def test_a_singular_system_is_named(device):
    ab = np.ones((1, 4, 3))
    ab[0, 1, 2] = 0
    ab, b = device.put(ab), device.put(np.ones((4, 3)))
    with pytest.raises(np.linalg.LinAlgError, match="system 2") as caught:
        gw.solve_banded((0, 0), ab, b)
    assert caught.value.system == 2
    with pytest.raises(gw.SingularError):
        gw.BandedFactor((0, 0), ab).solve(b)
    with pytest.raises(gw.SingularError):
        gw.BandedFactor((0, 0), ab[:, :, 2])


def test_a_plan_keeps_a_fault_for_its_check(device):
    plan = gw.Plan(gw.solve_banded, (0, 0))
    found = plan(device.put([[[2.0, 0]]]), device.put([[1.0, 1]]))
    assert_array_equal(device.get(found), [[0.5, np.nan]])
    with pytest.raises(gw.SingularError):
        plan.check()
    plan.check()


@pytest.mark.parametrize("shape", [(1, 3), (1, 3, 2)])
def test_a_factor_keeps_its_own_matrix_and_updates_in_place(mutable, shape):
    ab = mutable.put(np.full(shape, 2.0))
    factor = gw.BandedFactor((0, 0), ab)
    ab[...] = 0
    u, change = mutable.put(np.ones((3, 2))), mutable.put(np.full((3, 2), 4.0))
    assert factor.solve(change, plus=[(1, u), (10, change)], output=u) is u
    assert_array_equal(mutable.get(u), np.full((3, 2), 43))


@pytest.mark.parametrize(
    ("bands", "shape", "options", "words"),
    [
        ((3, 0), (4, 4), {}, "0 to 2 bands"),
        ((1, 1), (4, 4), {}, "3 rows"),
        ((1, 1), (3, 5), {}, r"expected \(3, 4\) or \(3, 4, 2\)"),
        ((1, 1), (3, 2, 2), {}, r"broadcast to \(4, 2\)"),
        ((1, 1), (3, 1, 4, 2), {}, r"broadcast to \(4, 2\)"),
        ((1, 1), (3, 4), {"axis": 2}, "axis 2"),
        ((1, 1), (3, 4), {"check_finite": True}, "NaN"),
    ],
)
def test_bad_arguments_are_named(bands, shape, options, words):
    with pytest.raises(ValueError, match=words):
        gw.solve_banded(bands, np.ones(shape), np.full((4, 2), np.nan), **options)


def test_a_factor_of_one_column_is_judged_at_its_lines_length():
    factor = gw.BandedFactor((1, 1), [[1.0], [0], [1]])
    assert factor.solve(np.ones(4)).tolist() == [0, 1, 1, 0]
