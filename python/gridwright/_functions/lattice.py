"""Differences on the D3Q19 lattice."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._runtime import compiling, parse
from .._runtime.arrays import INDEX, to_array
from .._runtime.axes import Axes
from .._runtime.backends import Array
from .._runtime.cache import CallCache
from .._runtime.calls import Call, Launch, Operand
from .._runtime.dispatch import Primitive, as_outputs, primitive
from .._runtime.grids import grid_of
from .._runtime.parse import Amount, Mode, Periodic
from .._runtime.settings import FixedSettings
from .._runtime.sizes import checked_size

_SCHEMES = ("central", "biased", "mixed")


def lattice_sites(
    mask: Array,
    *,
    halo: int | Sequence[int] = 0,
    reach: int | Sequence[int] | None = None,
    size: int | None = None,
    fill_value: int = 0,
) -> Any:
    """The flat indices of a volume's cells that are not zero, ascending, less `halo` outer layers.

    With `reach` it gives two lists: the interior sites, and those within so many layers of the
    halo. With a `size`, which a traced mask needs, each list is so long, and ends in `fill_value`.
    More sites raise `OverflowError`.

    >>> gw.lattice_sites(np.eye(3)[None] > 0)
    array([0, 4, 8])
    """
    if size is None and compiling.is_compiling():
        return compiling.between_graphs(lattice_sites, mask, halo=halo, reach=reach)
    interior, near_faces = _sites.run((mask,), (halo, reach, size, fill_value))
    return interior if reach is None else (interior, near_faces)


@primitive("lattice_sites", "mask")
def _sites(call: Call, halo: Any, reach: Any, size: int | None, fill: int) -> Launch:
    name, mask, size = call.name, _volume(call.inputs[0]), checked_size(call, size)
    options = {
        "halo": parse.per_axis(name, "halo", halo, 3, parse.integer),
        "reach": parse.per_axis(name, "reach", 0 if reach is None else reach, 3, parse.integer),
        "fill_value": parse.integer(name, "fill_value", fill, 64),
    }
    if size is None:
        return Launch(name, options, [mask], [], found=(INDEX, INDEX))
    lists = [mask.empty((size,), INDEX), mask.empty((0 if reach is None else size,), INDEX)]
    return Launch(name, options, [mask], lists, waits=True)


def lattice_gradient(
    phi: Array,
    sites: Array = None,
    scheme: str = "mixed",
    *,
    periodic: Periodic = False,
    mode: Mode = "interior",
    cval: Amount = 0.0,
    spacing: float = 1.0,
    output: Array = None,
    axes: Axes = None,
) -> Array:
    """The central, biased or mixed D3Q19 gradient, as [axis, site], in the grid's order.

    `sites` holds flat indices. Without them the result covers the grid, and with them so may an
    `output`, of which only the sites are written. By default phi holds its own halo, and a site
    that would read beyond it is an error; `periodic`, `mode` and `cval` give `correlate`'s edges.
    Without sites, `axes` may name the grid's three among those of a batch.

    >>> z, y, x = np.mgrid[:5, :5, :5]
    >>> gw.lattice_gradient(z + 2 * y + 3 * x, [62]).round(12).T
    array([[1., 2., 3.]])
    """
    inputs = (phi,) if sites is None else (phi, sites)
    mode = parse.with_periodic("lattice_gradient", mode, periodic, "interior")
    return _gradient.run(inputs, (scheme, mode, cval, spacing, axes), as_outputs(output))


def lattice_laplacian(
    phi: Array,
    sites: Array = None,
    *,
    periodic: Periodic = False,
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
    mode = parse.with_periodic("lattice_laplacian", mode, periodic, "interior")
    return _laplacian.run(inputs, ("central", mode, cval, spacing, axes), as_outputs(output))


class _KeptSites(FixedSettings):
    mode: Mode
    cval: Amount
    spacing: float

    def __init__(
        self, kept: Primitive, sites: Array, scheme: str, mode: Mode, cval: Amount, spacing: float
    ) -> None:
        listed, (backend, dtype, _) = to_array(type(self).__name__, "sites", sites, traced=True)
        self._fix(mode=mode, cval=cval, spacing=spacing)
        self._primitive = kept
        self._sites = backend.copy(listed, dtype)
        self._options = (scheme, self.mode, self.cval, self.spacing)
        self._call_cache = CallCache()

    @property
    def periodic(self) -> Periodic:
        """Whether its mode wraps round: one flag, or one for each axis."""
        return parse.periodic_of(self.mode)

    def __call__(self, phi: Array, *, output: Array = None) -> Array:
        """The differences of phi at the kept sites."""
        return self._primitive.run(
            (phi, self._sites), self._options, as_outputs(output), {}, self._call_cache
        )


class LatticeGradientPlan(_KeptSites):
    """`lattice_gradient` at a copy of a list of sites, checked once. Later calls do not wait.

    For a GPU, the sites are an array on it.

    >>> plan = gw.LatticeGradientPlan([0, 1], "central", periodic=True)
    >>> plan([[[0, 2, 0, 0]]])[2].round(12)
    array([1., 0.])
    """

    scheme: str

    def __init__(
        self,
        sites: Array,
        scheme: str = "mixed",
        *,
        periodic: Periodic = False,
        mode: Mode = "interior",
        cval: Amount = 0.0,
        spacing: float = 1.0,
    ) -> None:
        mode = parse.with_periodic("LatticeGradientPlan", mode, periodic, "interior")
        super().__init__(_kept_gradient, sites, scheme, mode, cval, spacing)
        self._fix(scheme=scheme)


class LatticeLaplacianPlan(_KeptSites):
    """`lattice_laplacian` at kept sites, as `LatticeGradientPlan`.

    >>> gw.LatticeLaplacianPlan([13])(np.mgrid[:3, :3, :3][0] ** 2).round(12)
    array([2.])
    """

    def __init__(
        self,
        sites: Array,
        *,
        periodic: Periodic = False,
        mode: Mode = "interior",
        cval: Amount = 0.0,
        spacing: float = 1.0,
    ) -> None:
        mode = parse.with_periodic("LatticeLaplacianPlan", mode, periodic, "interior")
        super().__init__(_kept_laplacian, sites, "central", mode, cval, spacing)


def _volume(operand: Operand) -> Operand:
    if operand.rank != 3:
        raise operand.error(f"has shape {operand.shape}, expected 3 axes")
    return operand


def _prepare(
    keeps: bool,
    is_gradient: bool,
    call: Call,
    scheme: str,
    mode: Mode,
    cval: Amount,
    spacing: float,
    axes: Axes = None,
) -> Launch:
    name, (phi, *listed) = call.name, call.inputs
    if listed and axes is not None:
        raise ValueError(f"{name}: both sites and axes are given, expected at most one")
    grid = grid_of(_volume(phi) if axes is None else phi, axes)
    if grid.rank != 3:
        raise ValueError(f"{name}: axes is {axes!r}, expected three axes")
    phi = phi.as_float()
    if scheme not in _SCHEMES:
        raise ValueError(f"{name}: scheme is {scheme!r}, expected one of {', '.join(_SCHEMES)}")
    sites = [each.as_integers().require_1d() for each in listed]
    sites = [(each if each.dtype == np.int32 else each.as_type(INDEX)).placed() for each in sites]
    is_compact = sites and not (call.outputs and call.outputs[0].rank >= phi.rank)
    components = (3,) * is_gradient
    shape = components + (sites[0].shape if is_compact else phi.shape)
    sides = parse.sides(name, mode, cval, 3, bool(sites or call.outputs))
    options = {
        "scheme": scheme if is_gradient else None,
        "spacing": parse.real(name, "spacing", spacing),
        "axes": () if sites else grid.axes,
        "keeps": keeps and not call.backend.is_traced,
    }
    if sites or call.outputs or grid.shape != phi.shape:
        result = call.output(
            phi.but(shape=shape), [phi], None if sites else components + grid.shape
        )
    else:
        result = phi.empty_like(phi.dtype, shape, [None] * is_gradient + list(range(phi.rank)))
    return Launch(
        "lattice_gradient" if is_gradient else "lattice_laplacian",
        options | sides.options,
        [phi.reshape(grid.shape), *sites],
        [result],
        waits=bool(sites) and not keeps,
        sharing_key=(phi.shape, phi.dtype) if keeps else None,
    )


def _difference(name: str, keeps: bool, is_gradient: bool) -> Primitive:
    return Primitive(name, functools.partial(_prepare, keeps, is_gradient), "phi", "sites")


_gradient = _difference("lattice_gradient", False, True)
_laplacian = _difference("lattice_laplacian", False, False)
_kept_gradient = _difference("LatticeGradientPlan", True, True)
_kept_laplacian = _difference("LatticeLaplacianPlan", True, False)
