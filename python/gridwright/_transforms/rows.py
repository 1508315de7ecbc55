"""Calls that pick rows: the first array says which, of each of the others."""

import math
from collections.abc import Sequence

import numpy as np

from .._runtime.backends import Array
from .kernels import Changes, Kernel, Namespace, Point, Rule, with_batch
from .selection import argsort


def _along_rows(xp: Namespace, picks: Array, like: Sequence[int]) -> Array:
    """With the axes that the rows of an array of that shape have."""
    row = tuple(like[picks.ndim :])
    return xp.broadcast_to(picks.reshape((*picks.shape, *[1] * len(row))), (*picks.shape, *row))


def _picked(xp: Namespace, array: Array, picks: Array, is_used: Array, fill: Array = 0) -> Array:
    if array.shape[picks.ndim - 1] == 0:
        found = xp.zeros((*picks.shape, *array.shape[picks.ndim :]), xp.dtype_of(array))
    else:
        found = xp.take(array, _along_rows(xp, picks, array.shape), picks.ndim - 1)
    if is_used is None:
        return found
    return xp.cast(xp.where(_along_rows(xp, is_used, array.shape), found, fill), xp.dtype_of(array))


def _kept_places(xp: Namespace, flags: Array, size: int) -> tuple[Array, Array, Array]:
    """Along the last axis: the first places whose flag is set, which exist, and whether all fit."""
    is_set, length = flags != 0, flags.shape[-1]
    count = is_set.sum(-1)[..., None]
    spare = xp.zeros((*flags.shape[:-1], max(size - length, 0)), xp.index)
    order = xp.concatenate([xp.cast(argsort(xp, ~is_set, flags.ndim - 1), xp.index), spare], -1)
    return order[..., :size], xp.arange(size) < count, count <= size


def _fill_of(xp: Namespace, kernel: Kernel, arrays: Sequence[Array]) -> Array:
    if kernel.operands:
        return xp.moved_here(arrays[-1])
    return np.asarray(
        kernel.constants.get("fill_value", kernel.options.get("fill_value", 0))
    ).item()


class Rows(Rule):
    """Each of the last arrays gives a result."""

    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [True, *[False] * (len(moving) - 1)], False

    def _picks(
        self, xp: Namespace, kernel: Kernel, first: Array, checks: bool
    ) -> tuple[Array, Array]:
        """Along the last axis: the row that each result takes, and which take one if not all do."""
        if kernel.operation == "sort_by_key":
            return argsort(xp, first, first.ndim - 1), None
        if kernel.operation == "gather":
            return xp.cast(first, xp.index), None
        picks, is_used, fits = _kept_places(xp, first, kernel.results[0].shape[0])
        if checks:
            picks = picks * xp.required(fits, "compact: more rows are kept than size")
        return picks, is_used

    def _moved(self, kernel: Kernel, arrays: Sequence[Array]) -> Sequence[Array]:
        end = len(arrays) - len(kernel.operands)
        return arrays[end - len(kernel.results) : end]

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        picks = self._picks(at.xp, at.kernel, at.arrays[0], False)
        return [
            None if own is None else _picked(at.xp, own, *picks)
            for own in self._moved(at.kernel, tangents)
        ]

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        xp, (picks, is_used) = at.xp, self._picks(at.xp, at.kernel, at.arrays[0], False)
        found: list[Array] = [None] * (at.kernel.operation != "sort_by_key")
        for given, like in zip(cotangents, self._moved(at.kernel, at.arrays), strict=True):
            if given is not None and is_used is not None:
                given = xp.where(_along_rows(xp, is_used, like.shape), given, 0)
            places = _along_rows(xp, picks, like.shape)
            found.append(None if given is None else xp.scatter(given, places, 0, like.shape[0]))
        return found + [None] * len(at.kernel.operands)

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        whole = with_batch(xp, arrays, mapped, size)
        picks, is_used = self._picks(xp, kernel, whole[0], True)
        if kernel.operation == "gather":
            holds = (picks >= 0) & (picks < whole[1].shape[1])
            picks = picks * xp.required(holds, "gather: an index is out of range")
        fill = _fill_of(xp, kernel, arrays)
        return [_picked(xp, each, picks, is_used, fill) for each in self._moved(kernel, whole)]


class Sites(Rule):
    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        (mask,), options = arrays, kernel.options

        def within(layers: Sequence[int]) -> Array:
            z, y, x = (
                (xp.arange(n) >= k) & (xp.arange(n) < n - k)
                for n, k in zip(mask.shape[1:], layers, strict=True)
            )
            return z[:, None, None] & y[:, None] & x

        inner = within(np.add(options["halo"], options["reach"]).tolist())
        found = []
        for part, like in zip(
            (inner, within(options["halo"]) & ~inner), kernel.results, strict=True
        ):
            flags = ((mask != 0) & part).reshape((size, math.prod(mask.shape[1:])))
            picks, is_used, fits = _kept_places(xp, flags, like.shape[0])
            picks = picks * xp.required(fits, "lattice_sites: there are more sites than size")
            found.append(xp.where(is_used, picks, options["fill_value"]))
        return found


class Require(Rule):
    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        one = xp.required(arrays[0] != 0, kernel.options["message"], arrays[1:])
        return [xp.broadcast_to(one, (size,))]


RULES: dict[str, Rule] = {
    **dict.fromkeys(("sort_by_key", "gather", "compact"), Rows()),
    "lattice_sites": Sites(),
    "require": Require(),
}
