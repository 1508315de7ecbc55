"""How arrays go in and come out."""

import multiprocessing
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

VALUES = np.arange(30.0).reshape(5, 6) ** 2 % 17
WEIGHTS = np.arange(9.0).reshape(3, 3)
WANTED = ndimage.correlate(VALUES, WEIGHTS)


def unaligned(a):
    records = np.zeros(a.shape, [("pad", "u1"), ("value", a.dtype)])
    records["value"] = a
    return records["value"]


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        unaligned,
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(">i2"),
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: np.repeat(a, 2, 1)[:, ::2],
    ],
)
def test_any_form_of_array_gives_the_same(form):
    found = gw.correlate(form(VALUES), form(WEIGHTS))
    assert type(found) is np.ndarray
    assert_array_equal(found, WANTED, strict=True)


@pytest.mark.parametrize(("dtype", "gives"), [("f4", "f4"), ("f8", "f8"), ("i4", "f8")])
def test_the_result_is_of_the_callers_kind(every, dtype, gives):
    found = gw.correlate(every.put(VALUES.astype(dtype)), every.put(WEIGHTS))
    assert_array_equal(every.get(found), WANTED.astype(gives), strict=True)


def test_strided_views(every):
    assert_array_equal(every.get(gw.correlate(every.put(VALUES.T).T, WEIGHTS)), WANTED)
    if every.name != "torch":
        backwards = every.put(VALUES[::-1, ::-1].astype("f4"))[::-1, ::-1]
        assert_array_equal(every.get(gw.correlate(backwards, WEIGHTS)), WANTED)


def test_more_than_three_axes(every):
    a = np.stack([VALUES, -VALUES]).reshape(2, 5, 2, 3)
    assert_array_equal(
        every.get(gw.derivative(every.put(a), 1)), np.gradient(a, axis=1, edge_order=2)
    )
    halves = gw.solve_banded((0, 0), every.put(np.full((1, *a.shape), 2)), every.put(a), 2)
    assert_array_equal(every.get(halves), a / 2)


def test_results_do_not_share_memory(every):
    first = gw.correlate(every.put(VALUES), WEIGHTS)
    gw.correlate(every.put(-VALUES), WEIGHTS)
    assert_array_equal(every.get(first), WANTED)


def test_an_empty_array(every):
    assert every.get(gw.correlate(every.put(VALUES[:0]), WEIGHTS)).shape == (0, 6)


def test_nothing_is_copied():
    a, output = np.ones((1000, 1000)), np.empty((1000, 1000))
    a.flags.writeable = False
    tracemalloc.start()
    gw.correlate(a[::-1].T, WEIGHTS, output)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 100


def test_outputs(mutable):
    a = mutable.put(VALUES)
    wide = mutable.put(np.zeros((5, 12), "f4"))
    for output in mutable.put(VALUES), wide[:, ::2], a:
        assert gw.correlate(a, WEIGHTS, output) is output
        assert_array_equal(mutable.get(output), WANTED)
    assert mutable.get(gw.correlate(a, WEIGHTS, np.float32)).dtype == np.float32


def test_a_big_endian_output():
    output = np.zeros(VALUES.shape, ">f8")
    assert_array_equal(gw.correlate(VALUES, WEIGHTS, output), WANTED)


@pytest.mark.parametrize(
    ("output", "error", "words"),
    [
        (np.broadcast_to(0.0, (5, 6)), ValueError, "read-only"),
        (np.zeros((6, 5)), ValueError, r"shape \(6, 5\), expected \(5, 6\)"),
        (np.zeros((5, 6), int), TypeError, "dtype int64"),
        (int, TypeError, "int64"),
        ([0.0], TypeError, "a list"),
        (VALUES[::-1], ValueError, "overlaps"),
    ],
)
def test_bad_outputs(output, error, words):
    with pytest.raises(error, match=words):
        gw.correlate(VALUES, WEIGHTS, output)


@pytest.mark.parametrize("dtype", ["f2", "c16"])
def test_unsupported_dtypes(every, dtype):
    with pytest.raises(TypeError, match=r"input has dtype \S*(float16|complex128)"):
        gw.correlate(every.put(VALUES.astype(dtype)), WEIGHTS)


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (np.ma.masked_less(VALUES, 3), TypeError, "masked"),
        (None, TypeError, "dtype object"),
        (["a"], TypeError, "dtype <U1"),
        ([[1], [1, 2]], ValueError, "cannot be made an array"),
    ],
)
def test_what_is_no_array(value, error, words):
    with pytest.raises(error, match=words):
        gw.laplacian(value)


def test_torchs_special_tensors():
    torch = pytest.importorskip("torch")
    a = torch.tensor(VALUES)
    with pytest.raises(ValueError, match="requires gradients"):
        gw.laplacian(a.clone().requires_grad_())
    with pytest.raises(TypeError, match="dense"):
        gw.laplacian(a.to_sparse())
    with pytest.raises(ValueError, match="meta"):
        gw.laplacian(a.to("meta"))
    assert_array_equal(gw.correlate(torch.complex(a, -a).conj().imag, WEIGHTS), WANTED)
    loss = (a * torch.ones(1, requires_grad=True)).sum()
    gw.correlate(VALUES, WEIGHTS, a)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_jaxs_tracers_and_outputs():
    jax = pytest.importorskip("jax")
    a = jax.numpy.asarray(VALUES)
    with pytest.raises(TypeError, match="traced"):
        jax.jit(gw.laplacian)(a)
    with pytest.raises(ValueError, match="read-only JAX"):
        gw.laplacian(a, output=a + 1)


def test_two_devices_are_refused(on_gpu):
    there = on_gpu.put(VALUES)
    for call in (
        lambda: gw.weno_advection(there, (VALUES, VALUES)),
        lambda: gw.weno_advection(VALUES, (there, there)),
        lambda: gw.correlate(there, WEIGHTS, np.empty_like(VALUES)),
        lambda: gw.correlate(VALUES, there),
        lambda: gw.solve_banded((2, 2), there, VALUES[0]),
    ):
        with pytest.raises(ValueError, match=r"is on .*, but the call runs on"):
            call()


def test_threads_with_their_own_calls_and_a_shared_factor(every):
    factor = gw.BandedFactor((0, 0), np.full((1, 5), 0.5))

    def work(scale):
        for _ in range(20):
            found = factor.solve(gw.correlate(every.put(VALUES * scale), WEIGHTS + scale))
            wanted = 2 * ndimage.correlate(VALUES * scale, WEIGHTS + scale)
            assert_array_equal(every.get(found), wanted)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(12)))


def test_the_gil_is_released():
    """With switching all but off, this thread can only run while the other is inside the kernel."""
    a, inside, stop = np.ones((500, 500)), [], threading.Event()
    output = np.empty_like(a)

    def work():
        for _ in range(2000):
            if not stop.is_set():
                gw.correlate(a, WEIGHTS, output)
                inside.append(True)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=work)
    thread.start()
    calls = len(inside)
    stop.set()
    thread.join()
    sys.setswitchinterval(interval)
    assert calls < 2000


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_threads():
    a = np.ones((600, 600))
    wanted = gw.laplacian(a, mode="constant")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(
            pool.apply_async(gw.laplacian, (a,), {"mode": "constant"}).get(30), wanted
        )
