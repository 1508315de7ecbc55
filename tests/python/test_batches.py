"""Grid calls on batches, on any order of axes, and on narrow and complex types."""

import tracemalloc

import gridwright as gw
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

MODES = ["reflect", "wrap", "nearest", "mirror", "constant"]


def turned(library, values, order):
    """The values on a device, with their axes in that order in memory."""
    stored = library.put(values.transpose(order))
    back = list(map(int, np.argsort(order)))
    return stored.permute(back) if library.name == "torch" else stored.transpose(back)


def each_grid(function, values, axes):
    """The function of each grid by itself."""
    last = range(-len(axes), 0)
    moved = np.moveaxis(values, axes, last)
    grids = moved.reshape(-1, *moved.shape[-len(axes) :])
    found = np.stack([function(np.ascontiguousarray(grid)) for grid in grids])
    return np.moveaxis(found.reshape(moved.shape), last, axes)


@st.composite
def batches(draw, least=1):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rank = draw(st.integers(1, 5))
    axes = list(map(int, rng.permutation(rank)[: draw(st.integers(1, min(rank, 3)))]))
    shape = [rng.integers(least, 12) if k in axes else rng.integers(1, 4) for k in range(rank)]
    return rng, rng.integers(0, 100, shape).astype(float), axes, rng.permutation(rank)


@given(batches(), st.sampled_from(["uint8", "int16", "float16", "float32", "complex128"]))
def test_correlate_on_axes_is_scipys(device, batch, dtype):
    rng, values, axes, order = batch
    if len(axes) == values.ndim:
        axes.sort()  # SciPy ignores the order of a list of all the axes.
    values = values + 1j * values[::-1] if "complex" in dtype else values
    weights = rng.integers(-4, 5, rng.integers(1, 4, len(axes))) / 4
    mode = str(rng.choice(MODES))
    origin = [-(weights.shape[sorted(axes).index(axis)] // 2) for axis in axes]
    wanted = ndimage.correlate(values, weights, None, mode, 3, origin, axes=axes)
    output = None if "complex" in dtype else np.float32
    a = turned(device, values.astype(dtype), order)
    assert_array_equal(
        device.get(gw.correlate(a, weights, output, mode, 3, origin, axes=axes)), wanted
    )


@given(batches(least=6), st.sampled_from([gw.laplacian, gw.biharmonic]))
def test_differences_take_each_grid(device, batch, function):
    rng, values, axes, order = batch
    uneven = [np.cumsum(rng.uniform(0.5, 1, values.shape[axis])) for axis in axes]
    spacing = [each if rng.random() < 0.3 else 0.5 for each in uneven]
    found = function(turned(device, values, order), spacing=spacing, axes=axes)
    wanted = each_grid(lambda grid: function(grid, spacing=spacing), values, axes)
    assert_allclose(device.get(found), wanted, atol=1e-8)


@given(batches(least=3))
def test_derivative_is_numpys_along_any_axis(device, batch):
    _, values, (axis, *_), order = batch
    found = gw.derivative(turned(device, values.astype(np.uint16), order), axis)
    assert_array_equal(device.get(found), np.gradient(values, axis=axis, edge_order=2))


def test_result_types(every):
    values = np.arange(24.0).reshape(4, 6) ** 2 / 8
    for dtype, default in [
        ("uint8", "float64"),
        ("float16", "float16"),
        ("complex64", "complex64"),
    ]:
        a = values.astype(dtype)
        found = every.get(gw.correlate(every.put(a), [[1, -1]]))
        assert found.dtype == default
        assert_array_equal(found[:, 1:], -np.diff(a.astype(complex)).astype(complex).real)
    a = every.put(np.uint8([0, 10, 200, 255]))
    found = every.get(gw.correlate(a, [-0.26, 2, 0], np.uint8))
    assert found.dtype == np.uint8
    assert_array_equal(found, [0, 20, 255, 255])
    assert every.get(gw.laplacian(a, output="float16")).dtype == np.float16


def test_bfloat16_is_read_and_written(every):
    if every.name == "torch":
        dtype = every.module.bfloat16
        a = every.put(np.float32([1, 256, 1])).to(dtype)
    elif every.name == "cupy":
        pytest.skip("CuPy has no bfloat16 of its own")
    else:
        dtype = pytest.importorskip("ml_dtypes").bfloat16
        a = every.put(np.array([1, 256, 1], dtype))
    rounded = gw.correlate(a, [1, 1, 0])
    assert rounded.dtype == dtype
    assert_array_equal(every.get(gw.correlate(rounded, [1], np.float32)), [2, 256, 256])
    assert_array_equal(every.get(gw.correlate(a, [1, 1, 0], np.float32)), [2, 257, 257])


def test_a_scan_costs_its_output_alone():
    scan = np.ones((64, 64, 64), np.uint8, order="F")
    tracemalloc.start()
    gw.laplacian(scan, output=np.float32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4.2 * scan.size


def test_a_traced_stencil_reads_a_scan_as_stored():
    scan, slope = np.ones((64, 64, 64), np.uint8), gw.stencil(lambda u: u[0, 0, 1] - u)
    slope(scan[:2], output=np.float32)
    tracemalloc.start()
    slope(scan, output=np.float32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4.2 * scan.size


@pytest.mark.parametrize(
    ("first", "second", "output", "written"),
    [
        ("u1", "f4", None, "f8"),
        ("f2", "f2", None, "f2"),
        ("i2", "bool", "f4", "f4"),
        ("f4", "i8", "i1", "i1"),
    ],
)
def test_a_traced_stencil_takes_stored_types(device, rng, first, second, output, written):
    u = rng.integers(0, 100, (3, 9, 300)).astype(first)
    v = rng.integers(0, 3, u.shape).astype(second)
    blend = gw.stencil(lambda u, v: 1.5 * u[-1, 1] - u + v[0, -2], mode="constant", cval=0.5)
    wide_u, wide_v = (np.pad(a.astype("f8"), 2, constant_values=0.5)[2:-2] for a in (u, v))
    truth = 1.5 * wide_u[:, 1:-3, 3:-1] - u + wide_v[:, 2:-2, :-4]
    if written == "i1":
        truth = np.clip(np.rint(truth), -128, 127)
    found = device.get(blend(device.put(u), device.put(v), output=output and np.dtype(output)))
    assert_array_equal(found, truth.astype(written), strict=True)


def test_integers_into_a_float32_array_are_rounded_once():
    ramp, out = (60000 + 3 * np.arange(20)).astype("u2"), np.zeros(20, "f4")
    assert abs(gw.laplacian(ramp, spacing=0.01, output=out)).max() < 1e-5
    gw.correlate(ramp, [0.1, -0.3, 0.2], out, mode="nearest")
    assert_allclose(out[1:-1], 0.3, rtol=1e-6)


def test_a_lattices_sites_have_the_bits_of_a_fortran_grid(device, rng):
    phi = turned(device, rng.random((5, 5, 5)), (2, 1, 0))
    walls = {"mode": "value", "cval": [0.17, 0.9, 0.68]}
    listed = gw.lattice_gradient(phi, device.put(np.arange(125)), **walls)
    whole = device.get(gw.lattice_gradient(phi, **walls))
    assert_array_equal(device.get(listed), whole.reshape(3, -1))


def test_an_interior_side_ignores_cval():
    out = np.full((3, 3), 7.0)
    gw.laplacian(np.ones((3, 3)), mode=["interior", "constant"], cval=2, output=out)
    assert_array_equal(out, [[7, 7, 7], [1, 0, 1], [7, 7, 7]])


def test_a_broadcast_axis_keeps_its_place_in_a_result():
    assert gw.sort(np.broadcast_to(np.arange(3.0)[:, None], (3, 4))).flags.c_contiguous


@pytest.mark.parametrize(
    "call",
    [
        lambda a: gw.median(a),
        lambda a: gw.median(a, (1,)),
        lambda a: gw.median(a, (0, 1, 2)),
        lambda a: gw.sort(a, 1, out=a),
    ],
)
def test_selection_does_not_copy_a_fortran_array(call):
    a = np.ones((20,) * 4, order="F")
    tracemalloc.start()
    call(a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 10


def test_a_result_keeps_the_order_of_axes(rng):
    a = np.asfortranarray(rng.random((5, 6, 7)))
    double = gw.stencil(lambda u: 2 * u[0, 0, 1])
    gradient = gw.lattice_gradient(a, mode="wrap")
    for found in (gw.laplacian(a), gw.weno_advection(a, [1, 1, 1]), double(a), gradient[0]):
        assert found.flags.f_contiguous


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (3, 0, 2, 1)])
def test_a_traced_stencil_counts_the_last_axes_or_those_named(device, rng, order):
    values = rng.integers(0, 9, (5, 4, 6, 7)).astype(float)
    lopsided = gw.stencil(lambda u: u[-1, 2] + 3 * u[1, 0] + u.index(0), mode="wrap")

    def plain(grid):
        rows = np.arange(len(grid))[:, None]
        return np.roll(grid, (1, -2), (0, 1)) + 3 * np.roll(grid, -1, 0) + rows

    a = turned(device, values, order)
    assert_array_equal(device.get(lopsided(a)), each_grid(plain, values, (2, 3)))
    assert_array_equal(device.get(lopsided(a, axes=(3, 0))), each_grid(plain, values, (3, 0)))


def test_a_traced_stencil_runs_along_a_middle_axis(device, rng):
    values = rng.random((5, 6, 7))
    shift = gw.stencil(lambda u: u[1, -1, 2], mode="wrap", axes=(0, 1, 2))
    found = shift(turned(device, values, (0, 2, 1)))
    assert_array_equal(device.get(found), np.roll(values, (-1, 1, -2), (0, 1, 2)))


def test_a_function_keeps_its_own_parameter_named_axes():
    assert_array_equal(gw.stencil(lambda u, axes: axes * u)([1, 2], axes=3), [3, 6])


def test_weno_and_lattices_take_batches(every, rng):
    values, axes = rng.random((5, 2, 6, 7)), (0, 2, 3)
    a = every.put(values)
    wanted = each_grid(lambda grid: gw.weno_advection(grid, [1, grid, -2]), values, axes)
    assert_allclose(every.get(gw.weno_advection(a, [1, a, -2], axes=axes)), wanted, atol=1e-12)
    wanted = each_grid(lambda grid: gw.lattice_gradient(grid, mode="wrap")[2], values, axes)
    assert_array_equal(every.get(gw.lattice_gradient(a, mode="wrap", axes=axes))[2], wanted)


def test_any_number_of_batch_axes(rng):
    values, axes = rng.random((2, *[1] * 8, 4, 2, 5, *[1] * 8, 3, 4)), (9, 11, 21)
    calls = [
        gw.laplacian,
        lambda a, **named: gw.weno_advection(a, [1, 2, a], **named),
        lambda a, **named: gw.lattice_laplacian(a, mode="wrap", **named),
        lambda a, **named: gw.lattice_gradient(a, mode="wrap", **named)[1],
        gw.stencil(lambda u: u[1, 0, -1]),
    ]
    for call in calls:
        assert_allclose(call(values, axes=axes), each_grid(call, values, axes), atol=1e-12)


def test_a_streamed_scan_is_read_as_stored(rng):
    scan = np.asfortranarray(rng.integers(0, 256, (3, 40, 50), np.uint8))
    found = gw.correlate(scan, np.ones((3, 3)), np.float32, axes=(1, 2), memory_cap=30_000)
    assert_array_equal(found, ndimage.correlate(scan, np.ones((1, 3, 3)), np.float32))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: gw.laplacian(a), ValueError, "or `axes`"),
        (lambda a: gw.laplacian(a, axes=(1, -3)), ValueError, "different axes"),
        (lambda a: gw.laplacian(a, axes=()), ValueError, "1 to 3"),
        (lambda a: gw.laplacian(a, axes=4), np.exceptions.AxisError, "axis 4"),
        (lambda a: gw.correlate(a, [1], axes=(0, 1)), ValueError, "the grid's 2 axes"),
        (lambda a: gw.correlate(a, [1j], axes=0), TypeError, "weights has dtype complex"),
        (lambda a: gw.correlate(a, [1], bool, axes=0), TypeError, "output is bool"),
        (lambda a: gw.correlate(a * 1j, [1], float, axes=0), TypeError, "expected complex64"),
        (lambda a: gw.lattice_gradient(a, [1], axes=(0, 1, 2)), ValueError, "both sites and axes"),
        (lambda a: gw.lattice_laplacian(a, axes=(0, 1)), ValueError, "three axes"),
        (lambda a: gw.stencil(lambda u: u[1])(a, axes=(0, 1)), ValueError, "expected 2 offsets"),
        (lambda a: gw.stencil(lambda u: u[0, 1] + u[1])(a), ValueError, "expected 2 offsets"),
    ],
)
def test_bad_axes_and_types_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones((5, 5, 5, 5)))
