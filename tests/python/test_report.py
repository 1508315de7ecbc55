"""bench/report.py, on the stored measurements and on rows whose verdicts are plain to see."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = "docs/performance.md"


def row(case, workload, seconds, device="gpu", **peers):
    return {**python_row(case, seconds, device, **peers), "workload": workload, "limit_seconds": 2}


def python_row(case, seconds, device="gpu", **peers):
    return {"case": case, "device": device, "seconds": seconds, "peers": peers}


@pytest.fixture
def tree(tmp_path):
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    (tmp_path / "docs").mkdir()
    for page in ("README.md", PAGE):
        shutil.copy(ROOT / page, tmp_path / page)
    return tmp_path


def start_empty(tree, page):
    shutil.rmtree(tree / "bench/measured")
    (tree / "README.md").write_text("")
    (tree / PAGE).write_text(page)


def report(tree, **parts):
    shutil.rmtree(tree / "runs", ignore_errors=True)
    (tree / "runs").mkdir()
    for name, rows in parts.items():
        (tree / f"runs/{name.replace('_', '-')}.json").write_text(json.dumps(rows))
    words = [sys.executable, "bench/report.py", "runs"]
    return subprocess.run(words, cwd=tree, capture_output=True, text=True).stderr


def named_rows(page):
    return [line for line in page.read_text().splitlines() if line[:1] == "|" and "`" in line]


def test_tables_name_each_missed_target(tree):
    start_empty(tree, "<!-- missed-targets -->\n\n| x |\n\nKept.\n\n<!-- cases stencil|max -->\n\n")
    rows = [
        row("stencil-3x3", "periodic", 2.0, plain=6.0),
        row("stencil-3x3", "reflect", 2.4),
        row("stencil-3x3", "value", 4.6),
        row("max", "value", 2.1),
        row("sort", "", 23.0, **{"cub-sort": 16.0}),
    ]
    assert not report(tree, bench_gpu=rows)
    assert named_rows(tree / PAGE) == [
        "| GPU | `stencil-3x3` value | 1.15 of periodic | 100.0% |",
        "| GPU | `sort` | 1.15 of cub-sort | 25.0% |",
        "| `stencil-3x3` periodic | 2.00 s | 1.00 | plain 3.00 |  |  |  |",
        "| `stencil-3x3` slowest wall | 4.60 s | **2.30** |  |  |  |  |",
        "| `max` value | 2.10 s | 1.05 |  |  |  |  |",
    ]
    text = (tree / PAGE).read_text()
    assert "| x |" not in text and "Kept." in text
    assert (tree / "docs/performance.png").read_bytes().startswith(b"\x89PNG")


def test_every_peer_that_is_ahead_is_listed_until_its_case_is_measured_again(tree):
    start_empty(tree, "<!-- peers-ahead -->\n\n")
    walls = [
        row("stencil-3x3", "periodic", 2.0, "cpu", plain=2.0),
        row("stencil-3x3", "reflect", 2.0, "cpu", plain=1.0),
        row("stencil-3x3", "value", 4.0, "cpu", plain=5.0),
    ]
    assert not report(
        tree,
        bench_cpu=[*walls, row("max", "", 4.0, "cpu", loop=3.0)],
        peers_cpu=[python_row("max", 4.0, "cpu", NumPy=8.0, Numba=1.0)],
    )
    listed = [
        "| CPU | `stencil-3x3` reflect | plain 0.50 |",
        "| CPU | `max` | loop 0.75 |",
        "| CPU | Python `max` | Numba 0.25 |",
    ]
    assert named_rows(tree / PAGE) == listed
    assert not report(tree, bench_cpu=walls[:1])
    assert named_rows(tree / PAGE) == listed[1:]


def test_a_headline_names_the_fastest_peer_and_the_range(tree):
    stencil = [row("stencil-3x3", "periodic", 2.0, plain=6.0)]
    median = [row("select-median", "", 3.0, **{"cub-sort": 60.0})]
    python = [
        python_row("correlate", 1.0, CuPy=4.0, **{"torch.compile": 1.2}),
        python_row("median", 1.0, CuPy=13.0, JAX=30.0),
    ]
    assert not report(tree, bench_gpu=stencil + median, peers_gpu=python)
    text = (tree / "README.md").read_text()
    assert "8192² | 1.00 copies | `torch.compile` | 1.2 |" in text
    assert "floats | 1.50 reads | CuPy, CUB's sort | 13 to 20 |" in text
    line = "8192² | GPU | 2.00 s | 2.00 s | 1.00 copies | `torch.compile` | 1.2 |"
    assert line in (tree / PAGE).read_text()


def test_a_run_that_lacks_a_needed_peer_changes_nothing(tree):
    assert "no time for cub-sort" in report(tree, bench_gpu=[row("sort", "", 23.0)])
    assert "lacks a GPU time" in report(tree, bench_gpu=[row("stencil-3x3", "periodic", 2.0)])
    assert "has none of" in report(tree)
    for name in ("README.md", PAGE, "bench/measured/bench-gpu.json"):
        assert (tree / name).read_text() == (ROOT / name).read_text()
