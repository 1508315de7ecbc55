"""Differences on the D3Q19 lattice."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native
from .._runtime import parse
from .._runtime.arrays import INDEX, to_array
from .._runtime.axes import Axes
from .._runtime.backends import Array
from .._runtime.cache import CallCache
from .._runtime.calls import MAX_VIEW_AXES, Call, DynamicResult, Factory, Operand, PlanSpec
from .._runtime.dispatch import Primitive, as_outputs, primitive
from .._runtime.grids import grid_of
from .._runtime.host_inputs import integers
from .._runtime.parse import Amount, Mode
from .._runtime.settings import FixedSettings

_SCHEMES = ("central", "biased", "mixed")  # As lattice_scheme.


def lattice_sites(
    mask: Array, *, halo: int | Sequence[int] = 0, reach: int | Sequence[int] | None = None
) -> Any:
    """The flat indices of a volume's cells that are not zero, ascending, less `halo` outer layers.

    With `reach` it gives two lists: the interior sites, and those within so many layers of the
    halo.

    >>> gw.lattice_sites(np.eye(3)[None] > 0)
    array([0, 4, 8])
    """
    interior, near_faces = _sites.run((mask,), (halo, 0 if reach is None else reach))
    return interior if reach is None else (interior, near_faces)


@primitive("lattice_sites", "mask")
def _sites(call: Call, halo: Any, reach: Any) -> PlanSpec:
    mask = _volume(call.inputs[0])
    options = (
        parse.per_axis(call.name, "halo", halo, 3, parse.integer),
        parse.per_axis(call.name, "reach", reach, 3, parse.integer),
    )
    return PlanSpec(
        _native.lattice_sites, options, (mask,), DynamicResult(mask.backend, (INDEX, INDEX))
    )


def lattice_gradient(
    phi: Array,
    sites: Array = None,
    scheme: str = "mixed",
    *,
    mode: Mode = "interior",
    cval: Amount = 0.0,
    spacing: float = 1.0,
    output: Array = None,
    axes: Axes = None,
) -> Array:
    """The central, biased or mixed D3Q19 gradient, as [axis, site], in the grid's order.

    `sites` holds flat indices. Without them the result covers the grid, and with them so may an
    `output`, of which only the sites are written. By default phi holds its own halo, and a site
    that would read beyond it is an error; `mode` and `cval` give one of `correlate`'s boundaries.
    Without sites, `axes` may name the grid's three among those of a batch.

    >>> z, y, x = np.mgrid[:5, :5, :5]
    >>> gw.lattice_gradient(z + 2 * y + 3 * x, [62]).round(12).T
    array([[1., 2., 3.]])
    """
    inputs = (phi,) if sites is None else (phi, sites)
    return _gradient.run(inputs, (scheme, mode, cval, spacing, axes), as_outputs(output))


def lattice_laplacian(
    phi: Array,
    sites: Array = None,
    *,
    mode: Mode = "interior",
    cval: Amount = 0.0,
    spacing: float = 1.0,
    output: Array = None,
    axes: Axes = None,
) -> Array:
    """The D3Q19 Laplacian, with `lattice_gradient`'s arguments.

    >>> gw.lattice_laplacian(np.mgrid[:3, :3, :3][0] ** 2, [13]).round(12)
    array([2.])
    """
    inputs = (phi,) if sites is None else (phi, sites)
    return _laplacian.run(inputs, ("central", mode, cval, spacing, axes), as_outputs(output))


class _KeptSites(FixedSettings):
    mode: Mode
    cval: Amount
    spacing: float

    def __init__(
        self, kept: Primitive, sites: Array, scheme: str, mode: Mode, cval: Amount, spacing: float
    ) -> None:
        listed, (backend, dtype, _) = to_array(type(self).__name__, "sites", sites)
        self._fix(mode=mode, cval=cval, spacing=spacing)
        self._primitive = kept
        self._sites = backend.copy(listed, dtype)
        self._options = (scheme, self.mode, self.cval, self.spacing)
        self._call_cache = CallCache()

    def __call__(self, phi: Array, *, output: Array = None) -> Array:
        """The differences of phi at the kept sites."""
        return self._primitive.run(
            (phi, self._sites), self._options, as_outputs(output), (), self._call_cache
        )


class LatticeGradientPlan(_KeptSites):
    """`lattice_gradient` at a copy of a list of sites, checked once. Later calls do not wait.

    For a GPU, the sites are an array on it.

    >>> plan = gw.LatticeGradientPlan([0, 1], "central", mode="wrap")
    >>> plan([[[0, 2, 0, 0]]])[2].round(12)
    array([1., 0.])
    """

    scheme: str

    def __init__(
        self,
        sites: Array,
        scheme: str = "mixed",
        *,
        mode: Mode = "interior",
        cval: Amount = 0.0,
        spacing: float = 1.0,
    ) -> None:
        super().__init__(_kept_gradient, sites, scheme, mode, cval, spacing)
        self._fix(scheme=scheme)


class LatticeLaplacianPlan(_KeptSites):
    """`lattice_laplacian` at kept sites, as `LatticeGradientPlan`.

    >>> gw.LatticeLaplacianPlan([13])(np.mgrid[:3, :3, :3][0] ** 2).round(12)
    array([2.])
    """

    def __init__(
        self, sites: Array, *, mode: Mode = "interior", cval: Amount = 0.0, spacing: float = 1.0
    ) -> None:
        super().__init__(_kept_laplacian, sites, "central", mode, cval, spacing)


def _volume(operand: Operand) -> Operand:
    if operand.rank != 3:
        raise operand.error(f"has shape {operand.shape}, expected 3 axes")
    return operand


def _prepare(
    factory: Factory,
    is_gradient: bool,
    call: Call,
    scheme: str,
    mode: Mode,
    cval: Amount,
    spacing: float,
    axes: Axes = None,
) -> PlanSpec:
    name, (phi, *listed) = call.name, call.inputs
    if listed and axes is not None:
        raise ValueError(f"{name}: both sites and axes are given, expected at most one")
    grid = grid_of(_volume(phi) if axes is None else phi, axes)
    if grid.rank != 3:
        raise ValueError(f"{name}: axes is {axes!r}, expected three axes")
    phi = phi.as_float()
    if scheme not in _SCHEMES:
        raise ValueError(f"{name}: scheme is {scheme!r}, expected one of {', '.join(_SCHEMES)}")
    sites = [integers(each).require_1d() for each in listed]
    sites = [(s if s.dtype == np.int32 else s.as_type(INDEX)).on_device_of(phi) for s in sites]
    is_compact = sites and not (call.outputs and call.outputs[0].rank >= phi.rank)
    shape = (3,) * is_gradient + (sites[0].shape if is_compact else phi.shape)
    options = (
        is_gradient,
        _SCHEMES.index(scheme),
        parse.sides(name, mode, cval, 3, bool(sites or call.outputs)),
        parse.real(name, "spacing", spacing),
        () if axes is None else grid.axes,
    )
    if sites or call.outputs or grid.shape != phi.shape:
        like = dataclasses.replace(phi, shape=shape)
        result = call.output(like, [phi], max_axes=MAX_VIEW_AXES - 1 + is_gradient)
    else:
        result = phi.empty_like(phi.dtype, shape, [None] * is_gradient + list(range(phi.rank)))
    spec = PlanSpec(factory, options, (phi.reshape(grid.shape), result, *sites), result)
    if factory is _native.lattice_plan:
        return spec._replace(
            nbytes=sites[0].size * INDEX.itemsize, sharing_key=(phi.shape, phi.dtype)
        )
    return spec


def _difference(name: str, factory: Factory, is_gradient: bool) -> Primitive:
    return Primitive(name, functools.partial(_prepare, factory, is_gradient), "phi", "sites")


_gradient = _difference("lattice_gradient", _native.lattice, True)
_laplacian = _difference("lattice_laplacian", _native.lattice, False)
_kept_gradient = _difference("LatticeGradientPlan", _native.lattice_plan, True)
_kept_laplacian = _difference("LatticeLaplacianPlan", _native.lattice_plan, False)
