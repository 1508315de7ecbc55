"""Keeps `torch.compile` out of the package's Python, which it cannot follow.

It puts the whole call into its graph instead, where the arguments must be tensors or constants. So
an object is named there by a token.
"""

import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

TARGETS: dict[str, weakref.WeakMethod[Callable[..., Any]]] = {}
_count = itertools.count()


def register(method: Callable[..., Any]) -> str:
    token = f"call {next(_count)}"
    TARGETS[token] = weakref.WeakMethod(method, lambda _, known=TARGETS: known.pop(token))  # type: ignore[misc]
    return token


def is_compiling() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def between_graphs(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Splits the graph, for a call whose results have sizes that depend on the data."""
    from ..torch import between_graphs

    return between_graphs(function, *arguments, **keywords)


def splits_graph(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """For a public function that looks at its arguments itself."""

    @functools.wraps(function)
    def outside(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        if not is_compiling():
            return function(*arguments, **keywords)
        found: _Result = between_graphs(function, *arguments, **keywords)
        return found

    return outside


def call(token: str, method: Callable[..., Any], *arguments: Any) -> Any:
    """`method(inputs, options, outputs, ...)`. Its token names it."""
    from ..torch import compiled_call

    return compiled_call(token, method, *arguments)
