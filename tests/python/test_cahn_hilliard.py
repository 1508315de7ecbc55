import copy
import pickle
import signal

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

PFHUB = {"mobility": 5, "kappa": 2, "barrier": 5, "wells": (0.3, 0.7)}


def test_pfhub_1b_follows_the_converged_energies(every):
    y, x = np.mgrid[:200, :200] + 0.5
    start = 0.5 + 0.01 * (
        np.cos(0.105 * x) * np.cos(0.11 * y)
        + (np.cos(0.13 * x) * np.cos(0.087 * y)) ** 2
        + np.cos(0.025 * x - 0.15 * y) * np.cos(0.07 * x - 0.02 * y)
    )
    run = gw.CahnHilliard(every.put(start), step=0.02, **PFHUB)
    for time, energy in (0, 319.043), (1, 318.838), (10, 304.278):
        run.advance_to(time)
        assert (run.time, run.free_energy()) == (time, pytest.approx(energy, rel=1e-4))
    assert_allclose(every.get(run.concentration()).mean(), start.mean(), rtol=1e-14)


def test_a_small_wave_grows_at_the_linear_rate():
    wave = 1e-4 * np.cos(2 * np.pi * np.arange(16) / 16) * np.ones((5, 6, 1))
    run = gw.CahnHilliard(wave, length=(1, 2, 8), periodic=True, step=0.002)
    run.advance_to(0.5)
    squared = (2 * np.sin(np.pi / 16) / 0.5) ** 2
    assert_allclose(run.concentration(), wave * np.exp(0.5 * squared * (4 - squared)), atol=1e-7)


def test_copies_go_on_with_the_same_bits(device, rng):
    run = gw.CahnHilliard(device.put(rng.uniform(-0.1, 0.1, (20, 24)).astype("f4")))
    for _ in range(5):
        run.step()
    assert run.steps == 5
    runs = [run, copy.copy(run), pickle.loads(pickle.dumps(run))]
    for each in runs:
        each.advance_to(3)
        assert_array_equal(
            device.get(each.concentration()), device.get(run.concentration()), strict=True
        )


def test_a_signal_stops_a_long_run_between_steps(rng):
    run = gw.CahnHilliard(rng.uniform(-0.1, 0.1, (32, 32)), step=1e-3)
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        run.advance_to(1e9)
    signal.signal(signal.SIGALRM, earlier)
    steps = run.steps
    run.step()
    assert run.steps == steps + 1


def test_bad_input_and_a_blow_up(rng):
    start = rng.uniform(-0.1, 0.1, (16, 16))
    with pytest.raises(ValueError, match="kappa is -1"):
        gw.CahnHilliard(start, kappa=-1)
    with pytest.raises(ValueError, match="2 or 3 axes"):
        gw.CahnHilliard(start[0])
    for time in -1, np.nan, np.inf:
        with pytest.raises(ValueError, match="time"):
            gw.CahnHilliard(start).advance_to(time)
    with pytest.raises(gw.UnstableError):
        gw.CahnHilliard(start * 1000, step=1).advance_to(100)


def test_a_pickle_keeps_64_bits(every, rng):
    run = gw.CahnHilliard(every.put(rng.uniform(-0.1, 0.1, (20, 24))))
    run.step()
    loaded = pickle.loads(pickle.dumps(run))
    assert type(loaded.concentration()) is type(run.concentration())
    # JAX loads arrays onto its default device, so only the values are compared.
    found = loaded.concentration()
    found = np.asarray(found) if every.name == "jax" else every.get(found)
    assert_array_equal(found, every.get(run.concentration()), strict=True)
