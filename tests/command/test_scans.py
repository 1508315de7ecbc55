"""The known figures of real scans."""

import h5py
import pytest


@pytest.mark.parametrize(
    ("crop", "pores", "slices"), [(":", 282023, 96), (":1", 2413, 1), ("-1:", 2736, 1)]
)
def test_porosity_of_berea_sandstone(volumes_anywhere, scans, crop, pores, slices):
    words = [scans / "berea_segmented.tif", "--solid", 255, "--out", "out.h5", "--crop", crop]
    [row] = volumes_anywhere.table("gradient", *words)
    voxels = slices * 112 * 128
    assert list(map(float, row)) == [pores / voxels, pores, voxels]
    with h5py.File("out.h5") as file:
        assert file["gradient_x"].shape == (slices, 112, 128)


def test_quantiles_of_cement(volumes_anywhere, scans):
    truth = {0: 16, 0.01: 29, 0.1: 60, 0.25: 86, 0.5: 98, 0.75: 102, 0.9: 105, 0.99: 110, 1: 148}
    words = [scans / "cement_grey.tif", "--method", "lower", "-q", *truth]
    assert {float(q): int(v) for q, v in volumes_anywhere.table("quantile", *words)} == truth


def test_voids_of_cement(volumes_anywhere, scans):
    words = [scans / "cement_pore_labels.npy", scans / "cement_grey.tif", "--crop", "0:32"]
    rows = [list(map(int, row)) for row in volumes_anywhere.table("label-sums", *words)]
    labels, counts, sums = zip(*rows, strict=True)
    assert labels == tuple(range(1, 582))
    assert (sum(counts), sum(sums), counts.count(1)) == (90494, 4901558, 70)
    assert (rows[0], rows[167]) == ([1, 103, 5212], [168, 6713, 349131])


def test_pores_of_berea_sandstone(volumes_anywhere, scans):
    words = [scans / "berea_segmented.tif", "--pore", 0, "--tortuosity", "zyx"]
    found = {name: float(value) for name, value in volumes_anywhere.table("pores", *words)}
    assert (found["porosity"], found["pores"]) == (282023 / 1376256, 71)
    for axis, factor in zip("zyx", (3.755704, 4.38365, 4.28640), strict=True):
        assert found[f"percolating_porosity_{axis}"] == 273390 / 1376256
        assert found[f"tortuosity_{axis}"] == pytest.approx(factor, rel=1e-5)


@pytest.mark.parametrize(("connectivity", "count"), [(6, 2070), (18, 1769), (26, 1658)])
def test_pores_of_cement(volumes_anywhere, scans, connectivity, count):
    words = [scans / "cement_grey.tif", "--pore", ":otsu", "--connectivity", connectivity]
    found = {name: float(value) for name, value in volumes_anywhere.table("pores", *words)}
    assert (found["threshold"], found["porosity"], found["pores"]) == (75, 360409 / 128**3, count)
    assert [found[f"percolating_porosity_{axis}"] for axis in "zyx"] == [0, 0, 0]
