"""What differs between NumPy, CuPy, PyTorch and JAX: allocation, copies, streams and DLPack.

Of these, only NumPy is imported. The others are found in `sys.modules` once an array arrives.
"""

import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .dtypes import BFLOAT16

Array: TypeAlias = Any
"""A NumPy, CuPy, PyTorch or JAX array. An input may also be anything that NumPy converts."""

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
LaunchContext: TypeAlias = tuple[int, int, bool]
"""A GPU's number or `CPU`, a CUDA stream's handle, and whether a call must wait for its work."""

CPU = -1

# CUDA's per-thread default stream has this handle in every thread, but plans, workspaces and runs
# pass between threads. So their work goes on the legacy stream, which CUDA orders with all of them.
_PER_THREAD_STREAM, _LEGACY_STREAM = 2, 0


class Backend:
    """One library's arrays on one device. The base class is NumPy's backend."""

    library = "NumPy"

    def __init__(self, device: int) -> None:
        self.device = device
        # Gives a DLPack capsule, or an object with `__dlpack__`, to use on the current stream.
        self.export: Callable[[Array], object] = np.asarray

    def __str__(self) -> str:
        return "the CPU" if self.device == CPU else f"GPU {self.device}"

    def launch_context(self) -> LaunchContext:
        """The device and the library's current stream, on which a call made now runs."""
        return (CPU, 0, False)

    def stream_owner(self) -> object:
        """The object that keeps the current stream alive. A plan holds a reference to it."""
        return None

    def allocator(self, shape: Shape, dtype: DType) -> Callable[[], Array]:
        return functools.partial(np.empty, shape, dtype)

    def allocator_like(
        self, shape: Shape, dtype: DType, axes: Sequence[int | None]
    ) -> Callable[[Array], Array]:
        """Allocates with the axes in the order in which a given array has its `axes` in memory."""
        in_c_order = self.allocator(shape, dtype)

        def allocate(model: Array) -> Array:
            strides = self.strides_unless_c_order(model)
            if strides is None:
                return in_c_order()
            # A new axis comes first. A broadcast one has no place in memory, and stays where it is.
            steps = [math.inf if axis is None else abs(strides[axis]) for axis in axes]
            placed = iter(
                sorted((i for i, step in enumerate(steps) if step), key=lambda i: -steps[i])
            )
            order = [next(placed) if step else i for i, step in enumerate(steps)]
            if order == sorted(order):
                return in_c_order()
            permuted = self.allocator(tuple([shape[i] for i in order]), dtype)()
            return self.permute(permuted, [order.index(i) for i in range(len(shape))])

        return allocate

    def strides_unless_c_order(self, array: Array) -> Sequence[int] | None:
        return None if array.flags.c_contiguous else array.strides

    def exporter(self, dtype: DType) -> Callable[[Array], object]:
        """`export`, for arrays of that dtype. NumPy cannot describe bfloat16 to DLPack."""
        export = self.export
        if dtype != BFLOAT16:
            return export
        return lambda array: _native.as_bfloat16(export(array.view(np.uint16)))

    def copy(self, array: Array, dtype: DType, keeps_order: bool = False) -> Array:
        """A new array of that dtype, in C order unless it `keeps_order` of the axes in memory."""
        return array.astype(dtype, order="K" if keeps_order else "C")

    def contiguous(self, array: Array) -> Array:
        """As `numpy.ascontiguousarray`: in C order, and a copy only if need be."""
        return array if array.flags.c_contiguous else self.copy(array, array.dtype)

    def permute(self, array: Array, axes: Sequence[int]) -> Array:
        return array.transpose(axes)

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def upload(self, values: NDArray[Any]) -> Array:
        return values

    def for_pickle(self, array: Array) -> Array:
        """The array, or a NumPy copy if the library's own pickle might lose precision."""
        return array

    def claim_output(self, array: Array) -> bool:
        """Tells the library that a kernel is about to write the array. False if it is read-only."""
        return bool(array.flags.writeable)


class CupyBackend(Backend):
    library = "CuPy"

    def __init__(self, device: int) -> None:
        super().__init__(device)
        self.cupy: Any = sys.modules["cupy"]
        # The work goes on CuPy's own stream, so there is nothing to order.
        self.export = operator.methodcaller("__dlpack__", stream=-1)

    def launch_context(self) -> LaunchContext:
        stream = self.cupy.cuda.get_current_stream(self.device).ptr
        return (self.device, _LEGACY_STREAM if stream == _PER_THREAD_STREAM else stream, False)

    def stream_owner(self) -> object:
        return self.cupy.cuda.get_current_stream(self.device)

    def allocator(self, shape: Shape, dtype: DType) -> Callable[[], Array]:
        cuda, make = self.cupy.cuda, self.cupy.ndarray

        def allocate() -> Array:
            if cuda.runtime.getDevice() == self.device:  # Switching would double the time.
                return make(shape, dtype)
            with cuda.Device(self.device):
                return make(shape, dtype)

        return allocate

    def copy(self, array: Array, dtype: DType, keeps_order: bool = False) -> Array:
        with array.device:
            return super().copy(array, dtype, keeps_order)

    def download(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get())

    def upload(self, values: NDArray[Any]) -> Array:
        with self.cupy.cuda.Device(self.device):
            return self.cupy.asarray(values)

    def claim_output(self, array: Array) -> bool:
        return True


class TorchBackend(Backend):
    library = "PyTorch"

    def __init__(self, device: int) -> None:
        super().__init__(device)
        torch = self.torch = sys.modules["torch"]
        self.target = torch.device("cpu") if device == CPU else torch.device("cuda", device)
        names = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
        names += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
        self.to_torch = {np.dtype(name): getattr(torch, name) for name in names}
        self.to_torch[BFLOAT16] = torch.bfloat16
        self.from_torch = {to_torch: from_torch for from_torch, to_torch in self.to_torch.items()}
        # Unlike __dlpack__, this leaves the streams alone, and is written in C++.
        self.export = torch.utils.dlpack.to_dlpack
        self.strided = torch.strided
        forward_ad, core = torch.autograd.forward_ad, torch._C
        transforms, traces = core._are_functorch_transforms_active, core._is_tracing
        modes, function_modes = core._len_torch_dispatch_stack, core._is_torch_function_mode_enabled
        # A cheap first test for a transform, tracer or mode that records this thread's operations.
        self.may_be_traced: Callable[[], object] = lambda: (
            forward_ad._current_level >= 0
            or transforms()
            or traces()
            or modes()
            or function_modes()
        )

    def launch_context(self) -> LaunchContext:
        if self.device == CPU:
            return (CPU, 0, False)
        # As Triton does, since torch.cuda.current_stream takes microseconds.
        stream = self.torch._C._cuda_getCurrentRawStream(self.device)
        return (self.device, _LEGACY_STREAM if stream == _PER_THREAD_STREAM else stream, False)

    def allocator(self, shape: Shape, dtype: DType) -> Callable[[], Array]:
        extents = shape or [()]  # PyTorch parses separate extents faster than a tuple.
        return functools.partial(
            self.torch.empty, *extents, dtype=self.to_torch[dtype], device=self.target
        )

    def strides_unless_c_order(self, array: Array) -> Sequence[int] | None:
        return None if array.is_contiguous() else array.stride()

    def exporter(self, dtype: DType) -> Callable[[Array], object]:
        return self.export

    def copy(self, array: Array, dtype: DType, keeps_order: bool = False) -> Array:
        if keeps_order:
            return self.torch.empty_like(array, dtype=self.to_torch[dtype]).copy_(array)
        return self.allocator(array.shape, dtype)().copy_(array)

    def contiguous(self, array: Array) -> Array:
        return array.contiguous()

    def permute(self, array: Array, axes: Sequence[int]) -> Array:
        return array.permute(axes)

    def download(self, array: Array) -> NDArray[Any]:
        if array.dtype is self.torch.bfloat16:
            return self.download(array.view(self.torch.int16)).view(BFLOAT16)
        return np.asarray(array.cpu().numpy())

    def upload(self, values: NDArray[Any]) -> Array:
        if values.dtype == BFLOAT16:
            return self.upload(values.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.from_numpy(values.copy()).to(self.target)

    def claim_output(self, array: Array) -> bool:
        # A backward pass that saved the old values must see that they have gone.
        self.torch.autograd.graph.increment_version(array)
        return True


class JaxBackend(Backend):
    """JAX exposes no stream and may free an array at any time, so a call waits before and after.

    Results come from JAX's own allocator, which holds most of a GPU, and are filled before anyone
    else sees them. They keep 64 bits even if JAX's default is 32.
    """

    library = "JAX"

    def __init__(self, target: Any) -> None:
        super().__init__(CPU if target.platform == "cpu" else target.local_hardware_id)
        self.jax: Any = sys.modules["jax"]
        with self.jax.ensure_compile_time_eval():  # The first array may arrive under jit.
            self.sharding = self.jax.device_put(0, target).sharding
        self.export = self.export_when_ready
        self.compiled_allocator = functools.lru_cache(256)(self.compile_allocator)

    def export_when_ready(self, array: Array) -> object:
        try:
            return array.block_until_ready().__dlpack__()
        except AttributeError:  # Under jit, even a copy of a concrete array is traced.
            raise TypeError(
                "gridwright: the call is being traced by jit; make it outside"
            ) from None

    def launch_context(self) -> LaunchContext:
        return (self.device, 0, True)

    def allocator(self, shape: Shape, dtype: DType) -> Callable[[], Array]:
        return self.compiled_allocator(shape, dtype)

    def compile_allocator(self, shape: Shape, dtype: DType) -> Callable[[], Array]:
        jax = self.jax
        with jax.enable_x64(True):
            allocate = jax.jit(lambda: jax.numpy.empty(shape, dtype), out_shardings=self.sharding)
            compiled: Callable[[], Array] = allocate.lower().compile()
        return compiled

    def strides_unless_c_order(self, array: Array) -> Sequence[int] | None:
        return None

    def exporter(self, dtype: DType) -> Callable[[Array], object]:
        return self.export

    def copy(self, array: Array, dtype: DType, keeps_order: bool = False) -> Array:
        with self.jax.enable_x64(True):
            return array.astype(dtype, copy=True)

    def contiguous(self, array: Array) -> Array:
        return array

    def upload(self, values: NDArray[Any]) -> Array:
        with self.jax.enable_x64(True):
            return self.jax.device_put(values, self.sharding)

    def for_pickle(self, array: Array) -> Array:
        return self.download(array)  # JAX loads 64 bits as 32, unless x64 is on.

    def claim_output(self, array: Array) -> bool:
        return False


HOST = Backend(CPU)
UNCOMMITTED = Backend(CPU)
"""For lists and numbers. Like JAX's uncommitted arrays, they move to the call's device."""
