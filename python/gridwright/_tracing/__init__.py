"""Traces a user's Python function into the library's expression graph, which compiles it."""

from .decorator import Stencil, stencil
from .operations import Formula, differentiate, erf, where, with_boundary

__all__ = ["Formula", "Stencil", "differentiate", "erf", "stencil", "where", "with_boundary"]
