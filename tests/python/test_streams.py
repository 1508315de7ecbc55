"""Calls follow the work that is queued before them, and come before what follows."""

import gc
from concurrent.futures import ThreadPoolExecutor

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_array_equal

SHAPE = (2048, 2048)
double = gw.stencil(lambda u: u[0, 1] * 2)
factor = gw.BandedFactor((0, 0), np.full((1, SHAPE[0]), 0.5))


def by_label(a):
    _, counts, sums = gw.sum_by_label(a > 0, a)
    return 2 * sums[0] / counts


def slope(a):
    """Across a step from -2 a to 2 a."""
    phi = a[:3, :9].reshape(3, 3, 3) * 2
    phi[0] *= -1
    return gw.lattice_gradient(phi, [13], "central")[0].round()


def stepped(run):
    run.step()
    return run.concentration()


# Each gives twice the value that fills its argument.
CALLS = {
    "correlate": lambda a: gw.correlate(a, [[1, 0, 1]]),
    "stencil": double,
    "factor": factor.solve,
}
MORE_CALLS = {
    "select": lambda a: 2 * gw.select(a, [0, a.shape[0] - 1], 0),
    "topk": lambda a: 2 * gw.topk(a, 5)[0],
    "sort": lambda a: 2 * gw.sort(a),
    "sum_by_label": by_label,
    "lattice_gradient": slope,
    "CahnHilliard": lambda a: (2 * stepped(gw.CahnHilliard(a, barrier=0.01, step=1e-3))).round(),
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


@pytest.mark.parametrize("name", CALLS | MORE_CALLS)
def test_work_on_a_side_stream(with_streams, name):
    with side_stream(with_streams):
        a = with_streams.put(np.zeros(SHAPE))
        for count in range(1, 4):
            a = slow_count(a)
            found = (CALLS | MORE_CALLS)[name](a) + 1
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


def per_thread_stream(library):
    cuda = library.module.cuda
    return cuda.Stream.ptds if library.name == "cupy" else cuda.stream(cuda.ExternalStream(2))


def test_threads_on_their_default_streams_share_a_plan(with_streams):
    sort = gw.Plan(gw.sort, axis=None)
    values = np.random.default_rng(0).permutation(2**22)

    def work(shift):
        with per_thread_stream(with_streams):
            a = with_streams.put(values) + shift
            for found in [sort(a) for _ in range(5)]:
                assert_array_equal(with_streams.get(found), np.arange(values.size) + shift)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


def test_a_run_passes_between_threads_on_their_default_streams(with_streams, rng):
    def finish(run):
        with per_thread_stream(with_streams):
            return with_streams.get(stepped(run))

    start = with_streams.put(rng.uniform(-0.1, 0.1, SHAPE))
    wanted = with_streams.get(stepped(gw.CahnHilliard(start, step=1e-3)))
    with per_thread_stream(with_streams), ThreadPoolExecutor(1) as pool:
        run = gw.CahnHilliard(start * slow_count(start * 0), step=1e-3)
        assert_array_equal(pool.submit(finish, run).result(), wanted)


def test_a_velocity_without_axes_goes_into_a_graph(with_streams):
    if with_streams.name != "cupy":
        pytest.skip("one library's capture is enough")
    advect = gw.Plan(gw.weno_advection)
    with side_stream(with_streams) as stream:
        ramp, speed, output = map(with_streams.put, (np.arange(9.0), 2.0, np.zeros(9)))
        advect(ramp, [speed], output=output)
        stream.begin_capture()
        advect(ramp, [speed], output=output)
        graph = stream.end_capture()
        speed += 1
        graph.launch()
        assert output.get()[4] == pytest.approx(3)
