import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gridwright._plots.runs import domain_size
from PIL import Image

ROOT = Path(__file__).parents[2]
COMMAND = os.environ.get("GRIDWRIGHT", "gridwright")


def solve(case, folder, shape):
    words = [COMMAND, "cahn-hilliard", ROOT / "examples" / case, "--out", folder, "--device", "cpu"]
    for setting in f"grid.shape={shape}", f"grid.length={shape}", "time.end=20":
        words += ["--set", setting]
    words += ["--set", "output.every=", "--set", "output.times=[5, 10]"]
    subprocess.run(words, check=True, capture_output=True)


def plot(folder):
    words = [sys.executable, "-m", "gridwright", "plot", folder]
    return subprocess.run(words, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("case", "shape"), [("pfhub-1b.toml", [30, 40]), ("spinodal-3d.toml", [8, 9, 10])]
)
def test_a_run_is_drawn(tmp_path, case, shape):
    solve(case, tmp_path / "run", shape)
    done = plot(tmp_path / "run")
    assert (done.returncode, done.stderr) == (0, "")
    paths = [Path(line) for line in done.stdout.splitlines()]
    assert [path.name for path in paths] == [
        "energy.png",
        "domain_size.png",
        "stills.png",
        "movie.gif",
    ]
    assert set(paths) == set((tmp_path / "run/plots").iterdir())
    with Image.open(paths[-1]) as movie:
        assert movie.n_frames == 4


@pytest.mark.parametrize("shape", [[20], [20, 30]])
def test_each_field_of_a_users_model_is_drawn(tmp_path, shape):
    case = tmp_path / "case.toml"
    case.write_text(
        f"grid = {{shape = {shape}, length = {shape}, boundary = 'no-flux', mask = 'x > 3'}}\n"
        "model.energy = '(a - b)^2'\ntime.end = 1\noutput.every = 0.5\n"
        "fields = {a = {start = 'sin(x)', kappa = 1}, b = {mean = 0}}\n"
    )
    subprocess.run([COMMAND, "phase-field", case, "--out", tmp_path / "run"], check=True)
    done = plot(tmp_path / "run")
    assert (done.returncode, done.stderr) == (0, "")
    names = {Path(line).name for line in done.stdout.splitlines()}
    assert names >= {"energy.png", "a-stills.png", "b-stills.png"}


def test_what_is_no_whole_run_gets_one_line(tmp_path):
    assert "holds no fields.h5" in plot(tmp_path).stderr
    solve("pfhub-1b.toml", tmp_path / "run", [8, 8])
    (tmp_path / "run/fields/00001.h5").unlink()
    done = plot(tmp_path / "run")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "00001.h5 is missing" in done.stderr


def test_the_domain_size_of_a_chequerboard():
    y, x = np.mgrid[:400, :800]
    assert domain_size((y // 4 + x // 8) % 2 == 0, [200, 200]) == pytest.approx(2, rel=0.01)
    assert np.isnan(domain_size(x < 0, [1, 1]))
