"""Weights, differences, the lattice and WENO. The first three are linear, with a transpose."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._runtime.arrays import FLOAT32, HALVES
from .._runtime.backends import Array
from .kernels import Changes, Kernel, Namespace, Point, Rule, Spec, only, total, with_batch


class Linear(Rule):
    """What a wall holds is fixed, so a change has walls that hold 0."""

    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [False] * len(moving), False

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        return at.xp.bind(at.kernel.but(cval=0.0), [tangents[0], *at.arrays[1:]])

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        back = at.kernel.but(
            [at.xp.spec(at.arrays[0])],
            cval=0.0,
            transposed=not at.kernel.options.get("transposed"),
            memory_cap=None,
        )
        return at.xp.bind(back, [*cotangents, *at.arrays[1:]])


class Weights(Linear):
    """Weights that are traced are the second array."""

    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [any(moving[1:]), *[moving[0]] * len(kernel.operands)], False

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        parts = [] if tangents[0] is None else list(super().jvp(at, tangents))
        for change in tangents[1:]:
            parts += [] if change is None else at.xp.bind(at.kernel, [at.arrays[0], change])
        return [total(parts)]

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        found = list(super().vjp(at, cotangents)) if at.moving[0] else [None]
        if not any(at.moving[1:]):
            return found + [None] * len(at.kernel.operands)
        xp, kernel, read, factor = at.xp, at.kernel, at.arrays[0], cotangents[0]
        if kernel.options.get("transposed"):
            read, factor = factor, read
        wide = FLOAT32 if xp.dtype_of(cotangents[0]) in HALVES else xp.dtype_of(cotangents[0])
        factor = xp.cast(factor, wide)
        sums = [
            xp.pairing(factor, each).sum() for each in _windows(xp, kernel, xp.cast(read, wide))
        ]
        return [*found, xp.stack(sums).reshape(at.arrays[1].shape)]

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        if not any(mapped[1:]):
            return xp.bind(kernel.batched(size), arrays)
        # A kernel has one set of weights. So it shifts the whole batch, once for each of them.
        shape, dtype = kernel.results[0]
        wide = dtype if dtype.kind in "fc" and dtype not in HALVES else xp.real
        shift = kernel.but([Spec(shape, wide)]).replace(operands=())
        shift = shift.batched(size) if mapped[0] else shift
        weights = xp.cast(arrays[1], wide).reshape((size, -1, *[1] * len(shape)))
        count = weights.shape[1]
        found: Array = total(
            [
                weights[:, k]
                * xp.bind(shift.but(weights=[float(i == k) for i in range(count)]), arrays[:1])[0]
                for k in range(count)
            ]
        )
        if dtype.kind in "iu":
            found = xp.round(found).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return [xp.cast(found, dtype)]


def reach_of(options: Any) -> list[tuple[int, int]]:
    """Below and above, for each of the grid's axes. The weights have those in ascending order."""
    axes = list(options["axes"])
    extents = [options["footprint"][sorted(axes).index(axis)] for axis in axes]
    return [(n // 2 + k, (n - 1) // 2 - k) for n, k in zip(extents, options["origin"], strict=True)]


def _windows(xp: Namespace, kernel: Kernel, array: Array) -> Iterator[Array]:
    """What each weight multiplies, in their order."""
    options, shape = kernel.options, array.shape
    modes = options["mode"].split()
    amounts = np.broadcast_to(options["cval"], len(modes)).tolist()
    for k, (axis, (below, above)) in enumerate(
        zip(options["axes"], reach_of(options), strict=True)
    ):
        sides = " ".join(modes[2 * k : 2 * k + 2]), amounts[2 * k : 2 * k + 2]
        rules = _native.ghosts(shape[axis], below, above, *sides, options["spacing"][k])
        ghosts = []
        for source, scale, offset in rules:
            layer = array[(slice(None),) * axis + (slice(source, source + 1),)]
            ghosts.append((scale * layer if scale else xp.zeros_like(layer)) + offset)
        array = xp.concatenate([*ghosts[:below], array, *ghosts[below:]], axis)
    for starts in itertools.product(*map(range, options["footprint"])):
        at = dict(zip(sorted(options["axes"]), starts, strict=True))
        yield array[tuple([slice(at.get(i, 0), at.get(i, 0) + n) for i, n in enumerate(shape)])]


def _lattice_weights(kernel: Kernel) -> NDArray[np.float64]:
    """For each component, in the order of the kernel's axes."""
    spacing, scheme = kernel.options["spacing"], kernel.options.get("scheme")
    # Of the values 2 and 1 steps back, here, and 1 and 2 steps on. Opposite directions cancel here.
    along = {
        None: np.array([0, 1, -2, 1, 0]) / spacing**2,
        "central": np.array([0, -1, 0, 1, 0]) / (2 * spacing),
        "biased": np.array([0, 0, 0, 4, -1]) / (2 * spacing),
        "mixed": np.array([0, -1, 0, 5, -1]) / (4 * spacing),
    }[scheme]
    axes = list(kernel.options["axes"]) or [0, 1, 2]
    weights = np.zeros((3 if scheme else 1, 5, 5, 5))
    for way in itertools.product((-1, 0, 1), repeat=3):
        if share := {1: 1 / 6, 2: 1 / 12}.get(sum(map(abs, way))):
            signs = np.array([way[sorted(axes).index(axis)] for axis in axes]) if scheme else 1
            for step, weight in zip(range(-2, 3), along, strict=True):
                i, j, k = (2 + step * each for each in way)
                weights[:, i, j, k] += share * weight * signs
    return weights


class Lattice(Linear):
    """A list of sites is the second array."""

    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [False, True][: len(moving)], False

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        xp, options, (phi, *sites) = at.xp, at.kernel.options, at.arrays
        weights, given = _lattice_weights(at.kernel), only(cotangents)
        given = given if options.get("scheme") else given[None]
        for listed in sites:
            places = xp.broadcast_to(xp.cast(listed, xp.index), given.shape)
            given = xp.scatter(given, places, 1, int(np.prod(phi.shape))).reshape((-1, *phi.shape))
        settings = {
            "footprint": [5, 5, 5],
            "origin": [0, 0, 0],
            "spacing": [1.0] * 3,
            "cval": 0.0,
            "mode": options["mode"].replace("interior", "constant"),
            "axes": options["axes"] or [0, 1, 2],
            "transposed": True,
        }
        back = Kernel("correlate", settings, (xp.spec(phi),))
        parts = [
            xp.bind(back.but(weights=own.ravel().tolist()), [given[k]])[0]
            for k, own in enumerate(weights)
        ]
        return [total(parts), *[None] * len(sites)]

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        options, phi = kernel.options, with_batch(xp, arrays[:1], mapped[:1], size)[0]
        components = (3,) if options.get("scheme") else ()
        whole = kernel.but(
            [Spec((*components, *phi.shape), kernel.results[0].dtype)],
            axes=[axis + 1 for axis in options["axes"] or range(3)],
            mode=options["mode"].replace("interior", "nearest"),
        )
        found = xp.moveaxis(xp.bind(whole, [phi])[0], len(components), 0)
        if len(arrays) == 1:
            return [found]
        sites = xp.cast(with_batch(xp, arrays[1:], mapped[1:], size)[0], xp.index)
        reach = 1 if options.get("scheme") in (None, "central") else 2
        margins = [reach * (mode == "interior") for mode in options["mode"].split()]
        (_, _, rows, columns) = phi.shape
        places = sites // (rows * columns), sites // columns % rows, sites % columns
        is_inside = [
            (at >= margins[2 * k]) & (at < phi.shape[k + 1] - margins[2 * k + 1])
            for k, at in enumerate(places)
        ]
        words = f"{kernel.operation}: a site lies beyond the grid, or too near an interior side"
        sites = sites * xp.required(xp.stack(is_inside), words)
        flat = found.reshape((size, *components, -1))
        picks = xp.broadcast_to(
            sites[:, None] if components else sites, (*flat.shape[:-1], sites.shape[1])
        )
        return [xp.take(flat, picks, flat.ndim - 1)]


class Weno(Rule):
    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        shape = (size, *kernel.results[0].shape)
        whole = []
        for own, has in zip(arrays, mapped, strict=True):
            if has and own.ndim == 1:
                own = own.reshape((size, *[1] * (len(shape) - 1)))
            whole.append(xp.broadcast_to(own, shape) if own.ndim else own)
        return xp.bind(kernel.batched(size), whole)


RULES: dict[str, Rule] = {
    "correlate": Weights(),
    **dict.fromkeys(("derivative", "laplacian", "biharmonic"), Linear()),
    **dict.fromkeys(("lattice_gradient", "lattice_laplacian"), Lattice()),
    "weno_advection": Weno(),
}
