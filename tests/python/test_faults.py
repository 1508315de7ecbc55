"""Walks every function that can meet a fault in its data, over the shapes that take other paths."""

import itertools

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_array_equal

LINES = [((1,), 0), ((2,), 0), ((70,), 0), ((1, 9), 1), ((9, 1), 0), ((1, 9), 0), ((8, 9), 1)]
LINES += [((3, 4, 5), 1), ((2, 3, 4, 5), 2)]


def planned(function):
    """The call through a plan, which then has to report the fault."""

    def call(*arguments, **options):
        plan = gw.Plan(function)
        plan(*arguments, **options)
        plan.check()

    return call


def kept(l_and_u, ab, b, axis, **options):
    return gw.BandedFactor(l_and_u, ab, **options).solve(b, axis)


@pytest.mark.parametrize(("shape", "axis"), LINES)
def test_a_singular_system(mutable, shape, axis):
    forms = itertools.product([(0, 0), (1, 1), (2, 1)], [0, np.nan, np.inf], [False, True])
    for (lower, upper), flaw, flag in forms:
        b = mutable.put(np.ones(shape, "f4" if flag else "f8"))
        matrices = []
        for extents, along in ((shape[axis],), 0), (shape, axis):
            ab = np.full((lower + upper + 1, *extents), -1, "f4")
            ab[upper] = 6
            last = [-1] * len(extents)
            last[along] = extents[along] // 2
            ab[(slice(None) if flaw == 0 else upper, *last)] = flaw  # A whole column, if 0.
            matrices.append(mutable.put(ab))
            if len(extents) == 1:
                matrices += [ab, ab.tolist()] if mutable.device == "cpu" or b.ndim > 1 else [ab]
        for ab, solve in itertools.product(
            matrices, [gw.solve_banded, planned(gw.solve_banded), kept]
        ):
            for periodic in False, True:
                with pytest.raises(gw.SingularError):
                    solve((lower, upper), ab, b, axis, periodic=periodic, pivoting=flag)


def test_a_lone_singular_system_without_a_zero_row(every):
    ab = [[0, 1], [1, 1], [1, 0]]
    for matrix in ab, every.put(ab):
        for solve in gw.solve_banded, planned(gw.solve_banded), kept:
            with pytest.raises(gw.SingularError):
                solve((1, 1), matrix, every.put([1.0, 1.0]), 0)


@pytest.mark.parametrize("count", [1, 7, 70000])
@pytest.mark.parametrize("stray", [-1, 125, 2**32])
def test_an_index_out_of_range(mutable, count, stray):
    at = mutable.put([62] * (count - 1) + [stray])
    line, phi = mutable.put(np.ones(125)), mutable.put(np.ones((5, 5, 5)))
    calls = [
        lambda wrap: wrap(gw.gather)(at, line),
        lambda wrap: wrap(gw.gather)(at, mutable.put(np.ones((125, 2, 3)))),
        lambda wrap: wrap(gw.fill)(line, 2, at),
        lambda wrap: wrap(gw.fill)(phi, 2, at),
        lambda wrap: wrap(gw.lattice_gradient)(phi, sites=at),
        lambda wrap: wrap(gw.lattice_laplacian)(phi, sites=at),
        lambda _: gw.LatticeGradientPlan(at)(phi),
        lambda _: gw.LatticeLaplacianPlan(at)(phi),
    ]
    for call, wrap in itertools.product(calls, [lambda function: function, planned]):
        with pytest.raises(ValueError, match=f"is {stray}"):
            call(wrap)


@pytest.mark.parametrize("shape", [(2,), (70000,), (300, 5), (4, 5, 6), (2, 3, 4, 5)])
def test_a_sum_or_a_label_that_does_not_fit(mutable, shape):
    ones, huge = mutable.put(np.ones(shape, "i4")), mutable.put(np.full(shape, 2**62))
    for call in gw.sum_by_label, planned(gw.sum_by_label):
        with pytest.raises(OverflowError, match="int64"):
            call(ones, huge)
    distinct = mutable.put(np.arange(1, np.prod(shape) + 1).reshape(shape))
    for labels, words in (ones, "int64"), (distinct, "most_labels"):
        plan = gw.SumByLabelPlan(1)
        plan(labels, huge)
        plan(ones, ones)
        with pytest.raises(OverflowError, match=words):
            plan.check()


def as_booleans(library, stored):
    """Those very bytes as the library's booleans."""
    array = library.put(stored)
    return array.view(library.module.bool if library.name == "torch" else bool)


@pytest.mark.parametrize("shape", [(1, 3, 3), (6, 50, 70)])
def test_any_byte_but_zero_is_true(mutable, rng, shape):
    stored = rng.choice(np.array([0, 0, 1, 2, 128, 255], "u1"), shape)
    mask, plain, values = as_booleans(mutable, stored), stored != 0, rng.normal(size=shape)

    def sum_under(labels, field):
        return gw.sum_by_label(labels, field if labels is plain else mutable.put(field))

    calls = [
        lambda a: gw.count(a, True),
        lambda a: gw.count(a, False, axis=1),
        gw.cumsum,
        lambda a: gw.cumsum(a, 1, dtype="f4"),
        gw.sort,
        gw.argsort,
        lambda a: gw.extremes(a, 2),
        gw.median,
        lambda a: gw.quantile(a, [0.2, 0.9], axis=2),
        lambda a: gw.select(a, plain.size - 1),
        lambda a: gw.topk(a, 2),
        lambda a: gw.sort_by_key(a.reshape(-1)),
        lambda a: gw.sum_by_label(a, a, background=None),
        lambda a: sum_under(a, values),
        lambda a: gw.correlate(a, [[[1, 2, 4]]]),
        lambda a: gw.laplacian(a, periodic=True),
        lambda a: gw.lattice_gradient(a, mode="wrap"),
        gw.lattice_sites,
    ]
    for call in calls:
        found, truth = call(mask), call(plain)
        for ours, theirs in zip(
            *[r if isinstance(r, tuple) else (r,) for r in (found, truth)], strict=True
        ):
            ours, theirs = np.asarray(mutable.get(ours)), np.asarray(theirs)
            if theirs.dtype == bool:
                assert_array_equal(ours.view("u1"), theirs.view("u1"))
            else:
                np.testing.assert_allclose(ours, theirs, atol=1e-12)
    assert int(gw.count(mask, True)) == np.count_nonzero(stored)
    assert_array_equal(mutable.get(gw.cumsum(mask)), np.cumsum(plain))
