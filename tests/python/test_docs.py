"""The examples in the docstrings and in the manual."""

import doctest
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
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


PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


WITH_PROMPTS = [page for page in PAGES if re.search(r"^(>>>|\$) ", page.read_text(), re.M)]


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def run_session(text):
    """Runs each line after a `$`. What follows it is its output, with ... for any text."""
    programs = {"gridwright": os.environ["GRIDWRIGHT"], "python": sys.executable}
    for command, wanted in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
        name, *words = shlex.split(command, comments=True)
        done = subprocess.run([programs.get(name, name), *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed = done.stdout or done.stderr
        checker = doctest.OutputChecker()
        assert not wanted or checker.check_output(wanted, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("page", WITH_PROMPTS, ids=lambda page: page.name)
def test_manual(page, beside_the_examples):
    """A page's commands run first, so that its Python may read their files."""
    for block in blocks_of(page, "console"):
        run_session(block)
    assert doctest.testfile(str(page), module_relative=False).failed == 0


SOURCES = {"cpp": ("*.cpp", "*.cu"), "python": ("*.py",), "cmake": ("CMakeLists.txt",)}


def squeezed(text):
    """Without the type annotations that the manual leaves out, and with single spaces."""
    return " ".join(re.sub(r"(:| ->) Any\b", "", text).split())


@pytest.mark.parametrize("language", SOURCES)
def test_examples_are_cut_from_programs_that_run(language):
    """Each paragraph of a block stands, but for its layout, in a file under examples/."""
    files = [file for name in SOURCES[language] for file in (ROOT / "examples").rglob(name)]
    programs = [squeezed(file.read_text()) for file in files]
    checked = 0
    for page in PAGES:
        for block in blocks_of(page, language):
            if block.startswith(">>>"):
                continue
            for paragraph in block.split("\n\n"):
                assert any(squeezed(paragraph) in each for each in programs), (page.name, paragraph)
                checked += 1
    assert checked > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for picture in re.findall(r'<img src="(.*?)"', prose):
        assert (page.parent / picture).exists()
    for name, part in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if part:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert part in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readmes_case_is_the_example():
    (block,) = blocks_of(ROOT / "README.md", "toml")
    assert tomllib.loads(block) == tomllib.loads((ROOT / "examples/blend.toml").read_text())


def test_the_readmes_time_loop_is_a_loop_of_numpy(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["gray_scott.py"])
    made = runpy.run_path(ROOT / "examples/gray_scott.py")
    v = np.kron(made["seeds"], np.full((8, 8), 0.3))
    u = 1 - v
    found = made["step"].iterate(u, v, steps=50)

    def lap(f):
        return sum(np.roll(f, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * f

    for _ in range(50):
        rate = u * v * v
        u, v = u + 0.2 * lap(u) - rate + 0.03 * (1 - u), v + 0.1 * lap(v) + rate - 0.087 * v
    np.testing.assert_allclose(found, (u, v), atol=1e-12)
    assert made["v"].std() > 0.05  # The pattern has not died out.


def test_the_readme_example():
    # The first row lies a whole array above its neighbour across the edge, and is 0.2% of the grid.
    found = subprocess.run([sys.executable, ROOT / "examples/first.py"], capture_output=True)
    assert found.stdout == b"262144\n"
