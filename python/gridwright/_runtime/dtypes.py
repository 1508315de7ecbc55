"""bfloat16, which NumPy lacks, and casts to and from it on the host."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _bfloat16() -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:  # Then only PyTorch has such arrays, and a record stands for their dtype.
        dtype = np.dtype([("bfloat16", np.uint16)])
    return dtype


BFLOAT16 = _bfloat16()
"""Its `kind` is "V", and NumPy may not be able to compute with it."""


def name_of(dtype: np.dtype[Any]) -> str:
    return "bfloat16" if dtype == BFLOAT16 else str(dtype)


def cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As `numpy.asarray` in C order. A bfloat16 is the upper half of a float32."""
    if values.dtype == BFLOAT16:
        bits = np.asarray(values.view(np.uint16).astype(np.uint32) << np.uint32(16))
        values = bits.view(np.float32)
    if dtype != BFLOAT16:
        return np.asarray(values, dtype, order="C")
    floats = np.asarray(values, np.float32, order="C")
    bits = floats.view(np.uint32).astype(np.int64)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(floats), 0x7FC0, nearest_even).astype(np.uint16).view(dtype)
