"""format-1/ holds cases, each with the folder that the first release of its command wrote for it.

They are never regenerated: every later release must open and resume these very bytes. A new format
gets a new fixture beside it.
"""

import runpy
import shutil
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest

FIXTURE = Path(__file__).parent / "format-1"
integrate = runpy.run_path(FIXTURE.parents[1] / "cahn_hilliard_truth.py")["integrate"]

# Other processors and releases may round otherwise, by some 1e-16 in each of 60 steps, and no wave
# grows by a factor of 2 by the end. A resume that lost the earlier time level is off by over 1e-7.
TOLERANCE = 1e-11


@pytest.fixture
def stored(run):
    shutil.copy(FIXTURE / "case.toml", run.case)
    shutil.copytree(FIXTURE / "run", run.out)
    return run


def test_opens(stored):
    with h5py.File(stored.out / "fields.h5") as file:
        assert file.attrs["format_version"] == 1
        assert tomllib.loads(file.attrs["case"]) == tomllib.loads(stored.case.read_text())
        assert file["time"][:].tolist() == [0, 0.25, 0.5]
        fields = file["concentration"][:]
    assert (fields.shape, fields.dtype) == ((3, 6, 8), np.float64)
    assert fields[:, 0, 0].tolist() == [0.5024345941677931, 0.505230688468926, 0.5103611825575192]
    assert fields[2, 5, 2] == 0.49950592268066807
    assert stored.energies()[-1].tolist() == [0.5, 0.7180092747131481]


def test_resumes(stored):
    _, old_fields = stored.fields()
    old_rows = stored.energies()
    assert "from t = 0.5 to 2" in stored.solve("time.end=2", resume=True)
    times, fields = stored.fields()
    assert times.tolist() == [0, 0.25, 0.5, 2]
    np.testing.assert_array_equal(fields[:3], old_fields)
    np.testing.assert_array_equal(stored.energies()[: len(old_rows)], old_rows)

    unbroken = stored.beside("unbroken")
    unbroken.solve("time.end=2", "output.times=[0.25,0.5]")
    np.testing.assert_allclose(fields, unbroken.fields()[1], rtol=TOLERANCE)
    np.testing.assert_allclose(stored.energies()[-1], unbroken.energies()[-1], rtol=TOLERANCE)


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "energy"),
    [
        ("3d", (5, 6, 8), np.float64, 6.03488),
        ("float", (6, 8), np.float32, 0.703354),
        ("automatic", (6, 8), np.float64, 0.703288),
    ],
)
def test_every_kind_of_run_goes_on(run_anywhere, name, shape, dtype, energy):
    run = run_anywhere
    shutil.copy(FIXTURE / name / "case.toml", run.case)
    shutil.copytree(FIXTURE / name / "run", run.out)
    _, old_fields = run.fields()
    old_rows = run.energies()
    assert (old_fields.shape, old_fields.dtype) == ((2, *shape), dtype)
    assert old_rows[-1].tolist() == pytest.approx([4, energy], rel=1e-6)

    assert "from t = 4 to 10" in run.solve("time.end=10", resume=True)
    times, fields = run.fields()
    assert times.tolist() == [0, 4, 10]
    np.testing.assert_array_equal(fields[:2], old_fields, strict=True)
    np.testing.assert_array_equal(run.energies()[: len(old_rows)], old_rows)
    grid = tomllib.loads(run.case.read_text())["grid"]
    truth = integrate(fields[1], grid["length"], grid["boundary"] == "periodic", 6)
    # Second-order steps miss by a small part of the change.
    assert np.abs(fields[2] - truth).max() < 0.02 * np.abs(truth - fields[1]).max()


def test_later_format_is_refused_and_left_as_it_is(stored):
    with h5py.File(stored.out / "checkpoint.h5", "w") as file:
        file.attrs["format_version"] = 1000
    before = stored.contents()
    complaint = stored.refusal("time.end=2", resume=True)
    assert "has format 1000" in complaint
    assert "a later release" in complaint
    assert stored.contents() == before


def test_a_users_model_goes_on(model_anywhere):
    run = model_anywhere
    shutil.copy(FIXTURE / "phase-field/case.toml", run.case)
    shutil.copytree(FIXTURE / "phase-field/run", run.out)
    old_fields, old_means = run.fields("eta")[1], (run.out / "means.csv").read_text()
    assert old_fields.shape == (3, 6, 8) and np.count_nonzero(old_fields[0]) == 42
    assert "from t = 0.5 to 1" in run.solve("time.end=1", resume=True)
    np.testing.assert_array_equal(run.fields("eta")[1][:3], old_fields)
    assert (run.out / "means.csv").read_text().startswith(old_means)

    unbroken = run.beside("unbroken")
    unbroken.solve("time.end=1", "output.times=[0.25,0.5]")
    for name in "c", "eta":
        np.testing.assert_allclose(run.fields(name)[1], unbroken.fields(name)[1], rtol=TOLERANCE)


def test_stored_pores_are_read_and_written_alike(volumes):
    """The scan has a channel of grey 20 along z, and a box of 2 by 1 by 3 voxels of grey 40."""
    scan, stored = FIXTURE / "pores/scan.npy", FIXTURE / "pores/out"
    sums = volumes.table("label-sums", stored / "labels.h5", scan)
    assert [list(map(int, row)) for row in sums] == [[1, 4, 80], [2, 6, 240]]

    volumes.table("pores", scan, "--pore", ":100", "--spacing", 0.5, "--out", "out")
    for name in "pores.csv", "labels.xdmf":
        assert Path("out", name).read_text() == (stored / name).read_text()
    with h5py.File(stored / "labels.h5") as old, h5py.File("out/labels.h5") as new:
        assert dict(old.attrs) == {"format_version": 1, "spacing": 0.5, "crop": "0:4,0:5,0:6"}
        assert dict(old.attrs).items() <= dict(new.attrs).items()
        np.testing.assert_array_equal(old["labels"][:], new["labels"][:], strict=True)
