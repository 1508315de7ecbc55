"""Gridwright's calls as operations of PyTorch, in `torch.ops.gridwright`.

The package imports this when it meets a tensor that is traced or needs a gradient. Import it
yourself only to load a program that was exported elsewhere.
"""

import functools
import itertools
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor, FunctorchFunctionalizeAPI

from ._runtime import compiling
from ._runtime.arrays import COMPLEXES, FLOAT64, HALVES, INDEX, as_dtype
from ._runtime.backends import CPU, UNCOMMITTED, Array, Backend, DType, Shape, TorchBackend
from ._runtime.calls import Call, Launch
from ._runtime.dispatch import Primitive
from ._runtime.dtypes import name_of
from ._tracing import StepNumber
from ._tracing.planning import load_nvrtc
from ._transforms import OPERATIONS, Kernel, Namespace, Point, rule_of
from ._transforms.kernels import INEXACT, Changes, Spec

__all__: list[str] = []


class _Traced(Namespace, TorchBackend):
    module, index, real = torch, INDEX, FLOAT64

    def __init__(self, device: int, is_cached: bool) -> None:
        super().__init__(device)
        self.is_cached = is_cached  # A stand-in's extents may be symbols.

    def launch_context(self) -> Any:
        return (self.device, 0, False)

    def beside(self, first: Backend) -> Backend:
        return _traced(first.device, self.is_cached) if first.library == self.library else self

    def takes(self, other: Backend) -> bool:
        is_near = other.device == self.device and other.library in ("NumPy", "PyTorch")
        return other is not self and (is_near or other is UNCOMMITTED)

    def is_operand(self, backend: Backend) -> bool:
        return backend.library == "PyTorch"

    def upload(self, values: Array) -> Array:
        return values if isinstance(values, torch.Tensor) else super().upload(values)

    def moved_here(self, value: Array) -> Array:
        return value.to(self.target)

    def copy(self, array: Array, dtype: DType, keeps_order: bool = False) -> Array:
        return array.to(self.to_torch[dtype], copy=True)

    def strides_unless_c_order(self, array: Array) -> None:
        return None

    def bind(self, kernel: Kernel, arrays: Sequence[Array]) -> list[Array]:
        if _is_functionalizing():
            layer = FunctorchFunctionalizeAPI(retrieve_current_functorch_interpreter())
            inner = layer.unwrap_tensors(tuple(arrays))
            with layer.redispatch_to_next():
                found = self.bind(kernel, inner)
            return list(layer.wrap_tensors(tuple(found)))
        if any(map(_is_traced, arrays)):
            return list(_Function.apply(kernel, *arrays))
        return _call_operation(kernel, arrays)

    def dtype_of(self, array: Array) -> DType:
        return self.from_torch.get(array.dtype, array.dtype)

    def cast(self, array: Array, dtype: DType) -> Array:
        return array.to(self.to_torch[dtype])

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        return torch.zeros(shape, dtype=self.to_torch[dtype], device=self.target)

    def arange(self, count: int) -> Array:
        return torch.arange(count, device=self.target)

    def moveaxis(self, array: Array, source: int, target: int) -> Array:
        return array.movedim(source, target)  # Only this name has a rule for vmap.

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        return array.gather(axis, indices)

    def scatter(self, values: Array, indices: Array, axis: int, length: int) -> Array:
        shape = (*indices.shape[:axis], length, *indices.shape[axis + 1 :])
        return values.new_zeros(shape).scatter_add(axis, indices, values)

    def search(self, ordered: Array, values: Array) -> Array:
        return torch.searchsorted(ordered, values.contiguous())

    def comparable(self, labels: Array) -> Array:
        return labels.long()

    def pairing(self, cotangent: Array, change: Array) -> Array:
        return (cotangent * change.conj()).real


_traced = functools.cache(_Traced)


def is_stand_in(tensor: Any) -> bool:
    return isinstance(tensor, (FakeTensor, FunctionalTensor))


def _is_recording() -> bool:
    core = torch._C
    before = core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch)
    return bool(core._len_torch_dispatch_stack() or before)


def _is_traced(tensor: Any) -> bool:
    """Whether a derivative or a batch must go through a call on it."""
    return (
        (tensor.requires_grad and torch.is_grad_enabled())
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    )


def _is_functionalizing() -> bool:
    """That transform has no rule for a `Function`."""
    innermost = torch._C._functorch.peek_interpreter_stack()
    return innermost is not None and innermost.key().name == "Functionalize"


def backend_of(tensor: Any, plain: Backend) -> Backend:
    if torch._C._is_tracing():
        raise TypeError("is being traced by torch.jit, expected torch.compile or torch.export")
    if is_stand_in(tensor) or _is_recording():
        return _traced(plain.device, False)
    # Under some transforms a new result would be wrapped, even if the tensor is not.
    if torch._C._are_functorch_transforms_active():
        is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor
        if not (is_wrapped(tensor) or is_wrapped(torch.empty(0)) or tensor.requires_grad):
            return plain
    return _traced(plain.device, True) if _is_traced(tensor) else plain


def _namespace(arrays: Sequence[Array]) -> _Traced:
    return _traced(CPU if arrays[0].is_cpu else arrays[0].get_device(), False)


def _call_operation(kernel: Kernel, arrays: Sequence[Array]) -> list[Array]:
    """A kernel's constants become tensors on the CPU, so that new ones need no new plan."""
    names = [*kernel.operands, *kernel.constants]
    results = [[name_of(dtype), len(shape)] for shape, dtype in kernel.results]
    layout = json.dumps({"values": names, "results": results})
    extents = [extent for each in kernel.results for extent in each.shape]
    is_plain = all(type(each) is torch.Tensor for each in arrays)
    if _is_recording() or not is_plain:
        constants = map(_traced(CPU, False).upload, kernel.constants.values())
        operation = getattr(torch.ops.gridwright, kernel.operation)
        return list(operation([*arrays, *constants], kernel.text, layout, extents))
    return _run(
        kernel.operation, [*arrays, *kernel.constants.values()], kernel.text, layout, extents
    )


def _kernel_of(operation: str, options: str, layout: str, extents: Sequence[int]) -> Kernel:
    parts, rest = json.loads(layout), iter(extents)
    results = [
        Spec(tuple(itertools.islice(rest, rank)), as_dtype(name)) for name, rank in parts["results"]
    ]
    return Kernel(operation, json.loads(options), tuple(results), tuple(parts["values"]))


def _prepare(call: Call, _strides: object, *described: Any) -> Launch:
    kernel = _kernel_of(*described)
    count = len(call.inputs) - len(kernel.operands)
    values = dict(zip(kernel.operands, call.inputs[count:], strict=True))
    outputs = [call.inputs[0].empty(*each) for each in kernel.results]
    if "formula" in kernel.options and call.backend.device != CPU:
        load_nvrtc()
    return Launch(kernel.operation, kernel.options, call.inputs[:count], outputs, values, list)


_any_kernel = Primitive("gridwright", _prepare, "an array", maxsize=512, also=HALVES | COMPLEXES)


def _run(operation: str, arrays: Sequence[Array], *described: Any) -> list[Array]:
    """A formula's plan is made for its first arrays' layout, so the strides tell calls apart."""
    if operation in ("sort_by_key", "gather", "compact"):
        arrays = [each.contiguous() if each.ndim > 1 else each for each in arrays]
    plain = [own.detach() if getattr(own, "requires_grad", False) else own for own in arrays]
    found: list[Array] = _any_kernel.run(tuple(plain), (arrays[0].stride(), operation, *described))
    return found


def _shapes(operation: str, arrays: Sequence[Array], *described: Any) -> list[Array]:
    to_torch = _namespace(arrays).to_torch
    results = _kernel_of(operation, *described).results
    return [arrays[0].new_empty(shape, dtype=to_torch[dtype]) for shape, dtype in results]


def _save(
    ctx: Any,
    kernel: Kernel,
    arrays: Sequence[Array],
    results: Sequence[Array],
    moving: Sequence[bool],
) -> None:
    ctx.set_materialize_grads(False)
    xp = ctx.xp = _namespace(arrays)
    ctx.kernel, ctx.moving, ctx.devices = kernel, moving, [each.device for each in arrays]
    ctx.specs = [xp.spec(each) for each in (*arrays, *results)]
    wanted, needs_results = rule_of(kernel).saves(kernel, moving)
    ctx.is_saved = [*wanted, *[needs_results] * len(results)]
    ctx.save_for_backward(*itertools.compress((*arrays, *results), ctx.is_saved))


def _fitted(xp: _Traced, changes: Changes, likes: Sequence[Spec]) -> list[Array]:
    return [
        None
        if own is None or like.dtype not in INEXACT
        else xp.cast(own if like.dtype.kind == "c" else own.real, like.dtype)
        for own, like in zip(changes, likes, strict=True)
    ]


def _backward(ctx: Any, cotangents: Changes) -> list[Array]:
    count, saved = len(ctx.moving), iter(ctx.saved_tensors)
    cotangents = _fitted(ctx.xp, cotangents, ctx.specs[count:])
    if all(each is None for each in cotangents):
        return [None] * count
    whole = [
        next(saved) if has else like for has, like in zip(ctx.is_saved, ctx.specs, strict=True)
    ]
    at = Point(ctx.xp, ctx.kernel, whole[:count], whole[count:], ctx.moving)
    found = _fitted(ctx.xp, rule_of(ctx.kernel).vjp(at, cotangents), ctx.specs[:count])
    placed = zip(found, ctx.moving, ctx.devices, strict=True)
    return [
        own.to(device) if own is not None and wanted else None for own, wanted, device in placed
    ]


class _Function(torch.autograd.Function):  # type: ignore[misc,unused-ignore]
    """What `torch.library` cannot register: forward mode, and the transforms of `torch.func`."""

    @staticmethod
    def forward(kernel: Kernel, *arrays: Array) -> tuple[Array, ...]:
        return tuple(_call_operation(kernel, arrays))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        kernel, *arrays = inputs
        _save(ctx, kernel, arrays, output, [each.requires_grad for each in arrays])
        ctx.save_for_forward(*arrays, *output)
        ctx.mark_non_differentiable(
            *[
                own
                for own, like in zip(output, kernel.results, strict=True)
                if like.dtype not in INEXACT
            ]
        )

    @staticmethod
    def backward(ctx: Any, *cotangents: Array) -> tuple[Array, ...]:
        return None, *_backward(ctx, cotangents)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Array) -> tuple[Array, ...]:
        count, moving = len(tangents), [each is not None for each in tangents]
        results = ctx.specs[count:]
        if not any(each.dtype in INEXACT for each in results):
            return (None,) * len(results)
        # An outer forward derivative must see these operations, and this one must not.
        with torch.autograd.forward_ad._set_fwd_grad_enabled(True):
            saved = [
                torch.autograd.forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors
            ]
            at = Point(ctx.xp, ctx.kernel, saved[:count], saved[count:], moving)
            found = _fitted(ctx.xp, rule_of(ctx.kernel).jvp(at, tangents), results)
        pairs = zip(found, results, strict=True)
        return tuple(
            [
                ctx.xp.zeros(*like) if own is None and like.dtype in INEXACT else own
                for own, like in pairs
            ]
        )

    @staticmethod
    def vmap(info: Any, in_dims: Any, kernel: Kernel, *arrays: Array) -> Any:
        xp, axes = _namespace(arrays), in_dims[1:]
        moved = [
            own if axis is None else xp.moved_here(own.movedim(axis, 0))
            for own, axis in zip(arrays, axes, strict=True)
        ]
        mapped = [axis is not None for axis in axes]
        found = rule_of(kernel).batch(xp, kernel, moved, mapped, info.batch_size)
        pairs = zip(found, kernel.results, strict=True)
        return tuple([xp.cast(own, like.dtype) for own, like in pairs]), (0,) * len(found)


def _register(operation: str) -> None:
    """`options` and `layout` are JSON. `extents` are those of all the results in turn."""
    name = f"gridwright::{operation}"
    torch.library.define(
        name,
        "(Tensor[] arrays, str options, str layout, SymInt[] extents) -> Tensor[]",
        tags=[torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe],
    )
    torch.library.impl(name, "default", functools.partial(_run, operation))
    torch.library.register_fake(name, functools.partial(_shapes, operation))

    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        arrays, *described = inputs
        _save(
            ctx,
            _kernel_of(operation, *described),
            arrays,
            output,
            [each.requires_grad for each in arrays],
        )
        ctx.no_extents = None if described[-1] else []

    def backward(ctx: Any, cotangents: Changes) -> Any:
        return _backward(ctx, cotangents), None, None, ctx.no_extents

    def transformed(arrays: Sequence[Array], *described: Any) -> list[Array]:
        """Under `torch.func`, which would take the operation's tangent for 0."""
        return _namespace(arrays).bind(_kernel_of(operation, *described), arrays)

    torch.library.register_autograd(name, backward, setup_context=setup_context)
    torch.library.impl(name, "FuncTorchDynamicLayerFrontMode", transformed)


for _operation in OPERATIONS:
    _register(_operation)


# The rest is what torch.compile traces in place of the package.


def _encoded(value: Any) -> Any:
    """In terms of what a graph may hold. Lists and tuples are told apart by a tag."""
    if isinstance(value, StepNumber):
        return ("step", value._start)
    if isinstance(value, (list, tuple)):
        return ("list" if isinstance(value, list) else "tuple", *[_encoded(each) for each in value])
    if isinstance(value, dict):
        return ("dict", *[("tuple", name, _encoded(each)) for name, each in value.items()])
    if isinstance(value, (type, np.dtype)):
        return torch.from_numpy(np.empty(0, dtype=value)).dtype
    return value


def _decoded(value: Any) -> Any:
    if isinstance(value, (torch.SymInt, torch.SymFloat)):
        return (int if isinstance(value, torch.SymInt) else float)(value)
    if not isinstance(value, (tuple, list)):
        return value
    tag, *items = value
    makers: Any = {"list": list, "tuple": tuple, "dict": dict, "step": lambda own: StepNumber(*own)}
    return makers[tag]([_decoded(each) for each in items])


def _has_tensor(value: Any, kinds: Any) -> bool:
    if isinstance(value, dict):
        return _has_tensor(list(value.values()), kinds)
    if isinstance(value, (list, tuple)):
        return any(_has_tensor(each, kinds) for each in value)
    return isinstance(value, kinds)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator,unused-ignore]
def _in_graph(token: str, arguments: Any) -> Any:
    method: Any = compiling.TARGETS[token]()
    return method(*_decoded(arguments))


@torch.compiler.disable  # type: ignore[untyped-decorator,unused-ignore]
def between_graphs(method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return method(*arguments, **keywords)


def compiled_call(
    token: str, method: Callable[..., Any], inputs: Any, options: Any, outputs: Any, *rest: Any
) -> Any:
    """A call that writes to its caller's arrays, or reads its options' values, splits the graph."""
    arrays = (torch.Tensor, np.ndarray)
    if _has_tensor(inputs, torch.Tensor) and not _has_tensor((options, outputs), arrays):
        return _in_graph(token, _encoded((inputs, options, outputs, rest[0])))
    return between_graphs(method, inputs, options, outputs, *rest)
