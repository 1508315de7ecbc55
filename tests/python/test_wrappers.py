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
# Here the values are read at once, or written, so nothing can be traced through them.
CONSTANT = ["output", "weights in a list", "rows in a list", "coordinates", "spacing", "cval"]
CONSTANT += ["where", "start"]
constant_role = pytest.fixture(params=CONSTANT)(lambda request: ROLES[request.param])
REFUSAL = r"traced or (needs|carries) a gradient"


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


def test_a_gradient_is_never_dropped(torch, constant_role):
    plain, forward = torch.tensor(SQUARES), torch.autograd.forward_ad
    constant_role(plain.clone(), plain)
    with pytest.raises(TypeError, match=REFUSAL):
        constant_role(plain.clone().requires_grad_(), plain)
    with forward.dual_level():
        constant_role(plain.clone(), plain)
        with pytest.raises(TypeError, match=REFUSAL):
            constant_role(forward.make_dual(plain.clone(), plain.clone()), plain)


@pytest.mark.parametrize("name", ["vmap", "jvp", "jacfwd", "grad", "functionalize"])
def test_torchs_transforms_need_constants(torch, constant_role, name):
    plain, transform = torch.tensor(SQUARES), getattr(torch.func, name)

    def function(x):
        return constant_role(x, plain)

    with pytest.raises(TypeError, match=REFUSAL):
        if name == "jvp":
            transform(function, (plain.clone(),), (plain.clone(),))
        else:
            transform(function)(plain.repeat(2, 1) if name == "vmap" else plain.clone())


@pytest.mark.filterwarnings("ignore::Warning")
@pytest.mark.parametrize(
    "name", ["real", "fake", "symbolic", "pre_dispatch", "export", "functional"]
)
@pytest.mark.parametrize("which", ROLES)
def test_torchs_tracers_record_the_call_or_refuse_it(torch, which, name):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Module(torch.nn.Module):
        def forward(self, x, plain):
            return ROLES[which](x, plain)

    def record():
        arguments = torch.tensor(SQUARES), torch.tensor(SQUARES)
        if name == "export":
            return torch.export.export(Module(), arguments, strict=False).module()
        if name == "pre_dispatch":
            return make_fx(Module(), pre_dispatch=True)(*arguments)
        if name == "functional":
            return make_fx(torch.func.functionalize(Module()))(*arguments)
        return make_fx(Module(), tracing_mode=name)(*arguments)

    if which in CONSTANT:
        with pytest.raises(TypeError, match=REFUSAL):
            record()
    else:
        others = torch.tensor(SQUARES + 2), torch.tensor(SQUARES[::-1] + 2)
        assert_array_equal(record()(*others), Module()(*others))


def test_a_runs_field_is_not_traced(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    run = gw.CahnHilliard(torch.zeros(5, 5))
    with pytest.raises(TypeError, match=REFUSAL):
        make_fx(lambda x: x + run.concentration())(torch.zeros(5, 5))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_that_are_more_than_their_memory(torch):
    plain = torch.tensor(SQUARES)
    for tensor, words in (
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
def test_jaxs_transforms_need_constants(constant_role, name):
    jax = pytest.importorskip("jax")
    plain = jax.numpy.asarray(SQUARES, "float32", device=jax.devices("cpu")[0])
    with pytest.raises(TypeError, match=REFUSAL):
        getattr(jax, name)(lambda x: constant_role(x, plain))(
            plain[None] if name == "vmap" else plain
        )


def test_what_has_no_derivative_says_so(torch):
    phi = torch.tensor(SQUARES).requires_grad_()
    for found in gw.weno_advection(phi, [1]), gw.select_approximate(phi, 2):
        with pytest.raises(NotImplementedError, match="has no derivative"):
            found.sum().backward()
