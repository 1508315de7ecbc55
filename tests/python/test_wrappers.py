"""Arrays that mean more than their memory, which is all that a kernel sees."""

import gridwright as gw
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

SQUARES = np.arange(5.0) ** 2
times = gw.stencil(lambda u, k: u * k)

# Each takes the suspect array in another role, beside a plain one of the same library.
ROLES = {
    "input": lambda x, plain: gw.laplacian(x),
    "output": lambda x, plain: gw.laplacian(plain, output=x),
    "weights": lambda x, plain: gw.correlate(plain, x),
    "weights in a list": lambda x, plain: gw.correlate(plain, [1.0, x[1], 1.0]),
    "rows in a list": lambda x, plain: gw.max([[x], [plain]]),
    "coordinates": lambda x, plain: gw.derivative(plain, 0, spacing=x),
    "spacing": lambda x, plain: gw.laplacian(plain, spacing=x[1]),
    "cval": lambda x, plain: gw.laplacian(plain, mode="constant", cval=x[1]),
    "speed": lambda x, plain: gw.weno_advection(plain, [x[1]]),
    "parameter": lambda x, plain: times(plain, x[1]),
    "matrix": lambda x, plain: gw.BandedFactor((0, 0), x[None, 1:]).solve(plain[1:]),
    "value": lambda x, plain: gw.count(plain, x[1]),
    "field": lambda x, plain: gw.sum_by_label([1] * 5, x)[2],
    "where": lambda x, plain: gw.where(True, x, plain),
    "start": lambda x, plain: gw.CahnHilliard(x[None] * plain[:, None]).concentration(),
}
role = pytest.fixture(params=ROLES)(lambda request: ROLES[request.param])


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_a_masked_value_is_refused(role):
    role(SQUARES.copy(), SQUARES)  # What is kept from this call must not let the next one pass.
    with pytest.raises(TypeError, match="masked"):
        role(np.ma.masked_equal(SQUARES, 1), SQUARES)


def test_a_mask_is_found_wherever_it_hides():
    class Variable:
        def __init__(self, hidden):
            self.hidden = hidden

        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_equal(SQUARES, self.hidden)

    for call in lambda: gw.max(Variable(16)), lambda: gw.topk(SQUARES, np.ma.array(1, mask=True)):
        with pytest.raises(TypeError, match="masked"):
            call()
    assert gw.max(Variable(-1)) == gw.max([np.ma.array(SQUARES)]) == 16


def test_a_gradient_is_refused_with_a_warning_about_detach(torch, role):
    plain, forward = torch.tensor(SQUARES), torch.autograd.forward_ad
    role(plain.clone(), plain)
    with pytest.raises(ValueError, match=r"requires gradients.*detach\(\).*drops the gradient"):
        role(plain.clone().requires_grad_(), plain)
    with forward.dual_level():
        role(plain.clone(), plain)
        with pytest.raises(ValueError, match=r"forward-mode gradient.*drops the gradient"):
            role(forward.make_dual(plain.clone(), plain.clone()), plain)


@pytest.mark.parametrize("name", ["vmap", "jvp", "jacfwd", "grad", "functionalize"])
def test_torchs_transforms_are_refused(torch, role, name):
    plain, transform = torch.tensor(SQUARES), getattr(torch.func, name)

    def function(x):
        return role(x, plain)

    with pytest.raises((TypeError, ValueError), match=r"torch\.func transform|requires gradients"):
        if name == "jvp":
            transform(function, (plain.clone(),), (plain.clone(),))
        else:
            transform(function)(plain.repeat(2, 1) if name == "vmap" else plain.clone())


@pytest.mark.filterwarnings("ignore::Warning")
@pytest.mark.parametrize("name", ["real", "fake", "symbolic", "pre_dispatch", "trace", "export"])
def test_torchs_tracers_are_refused(torch, role, name):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Module(torch.nn.Module):
        def forward(self, x, plain):
            return role(x, plain)

    arguments = torch.tensor(SQUARES), torch.tensor(SQUARES)
    with pytest.raises(TypeError, match=r"cannot follow this call|expected a plain tensor"):
        if name == "trace":
            torch.jit.trace(Module(), arguments)
        elif name == "export":
            torch.export.export(Module(), arguments, strict=False)
        elif name == "pre_dispatch":
            make_fx(Module(), pre_dispatch=True)(*arguments)
        else:
            make_fx(Module(), tracing_mode=name)(*arguments)


def test_a_runs_field_is_not_traced(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    run = gw.CahnHilliard(torch.zeros(5, 5))
    with pytest.raises(TypeError, match="dispatch mode"):
        make_fx(lambda x: x + run.concentration())(torch.zeros(5, 5))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_that_are_more_than_their_memory(torch):
    plain = torch.tensor(SQUARES)
    for tensor, words in (
        (torch._subclasses.FakeTensorMode().from_tensor(plain), "is a FakeTensor"),
        (torch.masked.masked_tensor(plain, plain > 1), "is a MaskedTensor"),
        (torch.nested.nested_tensor([plain, plain[1:]]), "nested"),
    ):
        with pytest.raises(TypeError, match=words):
            gw.max(tensor)


def test_what_leaves_a_tensor_plain_is_accepted(torch):
    class Tagged(torch.Tensor):
        pass

    plain = torch.tensor(SQUARES)
    for tensor in plain.as_subclass(Tagged), torch.nn.Parameter(plain, requires_grad=False):
        assert_array_equal(gw.laplacian(tensor), [2] * 5)
    for context in torch.inference_mode(), torch.device("cpu"):
        with context:
            assert_array_equal(gw.laplacian(plain, output=torch.empty_like(plain)), [2] * 5)
    assert_array_equal(torch.vmap(lambda k: k * gw.max(plain))(plain), 16 * SQUARES)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_torch_compile_makes_the_call_between_its_graphs(torch):
    compiled = torch.compile(lambda x: gw.laplacian(2 * x) + 1, backend="aot_eager")
    for scale in 1, 3:
        assert_array_equal(compiled(torch.tensor(scale * SQUARES)), [4 * scale + 1] * 5)


def test_a_negated_view_as_an_output(torch):
    output = torch.zeros(5, dtype=torch.complex128).conj().imag
    gw.laplacian(torch.tensor(SQUARES), output=output)
    assert output.tolist() == [2] * 5


@pytest.mark.parametrize(
    "write",
    [
        lambda a: gw.fill(a, 1),
        lambda a: gw.fill(a, 1, [0]),
        gw.fill_sequence,
        lambda a: gw.sort(a, out=a),
        lambda a: gw.cumsum(a, out=a),
        lambda a: gw.sum_by_label(a, clear_labels=True),
        lambda a: gw.SumByLabelPlan(4, clear_labels=True)(a),
    ],
)
def test_autograd_sees_every_write(torch, write):
    saved = torch.tensor([2, 1])
    loss = (saved * torch.ones(2, requires_grad=True)).sum()
    write(saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize("name", ["jit", "jacfwd", "vmap"])
def test_jaxs_transforms_are_refused(role, name):
    jax = pytest.importorskip("jax")
    plain = jax.numpy.asarray(SQUARES, "float32", device=jax.devices("cpu")[0])
    with pytest.raises(TypeError, match="is being traced"):
        getattr(jax, name)(lambda x: role(x, plain))(plain[None] if name == "vmap" else plain)


def test_a_concrete_jax_array_that_jit_would_copy_is_refused():
    jax = pytest.importorskip("jax")
    integers = jax.numpy.asarray(SQUARES, "int32")
    with pytest.raises(TypeError, match="traced by jit"):
        jax.jit(lambda k: k * gw.weno_advection(integers, [1] * integers.ndim))(3)
