"""The calls as primitives of JAX."""

import itertools

import gridwright as gw
import numpy as np
import pytest
from differentiable import CASES, as_tuple, react, values_for
from numpy.testing import assert_allclose, assert_array_equal

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture
def put(on_jax):
    with jax.enable_x64(True), jax.default_device(jax.devices(on_jax.device)[0]):
        yield on_jax.put


@pytest.fixture
def put_32(on_jax):
    with jax.default_device(jax.devices(on_jax.device)[0]):
        yield jnp.asarray


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(put, name):
    from jax.test_util import check_grads

    function, values = jax.jit(CASES[name][0]), values_for(name)
    for found, wanted in zip(
        as_tuple(function(*map(put, values))), as_tuple(CASES[name][0](*values)), strict=True
    ):
        assert_allclose(found, wanted, rtol=1e-12, atol=1e-13)
    check_grads(function, tuple(map(put, values)), 2, eps=1e-6, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_batch_of_values_and_gradients(put, name):
    function, batch = CASES[name][0], values_for(name, (3,))

    def loss(*arrays):
        results = as_tuple(function(*arrays))
        return sum(jnp.sin(each).sum() for each in results), results

    both = jax.jit(jax.grad(loss, range(len(batch)), has_aux=True))
    for mapped in {
        (True,) * len(batch),
        *itertools.permutations([True] + [False] * (len(batch) - 1)),
    }:
        given = [put(a if has else a[0]) for a, has in zip(batch, mapped, strict=True)]
        whole = jax.jit(jax.vmap(both, [0 if has else None for has in mapped]))
        assert "while" not in whole.lower(*given).as_text()
        found = jax.tree.leaves(whole(*given))
        for i in range(3):
            single = both(*[a[i] if has else a for a, has in zip(given, mapped, strict=True)])
            for ours, wanted in zip(found, jax.tree.leaves(single), strict=True):
                assert_allclose(ours[i], wanted, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("name", CASES)
def test_with_32_bits(put_32, name):
    function, values = CASES[name][0], values_for(name)
    arrays = list(map(put_32, values))

    def loss(*given):
        return sum(each.sum() for each in as_tuple(function(*given)))

    value, gradients = jax.jit(jax.value_and_grad(loss, range(len(arrays))))(*arrays)
    assert {each.dtype for each in (value, *gradients)} == {np.dtype("f4")}
    along, step = values_for(name, seed=1), 1e-6
    ends = [loss(*[a + k * d for a, d in zip(values, along, strict=True)]) for k in (-step, step)]
    slope = sum((np.asarray(g) * d).sum() for g, d in zip(gradients, along, strict=True))
    assert_allclose([value, slope], [ends[0], (ends[1] - ends[0]) / (2 * step)], 2e-4, 2e-4)


def test_scan_checkpoint_and_grad_without_jit(put):
    u, rate = map(put, values_for("loop"))

    def by_scan(u, rate):
        step = jax.checkpoint(lambda u, _: (react(u, rate), None))
        return (jax.lax.scan(step, u, length=30)[0] ** 2).sum()

    found = jax.grad(lambda *a: (react.iterate(*a, steps=30) ** 2).sum(), (0, 1))(u, rate)
    for ours, wanted in zip(found, jax.grad(by_scan, (0, 1))(u, rate), strict=True):
        assert_allclose(ours, wanted, rtol=1e-11)


def test_a_linear_call_saves_no_array(put):
    _, pull_back = jax.vjp(lambda u: gw.cumsum(gw.laplacian(u), 0), put(np.ones((9, 9))))
    assert jax.tree.leaves(pull_back) == []


def test_a_repeated_call_is_compiled_and_keeps_its_64_bits(put_32):
    a, times = put_32([[3.0, 1, 2], [0, 5, 4]]), gw.stencil(lambda u, k: u * k)
    for _ in range(3):
        order, middle = gw.argsort(a, None), gw.median(a, 1, keepdims=True)
        assert (order.dtype, order.tolist()) == (np.int64, [3, 1, 2, 0, 5, 4])
        assert middle.tolist() == [[2], [4]]
        for rate in range(12):
            assert_array_equal(times(a, rate), a * rate)
    assert jax.jit(lambda a: gw.argsort(a, None))(a).dtype == np.int32


def test_arrays_that_a_program_closes_over(put_32):
    integers = put_32(np.arange(5) ** 2)
    scaled = jax.jit(lambda k: k * gw.weno_advection(integers, [1]) * gw.laplacian(integers))
    assert_allclose(scaled(3), 6 * gw.weno_advection(np.arange(5) ** 2, [1]), rtol=1e-6)
    weighted = jax.jit(lambda w: gw.correlate(np.arange(4.0), w))
    for scale in 1, 2:
        assert_array_equal(weighted(put_32([0.0, scale])), scale * np.arange(4))


def test_faults_under_jit(put):
    ab = put(np.stack([np.ones(3), np.zeros(3)], 1)[None])
    solved = jax.jit(lambda ab: gw.solve_banded((0, 0), ab, jnp.ones((3, 2))))(ab)
    assert_array_equal(solved, [[1, np.nan]] * 3)
    for lines in 2, 1 << 23:
        solved = jax.jit(lambda ab, b: gw.solve_banded((0, 0), ab, b))(
            ab[:, 0], jnp.ones((2, lines))
        )
        assert jnp.isnan(solved).all()
    line = put([1, 2, 3])
    for call, words in (
        (lambda a: gw.gather(a, a), r"indices\[2\] is 3"),
        (lambda a: gw.compact(a, a, size=2), "kept"),
        (lambda a: gw.sum_by_label(a, a, size=2), "size"),
        (lambda a: gw.lattice_sites(a[None, None], size=2), "size"),
    ):
        with pytest.raises(jax.errors.JaxRuntimeError, match=words):
            jax.block_until_ready(jax.jit(call)(line))
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"out of range|size"):
            jax.block_until_ready(jax.jit(jax.vmap(call))(jnp.stack([line, line * 0])))


def test_subnormal_numbers_survive_xlas_threads(put):
    tiny = np.array([3e-320, 1e-320, 2e-320])
    assert_array_equal(jax.jit(gw.cumsum)(put(tiny)), np.cumsum(tiny))


def test_an_exported_program_stands_alone(put):
    u, rate = map(put, values_for("stencil"))
    allowed = [jax.export.DisabledSafetyCheck.custom_call("gridwright")]
    exported = jax.export.export(jax.jit(react), disabled_checks=allowed)(u, rate)
    gw.release_memory()
    assert_allclose(exported.call(u, rate), react(np.asarray(u), float(rate)), rtol=1e-14)


def test_under_shard_map(put):
    u = put(np.random.default_rng(0).normal(size=(2, 5, 6)))
    mesh, split = jax.sharding.Mesh([u.device], ("x",)), jax.sharding.PartitionSpec("x")

    def loss(own):
        return (react(gw.laplacian(own, axes=(1, 2)), own[0, 0, 0] * 0 + 2) ** 2).sum(keepdims=True)

    mapped = jax.shard_map(loss, mesh=mesh, in_specs=split, out_specs=split)
    wanted = jax.grad(lambda u: loss(u).sum())(u)
    assert_allclose(jax.jit(jax.grad(lambda u: mapped(u).sum()))(u), wanted, rtol=1e-12)


def test_a_python_float_is_differentiated_outside_jit(put_32):
    decay = gw.stencil(lambda u, rate: u - rate * u, mode="wrap")
    u = put_32([1.0, 2.0])
    assert jax.grad(lambda rate: decay.iterate(u, rate, steps=3).sum())(0.5) == -2.25
    assert jax.jvp(lambda q: gw.quantile(u, q), (0.5,), (1.0,))[1] == 1
    assert jax.vjp(gw.max, u)[1](1.0)[0].tolist() == [0, 1]


@pytest.mark.parametrize("method", ["lower", "higher", "nearest", "midpoint"])
def test_a_quantiles_gradient_goes_to_the_values_that_it_took(put_32, method):
    values = put_32(np.arange(101, dtype="f4"))
    for q in (0.53, 0.59, 0.07, 0.145):
        for function in (gw.nanquantile, jax.jit(gw.quantile, static_argnames="method")):
            found, slope = jax.value_and_grad(function)(values, q, method=method)
            assert slope @ values == found


def test_a_repeated_call_on_constants_stays_concrete(put_32):
    flags = put_32([1, 0, 1, 1])
    for width in (1, 2, 3):
        (kept,) = jax.jit(lambda rows: gw.compact(flags, rows))(jnp.ones((4, width)))
        assert kept.shape == (3, width)


def test_wide_constants_do_not_wrap(put_32):
    with pytest.raises(OverflowError, match="beyond int32"):
        jax.jit(lambda m: gw.gather(np.array([2**32 + 1]), m))(put_32([1.0, 2.0]))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m, i: gw.compact(i, m, size=1)[0], "compact"),
        (lambda m, i: gw.gather(i, m)[0], "gather"),
        (lambda m, i: gw.select(m, i), "select"),
    ],
)
def test_a_gradient_alone_still_meets_the_fault(put_32, call, words):
    slope = jax.jit(jax.grad(lambda m, i: call(m, i).sum()))
    with pytest.raises(Exception, match=words):
        slope(put_32([1.0, 2.0, 3.0]), put_32([7, 1, 1])).block_until_ready()


def test_linear_calls_serve_jaxs_iterative_solvers(put, rng):
    blur = gw.stencil(lambda u: 0.3 * u[1] - 0.1 * u[-1], mode="reflect")

    def operator(u):
        return u - 0.1 * gw.laplacian(u) + blur(u)

    b = put(rng.normal(size=9))
    matrix = np.array(jax.jacfwd(operator)(b))
    assert_allclose(jax.linear_transpose(operator, b)(b)[0], matrix.T @ b, atol=1e-12)
    found, _ = jax.scipy.sparse.linalg.gmres(operator, b, tol=1e-12)
    assert_allclose(found, np.linalg.solve(matrix, b), atol=1e-9)
