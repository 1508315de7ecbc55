"""Small inputs, such as ranks, that the host reads at every call, so their values may change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import FLOATS, INDEX
from .backends import HOST, DType
from .calls import Operand


def integers(operand: Operand, or_flags: bool = False) -> Operand:
    """Requires an integer dtype, or bool with `or_flags`. An empty list, a float array, is cast."""
    if operand.size == 0 and operand.dtype in FLOATS:
        return operand.as_type(INDEX)
    if operand.dtype.kind not in ("iub" if or_flags else "iu"):
        raise operand.error(f"has dtype {operand.dtype}, expected integers", TypeError)
    return operand


def host_list(operand: Operand, array: Operand, dtype: DType) -> Operand:
    """A contiguous NumPy array of that dtype. An integer dtype must hold each value exactly."""
    operand = operand.on_host(array)
    if operand.dtype == dtype and operand.rank == 0:
        return operand
    download, start = operand.backend.download, f"{operand.call.name}: {operand.name}"
    is_safe = dtype in FLOATS or np.can_cast(operand.dtype, dtype)

    def convert(source: Any) -> NDArray[Any]:
        values = download(source)
        if is_safe:
            return np.asarray(values, dtype, order="C")
        try:
            exact = np.array(values.tolist(), dtype)
        except (OverflowError, ValueError):
            exact = None
        if exact is None or exact.tolist() != values.tolist():
            raise ValueError(f"{start} is {values}, which {dtype} cannot hold")
        return exact

    return operand.apply(convert, backend=HOST, dtype=dtype)


def one_value(operand: Operand, array: Operand) -> Operand:
    return host_list(operand.require_shape(()), array, array.dtype)
