"""Turns an argument into an array that can be exported, copying it only if it must."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._places import ANYWHERE, HOST, Array, CupyPlace, DType, JaxPlace, Place, Shape, TorchPlace

Form: TypeAlias = tuple[Place, DType, Shape]
"""All that a call's preparation may know of an array."""

FLOAT32, FLOAT64, INDEX = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)
FLOATS = frozenset({FLOAT32, FLOAT64})
_SUPPORTED = FLOATS | {np.dtype(code) for code in "?bBhHiIlLqQ"}
_EXPECTED = "expected float32, float64 or integers"

_cupy_place = functools.cache(CupyPlace)
_torch_place = functools.cache(TorchPlace)
_jax_place = functools.cache(JaxPlace)


def _from_numpy(array: Any, place: Place = HOST) -> tuple[Array, Form]:
    dtype = array.dtype
    if not (dtype.isnative and array.flags.aligned):
        dtype = dtype.newbyteorder("=")
        array = array.astype(dtype)
    return array, (place, dtype, array.shape)


def _from_anything(value: Any) -> tuple[Array, Form]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot be made an array: {error}") from None
    return _from_numpy(array, HOST if isinstance(value, np.ndarray) else ANYWHERE)


def _from_masked(_: Any) -> tuple[Array, Form]:
    raise TypeError("is a masked array, whose mask would be lost: pass its filled()")


def _from_cupy(array: Any) -> tuple[Array, Form]:
    return array, (_cupy_place(array.data.device_id), array.dtype, array.shape)


def _from_torch(tensor: Any) -> tuple[Array, Form]:
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"is on device {tensor.device}, expected the CPU or a CUDA GPU")
    if tensor.requires_grad:
        raise ValueError("requires gradients, which are not supported: pass its detach()")
    place = _torch_place(tensor.get_device())
    if tensor.layout is not place.torch.strided:
        raise TypeError(f"has layout {tensor.layout}, expected a dense tensor")
    dtype = place.ours.get(tensor.dtype)
    if dtype is None:
        raise TypeError(f"has dtype {tensor.dtype}, {_EXPECTED}")
    return (tensor.resolve_neg() if tensor.is_neg() else tensor), (place, dtype, tensor.shape)


def _from_jax(array: Any) -> tuple[Array, Form]:
    if isinstance(array, sys.modules["jax"].core.Tracer):
        raise TypeError("is being traced by jit, grad or vmap, expected a concrete JAX array")
    devices = array.devices()
    if len(devices) > 1:
        raise ValueError(f"is sharded over {len(devices)} devices, expected one")
    return array, (_jax_place(*devices), array.dtype, array.shape)


_ARRAY_CLASSES = (
    ("torch", "Tensor", _from_torch),
    ("cupy", "ndarray", _from_cupy),
    ("jax", "Array", _from_jax),
    ("jax.core", "Tracer", _from_jax),
    ("numpy.ma", "MaskedArray", _from_masked),
)


class _Intakes(dict[type, Callable[[Any], tuple[Array, Form]]]):
    def __missing__(self, kind: type) -> Callable[[Any], tuple[Array, Form]]:
        for module, name, intake in _ARRAY_CLASSES:
            if issubclass(kind, getattr(sys.modules.get(module), name, ())):
                return self.setdefault(kind, intake)
        return self.setdefault(kind, _from_anything)


INTAKES = _Intakes({np.ndarray: _from_numpy})
"""By type. Their errors say only what is wrong; `take` says with what."""


def take(operation: str, name: str, value: Any) -> tuple[Array, Form]:
    try:
        array, form = INTAKES[type(value)](value)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{operation}: {name} {error}") from None
    if form[1] not in _SUPPORTED:
        raise TypeError(f"{operation}: {name} has dtype {form[1]}, {_EXPECTED}")
    return array, form


def host_values(operation: str, name: str, value: Any) -> NDArray[Any]:
    array, (place, _, _) = take(operation, name, value)
    return place.download(array)


def is_dtype(value: Any) -> bool:
    return isinstance(value, (type, str, np.dtype)) or _is_torch_dtype(value)


def as_dtype(value: Any) -> DType:
    """From anything that NumPy takes for one, or from PyTorch's."""
    dtype: DType = np.dtype(str(value).removeprefix("torch.") if _is_torch_dtype(value) else value)
    return dtype


def _is_torch_dtype(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "dtype", ()))


def float_type(*dtypes: DType) -> DType:
    """float32 if they all are, and otherwise float64."""
    return FLOAT32 if all(dtype == FLOAT32 for dtype in dtypes) else FLOAT64
