"""For calls whose results have a size that depends on the data. A traced one must be told it."""

from . import compiling, parse
from .arrays import is_traced
from .backends import Array
from .calls import Call

_ASK = "is being traced, so the results' size is not known; give a size"


def needs_size(*arrays: Array) -> bool:
    return not compiling.is_compiling() and any(map(is_traced, arrays))


def known(operation: str, name: str, array: Array) -> Array:
    """The array that decides the size. Its values must be there, even if others' are traced."""
    if needs_size(array):
        raise TypeError(f"{operation}: {name} {_ASK}")
    return array


def checked_size(call: Call, size: int | None) -> int | None:
    if size is None:
        if call.backend.is_traced:
            raise call.inputs[0].error(_ASK, TypeError)
        return None
    size = parse.integer(call.name, "size", size, 48)
    if size < 0:
        raise ValueError(f"{call.name}: size is {size}, expected 0 or more")
    return size
