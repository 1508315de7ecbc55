"""What plans and threads keep from call to call."""

import gridwright as gw
import numpy as np
import pytest
from gridwright._runtime import cache, dispatch
from numpy.testing import assert_allclose, assert_array_equal


def native_plans(call_cache):
    return {each.plan for calls in call_cache.calls.values() for each in calls.values()}


def test_one_table_of_labels_serves_every_length(device):
    plan = gw.SumByLabelPlan(5000)
    for length in range(400, 0, -1):
        labels = np.arange(length) % 3 + 1
        rows, _, _, sums = map(device.get, plan(device.put(labels), device.put(labels * 0.5)))
        assert_array_equal(sums[:rows, 0], np.bincount(labels, labels * 0.5)[1:])
    plan.check()
    assert len(native_plans(plan._call_cache)) == 1


def test_one_copy_of_a_matrix_serves_every_form_of_call(device):
    factor, b = (
        gw.BandedFactor((0, 0), device.put(np.full((1, 3, 4), 2))),
        device.put(np.ones((3, 4))),
    )
    for terms in range(3):
        for output in None, b.copy():
            found = factor.solve(b, plus=[(1, b)] * terms, output=output)
            assert_array_equal(device.get(found), 0.5 + terms)
    assert len(native_plans(factor._call_cache)) == 1


def held_bytes(call_cache):
    return sum(plan.bytes() for plan in native_plans(call_cache))


def test_only_a_users_plan_keeps_large_scratch_arrays(mutable):
    values = np.random.default_rng(0).permutation(3 << 23).astype("f4")
    a, kept = mutable.put(values), gw.Plan(gw.argsort)
    gw.release_memory()
    for argsort in gw.argsort, kept:
        assert_array_equal(values[mutable.get(argsort(a))[:9]], np.arange(9))
    assert held_bytes(dispatch._thread.own) < values.nbytes / 2 < held_bytes(kept._call_cache)
    gw.release_memory()
    assert not native_plans(dispatch._thread.own)


def test_scratch_memory_is_the_array_librarys(with_streams):
    module, a = with_streams.module, with_streams.put(np.arange(1 << 24, dtype="f4"))
    torch = with_streams.name == "torch"
    in_use = module.cuda.memory_allocated if torch else module.get_default_memory_pool().used_bytes
    before, kept = in_use(), gw.Plan(gw.argsort)
    gw.argsort(a)
    assert in_use() == before
    kept(a)
    assert in_use() - before > 1 << 26
    del kept
    assert in_use() == before


@pytest.fixture
def _little_room(monkeypatch):
    monkeypatch.setattr(cache, "_MIN_BUDGET", 0)


@pytest.mark.usefixtures("_little_room")
def test_large_plans_make_way(device):
    def ones(*shape):
        return device.put(np.ones(shape))

    sites = gw.LatticeLaplacianPlan(device.put([0, 1]), mode="wrap")
    factor = gw.BandedFactor((0, 0), np.ones((1, 400)))
    solve, labels = gw.Plan(gw.solve_banded, (0, 0)), gw.SumByLabelPlan(10)
    slope, smooth = gw.Plan(gw.derivative, axis=0), gw.Plan(gw.correlate)
    gw.release_memory()
    for call_cache, call, wanted in (
        (sites._call_cache, lambda n: sites(ones(1, 1, n)), 0),
        (factor._call_cache, lambda n: factor.solve(ones(400, n)), 1),
        (solve._call_cache, lambda n: solve(ones(1, n, 2), ones(n, 2)), 1),
        (labels._call_cache, lambda n: labels(device.put([1]), ones(n, 1))[3][0], 1),
        (slope._call_cache, lambda n: slope(ones(n), spacing=np.arange(n)), 0),
        (smooth._call_cache, lambda n: smooth(ones(3), np.ones(n) / n), 1),
        (dispatch._thread.own, lambda n: gw.laplacian(ones(n), spacing=[np.arange(n)]), 0),
    ):
        for n in [*range(100, 120), 100]:
            assert_allclose(device.get(call(n)), wanted, atol=1e-12)
        assert len(native_plans(call_cache)) == 4


@pytest.mark.usefixtures("_little_room")
@pytest.mark.parametrize("most", [2, 1024])
def test_a_fault_outlives_the_plan_that_met_it(device, monkeypatch, most):
    monkeypatch.setattr(cache, "_MAX_CALLS_PER_PLAN", most)
    put = device.put
    solve, labels, gather = gw.Plan(gw.solve_banded), gw.SumByLabelPlan(1), gw.Plan(gw.gather)
    for plan, call, error in (
        (
            solve,
            lambda n, bad: solve((0, 0), put(np.full((1, n, 2), 1 - bad)), put(np.ones((n, 2)))),
            gw.SingularError,
        ),
        (labels, lambda n, bad: labels(put([1, 1 + bad]), put(np.ones((n, 2)))), OverflowError),
        (gather, lambda n, bad: gather(put([n * bad]), put(np.ones(n))), ValueError),
    ):
        for n in range(20, 40):
            call(n, int(n == 20))
        with pytest.raises(error):
            plan.check()
        plan.check()
