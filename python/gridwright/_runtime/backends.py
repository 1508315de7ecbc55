"""What differs between NumPy, CuPy, PyTorch and JAX: allocation, copies, streams and DLPack.

Of these, only NumPy is imported. The others are found in `sys.modules` once an array arrives.
The backends of JAX, and of tensors that PyTorch traces, are in `gridwright.jax` and `.torch`.
"""

import functools
import math
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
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
Runner: TypeAlias = Callable[[list[Array], Mapping[str, Any]], list[Array]]
"""Takes a call's arguments and its numbers by name, and gives the kernel's outputs."""

CPU = -1
ANY_DEVICE = -2
"""That of a JAX tracer, which is placed only when its program is compiled."""

# CUDA's per-thread default stream has this handle in every thread, but plans, workspaces and runs
# pass between threads. So their work goes on the legacy stream, which CUDA orders with all of them.
_PER_THREAD_STREAM, _LEGACY_STREAM = 2, 0
_BYTE = np.dtype(np.uint8)


class Backend:
    """One library's arrays on one device. The base class is NumPy's backend."""

    library = "NumPy"
    is_traced = False
    """Whether the library records or differentiates the call, which then has no memory to read."""
    is_cached = True
    lend: Callable[[int], tuple[object, int]] | None = None
    """Allocates so many bytes of scratch memory, and gives their owner and their address."""

    def __init__(self, device: int) -> None:
        self.device = device
        # Gives a DLPack capsule, or an object with `__dlpack__`, to use on the current stream.
        self.export: Callable[[Array], object] = np.asarray

    def __str__(self) -> str:
        return "the CPU" if self.device == CPU else f"GPU {self.device}"

    def runner(self, launch: Any, on_memory: Runner) -> Runner:
        """How a `Launch` is run. `on_memory` does so through DLPack."""
        return on_memory

    def traced_runner(self, launch: Any) -> Runner:
        raise NotImplementedError

    def beside(self, first: "Backend") -> "Backend":
        """The backend of a traced call whose first array is not traced itself."""
        return self

    def takes(self, other: "Backend") -> bool:
        """Whether a traced call can `upload` the other's arrays, as constants."""
        return False

    def narrowed(self, dtype: DType) -> DType:
        """The dtype that the library has in place of that one."""
        return dtype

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

    def reshape(self, array: Array, shape: Shape) -> Array:
        return array.reshape(shape)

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
        self.lend = lambda size: ((own := self.allocator((size,), _BYTE)()), own.data.ptr)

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
        if device != CPU:
            self.lend = lambda size: ((own := self.allocator((size,), _BYTE)()), own.data_ptr())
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


HOST = Backend(CPU)
UNCOMMITTED = Backend(CPU)
"""For lists and numbers. Like JAX's uncommitted arrays, they move to the call's device."""
