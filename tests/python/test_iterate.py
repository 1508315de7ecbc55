"""Time loops, against the single calls that they stand for."""

import os
import signal
import threading
import tracemalloc

import gridwright as gw
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

WALLS = ["reflect", "nearest", "mirror", "constant", "value", "gradient"]


def lap(f):
    return f[0, 1] + f[0, -1] + f[1, 0] + f[-1, 0] - 4 * f


def drawn_modes(rng, rank):
    return ["wrap" if rng.random() < 0.3 else tuple(rng.choice(WALLS, 2)) for _ in range(rank)]


def drawn_shape(rng, rank):
    longest = [[3000], [90, 400], [24, 45, 80]][rank - 1]
    return tuple(int(rng.integers(1, 5 if rng.random() < 0.25 else most)) for most in longest)


def called(step, arguments, steps, **options):
    arguments = list(arguments)
    for _ in range(steps):
        found = step(*arguments, **options)
        found = found if isinstance(found, tuple) else (found,)
        arguments[: len(found)] = found
        arguments = [
            gw.StepNumber(float(a) + 1) if type(a) is gw.StepNumber else a for a in arguments
        ]
    return found


def assert_same(library, step, arguments, steps, **options):
    found = step.iterate(*arguments, steps=steps, **options)
    truth = called(step, arguments, steps, **options)
    for own, other in zip(found if isinstance(found, tuple) else (found,), truth, strict=True):
        assert_array_equal(library.get(own), library.get(other), strict=True)


@given(seed=st.integers(0, 2**32))
def test_weights_match_single_calls(device, seed):
    rng = np.random.default_rng(seed)
    rank, steps = int(rng.integers(1, 4)), int(rng.integers(0, 20))
    batch = (int(rng.integers(1, 4)),) * int(rng.integers(0, 2))
    dtype = rng.choice(["float32", "float64", "complex128", "float16"])
    field = device.put(rng.random(batch + drawn_shape(rng, rank)).astype(dtype))
    field = field.T.copy().T if rng.random() < 0.3 else field
    weights = rng.random(rng.integers(1, 4, rank)) / 3**rank
    options = {"mode": drawn_modes(rng, rank), "cval": 0.3, "axes": range(-rank, 0)}
    found = gw.iterate(field, weights, steps=steps, **options)
    for _ in range(steps):
        field = gw.correlate(field, weights, **options)
    assert_array_equal(device.get(found), device.get(field), strict=True)


def line(u, n):
    return 0.3 * u[-2] + 0.5 * u[1] + np.sin(n + u.index(0)) / 8


def gray_scott(u, v, feed):
    reaction = u * v * v
    return u + 0.16 * lap(u) - reaction + feed * (1 - u), v + 0.08 * lap(v) + reaction - 0.1 * v


def wave(u, before, speed, n):
    source = gw.where((u.index(0) == 2) & (u.index(1) == 1), n / 16, 0)
    return 2 * u - before + speed * speed * (lap(u) - (u[0, 2] + u[-2, 0]) / 12) + source, u


def nested(c, dt):
    return c + dt * lap(c**3 - c - lap(c))


def two_walls(u, unread):
    return (u[1, 1] + gw.with_boundary(u, "constant", 2.0)[-1, 0]) / 2, u * u


def volume(u, k):
    return u + (k[0, 0, 1] * u[0, 0, 1] + u[0, -1, 0] + u[1, 0, 0] + u[-1, 0, 0] - 4 * u) / 8


def costly(u):
    return lap(np.exp(-u)) / 8


def moving_wall(u, n):
    return u + lap(gw.with_boundary(u, "value", n / 8)) / 8


@pytest.mark.parametrize(
    ("function", "rank", "fields", "numbers"),
    [
        (line, 1, 1, [gw.StepNumber(3)]),
        (gray_scott, 2, 2, [0.04]),
        (wave, 2, 3, [gw.StepNumber()]),
        (nested, 2, 1, [0.01]),
        (two_walls, 2, 2, []),
        (volume, 3, 2, []),
        (costly, 2, 1, []),
        (moving_wall, 2, 1, [gw.StepNumber()]),
    ],
)
def test_traced_stencils_match_single_calls(device, rng, function, rank, fields, numbers):
    large = [(3_000_000,), (2300, 2500), (260, 300, 330)][rank - 1]
    for trial in range(9):
        step = gw.stencil(function, mode=drawn_modes(rng, rank), cval=0.25)
        shape = large if device.device == "gpu" and trial % 4 == 0 else drawn_shape(rng, rank)
        dtype = "float32" if trial > 5 else "float64"
        arrays = [device.put(rng.random(shape, dtype) / 2) for _ in range(fields)]
        arrays = [each.T.copy().T if trial > 5 else each for each in arrays]
        assert_same(device, step, [*arrays, *numbers], int(rng.integers(1, 18)))


def test_a_heat_mode_decays_as_its_closed_form(every):
    y, x = np.meshgrid(np.arange(48), np.arange(200), indexing="ij")
    start = np.sin(2 * np.pi * y / 48) * np.cos(6 * np.pi * x / 200)
    factor = 1 - 0.8 * (np.sin(np.pi / 48) ** 2 + np.sin(3 * np.pi / 200) ** 2)
    step = gw.stencil(lambda u, rate: u + rate * lap(u), mode="wrap")
    field = every.put(start)
    assert_allclose(every.get(step.iterate(field, 0.2, steps=301)), start * factor**301, atol=1e-13)
    assert_array_equal(every.get(field), start)


def test_masks_profiles_batches_and_lists_stay_fixed(device, rng):
    step = gw.stencil(
        lambda f, solid, rate: [gw.where(solid, 0, u + rate * lap(u) + f[0] / 64) for u in f]
    )
    fields = [device.put(rng.random((3, 40, 130))) for _ in range(2)]
    solid, rate = (
        device.put(rng.random((40, 130)) < 0.1),
        device.put(rng.random(130, "float32") / 8),
    )
    found = step.iterate(fields, solid, rate=rate, steps=11)
    for _ in range(11):
        fields = step(fields, solid, rate=rate)
    for own, other in zip(found, fields, strict=True):
        assert_array_equal(device.get(own), device.get(other))


def test_a_staggered_grid_takes_single_steps(device, rng):
    @gw.stencil(mode="constant")
    def sound(p, v):
        moved = v - (p - p[-1]) / 2
        return p - (moved[1] - moved) / 2, moved

    assert_same(device, sound, [device.put(rng.random(50)), device.put(rng.random(51))], 9)


def test_interior_keeps_the_frame_and_an_output_may_be_the_input(mutable, rng):
    start = rng.random((30, 170))
    truth = start.copy()
    for _ in range(13):
        truth[1:-1, 1:-1] = (
            truth[:-2, 1:-1] + truth[1:-1, :-2] + truth[1:-1, 2:] + truth[2:, 1:-1]
        ) / 4
    jacobi = gw.stencil(lambda u: (u[-1, 0] + u[0, -1] + u[0, 1] + u[1, 0]) / 4, mode="interior")
    field = mutable.put(start)
    assert_array_equal(mutable.get(jacobi.iterate(field, steps=13)), truth)
    weights = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4
    assert gw.iterate(field, weights, field, "interior", steps=13) is field
    assert_array_equal(mutable.get(field), truth)


def test_outputs_may_be_other_arguments(rng):
    u, before, speed = rng.random((3, 20, 90)) / 2
    step = gw.stencil(wave)
    truth = called(step, [u, before, speed, 1], 7)
    step.iterate(u, before, speed, 1, steps=7, output=(before, u))
    assert_array_equal((before, u), truth)


def test_integers_become_floats_unless_the_output_says_otherwise():
    def life(u):
        around = sum(u[y, x] for y in (-1, 0, 1) for x in (-1, 0, 1))
        return gw.where((around == 3) | ((around == 4) & (u == 1)), 1, 0)

    glider = np.zeros((8, 9), np.uint8)
    glider[[0, 1, 2, 2, 2], [1, 2, 0, 1, 2]] = 1
    moved, step = np.roll(glider, (5, 5), (0, 1)), gw.stencil(life, mode="wrap")
    assert_array_equal(step.iterate(glider, steps=20), moved.astype(float), strict=True)
    assert_array_equal(step.iterate(glider, steps=20, output=np.uint8), moved, strict=True)


@pytest.mark.parametrize("mode", ["wrap", "value", "interior"])
@pytest.mark.parametrize("where", ["cpu", "gpu"])
def test_host_arrays_stream_under_a_cap(rng, where, mode):
    if (gw._native.gpu_count() > 0) != (where == "gpu"):
        pytest.skip("a cap takes the GPU just if there is one")
    u, before = rng.random((2, 1500, 120))
    speed, step = rng.random(120) / 2, gw.stencil(wave, mode=mode)
    arguments = u, before, speed, gw.StepNumber(2)
    found = step.iterate(*arguments, steps=45, memory_cap=2 * u.nbytes)
    assert_array_equal(found, step.iterate(*arguments, steps=45))
    assert_array_equal(step.iterate(*arguments, steps=45, memory_cap=0), found)
    stack, weights = u.reshape(50, 30, 120), rng.random((3, 3)) / 4
    options = {"mode": mode, "axes": (1, 2), "steps": 9}
    found = gw.iterate(stack, weights, memory_cap=u.nbytes // 4, **options)
    assert_array_equal(found, gw.iterate(stack, weights, **options))


def test_it_allocates_one_result_whatever_the_steps():
    field = np.ones((300, 300))
    tracemalloc.start()
    gw.iterate(field, [[0.5, 0.5]], steps=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert field.nbytes <= peak < 1.5 * field.nbytes


def test_subnormals_can_be_flushed():
    start, halve = np.full(99, 2.0**-120, np.float32), gw.stencil(lambda u: u[1] * 0.5)
    assert (halve.iterate(start, steps=10, flush_subnormals=True) == 0).all()
    assert (halve.iterate(start, steps=10) == 2.0**-130).all()


def test_ctrl_c_stops_a_long_loop(device):
    field, step = device.put(np.ones((300, 400))), gw.stencil(lambda u: u + lap(u) / 8)
    step.iterate(field, steps=30)
    for loop in (step.iterate, lambda u, steps: gw.iterate(u, [[0.5, 0.5]], steps=steps)):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            loop(field, steps=10**14)
    assert_array_equal(device.get(step.iterate(field, steps=30)), 1)


def test_bad_loops_are_refused():
    field, step = np.ones((4, 5)), gw.stencil(lambda u: u + lap(u))
    with pytest.raises(ValueError, match="steps is -1, expected 0 to"):
        step.iterate(field, steps=-1)
    with pytest.raises(TypeError, match="steps"):
        gw.iterate(field, [[1]], steps=2.5)
    with pytest.raises(ValueError, match="2 results, expected at most one for each of its 1"):
        gw.stencil(lambda u: (u, u)).iterate(field, steps=2)
    with pytest.raises(ValueError, match="shape"):
        gw.stencil(lambda u, v: u + v).iterate(field[0], field, steps=2)
    with pytest.raises(TypeError, match="no iterate"):
        gw.stencil(lambda u: step.iterate(u, steps=2))(field)


def test_keywords_evolve_in_the_order_of_the_signature():
    step = gw.stencil(lambda u, before: (2 * u - before, u))
    assert_array_equal(step.iterate(before=np.zeros(1), u=np.ones(1), steps=3), [[4], [3]])
    with pytest.raises(ValueError, match=r"array 1 has shape \(1,\), expected \(5,\)"):
        step.iterate(np.ones(5), np.zeros(1), steps=3)


def test_a_step_number_never_stops_counting_in_silence():
    first = gw.StepNumber(1)
    step = gw.stencil(lambda u, n=first: u + 2 * n)
    assert step.iterate([0.0], steps=4) == 20
    assert step([0.0]) == 2
    assert gw.stencil(lambda u, n: 1.0).iterate(np.zeros(300), first, steps=3).sum() == 300
    for time in (lambda: 0.1 * first, lambda: first + 1, lambda: np.float64(0.1) * first):
        with pytest.raises(TypeError, match="within the stencil"):
            time()


def test_an_integer_output_must_hold_the_input():
    wide = np.array([-1, 300, 7], "int16")
    assert gw.iterate(wide, [2], np.int32, steps=2).tolist() == [-4, 1200, 28]
    with pytest.raises(TypeError, match="output's uint8 cannot hold"):
        gw.iterate(wide, [0.5], np.uint8, steps=1)


def test_a_signal_handler_cannot_enter_the_loop_again():
    def loop(*_):
        gw.iterate(np.ones((64, 64)), np.full((61, 61), 1 / 3721), steps=2**53)

    before = signal.signal(signal.SIGALRM, loop)
    signal.setitimer(signal.ITIMER_REAL, 0.3, 2)  # Again, should the first come before the loop.
    try:
        with pytest.raises(RuntimeError, match="signal handler"):
            loop()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
