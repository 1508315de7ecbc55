"""Runs that meet in one place, on file systems with locks and without."""

import errno
import os

import h5py
import numpy as np
import pytest
from conftest import COMMAND, held_up

# Linux's own ENOTSUPP, which Cray's file systems let out.
NO_LOCKS = [524, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP]


@pytest.mark.parametrize("failure", NO_LOCKS)
def test_everything_works_without_locks(run, volumes, file_system, failure):
    env = file_system(FLOCK_ERRNO=failure, HDF5_USE_FILE_LOCKING="TRUE")
    whole = run.beside("whole")
    whole.solve()
    run.solve("time.end=3", env=env)
    run.solve(resume=True, env=env)
    run.assert_same_as(whole)
    assert not list(run.out.rglob("*.part*"))
    with h5py.File("link.h5", "w") as file:
        file["fields"] = h5py.ExternalLink("out/fields.h5", "concentration")
    volumes.assert_read_as(whole.fields()[1], "out/fields.h5:concentration", "link.h5", env=env)
    volumes.table("gradient", "link.h5", "--solid", 0, "--out", "slope.h5", env=env)
    with h5py.File("slope.h5") as file:
        assert file.attrs["porosity"] == 1


@pytest.mark.parametrize("failure", [0, 524])
def test_a_folder_that_another_run_took_meanwhile_is_refused(run, file_system, failure):
    with held_up(run.words("start.seed=1"), file_system, run.out, FLOCK_ERRNO=failure) as first:
        run.solve(env=file_system(FLOCK_ERRNO=failure))
        before = run.contents()
    assert first.returncode == 1
    assert "another run has written there" in first.stderr
    assert run.contents() == before


@pytest.mark.parametrize("failure", [0, 524])
def test_of_two_resumed_runs_one_is_refused(run, file_system, failure):
    run.solve("time.end=3")
    whole = run.beside("whole")
    whole.solve()
    words = run.words(resume=True)
    with held_up(words, file_system, run.out / "free_energy.csv", FLOCK_ERRNO=failure) as first:
        second = run.attempt(resume=True, env=file_system(FLOCK_ERRNO=failure))
    assert sorted([first.returncode, second.returncode]) == [0, 1]
    assert "another run" in first.stderr + second.stderr
    # Without locks, the one that was held up has since put back an older list.
    if failure:
        assert "from t = 20 to 20" in run.solve(resume=True)
    run.assert_same_as(whole)


@pytest.mark.parametrize("failure", [0, 524])
def test_two_writers_do_not_mix_one_file(volumes, file_system, failure):
    np.save("rock.npy", np.arange(24).reshape(2, 3, 4) // 6 % 3)
    words = ["gradient", "rock.npy", "--out", "slope.h5", "--solid"]
    held = [COMMAND, *words, "0", "--device", "cpu"]
    with held_up(held, file_system, "slope.h5", FLOCK_ERRNO=failure) as first:
        second = volumes.attempt(*words, 1, env=file_system(FLOCK_ERRNO=failure))
    assert first.returncode == 0
    assert second.returncode == 0 if failure else "another run is writing it" in second.stderr
    with h5py.File("slope.h5") as file:
        assert (file.attrs["solid"], file.attrs["porosity"]) == ("0", 0.5)
    assert sorted(os.listdir()) == ["rock.npy", "slope.h5", "slope.png"]


@pytest.mark.parametrize("swmr", [False, True])
def test_a_file_that_is_being_written_is_said_to_be_in_use(volumes, swmr):
    layout = h5py.VirtualLayout((2, 3), "i2")
    layout[:] = h5py.VirtualSource("live.h5", "grey", (2, 3))
    with h5py.File("index.h5", "w") as file:
        file.create_virtual_dataset("grey", layout)
    with h5py.File("live.h5", "w", libver=("v110", "v110")) as file:
        file.create_dataset("grey", data=np.ones((2, 3), "i2"), maxshape=(None, 3))
        if swmr:
            file.swmr_mode = True
        file.flush()
        for name in "live.h5", "index.h5":
            assert "live.h5: is in use" in volumes.refusal("quantile", name, "-q", 1)
    assert volumes.table("quantile", "index.h5", "-q", 1) == [["1", "1"]]
