"""Keeps pickles independent of the private modules, since a pickle names a class by its module."""

import inspect
import sys
from types import ModuleType

from ._functions import lattice

# Release 0.1.0 defined its public names in these modules, in `_lattice`, and in `_errors` and
# `_tracing`, which still hold theirs.
_FORMER_MODULES = (
    "_banded",
    "_cahn_hilliard",
    "_differences",
    "_labels",
    "_moves",
    "_reductions",
    "_routines",
    "_selection",
    "_sequences",
    "_stencils",
    "_traced",
)


def set_public_module(package: ModuleType) -> None:
    """Makes the package the `__module__` of all that it exports, so that new pickles name it."""
    for name in package.__all__:
        public = getattr(package, name)
        # Methods can be pickled too, and doctest skips those of another module than their class's.
        methods = filter(inspect.isfunction, vars(public).values())
        for each in (public, *methods):
            each.__module__ = package.__name__


def alias_former_modules(package: ModuleType) -> None:
    """Lets older pickles load: a module that they name resolves to the package itself."""
    for name in _FORMER_MODULES:
        sys.modules[f"{package.__name__}.{name}"] = package
    # A pickle of a lattice plan's `__call__` names the private base class too.
    sys.modules[f"{package.__name__}._lattice"] = lattice
