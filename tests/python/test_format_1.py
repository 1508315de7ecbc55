"""format-1/ holds runs that release 0.1.0 pickled at t = 4, with PFHub's material.

They are never regenerated: every later release must load these very bytes, and go on from them.
"""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

FIXTURE = Path(__file__).parent / "format-1"
integrate = runpy.run_path(FIXTURE.parents[1] / "cahn_hilliard_truth.py")["integrate"]


@pytest.mark.parametrize(
    ("name", "length", "periodic", "steps", "energy", "corner"),
    [
        ("automatic", (9, 10), False, 291, 0.7043302064555647, np.float64(0.5663030537444613)),
        ("float-3d", (7, 9, 12), True, 70, 6.044520944589748, np.float32(0.5071197)),
    ],
)
def test_a_released_pickle_goes_on(name, length, periodic, steps, energy, corner):
    run = pickle.loads((FIXTURE / f"{name}.pickle").read_bytes())
    start = run.concentration()
    assert (run.time, run.steps, start.flat[0], start.dtype) == (4, steps, corner, corner.dtype)
    assert run.free_energy() == pytest.approx(energy, rel=1e-5)
    run.advance_to(10)
    truth = integrate(start, length, periodic, 6)
    # Second-order steps miss by a small part of the change.
    assert np.abs(run.concentration() - truth).max() < 0.02 * np.abs(truth - start).max()
