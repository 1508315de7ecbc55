"""Calls follow the work that is queued before them, and come before what follows."""

import gc

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_array_equal

SHAPE = (2048, 2048)
double = gw.stencil(lambda u: u[0, 1] * 2)
factor = gw.BandedFactor((0, 0), np.full((1, SHAPE[0]), 0.5))
CALLS = {
    "correlate": lambda a: gw.correlate(a, [[1, 0, 1]]),
    "stencil": double,
    "factor": factor.solve,
}


def side_stream(library):
    cuda = library.module.cuda
    return cuda.Stream(non_blocking=True) if library.name == "cupy" else cuda.stream(cuda.Stream())


def slow_count(a):
    """Adds 1, behind products that keep the stream busy long after this returns."""
    square = a * 0
    for _ in range(20):
        square = square @ square
    return a + square + 1


@pytest.mark.parametrize("name", CALLS)
def test_work_on_a_side_stream(with_streams, name):
    with side_stream(with_streams):
        a = with_streams.put(np.zeros(SHAPE))
        for count in range(1, 4):
            a = slow_count(a)
            found = CALLS[name](a) + 1
            assert_array_equal(with_streams.get(found), 2 * count + 1)


@pytest.mark.parametrize("name", CALLS)
def test_work_that_is_still_queued(on_gpu, name):
    a = on_gpu.put(np.zeros(SHAPE, np.float32))
    for count in range(1, 4):
        a = slow_count(a)
        assert_array_equal(on_gpu.get(CALLS[name](a)), 2 * count)


def test_a_plan_may_outlast_the_users_hold_on_its_stream(with_streams):
    for _ in range(3):
        with side_stream(with_streams):
            ab = with_streams.put(np.full((1, 64, 64), 0.5))
            assert_array_equal(with_streams.get(gw.solve_banded((0, 0), ab, ab[0])), 1)
        gc.collect()
    gw.release_memory()


def test_plans_and_stencils_go_into_a_graph(with_streams):
    if with_streams.name != "cupy":
        pytest.skip("one library's capture is enough")
    smooth = gw.Plan(gw.correlate, weights=[[1, 0, 1]])
    with side_stream(with_streams) as stream:
        a, b = with_streams.put(np.ones(SHAPE)), with_streams.put(np.ones(SHAPE))

        def step():
            smooth(a, output=b)
            factor.solve(b, output=b)
            double(b, output=a)

        step()
        stream.begin_capture()
        step()
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert_array_equal(a.get(), 8**3)


def test_two_libraries_on_one_gpu_are_refused(with_streams):
    a = with_streams.put(np.ones(8))
    other = pytest.importorskip("jax").numpy.ones(8)
    with pytest.raises(TypeError, match="one library"):
        gw.weno_advection(a, [other])
