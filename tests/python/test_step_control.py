"""Automatic steps, against a spectral solution: each run is within 1%, or a note says why not."""

import functools
import warnings

import gridwright as gw
import numpy as np
import pytest
import spectral

PFHUB = {"mobility": 5, "kappa": 2, "barrier": 5, "wells": (0.3, 0.7)}
TIMES = [1, 5, 10, 20, 40, 60, 80, 100, 130, 160]
MEANS = [0.5, 0.45, 0.41, 0.37, 0.3, 0.15]  # The spinodal ends at 0.385.
NOISES = [1e-12, 1e-8, 1e-4, 1e-2, 0.3]
GRIDS = [((24, 24), True), ((20, 28), False), ((12, 12, 12), True)]

# A unit of length, time, energy density and concentration, and the concentration of 0.
UNITS = [
    (1, 1, 1, 1, 0),
    (1e-9, 1e-6, 1e9, 1, 0),  # SI
    (1e-9, 1e3, 1e9, 6e28, 0),  # with atoms in a cubic metre
    (1e4, 1e-7, 1e-45, 1e-22, 0),
    (1, 1, 1, 5, -2.5),  # wells at -1 and 1
]


def drop(shape, radius, centre):
    distance = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) + 0.5 - centre, axis=-1)
    return (1 - np.tanh((distance - radius) / 5**0.5)) / 2


@functools.cache
def problems(shape, periodic):
    """Each start by name, with its least noise and its true energies."""
    rng = np.random.default_rng(14)
    noises = NOISES if len(shape) == 2 else NOISES[1::3]
    starts = {
        (f"{mean} +- {noise}", noise): mean + noise * rng.uniform(-1, 1, shape)
        for mean in MEANS
        for noise in noises
    }
    for outside, radius in (0.3, 3), (0.3, 4.5), (0.35, 2), (0.35, 4):
        inside = drop(shape, radius, shape[0] / 2)
        starts[f"a drop of {radius} in {outside}", 1] = outside + (0.7 - outside) * inside
    starts["two drops", 1] = 0.32 + 0.38 * (drop(shape, 4, 5.5) + drop(shape, 4.5, 16))
    truths = spectral.energies(np.array(list(starts.values())), periodic, TIMES)
    return [(*key, *rest) for key, *rest in zip(starts, starts.values(), truths, strict=True)]


def energies_in_units(put, start, periodic, dtype, units):
    length, time, energy, amount, zero = units
    run = gw.CahnHilliard(
        put((start * amount + zero).astype(dtype)),
        length=[length * n for n in start.shape],
        periodic=periodic,
        mobility=5 * (length * amount) ** 2 / (energy * time),
        kappa=2 * energy * (length / amount) ** 2,
        barrier=5 * energy / amount**4,
        wells=(0.3 * amount + zero, 0.7 * amount + zero),
    )
    found = []
    for each in TIMES:
        run.advance_to(each * time)
        found.append(run.free_energy() / (energy * length**start.ndim))
    return np.array(found), run.notes


@pytest.mark.filterwarnings("ignore::gridwright.AccuracyWarning")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(("shape", "periodic"), GRIDS)
def test_each_run_is_within_a_percent_or_says_why(device, shape, periodic, dtype):
    for number, (name, noise, start, truth) in enumerate(problems(shape, periodic)):
        units = UNITS[(number + number // 5) % len(UNITS)]
        found, notes = energies_in_units(device.put, start, periodic, dtype, units)
        error = np.abs(found / truth - 1).max()
        assert error < 0.01 or "rounding" in " ".join(notes), (name, units, error)
        # A note is no way out for a start that the type can hold.
        in_a_well = name.startswith("0.3 +-")
        if noise >= (1e-8 if dtype == "f8" else 0.3 if in_a_well else 1e-2):
            assert not notes, (name, units)


def noise(shape, mean, size, dtype="f8"):
    return (mean + size * np.random.default_rng(3).uniform(-1, 1, shape)).astype(dtype)


def run_to(time, start, **settings):
    run = gw.CahnHilliard(start, periodic=True, **(PFHUB | settings))
    run.advance_to(time)
    return run


@pytest.mark.filterwarnings("ignore::gridwright.AccuracyWarning")
def test_late_coarsening_is_within_a_percent_or_says_why(device):
    mixtures = (0.41, 0.2), (0.5, 0.01), (0.45, 0.05), (0.43, 0.3)
    starts = np.array([noise((32, 32), *mixture) for mixture in mixtures])
    times = list(range(20, 801, 20))
    for start, truth in zip(starts, spectral.energies(starts, False, times, 0.25), strict=True):
        run = gw.CahnHilliard(device.put(start), periodic=False, **PFHUB)
        errors = []
        for time, energy in zip(times, truth, strict=True):
            run.advance_to(time)
            errors.append(abs(run.free_energy() / energy - 1))
        assert max(errors) < 0.01 or "timing is sensitive" in " ".join(run.notes)
        assert np.median(errors) < 0.002


@pytest.mark.filterwarnings("ignore:.*so near 0")
@pytest.mark.parametrize("mean", [0.3, 0.31, 0.7, 0.1])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_stable_mixture_comes_to_rest(device, mean, dtype):
    start = noise((32, 32), mean, 0.04, dtype)
    run = run_to(2000, device.put(start))
    at_rest = spectral.free_energy(np.full((1, 32, 32), start.mean(dtype="f8")), True)[0]
    assert run.free_energy() == pytest.approx(at_rest, rel=0.01)
    assert run.steps < 3000


def test_tiny_noise_separates_when_a_fixed_step_says(device):
    start = device.put(noise((32, 32), 0.5, 1e-8))
    automatic, fixed = run_to(60, start), run_to(60, start, step=0.05)
    assert automatic.free_energy() == pytest.approx(fixed.free_energy(), rel=0.005)
    assert automatic.notes == fixed.notes == ()


def test_narrow_wells_take_as_many_steps_in_float(device):
    narrow = {"wells": (0.49, 0.51), "barrier": 2000}
    start = noise((32, 32), 0.5, 0.002, "f4")
    single, double = [run_to(80, device.put(a), **narrow) for a in (start, start.astype("f8"))]
    assert single.steps <= 1.1 * double.steps < 2000
    assert single.free_energy() == pytest.approx(double.free_energy(), rel=0.005)


@pytest.mark.parametrize(
    ("start", "settings", "time", "words"),
    [
        (noise((16, 16), 0.5, 1e-4, "f4"), {"step": 0.001}, 1, "too small for float"),
        (noise((16, 16), 0.5, 1e-12, "f4"), {}, 1, "too small for float"),
        (noise((16, 16), 0.5, 0.01), {"length": 160}, 0, "not resolved.*spacing of 1.1 would do"),
        (noise((16, 16), 0.5, 0.01), {"step": 1}, 20, "too long to follow"),
        (noise((16, 16), 0.35, 0.01), {"step": 6}, 0, "steps above 5 "),
        ((0.3 + 0.4 * drop((24, 24), 7, 12)).astype("f4"), {"step": 1e-3}, 160, "its rounding"),
        (noise((16, 16), 0.3, 1e-6, "f4"), {}, 1, "rounding decides its digits"),
    ],
)
def test_a_note_is_a_warning_once(start, settings, time, words):
    with pytest.warns(gw.AccuracyWarning, match=words) as caught:
        run = run_to(time, start, **settings)
    assert [str(each.message) for each in caught] == [f"CahnHilliard: {run.notes[0]}"]
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        run.step()
