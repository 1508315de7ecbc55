"""Small inputs that kernels read on the host. They may change from call to call at no cost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import FLOATS, INDEX
from .backends import HOST, DType
from .calls import Operand


def integers(operand: Operand, or_flags: bool = False) -> Operand:
    """Itself, if it holds those. NumPy makes an empty list one of floats."""
    if operand.size == 0 and operand.dtype in FLOATS:
        return operand.as_type(INDEX)
    if operand.dtype.kind not in ("iub" if or_flags else "iu"):
        raise operand.refusal(f"has dtype {operand.dtype}, expected integers", TypeError)
    return operand


def host_list(operand: Operand, beside: Operand, dtype: DType) -> Operand:
    """Packed, and of that dtype. Integers must hold each value exactly."""
    operand = operand.on_host(beside)
    if operand.dtype == dtype and operand.rank == 0:
        return operand
    download, start = operand.place.download, f"{operand.call.name}: {operand.name}"
    is_safe = dtype in FLOATS or np.can_cast(operand.dtype, dtype)

    def convert(array: Any) -> NDArray[Any]:
        values = download(array)
        if is_safe:
            return np.asarray(values, dtype, order="C")
        try:
            exact = np.array(values.tolist(), dtype)
        except (OverflowError, ValueError):
            exact = None
        if exact is None or exact.tolist() != values.tolist():
            raise ValueError(f"{start} is {values}, which {dtype} cannot hold")
        return exact

    return operand.then(convert, place=HOST, dtype=dtype)


def one_value(operand: Operand, beside: Operand) -> Operand:
    return host_list(operand.shaped(()), beside, beside.dtype)
