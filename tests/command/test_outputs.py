"""What a run writes, read with other tools."""

import json
import tomllib
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from PIL import Image


def free_energy(c, spacing):
    gradient = sum((np.diff(c, axis=axis) ** 2).sum() / h**2 for axis, h in enumerate(spacing))
    return (5 * ((c - 0.3) ** 2 * (0.7 - c) ** 2).sum() + gradient) * np.prod(spacing)


@pytest.mark.parametrize(
    ("settings", "spacing", "dtype"),
    [
        ([], (1.25, 1), np.float64),
        (["grid.precision=float", "time.step=0.07"], (1.25, 1), np.float32),
        (["grid.shape=[5,7,11]", "grid.length=[10,7,16.5]"], (2, 1, 1.5), np.float64),
    ],
)
def test_files_agree_with_each_other(run_anywhere, settings, spacing, dtype):
    run = run_anywhere
    assert run.device.upper() in run.solve(*settings)
    run.out = run.out.rename(run.home / "moved")
    times, fields = run.fields()
    assert times.tolist() == [0, 0.1, 3, 10, 20]
    assert fields.dtype == dtype
    assert (run.out / "free_energy.csv").read_text().startswith("time,free_energy\n")
    rows = dict(run.energies())
    assert np.all(np.diff(run.energies()[:, 0]) > 0)
    for time, field in zip(times, fields, strict=True):
        expected = free_energy(field.astype(float), spacing)
        assert rows[time] == pytest.approx(expected, rel=1e3 * float(np.finfo(dtype).eps))
    with h5py.File(run.out / "fields.h5") as file:
        assert file.attrs["format_version"] == 1
        assert tomllib.loads(file.attrs["case"])["grid"]["shape"] == list(fields.shape[1:])

    grids = ElementTree.parse(run.out / "fields.xdmf").findall(".//Grid/Grid")
    assert [float(grid.find("Time").get("Value")) for grid in grids] == times.tolist()
    name, dataset = grids[-1].find("Attribute/DataItem").text.split(":")
    with h5py.File(run.out / name) as file:
        np.testing.assert_array_equal(file[dataset], fields[-1])
    assert len(list(run.out.glob("pictures/*.png"))) == len(times)


def test_picture_shows_the_middle_plane_with_y_upward(run):
    start = np.full((5, 6, 6), 0.3)
    start[2, 3:, :3] = 0.7
    np.save(run.home / "start.npy", start)
    run.solve("grid.shape=[5,6,6]", "grid.length=[5,6,6]", "start.file=start.npy", "time.end=0")
    picture = Image.open(run.out / "pictures/00000.png")

    def is_red(x, y):
        red, _, blue = picture.getpixel((x, y))
        return red > blue

    corners = [is_red(x, y) for y in (150, 550) for x in (100, 500)]
    assert corners == [True, False, False, False]
    assert is_red(640, 55) and not is_red(640, 640), "the colour bar"


@pytest.mark.parametrize(
    ("name", "energies"), [("1a", [319.157, 298.108, 212.276]), ("1b", [319.043, 304.278, 208.629])]
)
def test_pfhub_examples_start_as_published(run_anywhere, examples, name, energies):
    run_anywhere.case = examples / f"pfhub-{name}.toml"
    run_anywhere.solve("time.end=20", "time.step=0.02")
    rows = dict(run_anywhere.energies())
    assert [rows[time] for time in (0, 10, 20)] == pytest.approx(energies, rel=5e-4)


@pytest.mark.parametrize(("name", "noise"), [("custen", 0.1), ("spinodal-3d", 0.05)])
def test_noisy_examples_run(run, examples, name, noise):
    run.case = examples / f"{name}.toml"
    run.solve("time.end=0.01")
    start, end = run.fields()[1]
    assert start.std() == pytest.approx(noise / np.sqrt(3), rel=0.01)
    assert end.mean() == pytest.approx(start.mean(), abs=1e-13)
    assert np.all(np.diff(run.energies()[:, 1]) < 0)


def test_every_gives_round_times_however_many(run):
    run.solve("output.every=0.1", "time.end=25.05")
    times, fields = run.fields()
    assert times.tolist() == [k / 10 for k in range(251)] + [25.05]
    assert np.isfinite(fields).all()


def test_bench_writes_json(gridwright, tmp_path):
    done = gridwright(
        "bench", "cahn-hilliard-256", "--device", "cpu", "--json", tmp_path / "b.json"
    )
    assert done.returncode == 0, done.stderr
    (row,) = json.loads((tmp_path / "b.json").read_text())
    assert set(row) == {"case", "device", "seconds", "limit_seconds", "peers"}
    assert (row["case"], row["device"]) == ("cahn-hilliard-256", "cpu")
    assert "no case 'nothing'" in gridwright("bench", "nothing").stderr
