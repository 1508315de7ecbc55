import copy
import dataclasses
import pickle

import gridwright as gw
import numpy as np
import pytest
from explicit_phase_field import Explicit
from numpy.testing import assert_allclose, assert_array_equal

BLEND = "c * log(c) + (1 - c) * log(1 - c) + {} * c * (1 - c)"
WELL = "c^2 * (1 - c)^2"


def started(device, energy, fields, dtype=float, **options):
    placed = {
        name: dataclasses.replace(each, start=device.put(each.start.astype(dtype)))
        for name, each in fields.items()
    }
    return gw.PhaseField(energy, placed, **options)


def random_model(seed):
    """Its seed's low bits choose the mask, and whether anything drives it."""
    rng = np.random.default_rng(seed)
    is_masked, is_driven, rank = seed % 2, seed // 2 % 2, seed % 3 + 1
    shape = tuple(rng.integers(*[(20, 40), (7, 16), (3, 8)][rank - 1], rank))
    names = ["a", "b", "c"][: rng.integers(1, 4)]
    k = rng.uniform(0.5, 1.5, 8)
    wells = [
        lambda u: 8 * (u - 0.2) ** 2 * (u - 0.8) ** 2,
        lambda u: u * np.log(u) + (1 - u) * np.log(1 - u) + 2.4 * u * (1 - u),
        lambda u: 0.05 * np.cos(11 * u) + 3 * (u - 0.5) ** 6,
    ]
    chosen = {name: wells[rng.integers(3)] for name in names}

    def energy(x, **u):
        coupling = k[0] * u[names[0]] ** 2 * np.tanh(u[names[-1]]) / 5
        tilt = 0.03 * np.sin(x) * u["a"]
        return sum(well(u[name]) for name, well in chosen.items()) + coupling + tilt

    def held(x, t, **_):
        return 0.5 + 0.1 * np.cos(x + t if is_driven else x)

    mobilities = [k[1], lambda a, **_: 4 * k[2] * a * (1 - a), lambda a, x, **_: a + np.cos(x) ** 2]
    fields = {
        name: gw.Field(
            rng.uniform(0.35, 0.65, shape),
            conserved=bool(rng.integers(2)),
            kappa=rng.uniform(0.2, 0.6),
            mobility=mobilities[rng.integers(3)],
            source=(lambda a, x, t, **_: 0.05 * np.sin(2 * t + x) * a) if is_driven else 0.0,
        )
        for name in names
    }
    periodic = [bool(rng.integers(2)) for _ in shape]
    walls = {}
    for axis, wraps in zip("xyz"[rank - 1 :: -1], periodic, strict=True):
        if not wraps:
            walls[f"{axis}_low"] = gw.Wall(energy=lambda a, **_: 0.1 * k[3] * np.sin(3 * a))
            walls[f"{axis}_high"] = gw.Wall(values={names[-1]: held})
    options = {
        "length": tuple(rng.uniform(1, 1.4, rank) * shape),
        "origin": tuple(rng.uniform(-3, 3, rank)),
        "periodic": periodic,
        "mask": rng.random(shape) < 0.75 if is_masked else None,
        "walls": walls,
    }
    return energy, fields, options


@pytest.mark.parametrize("seed", range(12))
def test_random_models_agree_with_an_explicit_solver(device, seed):
    energy, fields, options = random_model(seed)
    truth = Explicit(energy, fields, **options)
    automatic = started(device, energy, fields, **options)
    first = truth.free_energy()
    assert automatic.free_energy() == pytest.approx(first, rel=1e-12)
    truth.advance(0.0025, 400)

    def error(run):
        run.advance_to(1)
        return max(
            np.abs(device.get(run.field(n)) - u * truth.mask).max() for n, u in truth.u.items()
        )

    # These starts are rough, and unstable waves amplify every error.
    assert error(automatic) < 0.02
    fall = abs(first - truth.free_energy())
    assert automatic.free_energy() == pytest.approx(truth.free_energy(), abs=0.003 * fall)
    assert automatic.mean("a") == pytest.approx(truth.u["a"][truth.mask].mean(), abs=1e-3)
    coarse, fine = (error(started(device, energy, fields, **options, step=s)) for s in (1e-3, 5e-4))
    assert fine < min(coarse / 3, 3e-4)


@pytest.mark.parametrize("seed", [0, 1, 4, 5, 8, 9])
def test_long_runs_lose_energy_and_keep_their_means(device, seed):
    energy, fields, options = random_model(seed)
    run = started(device, energy, fields, **options)
    means = {name: run.mean(name) for name, each in fields.items() if each.conserved}
    energies = [run.free_energy()]
    # With a mask, steps at rest grow to thousands of stages, whose rounding moves the means.
    end = 3e5 if seed % 2 else 1000
    while run.time < end:
        run.step(end)
        energies.append(run.free_energy())
    assert np.diff(energies).max() < 1e-12 * np.abs(energies).max()
    inside = options["mask"] if seed % 2 else ...
    for name, mean in means.items():
        assert device.get(run.field(name))[inside].mean() == pytest.approx(mean, abs=1e-12)


def test_sixteen_grains(device, rng):
    def energy(**u):
        squares = [u[name] ** 2 for name in fields]
        return sum(squares) ** 2 * 0.75 - sum(s / 2 + s * s / 2 for s in squares)

    fields = {f"g{i}": gw.Field(rng.uniform(0, 0.2, (9, 11)), kappa=0.5) for i in range(16)}
    options = {"length": (9, 11), "periodic": (True, False)}
    truth, run = Explicit(energy, fields, **options), started(device, energy, fields, **options)
    truth.advance(0.05, 100)
    run.advance_to(5)
    for name, expected in truth.u.items():
        assert_allclose(device.get(run.field(name)), expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(1,), (2,), (1, 5), (3, 2), (2, 1, 3), (4, 4)])
@pytest.mark.parametrize("periodic", [False, True])
def test_axes_of_few_cells(device, rng, shape, periodic):
    fields = {"c": gw.Field(rng.uniform(0, 1, shape), conserved=True, kappa=0.3)}
    options = {"length": shape, "periodic": (periodic,) * len(shape)}
    truth = Explicit(lambda c, **_: c**4, fields, **options)
    truth.advance(0.002, 100)
    run = started(device, "c^4", fields, **options, step=0.0005)
    run.advance_to(0.2)
    assert_allclose(device.get(run.field("c")), truth.u["c"], atol=1e-4)


@pytest.mark.parametrize("is_masked", [False, True])
def test_float_follows_double(device, rng, is_masked):
    fields = {"c": gw.Field(rng.uniform(0.4, 0.6, (6, 272)), conserved=True, kappa=0.5)}
    mask = rng.random((6, 272)) < 0.9 if is_masked else None
    wide, narrow = (started(device, WELL, fields, each, mask=mask) for each in ("f8", "f4"))
    for run in wide, narrow:
        run.advance_to(100)
    assert device.get(narrow.field("c")).dtype == np.float32
    assert narrow.free_energy() == pytest.approx(wide.free_energy(), rel=2e-3)
    assert narrow.mean("c") == pytest.approx(wide.mean("c"), abs=1e-6)


@pytest.mark.parametrize(("chi", "step"), [(4, None), (4, 5), (6, None)])
def test_a_logarithmic_energy_stays_in_its_domain(device, rng, chi, step):
    start = rng.uniform(0.43, 0.47, (24, 24))
    fields = {"c": gw.Field(start, conserved=True, kappa=2, mobility="c * (1 - c)")}
    run = started(device, BLEND.format(chi), fields, periodic=True, step=step)
    run.advance_to(300)
    c = device.get(run.field("c"))
    assert 0 < c.min() < 0.05 and 0.95 < c.max() < 1


def test_a_polymer_solution_reaches_its_dilute_phase(device, rng):
    start = rng.uniform(0.18, 0.22, (32, 32))
    fields = {"c": gw.Field(start, conserved=True, kappa=0.5, mobility="c * (1 - c)")}
    run = started(device, "c * log(c) / 100 + (1 - c) * log(1 - c) + 0.8 * c * (1 - c)", fields)
    run.advance_to(1e4)
    assert 1e-7 < device.get(run.field("c")).min() < 1e-3


def test_noise_keeps_a_logarithmic_energy_in_its_domain(device):
    fields = {
        "c": gw.Field(np.full((16, 16), 0.5), conserved=True, kappa=2, mobility="c * (1 - c)")
    }
    run = started(device, BLEND.format(3), fields, temperature=0.02)
    run.advance_to(80)
    assert 0 < device.get(run.field("c")).min() < 0.1
    assert run.mean("c") == pytest.approx(0.5, abs=1e-14)


@pytest.mark.parametrize("slow", [1e-2, 1e-4])
def test_a_slow_region_diffuses_at_its_own_rate(device, slow):
    x = np.arange(64) + 0.5
    mobility, slopes = np.where(x < 32, 1, slow), np.diff(np.eye(64), axis=0)
    rates, waves = np.linalg.eigh(slopes.T * (mobility[1:] + mobility[:-1]) / 2 @ slopes)
    fields = {"c": gw.Field(np.cos(x / 2), conserved=True, mobility=f"where(x < 32, 1, {slow})")}
    run = started(device, "c^2 / 2", fields)
    run.advance_to(2 / slow)
    exact = waves * np.exp(-2 / slow * rates) @ waves.T @ np.cos(x / 2)
    assert_allclose(device.get(run.field("c")), exact, atol=2e-3)


def test_a_field_that_has_died_away_returns_on_time(device):
    fields = {"c": gw.Field(np.full(8, 0.1), kappa=1)}
    run = started(device, "c^4 / 4 + (1 - t / 50) * c^2 / 2", fields)
    run.advance_to(110)
    # Bernoulli's equation: 1 / c^2 is linear.
    t = np.linspace(0, 110, 110001)
    growth = np.exp(t**2 / 50 - 2 * t)
    exact = np.sqrt(growth[-1] / (100 + 2 * np.trapezoid(growth, t)))
    assert_allclose(device.get(run.field("c")), exact, rtol=0.01)


def test_steps_in_float_grow_at_rest(device):
    fields = {"c": gw.Field(np.tanh(np.arange(64) - 31.5), conserved=True, kappa=1)}
    run = started(device, "(c^2 - 1)^2 / 4", fields, "f4")
    run.advance_to(1e5)
    assert run.steps < 5000


def test_a_model_with_no_time_scale_takes_a_step():
    run = gw.PhaseField(0, {"c": gw.Field(np.zeros(3), source=2)})
    run.step()
    assert_allclose(run.field("c"), 2 * run.time)


@pytest.mark.parametrize("conserved", [False, True])
def test_noise_gives_each_cell_its_thermal_variance(device, conserved):
    fields = {"c": gw.Field(np.zeros((96, 96)), conserved=conserved, mobility=3)}
    options = {"length": (48, 192), "periodic": (True, False), "temperature": 0.2}
    run = started(device, "2 * c^2", fields, **options)
    run.advance_to(20)
    c = device.get(run.field("c"))
    # Equipartition: 2 c^2 times a cell's volume of 1 is half the temperature.
    assert c.var() == pytest.approx(0.2 / 4, rel=0.06)
    assert (abs(c.mean()) < 1e-15) == conserved


def test_noise_depends_on_the_seed_alone(device, rng):
    fields = {"c": gw.Field(rng.uniform(0.4, 0.6, (12, 15)), conserved=True, kappa=1)}
    options = {"mask": rng.random((12, 15)) < 0.8, "temperature": 1e-3, "step": 0.01}
    here, other = (started(device, WELL, fields, **options, seed=seed) for seed in (1, 2))
    on_cpu = gw.PhaseField(WELL, fields, **options, seed=1)
    mean = here.mean("c")
    for run in here, other, on_cpu:
        run.advance_to(1)
    assert_allclose(device.get(here.field("c")), on_cpu.field("c"), atol=1e-12)
    assert np.abs(device.get(other.field("c")) - on_cpu.field("c")).max() > 0.01
    assert here.mean("c") == pytest.approx(mean, abs=1e-15)


def test_copies_go_on_with_the_same_bits(every, rng):
    fields = {"c": gw.Field(rng.uniform(0.4, 0.6, (10, 12)), conserved=True, kappa=0.4)}
    run = started(every, WELL, fields, walls={"x_low": gw.Wall(energy="0.05 * c")})
    run.advance_to(3)
    runs = [run, copy.deepcopy(run), pickle.loads(pickle.dumps(run))]
    for each in runs:
        each.advance_to(20)
        assert_array_equal(every.get(each.field("c")), every.get(run.field("c")))
        assert each.steps == run.steps


def test_functions_take_fields_by_name_or_in_order():
    fields = {"a": gw.Field(np.full(4, 2.0)), "b": gw.Field(3)}
    for energy in "a * b^2", lambda b, a: a * b**2, lambda p, q: p * q**2, lambda *u: u[0] * 9:
        assert gw.PhaseField(energy, fields).free_energy() == 72
    assert gw.PhaseField(lambda x, t: x * t, fields, time=2).free_energy() == 16


def test_a_run_that_cannot_go_on_says_where_and_when():
    run = gw.PhaseField("-c^3 / 3", {"c": gw.Field(np.array([0.1, 0.1, 0.5, 0.1]))})
    with pytest.raises(gw.UnstableError, match=r"from t = (1\.99|2).* near x = 2\.5"):
        run.advance_to(5)
    assert np.isfinite(run.field("c")).all()


START = np.array([[0.5, 0.5, 0.5], [0.5, -0.5, 0.5]])


@pytest.mark.parametrize(
    ("energy", "field", "options", "words"),
    [
        ("c + d", {}, {}, "energy: .*'d'"),
        (lambda c, d: c, {}, {}, "energy: the name 'd' is unknown"),
        (lambda time: time, {}, {}, "energy: the name 'time' is unknown"),
        ("z * c", {}, {}, "z"),
        ("log(c)", {}, {}, "the energy is not finite at the start, at x = 1.5, y = 1.5"),
        ("c", {"mobility": "c"}, {}, "the mobility of c is negative"),
        ("c", {"mobility": -1}, {}, "mobility of c"),
        ("c", {"kappa": -1}, {}, "kappa"),
        ("c", {"source": "sqrt(c)"}, {}, "the source of c is not finite"),
        ("c", {}, {"mask": np.zeros((2, 3), bool)}, "the mask is empty"),
        ("c", {}, {"mask": np.ones((3, 2), bool)}, "mask"),
        ("c", {}, {"walls": {"top": gw.Wall()}}, "expected one of y_low"),
        ("c", {}, {"walls": {"x_low": gw.Wall(values={"d": 1})}}, "d"),
        ("c", {}, {"walls": {"x_low": gw.Wall(energy="c")}, "periodic": True}, "periodic"),
        ("c", {}, {"temperature": -1}, "temperature"),
        ("c", {}, {"step": 0}, "step"),
    ],
)
def test_bad_models_are_refused(energy, field, options, words):
    with pytest.raises(ValueError, match=words):
        gw.PhaseField(energy, {"c": gw.Field(START, **field)}, **options)


@pytest.mark.parametrize("name", ["x", "t", "pi", "sin", "a b", ""])
def test_a_field_needs_a_name_of_its_own(name):
    with pytest.raises(ValueError, match="field"):
        gw.PhaseField(0, {name: gw.Field(START)})
