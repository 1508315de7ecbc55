"""What scripts/check-portable-wheel asks of a machine that has only NumPy beside the package."""

import csv
import subprocess
from pathlib import Path

import gridwright as gw
import numpy as np
from gridwright import ndimage
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex

# PFHub 1b, converged in time.
assert_allclose(
    np.loadtxt("run/free_energy.csv", delimiter=",", skiprows=1)[-1], [100, 129.611], 5e-3
)

measures = dict(csv.reader(Path("measures.csv").read_text().splitlines()))
clean = ndimage.median_filter(np.load("rock.npy"), 3)
assert clean[1, 1, 1] == np.median(np.load("rock.npy")[:3, :3, :3])
is_pore = clean <= gw.threshold_otsu(clean)
assert float(measures["porosity"]) == is_pore.mean()
labels, count = ndimage.label(is_pore)
assert int(measures["pores"]) == count
assert_array_equal(gw.sum_by_label(labels)[1], np.bincount(labels.ravel())[1:])
assert_allclose(gw.tortuosity(is_pore).factor, float(measures["tortuosity_z"]), 1e-4)
assert ndimage.distance_transform_edt([1, 1, 0]).tolist() == [2, 1, 0]

a = np.random.default_rng(0).normal(size=(40, 50))
around = sum(np.roll(a, shift, axis) for shift in (1, -1) for axis in (0, 1))
assert_allclose(gw.laplacian(a, periodic=True), around - 4 * a, atol=1e-13)
assert_array_equal(gw.iterate(a, [[0, 0, 1]], periodic=True, steps=7), np.roll(a, -7, 1))
matrix = 4 * np.eye(40) + np.eye(40, k=1) + np.eye(40, k=-1)
assert_allclose(matrix @ gw.solve_banded((1, 1), [[1], [4], [1]], a), a, atol=1e-13)
assert_allclose(gw.lattice_laplacian(np.mgrid[:3, :3, :3][0] ** 2, [13]), 2)
for dtype in np.float64, np.float16:
    assert_array_equal(gw.sort(a.astype(dtype), None), np.sort(a.astype(dtype), None))
assert_array_equal(gw.median(a, 0), np.median(a, 0))
assert_allclose(gw.cumsum(a, 1), np.cumsum(a, 1), atol=1e-13)
run = gw.CahnHilliard(a / 10, periodic=True)
before = run.free_energy()
run.advance_to(1)
assert run.free_energy() < before

# Exceptions cross from the C++ library that is linked in, and the missing compiler is named.
with assert_raises_regex(gw.SingularError, "singular"):
    gw.solve_banded((0, 0), [[0.0, 1]], [1.0, 1])
with assert_raises_regex(gw.CompileError, r"install a C\+\+ compiler"):
    gw.stencil(lambda u: u[1] - u)(a)
words = ["gridwright", "phase-field", "examples/blend.toml", "--out", "blend"]
assert "install a C++ compiler" in subprocess.run(words, capture_output=True, text=True).stderr
assert not Path("blend").exists()
