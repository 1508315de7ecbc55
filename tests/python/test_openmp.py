"""Another package may load an old libgomp first, which then serves this one too."""

import re
import shutil
import subprocess

import pytest
from gridwright import _native


def test_the_module_needs_nothing_past_openmp_4_5():
    """That is what the libgomp in PyTorch 2.5 and 2.6 has."""
    if not shutil.which("readelf"):
        pytest.skip("no readelf")
    words = ["readelf", "--version-info", "--wide", _native.__file__]
    listing = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    versions = re.findall(r"Name: G?OMP_(\d+)\.(\d+)", listing)
    if not versions:
        pytest.skip("the module does not use libgomp")
    assert max((int(major), int(minor)) for major, minor in versions) <= (4, 5)
