"""HDF5 datasets whose values lie elsewhere, are absent, or mean something else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import limit_open_files
from h5py import h5d, h5p, h5s, h5t

VALUES = np.arange(1, 1 + 6 * 4 * 5, dtype="i2").reshape(6, 4, 5)
ENDLESS = h5s.UNLIMITED


def save(name, values, dataset="grey", attributes=(), **options):
    with h5py.File(name, "a") as file:
        file.create_dataset(dataset, data=values, **options).attrs.update(attributes)
    return name


def save_virtual(name, shape, mappings, dtype="i2"):
    layout = h5py.VirtualLayout(shape, dtype)
    for target, source in mappings:
        layout[target] = source
    with h5py.File(name, "a") as file:
        file.create_virtual_dataset("grey", layout, fillvalue=-1)
    return name


def source(name, shape=VALUES.shape, dataset="grey"):
    return h5py.VirtualSource(name, dataset, shape)


def planes(start=0, stride=1, count=1, block=1):
    space = h5s.create_simple((1, 4, 5), (ENDLESS, 4, 5))
    space.select_hyperslab((start, 0, 0), (count, 1, 1), (stride, 1, 1), (block, 4, 5))
    return space


def save_unlimited(name, mappings):
    layout = h5p.create(h5p.DATASET_CREATE)
    layout.set_fill_value(np.array(-1, "i2"))
    for target, file, selection in mappings:
        layout.set_virtual(target, file.encode(), b"grey", selection)
    space = h5s.create_simple((1, 4, 5), (ENDLESS, 4, 5))
    with h5py.File(name, "w") as file:
        h5d.create(file.id, b"grey", h5t.NATIVE_INT16, space, dcpl=layout)
    return name


def filled(where):
    values = VALUES.copy()
    values[where] = -1
    return values


def refusal(volumes, name):
    return volumes.refusal("quantile", name, "-q", 1)


def test_more_sources_than_files_can_be_open(volumes):
    values = np.arange(1100 * 4 * 5, dtype="i2").reshape(-1, 4, 5)
    for z, plane in enumerate(values):
        save(f"{z}.h5", plane[None], maxshape=(None, 4, 5))
    numbers = range(len(values))
    names = [
        save_virtual("all.h5", values.shape, [(z, source(f"{z}.h5", (1, 4, 5))) for z in numbers]),
        save_virtual("nested.h5", values.shape, [(..., source("all.h5", values.shape))]),
        save_unlimited("pattern.h5", [(planes(count=ENDLESS), "%b.h5", planes())]),
        save_unlimited(
            "in turn.h5",
            [(planes(z, len(values), ENDLESS), f"{z}.h5", planes(count=ENDLESS)) for z in numbers],
        ),
    ]
    volumes.assert_read_as(values, *names, preexec_fn=limit_open_files)
    assert "Note" not in volumes.notes


def test_a_run_of_more_outputs_than_files_can_be_open(run, volumes, examples):
    run.solve("grid.shape=[5,5]", "grid.length=[5,5]", "output.every=0.001", "time.end=1.1")
    fields = []
    for name in sorted(run.out.glob("fields/*.h5")):
        with h5py.File(name) as file:
            fields.append(file["concentration"][:])
    assert len(fields) == 1101
    limited = {"preexec_fn": limit_open_files}
    volumes.assert_read_as(np.array(fields), "out/fields.h5:concentration", **limited)
    assert "Note" not in volumes.notes
    said = subprocess.check_output([sys.executable, examples / "read_fields.py", "out"], **limited)
    truth = [(number / 1000, fields[0].mean()) for number in range(1101)]
    np.testing.assert_allclose(np.loadtxt(said.splitlines()), truth, rtol=1e-12)


def test_mappings_of_any_shape(volumes, monkeypatch):
    # H5Sselect_project_intersection copies one bound too many, which it never uses.
    monkeypatch.setenv("ASAN_OPTIONS", "replace_intrin=0")
    Path("scan").mkdir()
    save("scan/100%.h5", VALUES[::2].astype("f4"))
    save("scan/flat.h5", np.repeat(VALUES[1::2, :, :2].ravel(), 2), chunks=(7,))
    save("scan/all.h5", VALUES[:, None], "own")
    mappings = [
        (np.s_[::2], source("100%%.h5", (3, 4, 5))),
        (np.s_[1::2, :, :2], source("/moved/from/flat.h5", (48,))[1::2]),
        (np.s_[1::2, :, 2:], source(".", (6, 1, 4, 5), "own")[1::2, 0, :, 2:]),
    ]
    name = save_virtual("scan/all.h5", VALUES.shape, mappings) + ":grey"
    os.symlink("scan/all.h5", "alias.h5")
    for crop in ":", "1:5,1:3,1:4", "3:4,2:3,4:":
        volumes.assert_read_as(VALUES, name, "alias.h5:grey", "--crop", crop)
        assert "Note" not in volumes.notes
    Path("elsewhere").mkdir()
    shutil.move("scan/flat.h5", "elsewhere")
    prefix = {"HDF5_VDS_PREFIX": "${ORIGIN}/../elsewhere"}
    volumes.assert_read_as(VALUES, name, env=os.environ | prefix)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("part", [..., np.s_[:3]], ids=["whole", "sliced"])
@pytest.mark.parametrize(
    ("values", "dataset", "missing", "words"),
    [
        (VALUES[3:], "other", np.s_[3:], "b.h5, which has no dataset 'grey'"),
        (VALUES[3:5], "grey", np.s_[5:], "b.h5:grey, which is smaller than was mapped"),
        (VALUES[:0], "grey", np.s_[3:], "b.h5:grey, which is smaller than was mapped"),
    ],
)
def test_a_source_that_falls_short_gets_a_note(
    volumes, nested, part, values, dataset, missing, words
):
    save("a.h5", VALUES[:3])
    save("b.h5", values, dataset)
    second = source("b.h5", (3, 4, 5))
    halves = [
        (np.s_[:3], source("a.h5", (3, 4, 5))),
        (np.s_[3:], second if part is ... else second[part]),
    ]
    name = save_virtual("all.h5", VALUES.shape, halves)
    if nested:
        name = save_virtual("outer.h5", VALUES.shape, [(..., source(name))])
    volumes.assert_read_as(filled(missing), name)
    assert words in volumes.notes


def test_a_source_that_cannot_be_read_is_an_error(volumes):
    save("a.h5", VALUES[:3])
    halves = [(np.s_[:3], source("a.h5", (3, 4, 5))), (np.s_[3:], source("b.h5", (3, 4, 5)))]
    name = save_virtual("all.h5", VALUES.shape, halves)
    Path("b.h5").write_bytes(Path("a.h5").read_bytes()[:1000])
    assert "b.h5: is not a whole HDF5 file" in refusal(volumes, name)
    volumes.assert_read_as(VALUES, name, "--crop", ":3")
    for values, options, words in [
        (VALUES[3:] * 0, {"compression": "lzf"}, "b.h5:grey: the dataset needs the filter 'lzf'"),
        (VALUES[3:, :2], {}, "whose shape (3, 2, 5) is not the one that was mapped"),
    ]:
        Path("b.h5").unlink()
        save("b.h5", values, **options)
        assert words in refusal(volumes, name)
    circle = save_virtual("circle.h5", VALUES.shape, [(..., source("circle.h5"))])
    assert "takes values from itself" in refusal(volumes, circle)


def test_a_gap_in_numbered_sources_gets_a_note(volumes):
    for number in 0, 2:
        save(f"part-{number}.h5", VALUES[2 * number :][:2])
    name = save_unlimited("all.h5", [(planes(0, 2, ENDLESS, 2), "part-%b.h5", planes(block=2))])
    volumes.assert_read_as(filled(np.s_[2:4]), name)
    assert "part-1.h5, which is not there" in volumes.notes
    assert "is an input" in volumes.refusal("gradient", name, "--solid", 0, "--out", "part-2.h5")
    Path("part-3.h5").write_text("no HDF5")
    assert "cut off or damaged" in refusal(volumes, name)


def test_unlimited_sources_of_unequal_length(volumes):
    save("0.h5", VALUES[:3:2])
    save("1.h5", VALUES[1::2])
    mappings = [(planes(z, 2, ENDLESS), f"{z}.h5", planes(block=ENDLESS)) for z in (0, 1)]
    volumes.assert_read_as(filled(4), save_unlimited("all.h5", mappings))
    assert "0.h5:grey, which is smaller than was mapped" in volumes.notes


def test_values_that_were_never_written_get_a_note(volumes):
    for name, options, written, words in [
        ("chunks.h5", {"chunks": (2, 4, 3), "compression": "gzip"}, 4, "2 of its 6 chunks never"),
        ("none.h5", {}, 0, "was never written"),
        ("part.h5", {}, 5, "its fill value, -1, in 20 voxels"),
    ]:
        with h5py.File(name, "w") as file:
            dataset = file.create_dataset("grey", VALUES.shape, "i2", fillvalue=-1, **options)
            dataset[:written] = VALUES[:written]
        volumes.assert_read_as(filled(np.s_[written:]), name)
        assert words in volumes.notes
    mappings = [(np.s_[:3], source(save("half.h5", VALUES[:3]), (3, 4, 5)))]
    volumes.assert_read_as(filled(np.s_[3:]), save_virtual("all.h5", VALUES.shape, mappings))
    assert "no source is mapped to" in volumes.notes


def test_external_storage(volumes, monkeypatch):
    Path("scan").mkdir()
    with monkeypatch.context() as inside:
        inside.chdir("scan")
        save("a.h5", VALUES, external=[("a.bin", 8, 100), ("b.bin", 0, h5py.h5f.UNLIMITED)])
        volumes.assert_read_as(VALUES, "a.h5")
    volumes.assert_read_as(VALUES, "scan/a.h5")
    assert "Note" not in volumes.notes
    words = "gradient", "scan/a.h5", "--solid", 0, "--out", "scan/b.bin"
    assert "is an input" in volumes.refusal(*words)
    os.truncate("scan/b.bin", 99)
    assert "b.bin, which is cut off: it holds 99 bytes, expected 140" in refusal(volumes, words[1])
    os.remove("scan/b.bin")
    assert "b.bin, which cannot be read" in refusal(volumes, words[1])


def test_external_links_count_as_datasets(volumes):
    save("data.h5", VALUES, "entry/grey")
    for name, target in ("set.h5", "entry/grey"), ("group.h5", "entry"):
        with h5py.File(name, "w") as file:
            file["scan"] = h5py.ExternalLink("data.h5", target)
        volumes.assert_read_as(VALUES, name)
        assert "holds angles, scan" in refusal(volumes, save(name, [0.0, 90.0], "angles"))
    os.remove("data.h5")
    for name in "set.h5", "set.h5:scan", "group.h5":
        assert "cannot open 'scan', a link to data.h5:entry" in refusal(volumes, name)


def test_a_dataset_in_a_later_format_is_not_passed_over(volumes):
    save("a.h5", VALUES, chunks=(3, 2, 5), compression="gzip")
    save("a.h5", [0.0, 90.0], "angles")
    # The layout message: its version and class, 4 axes, an address, and the chunk's extents.
    data = bytearray(Path("a.h5").read_bytes())
    start = data.index(np.array([3, 2, 5, 2], "<u4").tobytes()) - 11
    assert list(data[start : start + 3]) == [3, 2, 4]
    data[start] = 99
    Path("a.h5").write_bytes(data)
    for name in "a.h5", "a.h5:grey":
        complaint = refusal(volumes, name)
        assert "cannot open 'grey'" in complaint
        assert "may be newer than this build's HDF5" in complaint
    assert volumes.table("quantile", "a.h5:angles", "-q", 1) == [["1", "90"]]


def test_netcdf_coordinates_are_not_the_volume(volumes):
    bare = "This is a netCDF dimension but not a netCDF variable.         5"
    with h5py.File("a.nc", "w") as file:
        grey = file.create_dataset("rock/grey", data=VALUES)
        grey.attrs.update(coordinates="lat /lon", grid_mapping=np.bytes_("crs"))
        file.create_dataset("x", (5,), ">f4").make_scale(bare)
        file.create_dataset("z", data=np.arange(6.0)).make_scale("z")
        file["z"].attrs["bounds"] = "z_bounds"
        file["z_bounds"] = np.ones((6, 2))
        file["rock/lat"] = file["lon"] = np.ones((4, 5))
        file["rock/crs"] = 0
    volumes.assert_read_as(VALUES, "a.nc")
    assert "Note" not in volumes.notes
    assert "has no dataset 'x'; it holds rock/grey" in refusal(volumes, "a.nc:x")
    assert volumes.table("quantile", "a.nc:z", "-q", 1) == [["1", "5"]]
    assert "holds more, rock/grey; name one" in refusal(volumes, save("a.nc", VALUES, "more"))


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"scale_factor": 0.5, "add_offset": 270}, "add_offset = 270, scale_factor = 0.5"),
        ({"_FillValue": np.array([-9], "i2")}, "_FillValue = -9"),
        ({"missing_value": "-9"}, "missing_value = -9"),
        ({"valid_range": [0, 100]}, "valid_range = 0 100"),
        ({"_Unsigned": np.bytes_("true")}, "_Unsigned = true"),
        ({"Rescale Slope": 2}, "Rescale Slope = 2"),
        ({"scale_factor": 1, "add_offset": 0, "_FillValue": np.nan, "units": "K"}, None),
        ({"scale": [2, 1, 1], "offset": [0, 8, 8]}, None),
    ],
)
def test_marks_on_values_get_a_note(volumes, attributes, words):
    save("a.h5", VALUES, attributes=attributes)
    for name in "a.h5", save_virtual("all.h5", VALUES.shape, [(..., source("a.h5"))]):
        volumes.assert_read_as(VALUES, name)
        assert f"a.h5:grey has {words};" in volumes.notes if words else "Note" not in volumes.notes


@pytest.mark.parametrize("group", ["scan", "scan/what"])
def test_marks_on_a_group_get_a_note(volumes, group):
    with h5py.File(save("a.h5", VALUES, "scan/grey"), "a") as file:
        file.require_group(group).attrs["gain"] = 0.5
    volumes.assert_read_as(VALUES, "a.h5")
    assert "has gain = 0.5;" in volumes.notes
