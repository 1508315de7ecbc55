"""The calls as operations of PyTorch."""

import io

import gridwright as gw
import numpy as np
import pytest
from differentiable import CASES, as_tuple, react, values_for
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def leaves(library, name):
    return [library.put(each).requires_grad_() for each in values_for(name)]


def loss_of(function):
    return lambda *arrays: sum(each.sin().sum() for each in as_tuple(function(*arrays)))


def assert_close(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(on_torch, name):
    function, arrays = CASES[name][0], leaves(on_torch, name)
    wanted = as_tuple(function(*values_for(name)))
    for found, plain in zip(as_tuple(function(*arrays)), wanted, strict=True):
        assert_allclose(on_torch.get(found.detach()), plain, rtol=1e-12, atol=1e-13)
    # A GPU adds the cotangents of repeated picks in any order.
    loose = {"nondet_tol": 1e-12, "fast_mode": on_torch.device == "gpu"}
    assert torch.autograd.gradcheck(function, arrays, check_forward_ad=True, **loose)
    assert torch.autograd.gradgradcheck(function, arrays, check_fwd_over_rev=True, **loose)


@pytest.mark.parametrize("name", CASES)
def test_the_transforms_of_torch_func(on_torch, name):
    func, batch = torch.func, list(map(on_torch.put, values_for(name, (2,))))
    every, loss = tuple(range(len(batch))), loss_of(CASES[name][0])
    members = [[each[i] for each in batch] for i in range(2)]
    gradients, values = func.vmap(func.grad_and_value(loss, every))(*batch)
    for i, member in enumerate(members):
        own = [each.clone().requires_grad_() for each in member]
        assert_close(values[i], loss(*own))
        assert_close([each[i] for each in gradients], torch.autograd.grad(loss(*own), own))
    hessian = func.hessian(loss)(*members[0])
    assert_close(func.jacfwd(func.jacfwd(loss))(*members[0]), hessian)
    assert_close(func.jacrev(func.jacrev(loss))(*members[0]), hessian)


@pytest.mark.parametrize("name", CASES)
def test_one_compiled_graph(on_torch, name):
    torch.compiler.reset()
    loss, arrays = loss_of(CASES[name][0]), leaves(on_torch, name)
    found, wanted = torch.compile(loss, fullgraph=True, backend="aot_eager")(*arrays), loss(*arrays)
    assert_close(found, wanted)
    assert_close(torch.autograd.grad(found, arrays), torch.autograd.grad(wanted, arrays))


@pytest.mark.parametrize("name", CASES)
def test_opcheck(on_torch, name):
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = {}

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if operation.namespace == "gridwright":
                calls.setdefault(operation, args)
            return operation(*args, **kwargs or {})

    with Recorder():
        CASES[name][0](*map(on_torch.put, values_for(name)))
    assert calls
    for operation, (arrays, *rest) in calls.items():
        first = arrays[0].clone().requires_grad_(arrays[0].is_floating_point())
        torch.library.opcheck(operation, ([first, *arrays[1:]], *rest))


def test_the_default_compiler_with_changing_shapes_and_numbers(on_torch):
    torch.compiler.reset()
    weights = np.array([[1.0, -2, 1]])

    def model(u, rate):
        smooth = gw.correlate(react(u, rate), weights, np.float64, mode="wrap")
        return gw.median(gw.sort(gw.laplacian(smooth), 0), 1).square().sum()

    compiled = torch.compile(model, fullgraph=True)
    for rows in range(4, 16):
        u = on_torch.put(np.random.default_rng(rows).normal(size=(rows, 7))).requires_grad_()
        rate = 0.5 if rows < 6 else 0.25
        assert_close(*[torch.autograd.grad(each(u, rate), u) for each in (compiled, model)])


def test_a_call_that_writes_or_reads_values_splits_the_graph(on_torch):
    torch.compiler.reset()
    at = np.arange(5.0) * 2

    def model(u, output):
        gw.laplacian(2 * u, output=output)
        return gw.derivative(u, 0, 2, spacing=at) + gw.compact(u >= 0, output)[0]

    u = on_torch.put(np.arange(5.0) ** 2)
    assert torch.compile(model, backend="aot_eager")(u, u * 0).tolist() == [4.5] * 5


def test_an_exported_program_can_be_saved(on_torch):
    class Model(torch.nn.Module):
        def forward(self, u, rate):
            return gw.quantile(react(u, rate), 0.3, 0)

    arrays, file = tuple(map(on_torch.put, values_for("stencil"))), io.BytesIO()
    torch.export.save(torch.export.export(Model(), arrays), file)
    file.seek(0)
    doubled = [2 * each for each in arrays]
    assert_close(torch.export.load(file).module()(*doubled), Model()(*doubled))


def test_gradients_on_a_side_stream(on_torch):
    if on_torch.device != "gpu":
        pytest.skip("the CPU has no streams")
    start = on_torch.put(np.random.default_rng(0).uniform(0, 1, (1024, 1024)))

    def gradient():
        square = start * 0
        for _ in range(20):  # These keep the stream busy long after the calls return.
            square = square @ square
        u = (start + square).requires_grad_()
        loss_of(lambda a: gw.sort(gw.laplacian(react.iterate(a, 0.5, steps=9)), 0))(u).backward()
        return u.grad.cpu()

    wanted = gradient()
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_close(gradient(), wanted)


@pytest.mark.parametrize("name", ["weights", "one matrix", "fractions", "stencil", "iterate"])
def test_small_arrays_may_stay_on_the_cpu(on_torch, name):
    loss, arrays = loss_of(CASES[name][0]), leaves(on_torch, name)
    small = 0 if name == "one matrix" else 1
    wanted = torch.autograd.grad(loss(*arrays), arrays[small])[0].cpu()
    arrays = [each.detach() for each in arrays]
    arrays[small] = arrays[small].cpu().requires_grad_()
    assert_close(torch.autograd.grad(loss(*arrays), arrays[small])[0], wanted)
    assert_close(torch.func.jacfwd(loss, small)(*arrays).cpu(), wanted)


def test_faults_are_raised_with_a_gradient_too(on_torch):
    ab = on_torch.put(np.zeros((1, 3, 2))).requires_grad_()
    with pytest.raises(gw.SingularError):
        gw.solve_banded((0, 0), ab, ab[0] + 1)


def test_a_saved_array_that_was_written_to_is_noticed(on_torch):
    (u,) = leaves(on_torch, "sort")
    copy = u * 1
    ordered = gw.sort(copy)
    with torch.no_grad():
        gw.fill(copy, 0)
    with pytest.raises(RuntimeError, match="inplace"):
        ordered.sum().backward()


def test_transforms_reach_into_exported_and_functionalized_programs(on_torch):
    class Model(torch.nn.Module):
        def forward(self, u):
            return gw.laplacian(u, periodic=True) + u

    x = on_torch.put([1.0, 4, 2, 8, 3])
    exported = torch.export.export(Model(), (x,)).module()
    for program in (exported, torch.func.functionalize(Model())):
        assert torch.func.jvp(program, (x,), (x * x,))[1].tolist() == [24, -11, 76, -51, 56]
        assert torch.func.grad(lambda u, f=program: f(u)[0])(x).tolist() == [-1, 1, 0, 0, 1]
        assert_close(torch.vmap(program)(x[None])[0], Model()(x))


def test_a_call_without_its_size_splits_the_graph(on_torch):
    labels, mass = on_torch.put([7, 2, 7]), on_torch.put([1.0, 2.0, 4.0])
    totals = torch.compile(lambda a, b: gw.sum_by_label(a, b + 1)[2], backend="eager")
    assert totals(labels, mass).tolist() == [[3], [7]]
    sites = torch.compile(lambda a: gw.lattice_sites(a[None, None] > 2), backend="eager")
    assert sites(labels).tolist() == [0, 2]


def test_labels_beyond_signed_integers_have_gradients(on_torch):
    labels = on_torch.put(np.array([1, 2**63 + 1, 2, 2**63], np.uint64))
    mass = on_torch.put(np.ones(4)).requires_grad_()
    (gw.sum_by_label(labels, mass)[2][:, 0] @ on_torch.put([1.0, 2, 3, 4])).backward()
    assert mass.grad.tolist() == [1, 4, 2, 3]


def test_torch_jit_is_refused(on_torch):
    with pytest.raises(TypeError, match=r"torch\.jit"):
        torch.jit.trace(gw.cumsum, on_torch.put([1.0, 2.0]))
