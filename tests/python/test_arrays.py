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
        (np.zeros((5, 6), bool), TypeError, "dtype bool"),
        (complex, TypeError, "complex128"),
        ([0.0], TypeError, "a list"),
        (VALUES[::-1], ValueError, "overlaps"),
    ],
)
def test_bad_outputs(output, error, words):
    with pytest.raises(error, match=words):
        gw.correlate(VALUES, WEIGHTS, output)


@pytest.mark.parametrize("dtype", ["f2", "c16"])
def test_unsupported_dtypes(every, dtype):
    with pytest.raises(TypeError, match=r"has dtype \S*(float16|complex128)"):
        gw.lattice_gradient(every.put(np.zeros((3, 3, 3), dtype)))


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
    with torch.no_grad():
        assert not gw.laplacian(a.clone().requires_grad_()).requires_grad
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
    with pytest.raises(TypeError, match="output is given, but a call that is traced"):
        jax.jit(lambda a: gw.laplacian(a, output=a + 1))(a)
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
        with pytest.raises(ValueError, match=r"is on .*, expected .*, where the call runs"):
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


def test_a_wider_output_widens_the_arithmetic(mutable):
    put, line = mutable.put, np.float32([1e8, 1, -1e8])
    assert mutable.get(gw.correlate(put(line), [1, 1, 1], put(np.zeros(3))))[1] == 1

    a = np.random.default_rng(0).normal(size=(7, 7, 7)).astype("f4")
    ab = np.full((1, 7), 3, "f4")
    for shape, call in (
        (a.shape, lambda a, out: gw.correlate(a, np.ones((3, 3, 3)), out, "interior")),
        (a.shape, lambda a, out: gw.derivative(a, 0, mode="interior", output=out)),
        (a.shape, lambda a, out: gw.laplacian(a, mode="interior", output=out)),
        (a.shape, lambda a, out: gw.weno_advection(a, [a, 1, a], mode="interior", output=out)),
        (a.shape, lambda a, out: gw.solve_banded((0, 0), ab, a, output=out)),
        ((3, *a.shape), lambda a, out: gw.lattice_gradient(a, [171], output=out)),
    ):
        found, wanted = (call(put(x), put(np.full(shape, 0.1))) for x in (a, a.astype("f8")))
        assert_array_equal(mutable.get(found), mutable.get(wanted))


def test_a_wider_output_keeps_its_edges(mutable):
    output = mutable.put(np.full(5, 0.1))
    gw.correlate(mutable.put(np.ones(5, "f4")), [1, 1, 1], output, mode="interior")
    assert_array_equal(mutable.get(output), [0.1, 3, 3, 3, 0.1])


def test_a_list_in_first_place_joins_the_arrays(every):
    a = every.put([10.0, 20.0])
    for found, wanted in (
        (gw.compact([True, False], a), [[10]]),
        (gw.compact([], a[:0]), [[]]),
        (gw.sort_by_key([2, 1], a), [[1, 2], [20, 10]]),
        (gw.sum_by_label([3, 3], a), [[3], [2], [[30]]]),
        (gw.gather(every.put([1]), [5, 6]), [[6]]),
        ([gw.solve_banded((0, 0), a[None], [20, 20])], [[2, 1]]),
    ):
        assert [every.get(each).tolist() for each in found] == wanted
    assert_array_equal(gw.correlate([1, 2], a[:1]), [10, 20])
    with pytest.raises(TypeError, match="keys has dtype <U1"):
        gw.sort_by_key(["b", "a"], a)


def test_torchs_dtypes_and_sizes():
    torch = pytest.importorskip("torch")
    a = torch.tensor(VALUES)
    assert gw.correlate(a, WEIGHTS, torch.float32).dtype == torch.float32
    assert gw.cumsum(a, dtype=torch.int32).dtype == torch.int32
    assert gw.max(a.shape) == 6
    assert gw.max(a, torch.Size([0, 1])) == VALUES.max()
    assert gw.laplacian(a, output=torch.float32).dtype == torch.float32


def test_a_librarys_other_objects_are_no_arrays(every):
    with pytest.raises(TypeError, match=r"a has dtype (object|<U3)"):
        gw.laplacian(every.put(VALUES).device)


def test_options_that_are_only_equal_are_told_apart():
    a = np.ones((2, 3))
    for call in lambda k: gw.topk(a, k), lambda k: gw.max(a, (0, k)), lambda k: gw.max(a, [k]):
        call(1)
        with pytest.raises(TypeError, match=r"is 1\.0, expected an integer"):
            call(1.0)
    frozen = gw._runtime.dispatch._cache_key
    for one, other in [
        (True, 1),
        (0.0, -0.0),
        (np.float32(0), np.float32(-0.0)),
        (2**70, 2**70 + 1),
        ("\ud800", "\ud801"),
        (((1, 2), 3), (1, (2, 3))),
        (np.zeros((2, 3)), np.zeros((3, 2))),
        (np.zeros(2), np.zeros(2, int)),
        (np.eye(2, k=1), np.eye(2, k=1).T),
    ]:
        for wrap in lambda x: (x,), lambda x: ([x], a):
            assert frozen(wrap(one)) == frozen(wrap(one)) != frozen(wrap(other))


def test_an_option_that_holds_itself_is_refused():
    weights = []
    weights += [weights, weights]
    with pytest.raises(ValueError, match="nested over 64 deep"):
        gw.correlate(VALUES, weights)


@pytest.mark.parametrize("number", [1j, np.complex64(1j), np.array(1j)])
def test_a_complex_option_is_refused(number):
    with pytest.raises(TypeError, match="cval"):
        gw.correlate(VALUES, WEIGHTS, mode="constant", cval=number)


def test_an_output_that_must_be_converted_is_written_and_returned():
    class Subclass(np.ndarray):
        pass

    records = np.zeros(6, [("flag", "u1"), ("value", "f8")])
    for output in np.zeros(6, ">f8"), records["value"], np.zeros(6).view(Subclass):
        for _ in range(2):  # The second call is cached.
            output[...] = 0
            assert gw.laplacian(np.arange(6.0) ** 2, output=output) is output
            np.testing.assert_allclose(output, 2)
