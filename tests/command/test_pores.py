"""The pores subcommand, on a block with holes of known shapes."""

import csv
import math
import os
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from PIL import Image

FILES = ["histogram.png", "labels.h5", "labels.png", "labels.xdmf", "pores.csv", "porosity.png"]


def drilled():
    """A channel along z, a cavity, and a voxel that meets the cavity at a corner."""
    grey = np.full((10, 12, 40), 200, "u1")
    grey[:, 2:4, 3:6], grey[3:7, 7:10, 30:], grey[7, 10, 29] = 20, 30, 40
    grey[4, 8, 33] = 42
    return grey


def measures(volumes, *words):
    return {name: float(value) for name, value in volumes.table("pores", *words)}


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4"])
def test_a_drilled_block(volumes_anywhere, dtype):
    np.save("a.npy", drilled().astype(dtype))
    words = ["a.npy", "--pore", ":100", "--tortuosity", "zx", "--spacing", 2, "--out", "new/out"]
    found = measures(volumes_anywhere, *words)
    assert volumes_anywhere.header == ["measure", "value"]
    assert (found["porosity"], found["pores"]) == (181 / 4800, 3)
    assert [found[f"percolating_porosity_{axis}"] for axis in "zyx"] == [60 / 4800, 0, 0]
    assert found["tortuosity_z"] == pytest.approx(181 / 60)
    assert found["tortuosity_x"] == math.inf
    assert "tortuosity_y" not in found
    assert "spans x" in volumes_anywhere.notes

    os.chdir("new/out")
    assert sorted(os.listdir()) == FILES
    rows = list(csv.reader(Path("pores.csv").read_text().splitlines()))[1:]
    assert [row[-1] for row in rows] == ["z_low z_high", "x_high", ""]
    assert [list(map(float, row[:-1])) for row in rows] == [
        [1, 60, 480, 9, 5, 8, 0, 2, 3, 10, 4, 6, 20, 20, 20],
        [2, 120, 960, 9, 16, 69, 3, 7, 30, 7, 10, 40, 30.1, 30, 42],
        [3, 1, 8, 14, 20, 58, 7, 10, 29, 8, 11, 30, 40, 40, 40],
    ]
    with h5py.File("labels.h5") as file:
        wanted = np.select([drilled() == each for each in (20, 30, 42, 40)], [1, 2, 2, 3])
        assert np.array_equal(file["labels"], wanted)
        assert dict(file.attrs) == {"format_version": 1, "spacing": 2, "crop": "0:10,0:12,0:40"}
    item = ElementTree.parse("labels.xdmf").find(".//Attribute/DataItem")
    assert (item.text, item.get("Dimensions")) == ("labels.h5:/labels", "10 12 40")
    for name in ("histogram.png", "labels.png", "porosity.png"):
        assert len(Image.open(name).getcolors()) >= 4


@pytest.mark.parametrize(
    ("words", "voxels", "pores"),
    [
        (["--pore", ":otsu"], 181, 3),
        (["--solid", "OTSU:"], 181, 3),
        (["--pore", "otsu:"], 4800 - 181, 1),
        (["--solid", "200", "--connectivity", 18], 181, 3),
        (["--solid", "200.0", "--connectivity", 26], 181, 2),
        (["--pore", "30 : 40"], 120, 2),
        (["--pore", "-5:20"], 60, 1),
        (["--pore", "25:otsu"], 121, 2),
        (["--pore", "40", "--crop", "7:8"], 10, 1),
    ],
)
def test_ranges_and_connectivities(volumes, words, voxels, pores):
    np.save("a.npy", drilled())
    found = measures(volumes, "a.npy", *words)
    assert (found["porosity"], found["pores"]) == (voxels / 4800, pores)
    has_threshold = "otsu" in words[1].lower()
    assert found.get("threshold") == (42 if has_threshold else None)
    assert ("threshold is 42" in volumes.notes) == has_threshold
    assert os.listdir() == ["a.npy"]


def test_a_float_is_matched_as_it_prints(volumes):
    np.save("a.npy", np.array([[[0.1, 0.2, 0.1, 0.3]]], "f4"))
    assert measures(volumes, "a.npy", "--pore", "0.1")["pores"] == 2


def test_the_area_of_a_ball_after_its_specks_are_gone(volumes_anywhere):
    ball = (np.square(np.indices((50, 50, 50)) - 24.3).sum(0) < 400).astype("u1")
    ball[2, 3, 4] = ball[47, 45, 3] = 1
    np.save("a.npy", ball)
    found = measures(volumes_anywhere, "a.npy", "--pore", 1, "--denoise", "median", "--spacing", 3)
    assert found["pores"] == 1
    assert found["surface_area"] == pytest.approx(4 * math.pi * 60**2, rel=0.03)
    assert found["specific_surface"] == pytest.approx(found["surface_area"] / 150**3)


@pytest.mark.parametrize(("option", "missing"), [("--pore", "no pore"), ("--solid", "no solid")])
def test_a_range_that_misses_gets_a_note(volumes, option, missing):
    np.save("a.npy", drilled())
    found = measures(volumes, "a.npy", option, 255, "--tortuosity", "y", "--out", "out")
    assert f"{missing}; the scan's values run from 20 to 200" in volumes.notes
    assert found["tortuosity_y"] == pytest.approx(1 if option == "--solid" else math.inf)
    assert sorted(os.listdir("out")) == FILES


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "one of --pore and --solid"),
        (["--pore", 0, "--solid", 1], "one of --pore and --solid"),
        (["--pore", "otsu"], "darker class"),
        (["--pore", "1:2:3"], "LOW:HIGH"),
        (["--pore", "0,5"], "LOW:HIGH"),
        (["--pore", "9:1"], "low end comes first"),
        (["--pore", 0, "--connectivity", 8], "6, 18, 26"),
        (["--pore", 0, "--tortuosity", "w"], "z, y and x"),
        (["--pore", 0, "--denoise", "mean"], "median"),
        (["--pore", 0, "--out", "a.npy"], "folder"),
    ],
)
def test_refusals(volumes, words, cause):
    np.save("a.npy", drilled())
    assert cause in volumes.refusal("pores", "a.npy", *words)


def test_a_failure_leaves_the_folder_as_it_was(volumes):
    np.save("a.npy", drilled())
    np.save("nan.npy", np.array([[[0, np.nan]]]))
    measures(volumes, "a.npy", "--pore", 20, "--out", "out")
    before = {name: Path("out", name).read_bytes() for name in FILES}
    for folder in ("out", "other"):
        assert "NaN" in volumes.refusal("pores", "nan.npy", "--pore", 0, "--out", folder)
    assert "is an input" in volumes.refusal("pores", "out/labels.h5", "--pore", 1, "--out", "out")
    assert {each.name: each.read_bytes() for each in Path("out").iterdir()} == before
    assert not Path("other").exists()


def test_a_scan_that_cannot_fit_is_refused_before_it_is_read(volumes):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("grey", (10**5,) * 3, "u1", chunks=(8, 8, 8))
    refusal = volumes.refusal("pores", "a.h5", "--pore", 0)
    assert "needs 7.6e+06 GB" in refusal
    assert "--crop" in refusal
