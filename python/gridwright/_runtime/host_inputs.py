"""Small inputs, such as ranks, that the host reads at every call, so their values may change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import FLOAT32, FLOATS, HALVES, INDEX
from .backends import HOST, DType
from .calls import Operand
from .dtypes import cast, name_of


def integers(operand: Operand, or_flags: bool = False) -> Operand:
    """Requires an integer dtype, or bool with `or_flags`. An empty list, a float array, is cast."""
    if operand.size == 0 and operand.dtype in FLOATS:
        return operand.as_type(INDEX)
    if operand.dtype.kind not in ("iub" if or_flags else "iu"):
        raise operand.error(f"has dtype {name_of(operand.dtype)}, expected integers", TypeError)
    return operand


def host_list(operand: Operand, array: Operand, dtype: DType) -> Operand:
    """A contiguous NumPy array of that dtype. An integer dtype must hold each value exactly."""
    operand = operand.on_host(array)
    if operand.dtype == dtype and operand.rank == 0:
        return operand
    download, start = operand.backend.download, f"{operand.call.name}: {operand.name}"
    given = FLOAT32 if operand.dtype in HALVES else operand.dtype
    is_safe = dtype in FLOATS | HALVES or np.can_cast(given, dtype)

    def convert(source: Any) -> NDArray[Any]:
        if is_safe:
            return cast(download(source), dtype)
        values = cast(download(source), given)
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
