"""The command under mpirun. GRIDWRIGHT_MPIRUN is that command line, up to the number of ranks."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import held_up
from PIL import Image

MPIRUN = shlex.split(os.environ.get("GRIDWRIGHT_MPIRUN", ""))
pytestmark = pytest.mark.skipif(not MPIRUN, reason="no MPI")
ONE_AXIS = ["walls.y_low.energy=", "walls.y_low.values.eta=", "fields.eta.start='sin(x)'"]


def attempt(run, ranks, *settings, resume=False):
    words = [*MPIRUN, str(ranks), *run.words(*settings, resume=resume)]
    return subprocess.run(words, capture_output=True, text=True, check=False, timeout=600)


def solve(run, ranks, *settings, resume=False):
    done = attempt(run, ranks, *settings, resume=resume)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Reached") == 1


def complaint(done):
    assert done.returncode != 0
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("gridwright:")]
    return line


def assert_same_files(run, other):
    names = sorted(path.relative_to(other.out) for path in other.contents())
    assert sorted(path.relative_to(run.out) for path in run.contents()) == names
    np.testing.assert_allclose(run.energies(), other.energies(), rtol=1e-9)
    for mine, theirs in zip(run.fields(), other.fields(), strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-9)
    for name in names:
        if name.suffix == ".png":
            mine, theirs = (np.asarray(Image.open(each.out / name), int) for each in (run, other))
            assert np.abs(mine - theirs).max() <= 1
    with (
        h5py.File(run.out / "checkpoint.h5") as mine,
        h5py.File(other.out / "checkpoint.h5") as theirs,
    ):
        assert mine.attrs["case"] == theirs.attrs["case"]
        for name in (name for name in theirs if name.startswith("previous")):
            np.testing.assert_allclose(mine[name], theirs[name], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("ranks", [2, 3, 4, 7])
def test_pfhub_energies_agree_with_one_process(run_anywhere, examples, ranks):
    run_anywhere.case = examples / ("pfhub-1a.toml" if ranks % 2 else "pfhub-1b.toml")
    alone = run_anywhere.beside("alone")
    alone.case = run_anywhere.case
    alone.solve("time.end=5")
    solve(run_anywhere, ranks, "time.end=5")
    assert_same_files(run_anywhere, alone)


@pytest.mark.parametrize(
    ("ranks", "settings"),
    [
        (4, []),
        (3, ["grid.mask='x + y > 9'", "time.end=4"]),
        (4, ["model.temperature=1e-4", "time.end=4"]),
        (2, ["grid.shape=[6,8,9]", "grid.length=[6,8,9]", "grid.boundary='no-flux'"]),
        (3, ["grid.shape=[30]", "grid.length=[30]", "grid.boundary='periodic'", *ONE_AXIS]),
    ],
)
def test_a_users_model_agrees_with_one_process(model_anywhere, ranks, settings):
    alone = model_anywhere.beside("alone")
    alone.solve(*settings)
    solve(model_anywhere, 2, *settings, "time.end=1")
    solve(model_anywhere, ranks, *settings, resume=True)
    assert_same_files(model_anywhere, alone)


def test_resumes_on_another_number_of_ranks(run_anywhere):
    start = 0.5 + 0.05 * np.random.default_rng(1).uniform(-1, 1, (9, 10, 12))
    np.save(run_anywhere.home / "start.npy", np.asfortranarray(start))
    case = ["grid.shape=[9,10,12]", "grid.length=[9.0,12.0,15.0]", "start.file='start.npy'"]
    case += ["start.mean=", "start.noise=", "start.seed="]
    alone = run_anywhere.beside("alone")
    alone.solve(*case, "time.end=10")
    solve(run_anywhere, 4, *case, "time.end=0.1")
    run_anywhere.solve(*case, "time.end=3", resume=True)
    solve(run_anywhere, 3, *case, "time.end=10", resume=True)
    assert_same_files(run_anywhere, alone)


def test_bad_input_on_one_rank_ends_all_with_one_line(run):
    start = np.full((24, 35), 0.5)
    start[23, 4] = np.nan
    np.save(run.home / "start.npy", start)
    case = ["start.file='start.npy'", "start.mean=", "start.noise=", "start.seed="]
    assert "NaN at (23, 4), expected finite values (on rank 2)" in complaint(attempt(run, 3, *case))
    assert "use fewer ranks" in complaint(attempt(run, 3, "grid.shape=[5,5]"))
    assert not run.out.exists()
    run.solve("time.end=0.1")
    before = run.contents()
    assert "already holds a run" in complaint(attempt(run, 2))
    assert run.contents() == before


def test_different_cases_are_not_mixed(run):
    first, second = (run.words(f"start.seed={seed}") for seed in (1, 2))
    words = [*MPIRUN, "1", *first, ":", MPIRUN[-1], "1", *second]
    done = subprocess.run(words, capture_output=True, text=True, check=False, timeout=600)
    assert "the ranks differ in the case" in complaint(done)


def test_a_signal_to_one_rank_leaves_a_checkpoint(run):
    words = [*MPIRUN, "2", *run.words("time.end=1e9", "time.step=0.01")]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        assert "Solving" in job.stdout.readline()
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(children[-1]), signal.SIGTERM)
        assert "add --resume to go on" in job.communicate(timeout=600)[1]
    with h5py.File(run.out / "checkpoint.h5") as file:
        assert file.attrs["time"] > 0


def test_a_failed_write_ends_all_ranks_and_loses_nothing(run):
    solve(run, 2, "time.end=0.1")
    before = run.contents()
    blocked = run.out / "fields/00002.h5"
    blocked.mkdir()
    assert "00002.h5" in complaint(attempt(run, 3, resume=True))
    assert (run.out / "checkpoint.h5").read_bytes() == before[run.out / "checkpoint.h5"]
    blocked.rmdir()
    solve(run, 2, resume=True)


@pytest.mark.parametrize("failure", [0, 524])
def test_a_folder_that_another_run_took_meanwhile_is_refused(run, file_system, failure):
    words = [*MPIRUN, "2", *run.words("start.seed=1")]
    with held_up(words, file_system, run.out, FLOCK_ERRNO=failure) as first:
        run.solve(env=file_system(FLOCK_ERRNO=failure))
        before = run.contents()
    assert "another run has written there" in complaint(first)
    assert run.contents() == before
