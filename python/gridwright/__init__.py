"""Simulation kernels for NumPy, CuPy, PyTorch and JAX arrays.

A call runs where its arrays live, on their library's current stream, and returns the same kind of
array.

>>> import gridwright as gw
>>> gw.laplacian([0, 1, 4, 9])
array([2., 2., 2., 2.])
"""

import sys as _sys

from . import _native, _pickling
from . import ndimage as ndimage
from ._errors import AccuracyWarning, CompileError, DeviceError, SingularError, UnstableError
from ._functions.banded import BandedFactor, solve_banded
from ._functions.cahn_hilliard import CahnHilliard
from ._functions.differences import biharmonic, derivative, fd_weights, laplacian
from ._functions.labels import SumByLabelPlan, sum_by_label
from ._functions.lattice import (
    LatticeGradientPlan,
    LatticeLaplacianPlan,
    lattice_gradient,
    lattice_laplacian,
    lattice_sites,
)
from ._functions.moves import compact, fill, fill_sequence, gather, sort_by_key
from ._functions.phase_field import Field, PhaseField, Wall
from ._functions.reductions import argmax, argmin, count, extremes, max, min
from ._functions.scans import Tortuosity, histogram, threshold_otsu, tortuosity
from ._functions.selection import (
    median,
    nanmedian,
    nanquantile,
    quantile,
    select,
    select_approximate,
    topk,
)
from ._functions.sequences import argsort, cumsum, sort
from ._functions.stencils import correlate, iterate, weno_advection
from ._runtime.dispatch import Plan, release_memory
from ._tracing import (
    Formula,
    Stencil,
    StepNumber,
    differentiate,
    erf,
    stencil,
    where,
    with_boundary,
)

__version__: str = _native.version

__all__ = [
    "AccuracyWarning",
    "BandedFactor",
    "CahnHilliard",
    "CompileError",
    "DeviceError",
    "Field",
    "Formula",
    "LatticeGradientPlan",
    "LatticeLaplacianPlan",
    "PhaseField",
    "Plan",
    "SingularError",
    "Stencil",
    "StepNumber",
    "SumByLabelPlan",
    "Tortuosity",
    "UnstableError",
    "Wall",
    "argmax",
    "argmin",
    "argsort",
    "biharmonic",
    "compact",
    "correlate",
    "count",
    "cumsum",
    "derivative",
    "differentiate",
    "erf",
    "extremes",
    "fd_weights",
    "fill",
    "fill_sequence",
    "gather",
    "histogram",
    "iterate",
    "laplacian",
    "lattice_gradient",
    "lattice_laplacian",
    "lattice_sites",
    "max",
    "median",
    "min",
    "nanmedian",
    "nanquantile",
    "quantile",
    "release_memory",
    "select",
    "select_approximate",
    "solve_banded",
    "sort",
    "sort_by_key",
    "stencil",
    "sum_by_label",
    "threshold_otsu",
    "topk",
    "tortuosity",
    "weno_advection",
    "where",
    "with_boundary",
]

_pickling.set_public_module(_sys.modules[__name__])
_pickling.set_public_module(ndimage)
_pickling.alias_former_modules(_sys.modules[__name__])
