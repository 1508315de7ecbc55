"""Gridwright's calls as primitives of JAX, which XLA runs through its foreign function interface.

The package imports this when it meets an array of JAX's. Import it yourself only to run a program
that was exported elsewhere.
"""

import functools
import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from numpy.typing import NDArray

from . import _native
from ._runtime.arrays import FLOAT64, FLOATS, INDEX
from ._runtime.backends import ANY_DEVICE, CPU, Array, Backend, DType, LaunchContext, Runner, Shape
from ._runtime.calls import Launch
from ._runtime.dtypes import cast
from ._transforms import Kernel, Namespace, Point, rule_of
from ._transforms.formulas import in_place
from ._transforms.kernels import INEXACT, Changes, Spec, constants_of

__all__: list[str] = []

_TARGET = "gridwright"
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(True), platform="CUDA")


class _Tracers(Namespace):
    library, module = "JAX", jnp

    def __init__(self, has_64_bits: bool) -> None:
        super().__init__(ANY_DEVICE)
        self.has_64_bits = has_64_bits
        self.index, self.real = self.narrowed(INDEX), self.narrowed(FLOAT64)

    def __str__(self) -> str:
        return "the device of JAX's program"

    def narrowed(self, dtype: DType) -> DType:
        is_wide = dtype.itemsize == (16 if dtype.kind == "c" else 8)
        return (
            np.dtype(f"{dtype.kind}{dtype.itemsize // 2}")
            if is_wide and not self.has_64_bits
            else dtype
        )

    def takes(self, other: Backend) -> bool:
        return other is not self and other.library in ("NumPy", "JAX")

    def upload(self, values: Array) -> Array:
        dtype = self.narrowed(values.dtype)
        may_wrap = dtype.kind in "iu" and dtype != values.dtype
        if may_wrap and not np.array_equal(np.asarray(values).astype(dtype), values):
            raise OverflowError(f"an array has values beyond {dtype}; turn on jax_enable_x64")
        return jnp.asarray(values, dtype)

    def copy(self, array: Array, dtype: DType, keeps_order: bool = False) -> Array:
        return self.cast(array, dtype)

    def contiguous(self, array: Array) -> Array:
        return array

    def strides_unless_c_order(self, array: Array) -> None:
        return None

    def bind(self, kernel: Kernel, arrays: Sequence[Array]) -> list[Array]:
        dtypes = tuple([self.narrowed(each.dtype) for each in kernel.results])
        return list(_call.bind(*_alike(arrays), kernel=kernel, dtypes=dtypes))

    def dtype_of(self, array: Array) -> DType:
        found: DType = np.dtype(array.dtype)
        return found

    def cast(self, array: Array, dtype: DType) -> Array:
        return jax.lax.convert_element_type(array, self.narrowed(dtype))

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        return jnp.zeros(shape, self.narrowed(dtype))

    def arange(self, count: int) -> Array:
        return jnp.arange(count, dtype=self.index)

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        return jnp.take_along_axis(array, indices, axis, mode="promise_in_bounds")

    def scatter(self, values: Array, indices: Array, axis: int, length: int) -> Array:
        places = list(jnp.indices(indices.shape, sparse=True))
        places[axis] = indices
        shape = (*indices.shape[:axis], length, *indices.shape[axis + 1 :])
        return jnp.zeros(shape, values.dtype).at[tuple(places)].add(values)

    def shifted(self, array: Array, by: int, axis: int) -> Array:
        edges = [(by, -by, 0) if each == axis else (0, 0, 0) for each in range(array.ndim)]
        return jax.lax.pad(array, jnp.zeros((), array.dtype), edges)

    def search(self, ordered: Array, values: Array) -> Array:
        return self.cast(jnp.searchsorted(ordered, values, method="scan_unrolled"), self.index)

    def comparable(self, labels: Array) -> Array:
        return labels.astype(np.uint8) if labels.dtype == bool else labels

    def pairing(self, cotangent: Array, change: Array) -> Array:
        return (cotangent * change).real


_tracers = functools.cache(_Tracers)


def _namespace() -> _Tracers:
    return _tracers(bool(jax.enable_x64.value))


class _Arrays(Backend):
    """Arrays with values. Results keep 64 bits even if JAX's default is 32.

    JAX exposes no stream and may free an array at any time, so a call on their memory waits before
    and after. It can raise any error. A call that repeats one, and so can raise none, is compiled.
    """

    library = "JAX"

    def __init__(self, target: Any) -> None:
        super().__init__(CPU if target.platform == "cpu" else target.local_hardware_id)
        with jax.ensure_compile_time_eval():  # The first array may arrive under jit.
            self.sharding = jax.device_put(0, target).sharding
        self.export = lambda array: array.block_until_ready().__dlpack__()
        self.allocator = functools.lru_cache(256)(self._compile_allocator)  # type: ignore[method-assign]
        self.lend = None if self.device == CPU else self._lend

    def _compile_allocator(self, shape: Shape, dtype: DType) -> Callable[[], Array]:
        compiled = functools.cache(
            lambda: (
                jax.jit(lambda: jnp.empty(shape, dtype), out_shardings=self.sharding)
                .lower()
                .compile()
            )
        )
        return functools.partial(_eagerly, lambda: compiled()())

    def _lend(self, size: int) -> tuple[object, int]:
        """Sizes are rounded up by at most an eighth, so that few allocators are compiled."""
        grain = 1 << max(size.bit_length() - 4, 0)
        own = self.allocator((-(-size // grain) * grain,), np.dtype(np.uint8))().block_until_ready()
        return _Loan(own, self), own.unsafe_buffer_pointer()

    def runner(self, launch: Launch, on_memory: Runner) -> Runner:
        on_host = all(each.backend.library == "NumPy" for each in launch.values.values())
        are_ours = all(each.backend is self and each.argument is None for each in launch.outputs)
        are_ours = are_ours and all(each.backend is self for each in launch.inputs)
        if launch.waits or launch.found or not (on_host and are_ours):
            return on_memory
        results = tuple([Spec(each.shape, each.dtype) for each in launch.outputs])
        kernel = Kernel(
            launch.operation, {**launch.options, **_NOT_KEPT.get(launch.operation, {})}, results
        )
        seen: dict[object, Any] = {}

        def run(arrays: list[Array], numbers: Mapping[str, Any]) -> list[Array]:
            values = constants_of(numbers)
            values |= {name: own.get(arrays) for name, own in launch.values.items()}
            key = tuple([(each.dtype, each.tobytes()) for each in values.values()])
            if key not in seen:
                found = on_memory(arrays, numbers)
                if len(seen) < _MOST_COMPILED:
                    own = kernel.replace(constants={name: a.copy() for name, a in values.items()})
                    seen[key] = jax.jit(lambda *given: _tracers(True).bind(own, given))
                return found
            return list(_eagerly(seen[key], *[each.get(arrays) for each in launch.inputs]))

        return run

    def launch_context(self) -> LaunchContext:
        return (self.device, 0, True)

    def strides_unless_c_order(self, array: Array) -> None:
        return None

    def exporter(self, dtype: DType) -> Callable[[Array], object]:
        return self.export

    def copy(self, array: Array, dtype: DType, keeps_order: bool = False) -> Array:
        return _eagerly(array.astype, dtype, copy=True)

    def contiguous(self, array: Array) -> Array:
        return array

    def reshape(self, array: Array, shape: Shape) -> Array:
        return _eagerly(array.reshape, shape)

    def permute(self, array: Array, axes: Sequence[int]) -> Array:
        return _eagerly(array.transpose, axes)

    def upload(self, values: NDArray[Any]) -> Array:
        return _eagerly(jax.device_put, values, self.sharding)

    def for_pickle(self, array: Array) -> Array:
        return self.download(array)  # JAX loads 64 bits as 32, unless x64 is on.

    def claim_output(self, array: Array) -> bool:
        return False


class _Loan:
    """JAX does not know of the work on a scratch array, so that must end before it is freed."""

    def __init__(self, array: Array, backend: Backend) -> None:
        self._array, self._context = array, backend.launch_context()

    def __del__(self, wait: Callable[[LaunchContext], None] = _native.synchronize) -> None:
        wait(self._context)


_MOST_COMPILED = 8  # Of one call's different numbers, such as a stencil's parameters.
# XLA's plans are shared by all the calls that look alike, so they keep no caller's arrays.
_NOT_KEPT = {
    name: {"keeps": False} for name in ("solve_banded", "lattice_gradient", "lattice_laplacian")
}
_arrays = functools.cache(_Arrays)


def _eagerly(function: Callable[..., Array], *arguments: Any, **options: Any) -> Array:
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        return function(*arguments, **options)


def backend_of(array: Array) -> Backend:
    if isinstance(array, jax.core.Tracer):
        return _namespace()
    devices = array.devices()
    if len(devices) > 1:
        raise ValueError(f"is sharded over {len(devices)} devices, expected one")
    return _arrays(*devices)


def _varying_axes(array: Any) -> frozenset[Any]:
    """The axes of a `shard_map` over which it differs."""
    own = array if isinstance(array, jax.core.ShapedArray) else jax.typeof(array)
    kind = getattr(own, "manual_axis_type", None)
    return frozenset(getattr(own, "vma", ()) if kind is None else kind.varying)


def _alike(arrays: Sequence[Array]) -> Sequence[Array]:
    """Under `shard_map`, an operation's arrays must all differ over the same axes."""
    axes = [_varying_axes(each) for each in arrays]
    everywhere = frozenset().union(*axes)
    if all(own == everywhere for own in axes):
        return arrays
    pairs = zip(arrays, axes, strict=True)
    return [jax.lax.pcast(each, tuple(everywhere - own), to="varying") for each, own in pairs]


def _like(model: Any, spec: Spec) -> Any:
    if not _varying_axes(model):
        return jax.core.ShapedArray(*spec)
    whole = model.sharding.update(spec=jax.sharding.PartitionSpec(*[None] * len(spec.shape)))
    return model.update(shape=spec.shape, dtype=spec.dtype, weak_type=False, sharding=whole)


def _attribute(value: Any) -> Any:
    if isinstance(value, str):
        return value
    numbers = np.ravel(value)
    return (
        numbers
        if numbers.dtype in FLOATS | {np.dtype(np.uint64)}
        else cast(numbers, INDEX if numbers.dtype.kind in "biu" else FLOAT64)
    )


def _custom_call(context: Any, *operands: Any, kernel: Kernel, dtypes: Sequence[DType]) -> Any:
    """python/native/xla.cpp reads these attributes."""
    # A traced matrix's fault shows as NaN, so that a time loop of solves never waits.
    checks = "0" if kernel.operation == "solve_banded" else "1"
    constants = [(name, own.shape, own.dtype) for name, own in kernel.constants.items()]
    specs = [(each.shape, each.dtype) for each in context.avals_in]
    # Each constant matrix has a plan of its own, which holds its factors.
    matrix = kernel.constants["ab"].tobytes() if "ab" in kernel.constants else b""
    described = repr(
        (kernel.operation, kernel.text, kernel.results, kernel.operands, constants, specs)
    )
    attributes: dict[str, Any] = {
        "operation": kernel.operation,
        "key": hashlib.sha256(described.encode() + matrix).hexdigest(),
        "checks": checks,
        "operands": " ".join(kernel.operands),
    }
    attributes |= {
        f"o.{name}": _attribute(own) for name, own in kernel.options.items() if own is not None
    }
    for name, own in kernel.constants.items():
        attributes |= {f"v.{name}": _attribute(own), f"s.{name}": np.array(own.shape, INDEX)}
    stored = [
        own.update(dtype=like.dtype)
        for own, like in zip(context.avals_out, kernel.results, strict=True)
    ]
    found = jax.ffi.ffi_lowering(_TARGET, operand_output_aliases=in_place(kernel, len(operands)))(
        context.replace(avals_out=stored), *operands, **attributes
    )
    narrow = zip(found, stored, context.avals_out, strict=True)
    return [
        own if wide == like else _converted(context, own, wide, like) for own, wide, like in narrow
    ]


def _converted(context: Any, value: Any, given: Any, wanted: Any) -> Any:
    convert = mlir.lower_fun(
        lambda own: jax.lax.convert_element_type(own, wanted.dtype), multiple_results=False
    )
    with jax.enable_x64(True):
        return convert(
            context.replace(primitive=None, avals_in=[given], avals_out=[wanted]), value
        )[0]


def _primitive(name: str) -> Any:
    made = Primitive(name)
    made.multiple_results = True
    compiled = functools.lru_cache(512)(
        lambda given: jax.jit(functools.partial(made.bind, **dict(given)))
    )

    def run_compiled(*arrays: Array, **parameters: Any) -> Any:
        with jax.disable_jit(False):
            return compiled(tuple(parameters.items()))(*arrays)

    made.def_impl(run_compiled)
    return made


def _fitted(changes: Changes, likes: Sequence[Spec], keeps_none: bool = False) -> list[Array]:
    """Each in its array's dtype."""
    xp = _namespace()
    return [
        (None if keeps_none else xp.zeros(*like))
        if own is None
        else xp.cast(own if like.dtype.kind == "c" else own.real, like.dtype)
        for own, like in zip(changes, likes, strict=True)
    ]


class _Linearised:
    """A kernel's derivative at a point. Its arrays are the saved ones, and then the tangents."""

    def __init__(self, kernel: Kernel, specs: Sequence[Spec], moving: Sequence[bool]) -> None:
        self.kernel, self.specs, self.moving = kernel, tuple(specs), tuple(moving)
        arrays, results = rule_of(kernel).saves(kernel, moving)
        self.is_saved = [*arrays, *[results] * len(kernel.results)]
        self.has_tangent = [each.dtype in INEXACT for each in specs[len(moving) :]]
        self.changed = list(itertools.compress(specs[len(moving) :], self.has_tangent))

    def point(self, saved: Sequence[Array]) -> Point:
        given, count = iter(_as_arrays(saved)), len(self.moving)
        whole = [
            next(given) if has else like
            for has, like in zip(self.is_saved, self.specs, strict=True)
        ]
        return Point(_namespace(), self.kernel, whole[:count], whole[count:], self.moving)

    def __call__(self, *arrays: Array) -> list[Array]:
        given = iter(_as_arrays(arrays[sum(self.is_saved) :]))
        tangents = [next(given) if moves else None for moves in self.moving]
        found = rule_of(self.kernel).jvp(self.point(arrays), tangents)
        return _fitted(list(itertools.compress(found, self.has_tangent)), self.changed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Linearised) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return repr(self.kernel)

    def _key(self) -> object:
        return self.kernel, self.specs, self.moving


def _as_arrays(values: Sequence[Any]) -> list[Array]:
    """Outside `jit`, JAX hands a rule the user's Python numbers."""
    return [jnp.asarray(each) if isinstance(each, (float, complex)) else each for each in values]


def _can_fault(kernel: Kernel, arrays: int) -> bool:
    """Of those whose derivatives need none of their results."""
    has_list = kernel.operation in ("quantile", "lattice_gradient", "lattice_laplacian")
    return kernel.operation in ("gather", "compact", "select") or (has_list and arrays > 1)


def _jvp(arrays: Sequence[Array], tangents: Sequence[Array], **parameters: Any) -> Any:
    arrays, tangents = _as_arrays(arrays), _as_arrays(tangents)
    results, xp = _call.bind(*arrays, **parameters), _namespace()
    moving = [
        type(own) is not ad.Zero and array.dtype in INEXACT
        for own, array in zip(tangents, arrays, strict=True)
    ]
    linear = _Linearised(
        parameters["kernel"], [xp.spec(each) for each in (*arrays, *results)], moving
    )
    found = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    if any(moving) and linear.changed:
        saved = itertools.compress((*arrays, *results), linear.is_saved)
        moved = list(itertools.compress(tangents, moving))
        if _can_fault(linear.kernel, len(arrays)):
            # JAX drops a call whose results are not used, and its fault would go with it.
            one = xp.required(jnp.array(True), "", results)
            moved = [each * one.astype(each.dtype) for each in moved]
        changes = iter(_tangent.bind(*saved, *moved, linear=linear))
        found = [
            next(changes) if has else zero
            for has, zero in zip(linear.has_tangent, found, strict=True)
        ]
    return results, found


def _transpose(cotangents: Sequence[Array], *arrays: Array, linear: _Linearised) -> Any:
    count, given = sum(linear.is_saved), iter(_as_arrays(cotangents))
    whole = [next(given) if has else None for has in linear.has_tangent]
    whole = [None if type(each) is ad.Zero else each for each in whole]
    if all(each is None for each in whole):
        return [None] * len(arrays)
    is_linear = iter([ad.is_undefined_primal(each) for each in arrays[count:]])
    found = rule_of(linear.kernel).vjp(linear.point(arrays), whole)
    likes = itertools.compress(linear.specs, linear.moving)
    fitted = _fitted(list(itertools.compress(found, linear.moving)), list(likes), keeps_none=True)
    return [None] * count + [own if next(is_linear) else None for own in fitted]


def _transpose_call(cotangents: Sequence[Array], *arrays: Array, **parameters: Any) -> Any:
    """For `jax.linear_transpose`, whose caller promises that the call is linear."""
    xp, kernel = _namespace(), parameters["kernel"]
    if kernel.operation in ("sort", "topk", "extremes", "select", "quantile"):
        raise NotImplementedError(f"gridwright: {kernel.operation} is not linear")
    moving = [ad.is_undefined_primal(each) for each in arrays]
    at = [xp.zeros(*xp.spec(own.aval)) if m else own for own, m in zip(arrays, moving, strict=True)]
    whole = [*_as_arrays(at), *_call.bind(*at, **parameters)]
    linear = _Linearised(kernel, [xp.spec(each) for each in whole], moving)
    saved = list(itertools.compress(whole, linear.is_saved))
    given = list(itertools.compress(cotangents, linear.has_tangent))
    found = _transpose(given, *saved, *itertools.compress(arrays, moving), linear=linear)
    rest = iter(found[len(saved) :])
    return [next(rest) if moves else None for moves in moving]


def _batch(
    arrays: Sequence[Array], axes: Sequence[Any], *, kernel: Kernel, dtypes: Sequence[DType]
) -> Any:
    xp, mapped = _namespace(), [axis is not None for axis in axes]
    moved = [
        own if axis is None else jnp.moveaxis(own, axis, 0)
        for own, axis in zip(arrays, axes, strict=True)
    ]
    found = rule_of(kernel).batch(xp, kernel, moved, mapped, moved[mapped.index(True)].shape[0])
    return [xp.cast(own, dtype) for own, dtype in zip(found, dtypes, strict=True)], [0] * len(found)


def _tangent_jvp(arrays: Sequence[Array], tangents: Sequence[Array], *, linear: _Linearised) -> Any:
    arrays, tangents = _as_arrays(arrays), _as_arrays(tangents)
    moving = [type(each) is not ad.Zero for each in tangents]

    def of_moving(*moved: Array) -> list[Array]:
        given = iter(moved)
        return linear(
            *[next(given) if moves else own for own, moves in zip(arrays, moving, strict=True)]
        )

    at, along = (tuple(itertools.compress(each, moving)) for each in (arrays, tangents))
    return _tangent.bind(*arrays, linear=linear), jax.jvp(of_moving, at, along)[1]


def _tangent_batch(arrays: Sequence[Array], axes: Sequence[Any], *, linear: _Linearised) -> Any:
    return jax.vmap(linear, tuple(axes))(*arrays), [0] * len(linear.changed)


_call = _primitive("gridwright")
_call.def_abstract_eval(
    lambda first, *_, kernel, dtypes: [
        _like(first, Spec(own.shape, dtype))
        for own, dtype in zip(kernel.results, dtypes, strict=True)
    ]
)
mlir.register_lowering(_call, _custom_call)
ad.primitive_jvps[_call] = _jvp
ad.primitive_transposes[_call] = _transpose_call
batching.primitive_batchers[_call] = _batch

# A derivative is a primitive of its own, so that JAX can transpose it with the rule's `vjp`.
_tangent = _primitive("gridwright_tangent")
_tangent.def_abstract_eval(
    lambda *given, linear: [_like(given[-1], each) for each in linear.changed]
)
mlir.register_lowering(_tangent, mlir.lower_fun(lambda *arrays, linear: linear(*arrays)))
ad.primitive_jvps[_tangent] = _tangent_jvp
ad.primitive_transposes[_tangent] = _transpose
batching.primitive_batchers[_tangent] = _tangent_batch
