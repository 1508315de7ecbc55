import gridwright as gw
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from samples import arrays, axes, one_axis

LAYOUTS = st.sampled_from([lambda a: a, lambda a: a.T, lambda a: a[::-1], lambda a: a[..., ::2]])


@settings(max_examples=100)
@given(st.data(), arrays(), LAYOUTS, st.booleans())
def test_reductions_follow_numpy(device, data, a, layout, keepdims):
    there, a = layout(device.put(a)), layout(a)
    axis, several = data.draw(one_axis(a)), data.draw(axes(a))
    names = ["min", "max", "argmin", "argmax"]
    for name, found in zip(names, gw.extremes(there, axis, keepdims=keepdims), strict=True):
        assert_array_equal(
            device.get(found), getattr(np, name)(a, axis, keepdims=keepdims), strict=True
        )
        own = axis if "arg" in name else several
        assert_array_equal(
            device.get(getattr(gw, name)(there, own)), getattr(np, name)(a, own), strict=True
        )
    value = a.flat[0].item()
    found = gw.count(there, value, several, keepdims=keepdims)
    assert_array_equal(
        device.get(found), np.sum(a == value, several, keepdims=keepdims), strict=True
    )


@settings(max_examples=100)
@given(st.data(), arrays(), LAYOUTS)
def test_sorts_and_sums_follow_numpy(device, data, a, layout):
    there, a = layout(device.put(a)), layout(a)
    axis = data.draw(one_axis(a))
    assert_array_equal(device.get(gw.sort(there, axis)), np.sort(a, axis), strict=True)
    assert_array_equal(
        device.get(gw.argsort(there, axis)), np.argsort(a, axis, stable=True), strict=True
    )
    # Whole numbers add up to the same in any order.
    there, a = (there.round(), a.round()) if a.dtype.kind == "f" else (there, a)
    with np.errstate(invalid="ignore"):
        assert_array_equal(device.get(gw.cumsum(there, axis)), np.cumsum(a, axis), strict=True)


def test_every_library(every, rng):
    a = rng.integers(-9, 9, (4, 3, 5, 6)) + 2**40
    there = every.put(a)
    assert_array_equal(every.get(gw.argsort(there, 1)), a.argsort(1, "stable"), strict=True)
    assert_array_equal(every.get(gw.cumsum(there)), a.cumsum(), strict=True)
    assert_array_equal(every.get(gw.max(there, (0, 2))), a.max((0, 2)), strict=True)
    assert every.get(gw.count(there, 2**40, tolerance=1.5)) == np.sum(abs(a - 2**40) <= 1)


def test_empty_arrays_and_single_values(device):
    none = device.put(np.ones((0, 3)))
    assert device.get(gw.sort(none)).shape == device.get(gw.cumsum(none, 0)).shape == (0, 3)
    assert device.get(gw.max(none, 1)).shape == device.get(gw.median(none, 1)).shape == (0,)
    assert_array_equal(device.get(gw.count(none, 1, 0)), [0, 0, 0])
    assert device.get(gw.max(device.put(5))) == 5


def test_where_others_went_wrong(device):
    found = gw.cumsum(device.put([2147483647, 2, 3]), exclusive=True)
    assert_array_equal(device.get(found), [0, 2147483647, 2147483649])
    assert_array_equal(device.get(gw.cumsum(device.put(np.ones(260, "u1")))), np.arange(1, 261))
    assert device.get(gw.min(device.put(np.full(10, np.inf)))) == np.inf


def test_in_place(mutable):
    a = mutable.put(np.int32([3, 1, 2]))
    assert gw.cumsum(gw.sort(a, out=a), out=a) is a
    assert_array_equal(mutable.get(a), [1, 3, 6])


def test_rows_move_together(every, rng):
    keys, points = rng.integers(0, 9, 50), rng.normal(size=(3, 50)).astype("f4")
    there = every.put(keys), every.put(points).T
    picks, flags = [4, 49, 4], keys > 3
    for found, order in (
        (gw.sort_by_key(*there), keys.argsort(stable=True)),
        (gw.gather(picks, *there), picks),
        (gw.compact(every.put(flags), *there), flags),
    ):
        assert_array_equal(every.get(found[0]), keys[order], strict=True)
        assert_array_equal(every.get(found[1]), points.T[order], strict=True)


@pytest.mark.parametrize("shape", [(2, 3), (1, 2, 1, 3)])
def test_fills(mutable, shape):
    a = mutable.put(np.zeros(shape, "i2"))
    gw.fill_sequence(a, 10, -2)
    gw.fill(a, 99, [1, 5])
    with pytest.raises(ValueError, match=r"indices\[1\] is 6"):
        gw.fill(a, 0, [0, 6])
    assert_array_equal(mutable.get(a).ravel(), [10, 99, 6, 4, 2, 99])
    gw.fill(a[..., 1:], 1)
    assert_array_equal(mutable.get(a).ravel(), [10, 1, 1, 4, 1, 1])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: gw.count(a, 256), ValueError, "256, which uint8 cannot hold"),
        (lambda a: gw.count(a, 0.5), ValueError, "cannot hold"),
        (lambda a: gw.count(a, np.nan), ValueError, "cannot hold"),
        (lambda a: gw.count(a, [1, 2]), ValueError, "value has shape"),
        (lambda a: gw.max(a[:0]), ValueError, "some values"),
        (lambda a: gw.argmax(a, (0,)), TypeError, "axis is"),
        (lambda a: gw.sort(a, 1), np.exceptions.AxisError, "axis 1"),
        (lambda a: gw.sort(a, kind="bogo"), ValueError, "kind is 'bogo'"),
        (lambda a: gw.sort(a, out=np.ones(3)), TypeError, "expected uint8"),
        (lambda a: gw.cumsum(a, dtype=complex), TypeError, "complex128"),
        (lambda a: gw.gather([3], a), ValueError, r"indices\[0\] is 3"),
        (lambda a: gw.gather([0], a, a[1:]), ValueError, "expected"),
        (lambda a: gw.compact(a / 2, a), TypeError, "flags has dtype"),
        (lambda a: gw.fill([1], 2), TypeError, "expected an array"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones(3, np.uint8))


@pytest.mark.parametrize("given", ["f4", "f8", "i8", "u1", "?"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i8", "u2"])
def test_a_running_sum_converts_each_value_first(device, given, dtype):
    a = np.array([1.5, 2.5, 100.75, 100]).astype(given)
    found = gw.cumsum(device.put(a), dtype=dtype)
    assert_array_equal(device.get(found), np.cumsum(a, dtype=dtype), strict=True)


def test_a_narrower_output_does_not_narrow_a_running_sum():
    assert gw.cumsum([1e8, 1, -1e8], out=np.empty(3, "f4"))[2] == 1
    with pytest.raises(TypeError, match="cumsum: output has dtype int64"):
        gw.cumsum([1.5, 2.5], out=np.empty(2, int))


def _put_half(library, values, name):
    """`values` in a half type, and a function that fetches such an array as float32."""
    if library.name == "torch":
        there = library.put(values).to(getattr(library.module, name))
        return there, lambda found: library.get(found.float())
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if name == "bfloat16" else np.float16
    return library.put(values.astype(dtype)), lambda found: library.get(found).astype("f4")


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_half_types_are_taken_as_stored(every, rng, name):
    a = rng.integers(-8, 8, (5, 7)).astype("f4") / 4
    a[1, 2], a[3, 3], a[4, 0] = np.nan, -np.inf, -0.0
    there, get = _put_half(every, a, name)
    for found, truth in (
        (gw.max(there, 1), a.max(1)),
        (gw.min(there.T, 1), a.min(0)),
        (gw.sort(there), np.sort(a)),
        (gw.cumsum(there, 0), a.cumsum(0)),
        (gw.gather([4, 1], there)[0], a[[4, 1]]),
        (gw.compact(every.put(a[:, 1] > 0), there)[0], a[a[:, 1] > 0]),
    ):
        assert found.dtype == there.dtype
        assert_array_equal(get(found), truth)
    assert_array_equal(every.get(gw.argmin(there, 0)), a.argmin(0))
    assert_array_equal(every.get(gw.argsort(there, 0)), a.argsort(0, stable=True))
    assert every.get(gw.count(there, 0.25, tolerance=0.5)) == np.sum(abs(a - 0.25) <= 0.5)
    assert every.get(gw.count(there, there[0, 0])) == np.sum(a == a[0, 0])
    _, _, sums = gw.sum_by_label(every.put(np.arange(7) % 2), there[0], background=None)
    assert_array_equal(every.get(sums)[:, 0], [a[0, ::2].sum(), a[0, 1::2].sum()])
    # In its own type, a sum of ones would stop at 2048 or at 256.
    ones, _ = _put_half(every, np.ones(4096, "f4"), name)
    assert get(gw.cumsum(ones))[-1] == 4096
    if every.name != "jax":
        gw.fill_sequence(there, -3, 0.5)
        gw.fill(there, 257.5, [0])
        first = 257.5 if name == "float16" else 258
        assert_array_equal(get(there).ravel(), [first, *np.arange(1, 35) / 2 - 3])


def test_results_keep_the_order_of_axes_in_memory(device, rng):
    a = rng.integers(0, 9, (3, 4, 5, 6))
    there, a = device.put(a).transpose(2, 0, 3, 1), a.transpose(2, 0, 3, 1)
    found = gw.cumsum(there, 2)
    assert found.strides == a.strides
    assert_array_equal(device.get(found), a.cumsum(2))
    assert gw.sort(there[0].T).strides == np.empty_like(a[0].T).strides
