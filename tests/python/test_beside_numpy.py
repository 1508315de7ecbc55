"""The manual's table of differences from NumPy and SciPy: each is there, and its remedy works."""

import gridwright as gw
import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

CUBES = np.arange(5.0) ** 3


def test_edges():
    assert_allclose(gw.laplacian(CUBES), 6 * np.arange(5), atol=1e-12)
    assert_array_equal(gw.laplacian(CUBES, mode="reflect"), scipy.ndimage.laplace(CUBES))
    assert_allclose(gw.derivative(CUBES, 0), np.gradient(CUBES, edge_order=2))


def test_batched_solves():
    rng = np.random.default_rng(0)
    ab, b = rng.random((4, 3, 4)) + np.array([[0], [4], [0]]), rng.random((4, 4, 4))
    solve = scipy.linalg.solve_banded
    along_rows = [solve((1, 1), ab[0], each) for each in b]
    assert_allclose(gw.solve_banded((1, 1), ab[0], b, axis=-2), along_rows)
    down = solve((1, 1), ab[0], b.reshape(4, -1)).reshape(b.shape)
    assert_allclose(gw.solve_banded((1, 1), ab[0], b), down)
    each_its_own = [solve((1, 1), *pair) for pair in zip(ab, b, strict=True)]
    found = gw.solve_banded((1, 1), np.moveaxis(ab, -2, 0)[..., None], b, axis=-2)
    assert_allclose(found, each_its_own)
    assert np.isnan(gw.solve_banded((1, 1), ab[0], [1, np.nan, 1, 1])).all()


def test_result_types():
    grey = np.uint8([200, 200, 201])
    assert_array_equal(gw.correlate(grey, [1, 1, 1]), [600.0, 601, 602], strict=True)
    assert gw.correlate(grey, [1, 1, 1], np.uint8).tolist() == [255] * 3
    assert gw.ndimage.correlate(grey, [1, 1, 1]).tolist() == [88, 89, 90]
    assert gw.correlate([1, 2, 3], [0.9], int).tolist() == [1, 2, 3]
    large = [1e8 + 1, 1e8, 1e8]
    assert gw.correlate(large, [1, -1, 0], np.float32)[1] == 0
    assert gw.correlate(large, [1, -1, 0], np.empty(3, np.float32))[1] == 1
    assert gw.quantile(np.float32([1, 2]), [0.5]).dtype == np.float32
    assert gw.quantile(grey, 0.5, method="lower").dtype == np.uint8
    assert gw.quantile(grey, np.float32(0.5)).dtype == np.float64


def test_values():
    assert not np.signbit([gw.min([-0.0]), gw.sort([-0.0])[0], gw.median([-0.0])]).any()
    assert gw.cumsum(np.ones(3000, np.float16))[-1] == 3000
    assert gw.median([1e308, 1.5e308]) == 1.25e308
    assert gw.quantile([1, 2, np.inf], 0.5) == 2
    assert gw.correlate([1.0], [1e-17]) == 1e-17
    assert gw.count(np.float32([0.1]), 0.1) == 1
    assert gw.topk(np.arange(6).reshape(2, 3), 2)[0].tolist() == [5, 4]


def test_inside_a_stencil():
    assert_array_equal(gw.stencil(lambda u: u[1], periodic=True)(CUBES), np.roll(CUBES, -1))
    assert gw.stencil(lambda u: u + u)(np.uint8([200])) == 400
    assert gw.stencil(lambda a, b: a & b)(np.array([1]), np.array([2])) == 1


def test_xarray_gives_a_plain_array():
    labelled = pytest.importorskip("xarray").DataArray([3, np.nan, 1], dims="x")
    found = gw.cumsum(labelled)
    assert type(found) is np.ndarray
    assert labelled.copy(data=found).dims == ("x",)
    assert np.isnan(gw.min(labelled))
    with pytest.raises(TypeError, match="expected an array to write to"):
        gw.correlate(CUBES[:3], [1], output=labelled)


def test_dask_is_computed_whole_and_its_masks_are_refused():
    dask = pytest.importorskip("dask.array")
    lazy = dask.from_array(CUBES, 2)
    found = gw.laplacian(lazy, mode="reflect")
    assert type(found) is np.ndarray
    in_chunks = lazy.map_overlap(
        lambda part: gw.laplacian(part, mode="reflect"), 1, boundary="reflect", dtype=float
    )
    assert_array_equal(in_chunks.compute(), found)
    with pytest.raises(TypeError, match="masked"):
        gw.min(dask.ma.masked_equal(lazy, 0))


def test_ndimage_writes_a_frame_of_one_column():
    frame = pytest.importorskip("pandas").DataFrame(np.zeros((5, 1)))
    gw.ndimage.maximum_filter(CUBES[:, None], 1, output=frame)
    assert_array_equal(frame.to_numpy(), CUBES[:, None])
