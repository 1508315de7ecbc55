import warnings

import gridwright as gw
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import arrays, axes, one_axis

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


@settings(max_examples=120)
@given(st.data(), arrays(infinite=False), st.sampled_from(METHODS), st.booleans(), st.booleans())
def test_quantiles_follow_numpy(device, data, a, method, keepdims, skips):
    axis = data.draw(axes(a))
    q = data.draw(st.sampled_from([0.3, 1, [0, 0.5, 0.9], [[0.25], [0.7]]]))
    name = "nanquantile" if skips else "quantile"
    found = device.get(getattr(gw, name)(device.put(a), q, axis, method=method, keepdims=keepdims))
    # Line by line, since NumPy's own nanquantile puts the axes of q elsewhere for some shapes.
    reduced = np.atleast_1d(range(a.ndim) if axis is None else axis).astype(int) % a.ndim
    rest = np.sum(np.zeros(a.shape), axis, keepdims=keepdims).shape
    lines = np.moveaxis(a, reduced, range(len(reduced))).reshape(-1, np.prod(rest, dtype=int)).T
    with warnings.catch_warnings(action="ignore"):
        each = [getattr(np, name)(line.astype(float), np.ravel(q), method=method) for line in lines]
    wanted = np.transpose(each).reshape(np.shape(q) + rest)
    assert found.shape == wanted.shape
    rounding = 4 * np.finfo(a.dtype if a.dtype == "f4" else float).eps
    assert_allclose(found, wanted, 0, rounding * np.nanmax(abs(a.astype(float)), initial=0))


@given(st.data(), arrays(infinite=False))
def test_medians_follow_numpy(device, data, a):
    axis = data.draw(axes(a))
    for name in "median", "nanmedian":
        with warnings.catch_warnings(action="ignore"):
            wanted = getattr(np, name)(a, axis)
        assert_allclose(
            device.get(getattr(gw, name)(device.put(a), axis)), wanted, 1e-6, strict=True
        )


@given(st.data(), arrays())
def test_select_and_topk_follow_a_sort(device, data, a):
    axis = data.draw(one_axis(a))
    lines, along = (a.ravel(), 0) if axis is None else (a, axis)
    n = lines.shape[along]
    ranks = data.draw(st.lists(st.integers(0, n - 1), max_size=4))
    wanted = np.moveaxis(np.sort(lines, along), along, 0)[ranks]
    assert_array_equal(device.get(gw.select(device.put(a), ranks, axis)), wanted, strict=True)

    k, largest = data.draw(st.integers(0, n)), data.draw(st.booleans())
    places = np.unique(lines, return_inverse=True)[1].reshape(lines.shape)
    order = np.argsort(-places if largest else places, along, stable=True).take(range(k), along)
    values, indices = gw.topk(device.put(a), k, axis, largest=largest)
    assert_array_equal(device.get(indices), order, strict=True)
    assert_array_equal(device.get(values), np.take_along_axis(lines, order, along), strict=True)


def test_a_large_array_in_every_library(every, rng):
    a = rng.standard_cauchy(3_000_001).astype("f4")
    there, ordered = every.put(a), np.sort(a)
    assert_array_equal(every.get(gw.median(there)), ordered[1_500_000], strict=True)
    assert_array_equal(
        every.get(gw.select(there, every.put([5, 2_000_000]))), ordered[[5, 2_000_000]]
    )
    assert_array_equal(a[every.get(gw.topk(there, 100)[1])], ordered[:-101:-1])
    value, rank = map(every.get, gw.select_approximate(there, 10**6, return_ranks=True))
    assert ordered[rank] == value == every.get(gw.select_approximate(there, 10**6))
    assert abs(rank - 10**6) <= 0.005 * a.size
    assert_array_equal(every.get(there), a)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)])
@pytest.mark.parametrize("axis", range(4))
def test_any_order_of_axes(device, rng, order, axis):
    packed = rng.normal(size=(5, 6, 7, 70)).astype("f4")
    a, there = packed.transpose(order), device.put(packed).transpose(order)
    ordered = np.sort(a, axis)
    for keepdims in False, True:
        found = device.get(gw.median(there, axis, keepdims=keepdims))
        assert_allclose(found, np.median(a, axis, keepdims=keepdims), 1e-6, strict=True)
    assert_array_equal(device.get(gw.select(there, 2, axis)), ordered.take(2, axis))
    assert_array_equal(device.get(gw.select(there, [2], axis))[0], ordered.take(2, axis))
    values, indices = map(device.get, gw.topk(there, 3, axis, largest=False))
    assert_array_equal(values, ordered.take(range(3), axis))
    assert_array_equal(np.take_along_axis(a, indices, axis), values)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_half_types_keep_their_type(device, rng, name):
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if name == "bfloat16" else np.float16
    a = rng.normal(size=(600, 10)).astype(dtype)
    a[3, 4] = np.nan
    exact, there = a.astype(float), device.put(a)
    for axis in 0, 1, None:
        for found, wanted in (
            (gw.median(there, axis), np.median(exact, axis)),
            (gw.nanquantile(there, 0.25, axis), np.nanquantile(exact, 0.25, axis)),
            (gw.select(there, 2, axis, magnitude=True), np.sort(abs(exact), axis).take(2, axis)),
            (gw.topk(there, 2, axis)[0], np.flip(np.sort(exact, axis), axis).take([0, 1], axis)),
        ):
            found = device.get(found)
            assert found.dtype == dtype
            assert_array_equal(found.astype(float), np.asarray(wanted).astype(dtype).astype(float))


def test_magnitudes(device):
    a = device.put(np.array([-128, 5, -7], "i1"))
    assert_array_equal(
        device.get(gw.select(a, [1, 2], magnitude=True)), np.uint8([7, 128]), strict=True
    )
    assert_array_equal(device.get(gw.topk(a, 2, magnitude=True)[0]), [-128, -7])


def test_where_others_went_wrong(device):
    for values, wanted in (
        ([np.inf, 5, 4], 5),
        (np.int16([32767, -1]), 16383),
        ([3, 2, 1, np.nan], np.nan),
    ):
        assert_array_equal(device.get(gw.median(device.put(values))), wanted)
    huge = device.put([2**62 + 1, 2**62 + 3])
    assert int(gw.quantile(huge, 1, method="lower")) == 2**62 + 3


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: gw.select(a, 6), ValueError, "6"),
        (lambda a: gw.select(a, -1), ValueError, "-1"),
        (lambda a: gw.select(a, 2**63), ValueError, "cannot hold"),
        (lambda a: gw.select(a, 1.0), TypeError, "expected integers"),
        (lambda a: gw.median(a[:0]), ValueError, r"shape \(0, 3\)"),
        (lambda a: gw.median(a, (0, -2)), ValueError, "repeats"),
        (lambda a: gw.quantile(a, np.nan), ValueError, "nan"),
        (lambda a: gw.quantile(a, 50), ValueError, "50"),
        (lambda a: gw.quantile(a, 0.5, method="hazen"), ValueError, "method is 'hazen'"),
        (lambda a: gw.topk(a, 3, 0), ValueError, "k is 3, expected 0 to 2"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones((2, 3)))
