import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

ROOT = Path(__file__).parents[2]
CEMENT = Path(os.environ.get("GRIDWRIGHT_DATA", "")) / "cement_grey.tif"


def measure(volume, threshold, folder):
    tifffile.imwrite(folder / "scan.tif", volume, byteorder=">", photometric="minisblack")
    words = [sys.executable, ROOT / "examples/ct_scan.py", folder / "scan.tif", threshold]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()


def test_the_poisson_solve(device):
    words = [sys.executable, ROOT / "examples/poisson_fft.py", "--library", device.name, "--cells"]
    errors = []
    for cells in "16", "32":
        printed = subprocess.run([*words, cells], capture_output=True, text=True, check=True).stdout
        found = {
            name: float(value) for name, value in (line.split(":") for line in printed.splitlines())
        }
        assert found["residual"] < 1e-12
        errors.append(found["error"])
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)  # The scheme is of second order.


def test_two_boxes(tmp_path):
    volume = np.full((10, 10, 10), 900, np.uint16)
    volume[1:3, 1:4, 1:5], volume[5:9, 5:10, 5:10] = 10, 20
    assert measure(volume, "100", tmp_path) == [
        "porosity: 0.12400",
        "grey quantiles: 10 20 900 900 900 900 900",
        "pores: 2",
        "median voxels: 62",
        "label,voxels,grey sum,centre (z y x)",
        "2,100,2000,6.5 7.0 7.0",
        "1,24,240,1.5 2.0 2.5",
    ]


@pytest.mark.skipif(not CEMENT.exists(), reason="the scan of cement is not there")
def test_a_scan_of_cement(tmp_path):
    lines = measure(tifffile.imread(CEMENT)[:32], "75", tmp_path)
    assert lines[0] == f"porosity: {90494 / 32 / 128**2:.5f}"
    assert lines[2:4] == ["pores: 581", "median voxels: 20"]
    assert lines[5].startswith("168,6713,349131,")


def printed_by(name, *words):
    command = [sys.executable, ROOT / "examples" / name, *words]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [float(line.split(":")[1]) for line in lines]


def test_fitting_a_diffusivity(on_torch):
    device = "cuda" if on_torch.device == "gpu" else "cpu"
    before, after = printed_by("fit_diffusivity.py", "--cells", "16", "--device", device)
    assert after < 0.01 < 0.5 < before


def test_fitting_a_rate(on_jax, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cuda" if on_jax.device == "gpu" else "cpu")
    assert printed_by("fit_rate.py", "--cells", "48") == [pytest.approx(0.012, 1e-6)]
