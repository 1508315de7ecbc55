"""Traces a user's Python function into the library's expression graph, which compiles it."""

from .decorator import Stencil, StepNumber, stencil
from .operations import Formula, differentiate, erf, where, with_boundary

__all__ = [
    "Formula",
    "Stencil",
    "StepNumber",
    "differentiate",
    "erf",
    "stencil",
    "where",
    "with_boundary",
]
