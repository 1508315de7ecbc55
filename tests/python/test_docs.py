"""The examples in the docstrings and in the manual."""

import doctest
from pathlib import Path

import gridwright as gw
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", gw.__all__)
def test_docstring(name):
    public = getattr(gw, name)
    assert public.__doc__
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(public, name, globs={"gw": gw, "np": np}):
        runner.run(test)
    assert runner.failures == 0
    assert runner.tries > 0 or name.endswith("Error") or public is gw.Stencil


def test_manual():
    result = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert result.failed == 0 < result.attempted
