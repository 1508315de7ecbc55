"""The examples in the docstrings and in the manual."""

import doctest
import re
import subprocess
import sys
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
    assert runner.tries > 0 or name.endswith(("Error", "Warning")) or public is gw.Stencil


WITH_DOCTESTS = ["python.md", "phase-field.md", "formulas.md", "time-loops.md", "gradients.md"]
WITH_DOCTESTS += ["scans.md"]


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_manual(name):
    result = doctest.testfile(str(ROOT / "docs" / name), module_relative=False)
    assert result.failed == 0 < result.attempted


PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SOURCES = {"cpp": ("*.cpp", "*.cu"), "python": ("*.py",), "cmake": ("CMakeLists.txt",)}


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.parametrize("language", SOURCES)
def test_examples_are_cut_from_programs_that_run(language):
    """Each paragraph of a block stands, but for its layout, in a file under examples/."""
    files = [file for name in SOURCES[language] for file in (ROOT / "examples").rglob(name)]
    programs = [squeezed(file.read_text()) for file in files]
    checked = 0
    for page in PAGES:
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S):
            if block.startswith(">>>"):
                assert page.name in WITH_DOCTESTS
                continue
            for paragraph in block.split("\n\n"):
                assert any(squeezed(paragraph) in each for each in programs), (page.name, paragraph)
                checked += 1
    assert checked > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for name, part in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if part:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert part in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_example():
    # The first row lies a whole array above its neighbour across the edge, and is 0.2% of the grid.
    found = subprocess.run([sys.executable, ROOT / "examples/first.py"], capture_output=True)
    assert found.stdout == b"262144\n"
