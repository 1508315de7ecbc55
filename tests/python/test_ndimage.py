"""Histograms, thresholds, tortuosity and gridwright.ndimage, against NumPy and SciPy."""

import itertools
import math
import os
import subprocess
import sys
from pathlib import Path

import gridwright as gw
import numpy as np
import pytest
import scipy
import scipy.ndimage as theirs
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from gridwright import ndimage
from numpy.testing import assert_allclose, assert_array_equal

DATA = Path(os.environ.get("GRIDWRIGHT_DATA", "")).absolute()
MODES = ["reflect", "wrap", "nearest", "mirror", "constant"]
TYPES = ["u1", "i1", "u2", "i2", "f4", "i4", "u4", "f8"]


def random_shape(rng):
    longest = [(300,), (40, 140), (14, 20, 75)][rng.choice(3, p=[0.1, 0.3, 0.6])]
    return tuple(int(rng.integers(1, n)) for n in longest)


def smooth_mask(rng, shape, share, sigma=1.5):
    field = theirs.gaussian_filter(rng.normal(size=shape), sigma)
    return field <= np.quantile(field, share)


def spiral(side):
    found, y, x, dy, dx = np.zeros((side, side), bool), 0, 0, 0, 1
    for length in [side - 1, *np.repeat(np.arange(side - 1, 0, -2), 2)]:
        for _ in range(length):
            found[y, x], y, x = True, y + dy, x + dx
        dy, dx = dx, -dy
    return found


def masks(rng, count):
    yield from (np.zeros((5, 6, 70), bool), np.ones((5, 6, 64), bool), np.ones((3, 50), bool))
    yield np.indices((9, 10, 67)).sum(0) % 2 == 0
    yield from (spiral(101), np.stack([spiral(70), ~spiral(70)], 1))
    for i in range(count):
        shape, share = random_shape(rng), rng.choice([0.1, 0.3, 0.5, 0.8, 0.97])
        yield smooth_mask(rng, shape, share) if i % 2 else rng.random(shape) < share


def random_values(rng, shape, dtype):
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def laid_out(library, rng, values):
    """In C order, in Fortran's, or cut from a wider array."""
    kind = rng.integers(3)
    if kind == 1:
        return library.put(values.T).T
    wider = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(1, 2)])
    return library.put(wider)[..., 1:-2] if kind else library.put(values)


def test_scipys_own_tests_pass():
    package = Path(scipy.__file__).parent
    files = [
        package / f"ndimage/tests/test_{name}.py"
        for name in ("filters", "measurements", "morphology")
    ]
    folders = [Path(gw.__file__).parents[1], Path(__file__).parent]
    words = ["-q", "-p", "no:cacheprovider", "-p", "scipy_stand_in", "--confcutdir", package]
    if not files[0].exists():
        pytest.skip("this SciPy has no tests")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *words, *files],
        cwd=package.parent,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    assert int(done.stdout.rsplit(" passed", 1)[0].split()[-1]) > 1000


def test_each_library_gets_its_own_arrays(every, rng):
    grey = random_values(rng, (6, 7, 40), "u1")
    mask, own = grey > 150, every.put(grey)
    assert_array_equal(every.get(gw.histogram(own, 7)[0]), np.histogram(grey, 7)[0])
    assert_array_equal(every.get(ndimage.median_filter(own, 3)), theirs.median_filter(grey, 3))
    for name in ("distance_transform_edt", "binary_closing", "binary_fill_holes"):
        found = getattr(ndimage, name)(every.put(mask))
        assert_array_equal(every.get(found), getattr(theirs, name)(mask))
    (labels, count), (wanted, _) = ndimage.label(every.put(mask)), theirs.label(mask)
    assert_array_equal(every.get(labels), wanted, strict=True)
    assert ndimage.find_objects(labels) == theirs.find_objects(wanted)
    for name, index in itertools.product(
        ("sum_labels", "mean", "minimum", "maximum"), ([count, 1], [0, 2])
    ):
        found = getattr(ndimage, name)(own, labels, index)
        assert_allclose(every.get(found), getattr(theirs, name)(grey, wanted, index), rtol=1e-14)
    assert_allclose(
        ndimage.center_of_mass(own, labels, [1, 2]),
        theirs.center_of_mass(grey, wanted, [1, 2]),
        rtol=1e-6,
    )
    assert gw.tortuosity(every.put(grey > 60)).factor == pytest.approx(
        plain_tortuosity(grey > 60), rel=1e-4
    )


def test_histograms_are_numpys(device, rng):
    for dtype, bins in itertools.product([*TYPES, "f2", "i8"], (1, 10, 256, 3000, 20000)):
        values = random_values(rng, random_shape(rng), dtype if dtype != "i8" else "i4").astype(
            dtype
        )
        if dtype == "f2" and bins > 256:
            continue
        found, edges = map(device.get, gw.histogram(laid_out(device, rng, values), bins))
        assert_array_equal(edges, np.histogram_bin_edges(values, bins), strict=True)
        assert_array_equal(found, np.histogram(values, edges)[0], strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_on_and_beside_the_edges(device, dtype):
    for edges in (
        np.linspace(-0.3, 1.1, 101),
        np.linspace(1e4, 1e4 + 1, 300),
        [-np.inf, 0, 0, 1, 7, np.inf],
    ):
        on = np.array(edges, dtype)
        values = np.concatenate(
            [on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf), [np.nan]], dtype=dtype
        )
        found = gw.histogram(device.put(values), edges)[0]
        assert_array_equal(device.get(found), np.histogram(values[:-1].astype("f8"), edges)[0])


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_otsus_threshold_leaves_the_least_variance_within_the_classes(device, rng, dtype):
    values = np.append(rng.normal(60, 9, 3000), rng.normal(110, 14, 5000)).astype(dtype)
    if dtype[0] == "f":
        counts, edges = np.histogram(values, 256)
        centres = (edges[1:] + edges[:-1]) / 2
    else:
        centres, counts = np.unique(values, return_counts=True)
    binned = np.repeat(centres, counts).astype("f8")
    within = [
        sum(a.var() * a.size for a in (binned[binned <= t], binned[binned > t]))
        for t in centres[:-1]
    ]
    assert gw.threshold_otsu(device.put(values)) == pytest.approx(
        centres[np.argmin(within)], rel=1e-6
    )
    assert gw.threshold_otsu(device.put(values * 0 + 3)) == 3


def test_rank_filters_are_scipys(device, rng):
    for i in range(150):
        values = random_values(rng, random_shape(rng), TYPES[i % 8])
        if min(values.shape) < 7:  # SciPy misplaces ghosts that lie several lengths away.
            values = np.pad(values, [(0, max(7 - n, 0)) for n in values.shape], "wrap")
        box = (3,) * values.ndim if i % 3 == 0 else rng.integers(1, 8, values.ndim)
        footprint = rng.random(box) < rng.choice([0.6, 1, 1])
        footprint.flat[0] = True
        origin = [int(rng.integers(-(n // 2), (n + 1) // 2)) for n in box]
        options = {"footprint": footprint, "mode": MODES[i % 5], "cval": 5, "origin": origin}
        for name in ("median_filter", "minimum_filter", "maximum_filter"):
            found = getattr(ndimage, name)(laid_out(device, rng, values), **options)
            # On one axis alone, SciPy's median ignores the holes of a footprint.
            lifted = options | {"footprint": footprint[None], "origin": [0, *origin]}
            wanted = getattr(theirs, name)(values[None], **lifted)[0]
            assert_array_equal(device.get(found), wanted, strict=True)


def test_medians_of_cubes_across_tiles(device, rng):
    for dtype, mode in zip(("u1", "i2", "f4", "f8"), MODES[1:], strict=True):
        values = random_values(rng, (35, 18, 530), dtype)
        assert_array_equal(
            device.get(ndimage.median_filter(device.put(values), 3, mode=mode)),
            theirs.median_filter(values, 3, mode=mode),
        )


def linear_calls(rng, rank):
    axis, box = int(rng.integers(rank)), rng.integers(1, 5, rank)
    origin = [int(rng.integers(-(n // 2), (n + 1) // 2)) for n in box]
    yield "gaussian_filter", {"sigma": rng.choice([0, 0.7, 2, 3.5, 5], rank)}
    yield "gaussian_filter", {"sigma": 2}
    yield "uniform_filter", {"size": box, "origin": origin}
    yield from (("sobel", {"axis": axis}), ("laplace", {}))
    for name in ("correlate", "convolve"):
        yield name, {"weights": rng.integers(0, 4, box) / 10, "origin": origin}
        yield (
            f"{name}1d",
            {"weights": rng.integers(0, 4, box[0]) / 10, "origin": origin[0], "axis": axis},
        )


def test_linear_filters_are_scipys_and_of_integers_exactly_so(device, rng):
    pairs = [
        ("u1", "u1"),
        ("f4", "f4"),
        ("i2", "i4"),
        ("u1", "f4"),
        ("f8", "f8"),
        ("u2", "f4"),
        ("f4", "i2"),
        ("f4", "f8"),
    ]
    for i in range(80):
        given, wanted = pairs[i % 8]
        shape = [(200,), (45, 150), (35, 24, 131), (23, 40, 64)][rng.integers(4)]
        # Flat stretches are where a sum falls just short of a whole number.
        values = np.where(smooth_mask(rng, shape, 0.5, 9), 100, 100 * rng.random(shape)).astype(
            given
        )
        for name, options in linear_calls(rng, values.ndim):
            options |= {"output": wanted, "mode": MODES[i % 5], "cval": rng.choice([0, 7])}
            found = device.get(getattr(ndimage, name)(laid_out(device, rng, values), **options))
            truth = getattr(theirs, name)(values, **options)
            assert found.dtype == truth.dtype
            # Sobel's terms reach 1600, where floats lie 1.2e-4 apart.
            tolerance = {"f4": 1e-3 if name == "sobel" else 2e-4, "f8": 1e-11}.get(wanted, 0)
            if device.device == "cpu" and name not in ("correlate", "convolve", "laplace"):
                tolerance = 0
            assert_allclose(found, truth, rtol=0, atol=tolerance, err_msg=f"{name} {options}")


def test_derivatives_of_a_gaussian(device, rng):
    values = rng.normal(size=(20, 30, 70))
    found = ndimage.gaussian_filter(device.put(values), 1.5, (1, 2, 3))
    assert_allclose(device.get(found), theirs.gaussian_filter(values, 1.5, (1, 2, 3)), atol=1e-15)


@pytest.mark.parametrize("axes", [(2, 0), (1, 2, 0), (-1, 1)])
def test_axes_out_of_order(rng, axes):
    values, sides = random_values(rng, (7, 8, 9), "u1"), (1, 3, 4)[: len(axes)]
    options = {"axes": axes, "origin": (0, 1, -1)[: len(axes)]}
    footprint = rng.random((3,) * len(axes)) < 0.7
    for name, own in (
        ("median_filter", {"size": sides, "origin": 0}),
        ("maximum_filter", {"size": sides}),
        ("uniform_filter", {"size": sides}),
        ("minimum_filter", {"footprint": footprint}),
        ("correlate", {"weights": footprint}),
    ):
        found, wanted = (getattr(each, name)(values, **options | own) for each in (ndimage, theirs))
        assert_array_equal(found, wanted, err_msg=name)


def test_nan_of_either_sign_ranks_last(device):
    for nan in (np.nan, -np.nan):
        values = device.put([1, -np.inf, nan, 3, 4])
        assert ndimage.minimum_filter(values, 3).tolist() == [-np.inf] * 3 + [3, 3]
        assert ndimage.median_filter(values, 3).tolist() == [1, 1, 3, 4, 4]


def test_the_sum_of_one_label_keeps_its_type():
    assert ndimage.sum_labels(np.array([2**53 + 1, 2])) == 2**53 + 3
    for dtype in ("u1", "i8", "f4"):
        given = np.array([1, 2, 3], dtype), [1, 1, 2], 1
        assert_array_equal(ndimage.sum_labels(*given), theirs.sum_labels(*given), strict=True)


def test_a_numpy_mask_gives_booleans_too(every):
    found = ndimage.binary_dilation(every.put([0, 0, 1, 0]), mask=np.array([1, 1, 1, 0]))
    assert_array_equal(every.get(found), np.array([0, 1, 1, 0], bool), strict=True)


def structures(rng, rank):
    yield from (theirs.generate_binary_structure(rank, k + 1) for k in range(rank))
    for share in (0.15, 0.5):
        some = rng.random((3,) * rank) < share
        yield some | np.flip(some)


def test_labels_are_scipys(device, rng):
    for mask in masks(rng, 60):
        for structure in structures(rng, mask.ndim):
            values = (mask * rng.choice([1, -3, 255])).astype(rng.choice(["?", "i2", "f4", "f8"]))
            labels, count = ndimage.label(laid_out(device, rng, values), structure)
            wanted, wanted_count = theirs.label(mask, structure)
            assert_array_equal(device.get(labels), wanted, strict=True)
            assert count == wanted_count
        assert ndimage.find_objects(labels) == theirs.find_objects(wanted)


def test_periodic_labels_are_those_of_the_graph(device, rng):
    for mask in masks(rng, 30):
        for structure in structures(rng, mask.ndim):
            periodic = (rng.random(mask.ndim) < 0.7).tolist()
            numbers = np.where(mask, np.arange(mask.size).reshape(mask.shape), -1)
            padded = numbers
            for axis, wraps in enumerate(periodic):
                widths = [(int(i == axis),) * 2 for i in range(mask.ndim)]
                padded = (
                    np.pad(padded, widths, "wrap")
                    if wraps
                    else np.pad(padded, widths, constant_values=-1)
                )
            links = [np.zeros((2, 0), int)]
            for at in np.argwhere(structure):
                near = padded[tuple(slice(k, k + n) for k, n in zip(at, mask.shape, strict=True))]
                links.append(np.stack([numbers, near])[:, mask & (near >= 0)])
            ends = np.hstack(links)
            graph = scipy.sparse.coo_array((np.ones(ends.shape[1]), ends), (mask.size,) * 2)
            parts = scipy.sparse.csgraph.connected_components(graph, False)[1][mask.ravel()]
            labels, _ = ndimage.label(device.put(mask), structure, periodic=periodic)
            assert_array_equal(
                device.get(labels)[mask], np.unique(parts, return_inverse=True)[1] + 1
            )


def test_distances_are_scipys(device, rng):
    far = [
        rng.random(shape) > share
        for shape in ((90, 100, 70), (300, 333), (150, 1, 9), (9000,))
        for share in (3e-5, 1e-3)
    ]
    for mask in (*masks(rng, 40), *far):
        for sampling in (None, 0.7, rng.uniform(0.1, 3, mask.ndim)):
            found = ndimage.distance_transform_edt(laid_out(device, rng, mask), sampling)
            assert_allclose(
                device.get(found), theirs.distance_transform_edt(mask, sampling), rtol=1e-13
            )


def test_morphology_is_scipys(device, rng):
    for mask in masks(rng, 8):
        for structure in structures(rng, mask.ndim):
            options = {
                "iterations": int(rng.integers(1, 4)),
                "border_value": rng.integers(2),
                "brute_force": True,
            }
            options |= {"mask": mask | (rng.random(mask.shape) < 0.7)} if rng.integers(2) else {}
            own = {name: device.put(a) if name == "mask" else a for name, a in options.items()}
            for name in ("binary_erosion", "binary_dilation", "binary_opening", "binary_closing"):
                found = getattr(ndimage, name)(device.put(mask), structure, **own)
                assert_array_equal(
                    device.get(found), getattr(theirs, name)(mask, structure, **options)
                )
            structure[(1,) * mask.ndim] = True
            found = ndimage.binary_fill_holes(device.put(mask), structure)
            assert_array_equal(device.get(found), theirs.binary_fill_holes(mask, structure))


def plain_tortuosity(mask):
    """Along axis 0, by a sparse direct solve."""
    labels = theirs.label(mask)[0]
    conducts = np.isin(labels, np.setdiff1d(np.intersect1d(labels[0], labels[-1]), 0))
    if not conducts.any():
        return math.inf
    count, numbers = conducts.sum(), np.cumsum(conducts).reshape(mask.shape) - 1
    links = []
    for axis in range(mask.ndim):
        own, flags = np.moveaxis(numbers, axis, 0), np.moveaxis(conducts, axis, 0)
        links.append(np.stack([own[:-1], own[1:]])[:, flags[:-1] & flags[1:]])
    ends = np.hstack(links)
    graph = scipy.sparse.coo_array((np.ones(ends.shape[1]), ends), (count, count))
    inlet, outlet = (2.0 * np.bincount(numbers[i][conducts[i]], minlength=count) for i in (0, -1))
    matrix = scipy.sparse.csgraph.laplacian(graph + graph.T) + scipy.sparse.diags_array(
        inlet + outlet
    )
    flux = outlet @ scipy.sparse.linalg.spsolve(matrix.tocsc(), inlet)
    return mask.mean() / (flux * len(mask) / mask[0].size)


def test_tortuosity_is_that_of_a_direct_solve(device, rng):
    for mask in masks(rng, 24):
        axis = int(rng.integers(mask.ndim))
        found = gw.tortuosity(laid_out(device, rng, mask), axis)
        assert found.factor == pytest.approx(plain_tortuosity(np.moveaxis(mask, axis, 0)), rel=1e-4)
        assert found.flux_error <= 1e-3


def test_straight_channels_and_a_blocked_sample(device, rng):
    channels = np.repeat(rng.random((1, 30, 41)) < 0.3, 33, 0)
    found = gw.tortuosity(device.put(channels))
    assert found.factor == pytest.approx(1, abs=1e-9)
    assert found.relative_diffusivity == pytest.approx(channels.mean())
    channels[20] = False
    assert gw.tortuosity(device.put(channels)) == (math.inf, 0, 0, 0)


def test_a_tolerance_beyond_single_precision_ends_with_the_error_that_was_reached(device, rng):
    mask = smooth_mask(rng, (20, 20, 20), 0.4)
    with pytest.warns(gw.AccuracyWarning, match="balances only"):
        found = gw.tortuosity(device.put(mask), tolerance=1e-14)
    assert found.factor == pytest.approx(plain_tortuosity(mask), rel=1e-9)
    assert 1e-14 < found.flux_error < 1e-5


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: gw.histogram([1.0, np.nan]), ValueError, "not finite"),
        (lambda: gw.histogram([1], [2, 1]), ValueError, "edge 1 is 1"),
        (lambda: gw.histogram([1], "auto"), NotImplementedError, "a number or the edges"),
        (lambda: gw.histogram([1], [2**60, 2**60 + 1]), NotImplementedError, "2\\^53"),
        (lambda: gw.threshold_otsu([1.0, np.inf]), ValueError, "finite"),
        (lambda: gw.threshold_otsu([0, 2**40]), ValueError, "convert them to floats"),
        (lambda: gw.tortuosity(np.ones((0, 3))), ValueError, "some voxels"),
        (lambda: gw.tortuosity([1], tolerance=0), ValueError, "tolerance"),
        (lambda: ndimage.label(np.ones((2,) * 4)), NotImplementedError, "4 axes"),
        (lambda: ndimage.label([1], [1, 1, 0]), ValueError, "symmetric"),
        (lambda: ndimage.label(np.arange(600) % 2, output="u1"), RuntimeError, "300 components"),
        (lambda: ndimage.distance_transform_edt([1], 0), ValueError, "spacing"),
        (
            lambda: ndimage.minimum_filter([1], 3, mode="constant", cval=0.5),
            NotImplementedError,
            "cval",
        ),
    ],
)
def test_refusals(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_filters_can_be_compiled(on_jax, rng):
    import jax

    values = random_values(rng, (5, 9), "f4")
    both = jax.jit(lambda a: gw.histogram(ndimage.median_filter(a, 3), 4, (-1, 1))[0])
    assert_array_equal(
        both(on_jax.put(values)), np.histogram(theirs.median_filter(values, 3), 4, (-1, 1))[0]
    )


def test_torch_compile_splits_its_graph_at_each_call(on_torch, rng):
    import torch

    def survey(grey):
        clean = ndimage.gaussian_filter(ndimage.median_filter(2 * grey, 3), 1)
        pores = clean > gw.threshold_otsu(clean)
        return ndimage.label(pores)[0] + gw.tortuosity(pores).relative_diffusivity

    grey = on_torch.put(rng.random((9, 12)))
    assert torch.equal(torch.compile(survey, backend="eager")(grey), survey(grey))


def test_past_two_billion_voxels_on_a_gpu():
    cupy = pytest.importorskip("cupy")
    if gw._native.gpu_count() == 0 or cupy.cuda.Device().mem_info[0] < 48e9:
        pytest.skip("no GPU with 48 GB free")
    period = np.ones((10, 10, 10), "u1")
    period[0] = period[:, 0] = period[:, :, 0] = 0
    counts = (135, 130, 128)
    rock = cupy.tile(cupy.asarray(period), counts)
    last = (slice(-30, None),) * 3
    corner = rock[last].get()
    assert gw.histogram(rock, 2)[0].tolist() == [271 * math.prod(counts), 729 * math.prod(counts)]
    assert_array_equal(
        ndimage.median_filter(rock, 3)[last].get()[1:, 1:, 1:],
        theirs.median_filter(corner, 3)[1:, 1:, 1:],
    )
    assert_array_equal(
        ndimage.distance_transform_edt(rock)[last].get(), theirs.distance_transform_edt(corner)
    )
    for dtype in ("u1", "f4"):
        blurred = ndimage.gaussian_filter(rock, 1, output=dtype)[last].get()[5:, 5:, 5:]
        assert_allclose(
            blurred, theirs.gaussian_filter(corner, 1, output=dtype)[5:, 5:, 5:], rtol=1e-6
        )
    cupy.get_default_memory_pool().free_all_blocks()
    labels, count = ndimage.label(rock)
    assert count == math.prod(counts) == labels[-1, -1, -1]
    assert ndimage.sum_labels(rock, labels, [1, count]).tolist() == [729, 729]
    assert ndimage.find_objects(labels)[-1] == tuple(slice(n - 9, n) for n in rock.shape)
    del labels
    cupy.get_default_memory_pool().free_all_blocks()
    rock[...] = 0
    rock[:, -3:, -5:] = 1
    assert gw.tortuosity(rock).factor == pytest.approx(1)


def scan(name):
    if not (DATA / name).exists():
        pytest.skip(f"no {name} in GRIDWRIGHT_DATA")
    return pytest.importorskip("tifffile").imread(DATA / name)


def test_berea_sandstone(device):
    pores = device.put(scan("berea_segmented.tif") == 0)
    for axes, count, largest in (1, 71, 273_390), (2, 64, 273_946), (3, 64, 273_946):
        labels, found = ndimage.label(pores, ndimage.generate_binary_structure(3, axes))
        assert (found, np.bincount(device.get(labels).ravel())[1:].max()) == (count, largest)
    squares = np.rint(device.get(ndimage.distance_transform_edt(pores)) ** 2)
    assert (squares.max(), squares.sum()) == (142, 2_276_322)
    factors = [gw.tortuosity(pores, axis, tolerance=1e-5).factor for axis in range(3)]
    assert_allclose(factors, [3.755704, 4.38365, 4.28640], rtol=1.2e-6)


def test_cement(device):
    grey = device.put(scan("cement_grey.tif"))
    assert gw.threshold_otsu(grey) == 75
    assert gw.histogram(grey, [0, 75.5])[0].tolist() == [360_409]
    structures = [ndimage.generate_binary_structure(3, axes) for axes in (1, 2, 3)]
    assert [ndimage.label(grey <= 75, each)[1] for each in structures] == [2070, 1769, 1658]
    assert [gw.tortuosity(grey <= 75, axis).factor for axis in range(3)] == [math.inf] * 3
    assert ndimage.median_filter(grey, 3).sum() == 190_751_401
    labels, _ = ndimage.label(grey[:32] <= 75)
    assert_array_equal(device.get(labels), np.load(DATA / "cement_pore_labels.npy"))
    assert ndimage.sum_labels(grey[:32], labels, [1, 168]).tolist() == [5212, 349_131]
