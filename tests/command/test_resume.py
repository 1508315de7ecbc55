"""Runs that are stopped, killed or starved of disk, and then go on."""

import os
import resource
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
from PIL import Image

LONG = ["time.end=600", "output.every=20"]


def assert_all_opens(run):
    for path in run.out.rglob("*.h5"):
        with h5py.File(path) as file:
            assert np.isfinite(file["concentration"]).all()
    for path in run.out.rglob("*.png"):
        Image.open(path).load()


def start_and_await(run, settings, output, resume=False):
    process = subprocess.Popen(
        run.words(*settings, resume=resume), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    while not (run.out / f"fields/{output:05}.h5").exists() and process.poll() is None:
        time.sleep(0.001)
    return process


@pytest.mark.parametrize("step", ["time.step=", "time.step=0.05"])
def test_same_bits_after_signals(run_anywhere, step):
    run = run_anywhere
    whole = run.beside("whole")
    whole.solve(*LONG, step)
    for output, number in [(0, signal.SIGKILL), (5, signal.SIGINT), (12, signal.SIGKILL)]:
        process = start_and_await(run, [*LONG, step], output, resume=output > 0)
        process.send_signal(number)
        _, complaint = process.communicate()
        if number == signal.SIGINT:
            assert process.returncode == 130
            assert b"add --resume" in complaint
        assert_all_opens(run)
    run.solve(*LONG, step, resume=True)
    run.assert_same_as(whole)


def test_a_large_grid_keeps_the_outputs_after_its_checkpoint(run_anywhere):
    run = run_anywhere
    large = ["grid.shape=[768,768]", "grid.length=[768,768]", "time.end=0.012"]
    large += ["output.every=0.001"]
    whole = run.beside("whole")
    whole.solve(*large)
    process = start_and_await(run, large, 1)
    early = (run.out / "checkpoint.h5").read_bytes()
    while not (run.out / "fields/00004.h5").exists() and process.poll() is None:
        time.sleep(0.001)
    process.kill()
    process.communicate()
    assert_all_opens(run)
    # A slow machine may have saved a later one since.
    (run.out / "checkpoint.h5").write_bytes(early)
    finished = {path: path.stat().st_mtime_ns for path in (run.out / "fields").glob("*.h5")}
    assert "only a later end" in run.refusal(*large, "time.end=0.0035", resume=True)
    run.solve(*large, resume=True)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert len(list(run.out.rglob("*.png"))) == 13
    run.assert_same_as(whole)


def test_outputs_after_the_checkpoint_of_an_extended_run(run):
    run.solve("time.end=3")
    early = (run.out / "checkpoint.h5").read_bytes()
    run.solve(resume=True)
    whole = run.fields()
    (run.out / "checkpoint.h5").write_bytes(early)
    before = run.contents()
    assert "00003.h5 is at t = 10" in run.refusal("time.end=5", resume=True)
    assert run.contents() == before

    (run.out / "fields/00003.h5.part.lock").touch()
    (run.out / "pictures/00003.png").unlink()
    (run.out / "fields/00004.h5").write_bytes(b"cut off")
    run.solve(resume=True)
    np.testing.assert_array_equal(run.fields()[1], whole[1])
    assert run.contents().keys() == before.keys()


# A limit on file size fails a write as a full disk does. These fail an output and a checkpoint.
@pytest.mark.parametrize("limit", [100, 100_000, 200_000])
def test_same_bits_after_writes_fail(run, limit):
    grid = ["grid.shape=[128,128]", "grid.length=[128,128]"]
    whole = run.beside("whole")
    whole.solve(*grid)
    run.solve(*grid, "time.end=3")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    # HDF5 never frees a file that it failed to close.
    env = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    complaint = run.refusal(*grid, resume=True, preexec_fn=limit_files, env=env)
    assert "cannot write: File too large" in complaint
    assert not list(run.out.rglob("*.part"))
    assert_all_opens(run)
    assert run.fields()[0].tolist() == [0, 0.1, 3]
    assert (run.out / "fields/00003.h5").exists() == (limit > 128 * 128 * 8)
    run.solve(*grid, resume=True)
    run.assert_same_as(whole)


def test_takes_a_later_end_and_more_times(run):
    run.solve()
    said = run.solve("time.end=40", "output.times=[0.1,1,3,10,30]", resume=True)
    assert "Skipping 1 " in said
    whole = run.beside("whole")
    whole.solve("time.end=40", "output.times=[0.1,3,10,20,30]")
    run.assert_same_as(whole)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.kappa=3", "[model] has changed"),
        ("grid.precision=float", "grid.precision has changed"),
        ("time.step=0.1", "time.step has changed"),
        ("start.seed=8", "[start] has changed"),
        ("time.end=15", "time.end is 15 and was 20"),
        ("output.times=[3,10]", "output time 0.1 is gone"),
    ],
)
def test_refuses_other_changes(run, setting, words):
    run.solve()
    before = run.contents()
    assert words in run.refusal(setting, resume=True)
    assert run.contents() == before


def test_never_overwrites_a_run(run):
    assert "no run to resume" in run.refusal(resume=True)
    run.solve()
    before = run.contents()
    assert "already holds a run" in run.refusal()
    assert run.contents() == before
    checkpoint = run.out / "checkpoint.h5"
    checkpoint.write_bytes(before[checkpoint][:3000])
    assert "not a whole HDF5 file" in run.refusal(resume=True)
    checkpoint.unlink()
    assert "cannot be resumed" in run.refusal(resume=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("time", np.nan),
        ("time", -1e300),
        ("time", 21),
        ("time", [1.0, 2.0]),
        ("last_step", -1),
        ("next_step", 5e-324),
        ("start_mean", np.inf),
        ("steps", 2**63 - 1),
        ("output_times", [0, 3, 0.1]),
        ("output_times", [0, 30]),
        ("output_times", 0),
        ("free_energy", [[0, np.nan]]),
        ("free_energy", np.zeros((1, 1, 1, 2))),
        ("previous", np.full((24, 35), np.nan)),
    ],
)
def test_refuses_a_checkpoint_that_no_run_wrote(run, name, value):
    run.solve()
    with h5py.File(run.out / "checkpoint.h5", "a") as file:
        place = file if name in file else file.attrs
        del place[name]
        place[name] = value
    before = run.contents()
    assert f"checkpoint.h5: '{name}' is " in run.refusal("time.end=30", resume=True, timeout=20)
    assert run.contents() == before


def test_moved_run_goes_on_without_its_start_file(run):
    start = run.home / "start.npy"
    np.save(start, np.random.default_rng(0).uniform(0.45, 0.55, (24, 35)))
    setting = f"start.file={start}"
    whole = run.beside("whole")
    whole.solve(setting)
    run.solve(setting, "time.end=3")
    start.unlink()
    run.out = run.out.rename(run.home / "moved: 100%")
    run.solve(setting, resume=True)
    run.assert_same_as(whole)


def test_two_runs_cannot_share_a_folder(run):
    endless = ["time.end=1e9", "time.step=0.01"]
    process = start_and_await(run, endless, 1)
    try:
        assert "another run is writing there" in run.refusal(*endless, resume=True)
    finally:
        process.kill()
        process.communicate()
