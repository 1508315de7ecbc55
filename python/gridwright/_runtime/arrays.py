"""Turns an argument into an array that DLPack can export, copying it only if it must."""

import functools
import importlib
import itertools
import sys
from collections.abc import Callable, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .backends import (
    CPU,
    HOST,
    UNCOMMITTED,
    Array,
    Backend,
    CupyBackend,
    DType,
    Shape,
    TorchBackend,
)
from .dtypes import BFLOAT16, cast, name_of

ArraySpec: TypeAlias = tuple[Backend, DType, Shape]
"""An array without its values, like JAX's ShapeDtypeStruct. Prepared calls are cached by these."""

FLOAT32, FLOAT64, INDEX = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)
FLOATS: frozenset[DType] = frozenset({FLOAT32, FLOAT64})
FLOAT16, COMPLEX64, COMPLEX128 = np.dtype("f2"), np.dtype("c8"), np.dtype("c16")
HALVES: frozenset[DType] = frozenset({FLOAT16, BFLOAT16})
COMPLEXES: frozenset[DType] = frozenset({COMPLEX64, COMPLEX128})
_ALWAYS_TAKEN = FLOATS | {np.dtype(code) for code in "?bBhHiIlLqQ"}
_AT_MOST_SINGLE = HALVES | {FLOAT32, COMPLEX64}

_NUMBERS = frozenset({bool, int, float})
_MAX_NESTING = 64  # NumPy's limit on the number of axes.

_cupy_backend = functools.cache(CupyBackend)
_torch_backend = functools.cache(TorchBackend)


@functools.cache
def _bridge(library: str) -> Any:
    """`gridwright.jax` or `gridwright.torch`. Each imports its library."""
    return importlib.import_module(f"gridwright.{library}")


class _UnknownDtypeError(TypeError):
    """Holds a library's dtype that no call takes."""


def _from_numpy(array: Any, backend: Backend = HOST) -> tuple[Array, ArraySpec]:
    dtype = array.dtype
    # DLPack counts strides in elements, and a complex number is aligned only as its parts are.
    if not (dtype.isnative and array.flags.aligned) or (
        dtype.kind == "c" and any(stride % dtype.itemsize for stride in array.strides)
    ):
        dtype = dtype.newbyteorder("=")
        array = array.astype(dtype)
    return array, (backend, dtype, array.shape)


def _from_anything(value: Any) -> tuple[Array, ArraySpec]:
    # A dask array's `_meta` has the type of its chunks, whose masks a conversion would drop.
    if isinstance(getattr(value, "_meta", None), np.ndarray) and hasattr(value._meta, "mask"):
        _from_masked(value)
    try:
        array = np.asanyarray(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot be made an array: {error}") from None
    if type(array) is not np.ndarray:
        # Other libraries have masked arrays too, and a NetCDF variable turns into one.
        mask = getattr(array, "mask", None)
        if isinstance(mask, (np.ndarray, np.bool_)) and mask.dtype == bool and mask.any():
            _from_masked(array)
        array = np.asarray(array)
    return _from_numpy(array, HOST if isinstance(value, np.ndarray) else UNCOMMITTED)


def _from_sequence(value: Any) -> tuple[Array, ArraySpec]:
    """Checks a list's items first, since NumPy would silently drop a mask or a gradient in it."""
    items = value
    for _ in range(_MAX_NESTING):
        if _NUMBERS.issuperset(map(type, items)):
            break
        nested = set()
        for kind in set(map(type, items)):
            converter = CONVERTERS[kind]
            if converter is _from_sequence:
                nested.add(kind)
            elif converter in _WRAPPER_CONVERTERS or (
                issubclass(kind, np.ndarray) and kind is not np.ndarray
            ):
                # A masked array that hides nothing may be part of a list.
                check = _from_anything if converter is _from_masked else converter
                for item in items:
                    if type(item) is kind:
                        _check_concrete(check(item)[1][0], "holds an item that ")
        inner = {id(item): item for item in items if type(item) in nested}
        items = list(itertools.chain.from_iterable(inner.values()))
    return _from_anything(value)


def _check_concrete(backend: Backend, start: str = "") -> None:
    if backend.is_traced:
        raise TypeError(f"{start}is being traced or needs a gradient, expected a constant")


def _from_masked(_: Any) -> tuple[Array, ArraySpec]:
    raise TypeError("is a masked array, whose mask would be lost: pass its filled()")


def _from_cupy(array: Any) -> tuple[Array, ArraySpec]:
    return array, (_cupy_backend(array.data.device_id), array.dtype, array.shape)


def _from_torch(tensor: Any) -> tuple[Array, ArraySpec]:
    is_cpu = tensor.is_cpu
    if not (is_cpu or tensor.is_cuda):
        raise ValueError(f"is on device {tensor.device}, expected the CPU or a CUDA GPU")
    backend = _torch_backend(CPU if is_cpu else tensor.get_device())
    if tensor.layout is not backend.strided:
        raise TypeError(f"has layout {tensor.layout}, expected a dense tensor")
    if tensor.requires_grad or backend.may_be_traced():
        backend = _bridge("torch").backend_of(tensor, backend)
    dtype = backend.from_torch.get(tensor.dtype)
    if dtype is None:
        raise _UnknownDtypeError(tensor.dtype)
    try:
        shape = tensor.shape
    except RuntimeError:
        raise TypeError("has no one shape, as a nested tensor, expected a dense one") from None
    if dtype.kind == "c":
        tensor = tensor.resolve_conj()
    return (tensor.resolve_neg() if tensor.is_neg() else tensor), (backend, dtype, shape)


def _from_torch_wrapper(tensor: Any) -> tuple[Array, ArraySpec]:
    if not _bridge("torch").is_stand_in(tensor):
        name = type(tensor).__name__
        raise TypeError(f"is a {name}, which defines its own operations, expected a plain tensor")
    array, (backend, dtype, shape) = _from_torch(tensor)
    return array, (_bridge("torch").backend_of(tensor, backend), dtype, shape)


def _from_jax(array: Any) -> tuple[Array, ArraySpec]:
    return array, (_bridge("jax").backend_of(array), array.dtype, array.shape)


_ARRAY_CLASSES = (
    ("torch", "Tensor", _from_torch),
    ("cupy", "ndarray", _from_cupy),
    ("jax", "Array", _from_jax),
    ("jax.core", "Tracer", _from_jax),
    ("numpy.ma", "MaskedArray", _from_masked),
    ("builtins", "list", _from_sequence),
    ("builtins", "tuple", _from_sequence),
)
_WRAPPER_CONVERTERS = (_from_torch, _from_torch_wrapper, _from_jax, _from_masked)


def _dispatch_of(tensor_class: Any) -> object:
    """Subclasses that override this, such as fake tensors, cannot be read as plain memory."""
    return tensor_class.__torch_dispatch__


class _Converters(dict[type, Callable[[Any], tuple[Array, ArraySpec]]]):
    def __missing__(self, kind: type) -> Callable[[Any], tuple[Array, ArraySpec]]:
        for module, name, converter in _ARRAY_CLASSES:
            base = getattr(sys.modules.get(module), name, ())
            if issubclass(kind, base):
                if converter is _from_torch and _dispatch_of(kind) is not _dispatch_of(base):
                    return self.setdefault(kind, _from_torch_wrapper)
                return self.setdefault(kind, converter)
        return self.setdefault(kind, _from_anything)


CONVERTERS = _Converters({np.ndarray: _from_numpy})
"""The converter for each type. Its errors lack the argument's name, which `to_array` adds."""


def to_array(
    operation: str, name: str, value: Any, also: Set[DType] = frozenset(), traced: bool = False
) -> tuple[Array, ArraySpec]:
    """The argument as an array of its own library. Errors name the operation and the argument.

    It may hold float32, float64, integers or booleans, and `also` those of `HALVES` and `COMPLEXES`
    that are given. Unless it may be `traced`, its values must be there to read.
    """
    try:
        array, spec = CONVERTERS[type(value)](value)
        _check_concrete(HOST if traced else spec[0])
    except _UnknownDtypeError as error:
        raise _dtype_error(operation, name, str(error), also) from None
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{operation}: {name} {error}") from None
    if spec[1] not in _ALWAYS_TAKEN and spec[1] not in also:
        raise _dtype_error(operation, name, name_of(spec[1]), also)
    return array, spec


def _dtype_error(operation: str, name: str, found: str, also: Set[DType]) -> TypeError:
    return TypeError(
        f"{operation}: {name} has dtype {found}, expected {listed(FLOATS | also)} or integers"
    )


def listed(dtypes: Set[DType]) -> str:
    """Their names, for a message."""
    ordered = sorted(dtypes, key=lambda each: (each in COMPLEXES, each.itemsize, name_of(each)))
    return ", ".join(map(name_of, ordered))


def check_plain(operation: str, name: str, value: Any) -> None:
    """Refuses tracers, masked arrays and the like in an argument that skips `to_array`."""
    if CONVERTERS[type(value)] in _WRAPPER_CONVERTERS:
        to_array(operation, name, value, HALVES)


def is_traced(value: Any) -> bool:
    """Whether it is an array that PyTorch or JAX traces, or that needs a gradient."""
    converter = CONVERTERS[type(value)]
    try:
        return converter in _WRAPPER_CONVERTERS and converter(value)[1][0].is_traced
    except (TypeError, ValueError):
        return False  # The call will refuse it by name.


def host_values(operation: str, name: str, value: Any) -> NDArray[Any]:
    """Half types come as float32, which holds them exactly."""
    array, (backend, dtype, _) = to_array(operation, name, value, HALVES)
    values = backend.download(array)
    return cast(values, FLOAT32) if dtype in HALVES else values


def is_dtype(value: Any) -> bool:
    return isinstance(value, (type, str, np.dtype)) or _is_torch_dtype(value)


def as_dtype(value: Any) -> DType:
    """A NumPy dtype, from anything that `numpy.dtype` accepts or from a PyTorch dtype."""
    if _is_torch_dtype(value):
        value = str(value).removeprefix("torch.")
    dtype: DType = BFLOAT16 if isinstance(value, str) and value == "bfloat16" else np.dtype(value)
    return dtype


def _is_torch_dtype(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "dtype", ()))


def float_type(*dtypes: DType) -> DType:
    """float32 if all are floats or complex numbers of at most its precision, or else float64."""
    return FLOAT32 if _AT_MOST_SINGLE.issuperset(dtypes) else FLOAT64


def complex_type(*dtypes: DType) -> DType:
    """The complex type whose parts are `float_type`'s."""
    return COMPLEX64 if _AT_MOST_SINGLE.issuperset(dtypes) else COMPLEX128
