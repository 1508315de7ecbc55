"""Each new function costs a compilation, so the functions here do several things at once."""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gridwright as gw
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal

PADS = {"wrap": "wrap", "reflect": "symmetric", "mirror": "reflect", "constant": "constant"}


class Shifted:
    """The same indexing, on a padded NumPy array."""

    def __init__(self, a, mode):
        self.shape, self.padded = a.shape, np.pad(a, 4, PADS[mode])

    def __getitem__(self, offsets):
        at = zip(np.atleast_1d(offsets), self.shape, strict=True)
        return self.padded[tuple(slice(4 + k, 4 + k + n) for k, n in at)]


def cubic(u, v, k):
    return u[0, 1] ** 3 - u[0, 1] + k * v[-1, 0]


def lopsided_line(u, v, k):
    return sum(u[i] * (i + k) for i in range(-3, 2)) - v[0] / 3


def deep_star(u, v, k):
    total = v[0, 0, 0]
    for i in range(1, 5):
        total = total + k * (u[i, 0, 0] - u[-i, 1, 0]) + u[0, -i, 0] * u[0, 0, i]
    return total


FUNCTIONS = {1: lopsided_line, 2: cubic, 3: deep_star}


@settings(max_examples=60)
@given(
    array_shapes(max_dims=3, min_side=2, max_side=70), st.sampled_from(list(PADS)), st.floats(-2, 2)
)
def test_functions_follow_numpy(device, shape, mode, k):
    u, v = np.random.default_rng(0).normal(size=(2, *shape))
    function = FUNCTIONS[len(shape)]
    found = gw.stencil(function, mode=mode)(device.put(u), device.put(v), k)
    assert_allclose(device.get(found), function(Shifted(u, mode), Shifted(v, mode), k), atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_device_gives_the_same_bits(every, rng, dtype):
    u, v = rng.normal(size=(2, 301, 517)).astype(dtype)
    compiled = gw.stencil(cubic, mode="value", cval=0.3)
    found = compiled(every.put(u), k=0.7, v=every.put(v))
    assert_array_equal(every.get(found), compiled(u, v, 0.7), strict=True)
    wanted = cubic(Shifted(u, "wrap"), Shifted(v, "wrap"), 0.7)
    assert_allclose(every.get(found)[1:, :-1], wanted[1:, :-1], atol=1e-4)


def many_operations(u, v):
    unary = (np.sqrt, np.cbrt, np.exp, np.expm1, np.log, np.log1p, np.log2, np.log10, np.sin)
    unary += (np.cos, np.tan, np.sinh, np.cosh, np.tanh, np.arcsin, np.arccos, np.arctan)
    total = 0
    for weight, function in enumerate(unary, 1):
        total += weight * function(abs(u) / 8)
    return (
        total,
        np.floor(u) + 3 * np.ceil(v) + np.sign(u) / 2 - np.square(+v) + np.copysign(2, u),
        np.minimum(u, v) + 2 * np.maximum(u, v),
        gw.where((u > 0) & ~(v >= 1) | (u == v), -u, np.inf),
        np.where(np.isnan(u) ^ (v < 0), np.nan, u != 1) + (u <= v),
        u**-2 + abs(v) ** 0.5 + 2**u + abs(u) ** 1.5 + v**0 + u**7,
        np.arctan2(u, v) - np.hypot(u, v) - u * v,
        np.float32(1.5),
    )


def test_operations_follow_numpy(device, rng):
    u, v = rng.normal(size=(2, 200))
    u[0] = v[1] = np.nan
    u[2] = v[2]
    found = gw.stencil(many_operations)(device.put(u), device.put(v))
    for ours, numpys in zip(found, many_operations(u, v), strict=True):
        assert_allclose(device.get(ours), numpys, rtol=1e-11)


def test_positions_and_outputs_in_place(mutable):
    step = gw.stencil(lambda u, v: (u[0, -1] + v.index(0), v + u.index(-1)), mode="wrap")
    y, x = np.mgrid[:5, :300]
    u, v = mutable.put(x * 2.0), mutable.put(y * 3.0)
    assert step(u, v, output=(u, v))[1] is v
    assert_array_equal(mutable.get(u), (x - 1) % 300 * 2 + y)
    assert_array_equal(mutable.get(v), 3 * y + x)
    with pytest.raises(ValueError, match="tuple of 2"):
        step(u, v, output=u)
    with pytest.raises(ValueError, match="shape"):
        step(u, v[2:])


def test_a_long_reach_continues_a_short_line(device):
    far = gw.stencil(lambda u: u[-64] + 2 * u[61], mode="gradient", cval=[(-1, 1)])
    assert_array_equal(device.get(far(device.put([0.0, 1.0]))), [58, 61])


def test_threads_may_race_to_compile(device):
    compiled = gw.stencil(lambda u, k: u[1] * k, mode="wrap")
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda k: device.get(compiled(device.put([1.0, 2]), k)), range(6))
        assert_array_equal(list(found), np.outer(range(6), [2, 1]))


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda u, k: 1 if u[0] > 0 else 2, TypeError, "gridwright.where"),
        (lambda u, k: u if k else -u, TypeError, "gridwright.where"),
        (lambda u, k: max(u[0], u[1]), TypeError, "gridwright.where"),
        (lambda u, k: math.exp(u), TypeError, "numpy.exp"),
        (lambda u, k: u[k], TypeError, "constant"),
        (lambda u, k: sum(u), TypeError, "iterated"),
        (lambda u, k: np.gcd(u, 2), TypeError, "numpy.gcd"),
        (lambda u, k: np.sum(u), TypeError, "numpy.sum"),
        (lambda u, k: gw.where(u, 1, 2), TypeError, "comparison"),
        (lambda u, k: gw.where(k, 1, 2), TypeError, "comparison"),
        (lambda u, k: gw.with_boundary(u, "interior"), ValueError, "interior"),
        (lambda u, k: gw.with_boundary(u, "value", u)[4], ValueError, "too far"),
        (lambda u, k: u + "1; exit(1)", TypeError, "a str"),
        (lambda u, k: u["0) + (1"], TypeError, "integer"),
        (lambda u, k: u * np.ones(3), TypeError, "as an argument"),
        (lambda u, k: u[0, 1], ValueError, "1 offsets"),
        (lambda u, k: u[1000], ValueError, "at most 64"),
        (lambda u, k: None, ValueError, "must return"),
        (lambda u, k: [u] * 65, ValueError, "1 to 64"),
    ],
)
def test_what_cannot_be_traced_says_why(function, error, words):
    with pytest.raises(error, match=words):
        gw.stencil(function)(np.ones(3), 1)


def test_no_text_of_the_users_reaches_the_source(tmp_path, monkeypatch):
    class Float(float):
        __repr__ = __str__ = hex = __format__ = lambda *_: "private"

    class Integer(int):
        __repr__ = __str__ = __format__ = lambda *_: "private"

    def private(private_field, private_number):
        return private_field[Integer(1)] ** Integer(2) * Float(2) + private_number

    # An entry of the cache holds its source.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert_array_equal(gw.stencil(private)([1, 3], 1), [19, 19])
    (entry,) = tmp_path.glob("gridwright/*")
    assert b"const auto v" in entry.read_bytes()
    assert b"private" not in entry.read_bytes()


def test_another_process_finds_the_code_and_a_missing_compiler_is_named(tmp_path):
    def attempt(**variables):
        script = "import gridwright as gw; print(gw.stencil(lambda u: u[1])([1, 2]))"
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "a b;c"), **variables}
        words = [sys.executable, "-c", script]
        return subprocess.run(words, env=environment, capture_output=True, text=True, check=False)

    assert "name one in CXX" in attempt(PATH="", CXX="c++").stderr
    assert not list(tmp_path.glob("*/gridwright/*"))
    assert attempt(CXX="c++").stdout == "[2. 2.]\n"
    assert attempt(PATH="", CXX="c++").stdout == "[2. 2.]\n"


scaled = gw.stencil(lambda u, k: u[1] * k, mode="interior")


def test_a_wider_output_keeps_its_edges_and_gets_all_its_bits(mutable):
    output = mutable.put(np.full(3, 0.1))
    scaled(mutable.put(np.ones(3, "f4")), 0.3, output=output)
    assert_array_equal(mutable.get(output)[1:], [0.3, 0.1])


def test_an_array_without_axes_is_a_parameter(every):
    times = gw.stencil(lambda u, k: u * k)
    u = every.put([1.0, 4.0])
    for k in gw.max(u), np.array(4.0), every.put(4):
        assert_array_equal(every.get(times(u, k)), [4, 16])


@pytest.mark.parametrize("number", [1j, np.complex64(1j), np.complex128(1j), np.array(1j)])
def test_a_complex_parameter_is_refused(number):
    with pytest.raises(TypeError, match="a parameter"):
        scaled(np.ones(3), number, output=np.ones(3))
