"""Systems of equations in one stencil function: shifts, walls, lists, masks and staggering."""

import math
import pickle
import subprocess
import sys
from pathlib import Path

import gridwright as gw
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

HALO = 7
EDGES = ["reflect", "nearest", "mirror", "constant", "value", "gradient"]


def lap(f):
    return f[0, 1] + f[0, -1] + f[1, 0] + f[-1, 0] - 4 * f


def ghost(inside, mode, depth, amount):
    """`inside` counts from the wall, along its first axis."""
    return {
        "wrap": lambda: inside[-1 - depth],
        "reflect": lambda: inside[depth],
        "nearest": lambda: inside[0],
        "mirror": lambda: inside[depth + 1],
        "constant": lambda: amount + 0 * inside[0],
        "value": lambda: 2 * amount - inside[depth],
        "gradient": lambda: inside[depth] + (2 * depth + 1) * amount,
    }[mode]()


def extended(a, modes, amounts):
    """The array with a halo, one axis after another. An amount is a number, or has a's shape."""
    amounts = [[np.broadcast_to(each, a.shape) for each in pair] for pair in amounts]

    def along(values, axis, pair, held):
        values = np.moveaxis(values, axis, 0)
        low, high = (
            np.moveaxis(each, axis, 0)[end] for each, end in zip(held, (0, -1), strict=True)
        )
        below = [ghost(values, pair[0], d, low) for d in reversed(range(HALO))]
        above = [ghost(values[::-1], pair[1], d, high) for d in range(HALO)]
        return np.moveaxis(np.array([*below, *values, *above]), 0, axis)

    for axis, pair in enumerate(modes):
        a = along(a, axis, pair, amounts[axis])
        folds = [mode if mode in ("wrap", "nearest", "mirror") else "reflect" for mode in pair]
        amounts = [[along(each, axis, folds, own) for each in own] for own in amounts]
    return a


class Padded(np.ndarray):
    """A whole array with a halo, which NumPy computes on as the tracer would."""

    def __getitem__(self, offsets):
        return np.roll(np.asarray(self), [-k for k in offsets], range(self.ndim)).view(Padded)

    def cells(self):
        return np.asarray(self)[(slice(HALO, -HALO),) * self.ndim]


def padded_with_boundary(value, modes, amounts):
    plain = [
        [each.cells() if isinstance(each, Padded) else each for each in pair] for pair in amounts
    ]
    return extended(value.cells(), modes, plain).view(Padded)


def random_modes(rng, rank):
    return [
        ("wrap",) * 2 if rng.random() < 0.25 else tuple(map(str, rng.choice(EDGES, 2)))
        for _ in range(rank)
    ]


def random_program(seed, rank, with_boundary, fields, k):
    """The same seed gives the same operations, on tracers or on padded arrays."""
    rng, values = np.random.default_rng(seed), [(each, 0) for each in fields]

    def pick(most_reach=HALO):
        fitting = [each for each in values if each[1] <= most_reach]
        return fitting[max(rng.integers(len(fitting), size=2))]

    def offset():
        return tuple(map(int, rng.integers(-2, 3, rank)))

    for _ in range(14):
        (a, reach), (b, other), choice = pick(HALO - 2), pick(), rng.integers(8)
        if choice < 2:
            values.append((a[offset()] - 0.5 * a[offset()] + b, max(reach + 2, other)))
        elif choice < 4:
            amounts = [[[0.3, k, k * b][rng.integers(3)] for _ in "lh"] for _ in range(rank)]
            walled = with_boundary(a, random_modes(rng, rank), amounts)
            values.append((walled[offset()] + walled[offset()], 2))
        else:
            made = [np.tanh(a) * b, a * b / (1 + b**2), np.minimum(a, b) - k, np.sin(a + b)][
                choice - 4
            ]
            values.append((made, max(reach, other)))
    return values[-1][0] + values[-2][0], values[-3][0] - values[-5][0]


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_follow_numpy(device, seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    shape = rng.integers(HALO + 2, [(1500,), (50, 300), (14, 20, 150)][rank - 1])
    arrays = rng.normal(size=(2 + 5 * (seed % 4 == 3), *shape))
    modes, amounts = random_modes(rng, rank), rng.normal(size=(rank, 2)).tolist()
    inputs = [extended(each, modes, amounts).view(Padded) for each in arrays]
    wanted = random_program(seed, rank, padded_with_boundary, inputs, 0.7)

    def function(fields, k):
        return random_program(seed, rank, gw.with_boundary, fields, k)

    # The arrays lie in memory in any order of axes.
    order = rng.permutation(rank)
    given = [device.put(a.transpose(order)).transpose(*np.argsort(order).tolist()) for a in arrays]
    found = gw.stencil(function, mode=modes, cval=amounts)(given, 0.7)
    for ours, numpys in zip(found, wanted, strict=True):
        assert_allclose(device.get(ours), numpys.cells(), rtol=1e-10, atol=1e-10)


def test_a_nested_step_and_its_sum(every, rng):
    step = gw.stencil(lambda c, dt: c + dt * lap(c**3 - c - lap(c)), mode="wrap")
    c = rng.normal(size=(3, 37, 130))
    wanted = [step.__wrapped__(each.view(Padded), 0.01) for each in c]
    assert_allclose(every.get(step(every.put(c), 0.01)), wanted, atol=1e-13)
    total = every.get(step.sum(every.put(c), dt=0.01))
    assert total.shape == ()
    assert total == pytest.approx(c.sum(), abs=1e-10)


def test_one_stencil_calls_another(device, rng):
    helper = gw.stencil(lap)
    walled = gw.stencil(lambda f, k: k * lap(f), mode="gradient", cval=0.5, spacing=2)
    u = device.put(rng.normal(size=(9, 11)))
    found = gw.stencil(lambda u, k: (helper(helper(u)), walled(u**2, k=k)), mode="wrap")(u, 3)
    periodic = gw.stencil(lap, mode="wrap")
    assert_allclose(device.get(found[0]), device.get(periodic(periodic(u))), atol=1e-13)
    assert_allclose(device.get(found[1]), device.get(walled(u**2, 3)), atol=1e-13)


def test_a_wetting_wall_conserves_mass(device, rng):
    def step(c, wetting, bounded):
        c = gw.with_boundary(c, "gradient", [(wetting * (1 - c**2), 0), 0])
        return c + 0.01 * lap(bounded(c**3 - c - lap(c)))

    c = rng.normal(size=(12, 20)) / 4
    closed = gw.stencil(lambda c, w: step(c, w, gw.with_boundary))
    leaking = gw.stencil(lambda c, w: step(c, w, lambda mu: mu))
    assert float(closed.sum(device.put(c), 0.4)) == pytest.approx(c.sum(), abs=1e-12)
    assert float(leaking.sum(device.put(c), 0.4)) != pytest.approx(c.sum(), abs=1e-3)


def test_a_wall_takes_an_array_over_its_face(device, rng):
    u, top, side = rng.normal(size=(2, 5, 7)), rng.normal(size=7), rng.normal(size=(2, 5))

    def function(u, top, side, ramp):
        u = gw.with_boundary(u, "constant", [(np.arange(7.0), ramp * top), (side, u.index(0))])
        return u[-1, 0], u[1, 0], u[0, -1], u[0, 1]

    for own in side, side[..., None]:
        found = gw.stencil(function)(*map(device.put, (u, top, own)), 2)
        low, high, left, right = map(device.get, found)
        assert_array_equal(low[:, 0], [range(7)] * 2)
        assert_array_equal(high, np.concatenate([u[:, 1:], [[2 * top]] * 2], 1))
        assert_array_equal(left[..., 0], side)
        assert_array_equal(right[..., -1], [range(5)] * 2)
    with pytest.raises(ValueError, match="that of a wall across axis 1"):
        gw.stencil(function)(*map(device.put, (u, top[1:], side)), 2)


@pytest.mark.parametrize("mode", ["wrap", "value"])
def test_many_arrays_in_lists(mutable, rng, mode):
    def function(f, scale):
        return [scale * f[i][i % 3 - 1, i % 5 - 2] + f[-1] for i in range(len(f))], sum(f)

    arrays, many = rng.normal(size=(40, 9, 70)), gw.stencil(function, mode=mode, cval=0.5)
    inputs = [extended(a, [(mode,) * 2] * 2, [(0.5, 0.5)] * 2).view(Padded) for a in arrays]
    wanted, total = function(inputs, 2)
    given = list(map(mutable.put, arrays))
    moved, added = many(given, 2, output=(given, mutable.put(arrays[0])))
    assert moved[3] is given[3]
    assert_allclose(list(map(mutable.get, moved)), [a.cells() for a in wanted], atol=1e-14)
    assert_allclose(mutable.get(added), total.cells(), atol=1e-13)
    # The second time, one of them lies otherwise in memory.
    given = [*map(mutable.put, arrays[:-1]), mutable.put(arrays[-1].T).T]
    for each in list(map(mutable.put, arrays)), given:
        assert_allclose(mutable.get(many(each, 2)[0][7]), wanted[7].cells(), atol=1e-14)
    sums, _ = many.sum(list(map(mutable.put, arrays)), 2)
    assert_allclose(list(map(float, sums)), [a.cells().sum() for a in wanted], atol=1e-11)


def test_a_list_that_is_used_as_one_array_is_one():
    rows = list(np.arange(6.0).reshape(2, 3))
    assert_array_equal(gw.stencil(lambda u: u[0, 1])(rows), [[1, 2, 2], [4, 5, 5]])
    assert_array_equal(gw.stencil(lambda u: 2 * u)(rows * 40), 2 * np.array(rows * 40))
    assert_array_equal(gw.stencil(lambda u: u)(rows), np.array(rows), strict=True)
    assert_array_equal(gw.stencil(lambda f: gw.with_boundary(f, "wrap")[1][1])(rows), [4, 5, 3])
    assert_array_equal(gw.stencil(lambda k, u: k - u)(1, u=rows), 1 - np.array(rows))


def test_masks_rows_and_columns(device, rng):
    u, row, column = (rng.normal(size=shape).astype("f4") for shape in ((6, 40), (40,), (6, 1)))
    solid, labels = u > 0.5, rng.integers(3, size=(6, 40)) << 40

    def function(row, u, column, solid, labels):
        return np.where(~solid[0, 1] & labels, row[0, -1] - column[1, 0], u)

    found = gw.stencil(function, mode="wrap")(*map(device.put, (row, u, column, solid, labels)))
    wanted = np.where(
        ~np.roll(solid, -1, 1) & (labels != 0), np.roll(row, 1) - np.roll(column, -1, 0), u
    )
    assert_array_equal(device.get(found), wanted, strict=True)


def test_staggered_fields(device, rng):
    p, u, v = (rng.normal(size=shape) for shape in ((5, 130), (5, 131), (6, 130)))

    def function(p, v, u):
        flow = u[0, 1] - u + v[1, 0] - v
        walled = gw.with_boundary(flow, "constant")
        return u - (p - p[0, -1]), walled - walled[-1, 0], flow

    given = list(map(device.put, (p, v, u)))
    new_u, new_v, flow = map(device.get, gw.stencil(function)(*given))
    wanted = np.diff(u, axis=1) + np.diff(v, axis=0)
    assert_allclose(flow, wanted, atol=1e-14)
    assert_allclose(new_u, u - np.pad(np.diff(p, axis=1), [(0, 0), (1, 1)]), atol=1e-14)
    assert_allclose(new_v, np.diff(wanted, axis=0, prepend=0, append=0), atol=1e-14)
    sums = gw.stencil(lambda p, v, u: (u**2, v**2, p, u)).sum(*given)
    assert_allclose(list(map(float, sums)), [(u**2).sum(), (v**2).sum(), p.sum(), u.sum()])
    with pytest.raises(ValueError, match="centred on neither a cell nor a face"):
        gw.stencil(lambda p, v, u: u + p)(*given)
    named = gw.stencil(lambda p, v, u: gw.with_boundary(u + p, like=p))(*given)
    assert_array_equal(device.get(named), u[:, :-1] + p)


@pytest.mark.parametrize("costly", [np.positive, np.exp])
def test_a_column_on_a_staggered_grid_has_the_walls_of_its_result(costly, rng):
    p, k, u = (rng.normal(size=shape) for shape in ((4, 5), (4, 1), (4, 6)))

    def around(field, k, _other):
        value = costly(k)
        return field + value[0, 1] + value[0, -1]

    def wanted(field):
        padded = costly(np.pad(np.broadcast_to(k, field.shape), [(0, 0), (1, 1)]))
        return field + padded[:, 2:] + padded[:, :-2]

    walled = gw.stencil(around, mode="constant")
    assert_allclose(walled(u, k, p), wanted(u))
    assert_allclose(walled(p, np.broadcast_to(k, p.shape), u), wanted(p))
    assert_allclose(gw.stencil(around, mode="wrap")(p, k, u), p + 2 * costly(k))
    with pytest.raises(ValueError, match=r"input 1 .* could follow 5 cells or 6 faces"):
        walled(p, k, u)


def test_a_walls_value_may_come_from_a_field_at_other_places(rng):
    p, u = rng.normal(size=(4, 5)), rng.normal(size=(4, 6))

    def below(u, p):
        return gw.with_boundary(u, "constant", [((p + p[0, -1]) / 2, 0), 0])[-1, 0]

    ends = np.pad(p[0], 1, "edge")
    assert_allclose(gw.stencil(below)(u, p), np.vstack([(ends[1:] + ends[:-1]) / 2, u[:-1]]))


def test_outputs_may_be_nested_lists():
    a, b, c = np.zeros((3, 4))
    gw.stencil(lambda u: ([u + 1, u + 2], u + 3))(np.ones(4), output=[[a, b], c])
    assert_array_equal([a, b, c], np.repeat([[2], [3], [4]], 4, axis=1))


def test_an_output_may_have_the_faces_of_its_input_and_no_other_cell_more(mutable):
    p, faces = mutable.put([0.0, 1, 4, 9]), mutable.put(np.full(5, -9.0))
    gw.stencil(lambda p: p - p[-1], mode="interior")(p, output=faces)
    assert_array_equal(mutable.get(faces), [-9, 1, 3, 5, -9])
    gw.stencil(lambda u: u[1] - u, mode="interior")(faces, output=p)
    assert_array_equal(mutable.get(p), [10, 2, 2, -14])
    with pytest.raises(ValueError, match=r"output 0 has shape \(5\), expected \(4\)"):
        gw.stencil(lambda p: p[1])(p, output=faces)


def test_an_interior_margin_counts_reads_that_no_result_uses():
    output = np.zeros(4)
    gw.stencil(lambda u: [u[-1], u[1]][1], mode="interior")(np.arange(4.0), output=output)
    assert_array_equal(output, [0, 2, 3, 0])


def test_a_mask_takes_no_value_from_a_wall():
    step = gw.stencil(lambda u, m: gw.where(m[1], -1, u[1]), mode="value", cval=300)
    assert_array_equal(step([1.0, 2], [False, False]), [2, 598])


def test_many_walled_steps_in_one_formula(device, rng):
    def steps(c, count):
        for _ in range(count):
            c = c + 0.1 * lap(gw.with_boundary(c, "value", 1))
        return c

    c = wanted = device.put(rng.normal(size=(9, 12)))
    one = gw.stencil(lambda c: steps(c, 1))
    for _ in range(100):
        wanted = one(wanted)
    assert_allclose(device.get(gw.stencil(lambda c: steps(c, 100))(c)), device.get(wanted))


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (lambda f: f / (f[0] + f[1]), [[np.ones(3)] * 2], "compute on its items"),
        (lambda f: f[0] + f[1], [[np.ones(3)] * 65], "more than 64"),
        (lambda u: u[1:], [np.ones(3)], "sliced"),
        (lambda u, k: gw.with_boundary(u * k)[1], [np.ones(3, "f4"), 1e50], "range of float32"),
        (lambda u: gw.with_boundary(u, "value", np.ones(2)), [np.ones((2, 2))], "could be one"),
        (
            lambda u, s: gw.with_boundary(u, "value", [0, 0, s])[0, 0, 1],
            [np.ones((3, 3, 4)), np.ones((3, 1))],
            "in two ways",
        ),
    ],
)
def test_what_is_ambiguous_or_would_be_lost_is_refused(function, arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        gw.stencil(function)(*arguments)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_more_functions_follow_numpy(device, rng, dtype):
    def function(u, v):
        return (
            u % v, u // v, np.clip(u, -0.5, v), u.clip(max=0), np.rint(u) + 9 * np.trunc(v),
            gw.erf(u), scipy.special.erfc(v), np.arcsinh(u), np.arccosh(v), np.arctanh(u),
            np.arctan2(u, v), np.exp2(u), np.isfinite(u) + 0.0,
        )  # fmt: skip

    special = [0, -0.0, 1, -1, 0.1, 6, -3, np.inf, -np.inf, np.nan]
    pairs = np.reshape(np.meshgrid(special, special), (2, -1))
    u, v = np.concatenate([pairs, 2 * rng.normal(size=(2, 203))], 1).astype(dtype)
    found = gw.stencil(function)(device.put(u), device.put(v))
    with np.errstate(all="ignore"):
        for number, (ours, numpys) in enumerate(zip(found, function(u, v), strict=True)):
            tolerance = 16 * np.finfo(dtype).eps * (number > 4)
            assert_allclose(device.get(ours), numpys, rtol=tolerance, err_msg=str(number))


def test_the_common_functions_hold_over_the_whole_range(device, rng):
    ends = [0, -0.0, 1, 709.78, 709.79, -745.1, -746, 5e-324, 1e308, np.inf, -np.inf, np.nan]
    sizes = np.concatenate([10 ** rng.uniform(-300, 300, 3000), rng.uniform(0, 700, 3000)])
    u = np.concatenate([ends, sizes, -sizes, rng.normal(size=9000), 1 + rng.normal(size=99) / 1e9])
    found = gw.stencil(lambda u: (np.exp(u), np.log(u), np.tanh(u)))(device.put(u))
    with np.errstate(all="ignore"):
        for ours, function in zip(found, (np.exp, np.log, np.tanh), strict=True):
            wanted = function(u.astype(np.longdouble)).astype(float)
            assert_allclose(device.get(ours), wanted, rtol=3 * np.finfo(float).eps, atol=1e-323)


def test_derivatives_follow_central_differences(device, rng):
    def energy(c, chi):
        return (c * np.log(c) + chi * c * (1 - c) + (c[0, 1] - c) ** 2)[0, -1] * c[1, 0]

    def slopes(c, chi):
        return [gw.differentiate(energy(c, chi), each) for each in (c, c[0, -1], chi)]

    c, h = rng.uniform(0.1, 0.9, (6, 9)), 1e-6
    here, left, by_chi = map(device.get, gw.stencil(slopes, mode="wrap")(device.put(c), 2.5))
    nudge = h * (np.arange(c.size) == 22).reshape(c.shape)
    change = np.asarray(
        energy((c + nudge).view(Padded), 2.5) - energy((c - nudge).view(Padded), 2.5)
    )
    assert_allclose([here[2, 4], left[2, 5]], change[2, 4:6] / (2 * h), rtol=1e-7)
    wanted = np.asarray(energy(c.view(Padded), 3) - energy(c.view(Padded), 2))
    assert_allclose(by_chi, wanted, atol=1e-14)


def test_text_gives_the_bits_of_the_same_function(device, rng):
    text = gw.Formula("where(m, u + k * (u^3 - tanh(u))[1] - u[-1] / 3, 0)", "u", "m", "k")
    same = gw.stencil(lambda u, m, k: gw.where(m, u + k * (u**3 - np.tanh(u))[1] - u[-1] / 3, 0))
    u = device.put(rng.normal(size=(4, 50)))
    found = gw.stencil(text)(u, k=0.3, m=u > 0)
    assert_array_equal(device.get(found), device.get(same(u, u > 0, 0.3)))
    with pytest.raises(ValueError, match="position 5, the name 'c' is unknown"):
        gw.Formula("u + c", "u")
    assert gw.Formula("sqrt(2)")() == math.sqrt(2)


@gw.stencil(mode="wrap")
def decorated(u, k=2):
    return k * u[1]


def test_stencils_plans_and_factors_can_be_pickled(every):
    u, ab = every.put([[1.0, 2, 4]]), np.array([[[1.0] * 3], [[4] * 3], [[1] * 3]])
    calls = [
        decorated,
        gw.stencil(decorated.__wrapped__, mode="constant", cval=3),
        gw.stencil(gw.Formula("u[-1]", "u")),
        gw.Plan(decorated, k=5),
        gw.Plan(gw.correlate, weights=[[1, 2]], mode="wrap"),
        gw.Plan(gw.BandedFactor((1, 1), ab[:, 0], periodic=True).solve, axis=1),
        gw.Plan(gw.BandedFactor((1, 1), every.put(ab)).solve, axis=1),
    ]
    wanted = [every.get(call(u)) for call in calls]
    for _ in range(2):
        calls = pickle.loads(pickle.dumps(calls))
    assert_array_equal([every.get(call(u)) for call in calls], wanted)


def test_another_process_runs_a_scripts_stencil(tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing, gridwright as gw\n"
        "@gw.stencil(mode='wrap')\n"
        "def step(u): return u[1]\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.map(step, [[1, 2]]))\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, check=True)
    assert done.stdout == b"[array([2., 1.])]\n"


@pytest.mark.parametrize("name", ["channel_flow", "cavity"])
def test_the_examples_check_themselves(device, name):
    script = Path(__file__).parents[2] / "examples" / f"{name}.py"
    done = subprocess.run([sys.executable, script, "--library", device.name], check=False)
    assert done.returncode == 0
