"""Turns a user's Python function into a stencil kernel: traces it, writes C++, compiles that."""

from .decorator import Stencil, stencil
from .tracer import where

__all__ = ["Stencil", "stencil", "where"]
