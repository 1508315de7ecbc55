"""Reductions, scans, sorts and selection. Most pick from their input, as do their changes."""

import math
from collections.abc import Sequence

import numpy as np

from .._runtime.arrays import FLOAT64, INDEX
from .._runtime.backends import Array
from .kernels import Changes, Kernel, Namespace, Point, Rule, Spec, only, total, with_batch

_MOST_SEARCHED = 8  # For more ranks than this, a sort finds their places sooner than a search each.


def argsort(xp: Namespace, array: Array, axis: int) -> Array:
    kernel = Kernel("argsort", {"axis": axis}, (Spec(tuple(array.shape), INDEX),))
    return xp.bind(kernel, [array])[0]


def _as_lines(kernel: Kernel, array: Array) -> tuple[Array, int]:
    axis = kernel.options.get("axis")
    return (array.reshape((-1,)), 0) if axis is None else (array, axis)


def _batch_of_lines(kernel: Kernel, array: Array, size: int) -> tuple[Kernel, Array]:
    if kernel.options.get("axis") is not None:
        return kernel.batched(size), array
    return kernel.batched(size, axis=1), array.reshape((size, math.prod(array.shape[1:])))


class Cumsum(Rule):
    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [False], False

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        return at.xp.bind(at.kernel, tangents)

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        xp, axes = at.xp, (at.kernel.options["axis"],)
        return [xp.flip(xp.bind(at.kernel, [xp.flip(cotangents[0], axes)])[0], axes)]


class Sort(Rule):
    def _order(self, at: Point) -> Array:
        return argsort(at.xp, at.arrays[0], at.kernel.options["axis"])

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        lines, axis = _as_lines(at.kernel, tangents[0])
        return [at.xp.take(lines, self._order(at), axis), None][: len(at.results)]

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        shape, axis = tuple(at.arrays[0].shape), at.kernel.options.get("axis")
        length = math.prod(shape) if axis is None else shape[axis]
        return [at.xp.scatter(cotangents[0], self._order(at), axis or 0, length).reshape(shape)]


class Topk(Sort):
    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [False], True

    def _order(self, at: Point) -> Array:
        return at.results[1]

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        batched, lines = _batch_of_lines(kernel, arrays[0], size)
        return xp.bind(batched, [lines])


class Extremes(Rule):
    """Equal extremes share the derivative evenly, as they do in PyTorch's `amax` and in JAX."""

    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [True], True

    def _places(self, at: Point, number: int) -> tuple[Array, Array, Sequence[int]]:
        """Where the array holds one of the results, how often, and the shape that broadcasts."""
        (array,), axes = at.arrays, tuple(at.kernel.options["axes"])
        kept = [1 if axis in axes else extent for axis, extent in enumerate(array.shape)]
        holds = (array == at.results[number].reshape(kept)) | at.xp.isnan(array)
        return holds, holds.sum(axes), kept

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        found: list[Array] = []
        for number, name in enumerate(at.kernel.options["results"].split()):
            if name.startswith("arg"):
                found.append(None)
                continue
            holds, count, _ = self._places(at, number)
            found.append(
                at.xp.where(holds, tangents[0], 0).sum(tuple(at.kernel.options["axes"])) / count
            )
        return found

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        parts = []
        for number, given in enumerate(cotangents):
            if given is not None:
                holds, count, kept = self._places(at, number)
                parts.append(at.xp.where(holds, (given / count).reshape(kept), 0))
        return [total(parts)]


class Count(Rule):
    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        batched = kernel.batched(size)
        if not any(mapped[1:]):
            return xp.bind(batched, arrays)
        array, value = with_batch(xp, arrays, mapped, size)
        value = value.reshape((size, *[1] * (array.ndim - 1)))
        if xp.dtype_of(array).kind not in "biu":
            value = xp.cast(value, xp.dtype_of(array))
        matches = array == value
        if tolerance := kernel.options["tolerance"]:
            matches = matches | (
                abs(xp.cast(array, xp.real) - xp.cast(value, xp.real)) <= tolerance
            )
        counting = batched.but(tolerance=0.0).replace(operands=(), constants={"value": np.array(1)})
        return xp.bind(counting, [matches])


class Ranks(Rule):
    """`select` and `quantile`. Among equal values, one takes the whole derivative."""

    def _picks(self, at: Point) -> tuple[list[tuple[Array, Array]], Array]:
        """Places along the lines with their weights, as [..., wanted], and the slope along q."""
        xp, kernel, options = at.xp, at.kernel, at.kernel.options
        given, axis = _as_lines(kernel, at.arrays[0])
        lines = xp.moveaxis(given, axis, -1)
        keys = abs(lines) if options.get("magnitude") else lines
        is_fixed = not kernel.operands and not options.get("skip_nan")
        module = np if is_fixed else xp
        wanted = at.arrays[1] if kernel.operands else next(iter(kernel.constants.values()))
        if not is_fixed:
            wanted = xp.moved_here(wanted) if kernel.operands else xp.upload(wanted)
        wanted, last = wanted.reshape((-1,)), lines.shape[-1] - 1
        if options.get("skip_nan"):
            last = ((~xp.isnan(lines)).sum(-1)[..., None] - 1).clip(0)
        if kernel.operation == "select":
            ranks = [(wanted, 1.0)]
        else:
            place = (wanted.astype(FLOAT64) if is_fixed else xp.cast(wanted, xp.real)) * last
            low, high = module.floor(place), module.ceil(place)
            ranks = {
                "linear": [(low, 1 - (place - low)), (high, place - low)],
                "midpoint": [(low, 0.5), (high, 0.5)],
                "lower": [(low, 1.0)],
                "higher": [(high, 1.0)],
                "nearest": [(module.round(place), 1.0)],
            }[options["method"]]
            if not is_fixed and xp.real != FLOAT64 and options["method"] != "linear":
                is_pair = options["method"] == "midpoint"
                methods = ("lower", "higher") if is_pair else (options["method"],)
                ranks = [(_rank_taken(at, each, lines), 1 / len(methods)) for each in methods]
        shape = (*lines.shape[:-1], wanted.shape[0])
        order = (
            None if is_fixed and shape[-1] <= _MOST_SEARCHED else argsort(xp, keys, keys.ndim - 1)
        )
        picks = []
        for rank, weight in ranks:
            if order is None:
                places = _search(xp, keys, rank.astype(INDEX))
            else:
                rank = xp.cast(xp.upload(rank.astype(INDEX)) if is_fixed else rank, xp.index)
                places = xp.take(
                    order, xp.broadcast_to(rank.clip(0, lines.shape[-1] - 1), shape), order.ndim - 1
                )
            weight = xp.upload(weight) if isinstance(weight, np.ndarray) else weight
            if options.get("magnitude"):
                weight = weight * xp.sign(xp.take(lines, places, lines.ndim - 1))
            picks.append((places, weight))
        slope = None
        if any(at.moving[1:]) and options["method"] == "linear":
            low, high = (xp.take(lines, places, lines.ndim - 1) for places, _ in picks)
            slope = (high - low) * last
        return picks, slope

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        xp, (picks, slope), parts = at.xp, self._picks(at), []
        if tangents[0] is not None:
            lines = xp.moveaxis(*_as_lines(at.kernel, tangents[0]), -1)
            parts = [weight * xp.take(lines, places, lines.ndim - 1) for places, weight in picks]
        if slope is not None:
            parts.append(slope * xp.moved_here(tangents[1]).reshape((-1,)))
        found = total(parts)
        return [
            None if found is None else xp.moveaxis(found, -1, 0).reshape(at.kernel.results[0].shape)
        ]

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        xp, (picks, slope) = at.xp, self._picks(at)
        lines, axis = _as_lines(at.kernel, at.arrays[0])
        shape, last = tuple(picks[0][0].shape), lines.ndim - 1
        given = xp.moveaxis(only(cotangents).reshape((shape[-1], *shape[:-1])), 0, -1)
        values = xp.concatenate(
            [xp.cast(weight * given, xp.dtype_of(given)) for _, weight in picks], last
        )
        places = xp.concatenate([places for places, _ in picks], last)
        found = xp.moveaxis(xp.scatter(values, places, last, lines.shape[axis]), -1, axis)
        of_q = (
            None
            if slope is None
            else xp.sum_to(slope * given, shape[-1:]).reshape(at.arrays[1].shape)
        )
        return [found.reshape(at.arrays[0].shape), of_q][: len(at.arrays)]

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        (shape, dtype), array = kernel.results[0], with_batch(xp, arrays[:1], mapped[:1], size)[0]
        batched, lines = _batch_of_lines(kernel, array, size)
        others = tuple([n for i, n in enumerate(lines.shape) if i != batched.options["axis"]])
        wanted = math.prod(
            (arrays[1] if kernel.operands else next(iter(kernel.constants.values()))).shape
        )
        found = xp.bind(batched.but([Spec((wanted, *others), dtype)]), [lines, *arrays[1:]])[0]
        if any(mapped[1:]):  # Each member of the batch takes its own of all that were asked for.
            members = xp.arange(size)
            return [found.reshape((size, -1, *others))[members, :, members].reshape((size, *shape))]
        return [xp.moveaxis(found, 1, 0).reshape((size, *shape))]


def _rank_taken(at: Point, method: str, lines: Array) -> Array:
    """The kernel finds a quantile's place in 64 bits. In 32 it could be one away."""
    values = at.xp.bind(at.kernel.but(method=method), at.arrays)[0]
    values = at.xp.moveaxis(values.reshape((-1, *lines.shape[:-1])), 0, -1)
    return (lines[..., None, :] < values[..., None]).sum(-1)


def _search(xp: Namespace, lines: Array, ranks: Array) -> Array:
    """Where each line first holds its values of those ranks."""
    last, others = lines.ndim - 1, tuple(lines.shape[:-1])
    results = (Spec((len(ranks), *others), xp.dtype_of(lines)),)
    values = xp.bind(
        Kernel("select", {"axis": last}, results, constants={"ranks": ranks}), [lines]
    )[0]
    first = Kernel("extremes", {"results": "argmax", "axes": [last]}, (Spec(others, INDEX),))
    found = []
    for k in range(len(ranks)):
        value = values[k][..., None]
        found += xp.bind(first, [(lines == value) | (xp.isnan(lines) & xp.isnan(value))])
    return xp.stack(found, -1) if found else xp.zeros((*others, 0), xp.index)


class Approximate(Rule):
    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        """Its kernel takes only a whole array. The exact values are within any tolerance."""
        exact = kernel.replace(operation="select", options={}, results=kernel.results[:1])
        ranks = (
            xp.moved_here(arrays[1]) if kernel.operands else xp.upload(kernel.constants["ranks"])
        )
        ranks = xp.cast(with_batch(xp, [ranks], [any(mapped[1:])], size)[0], xp.index)
        found = [
            *Ranks().batch(xp, exact, arrays, mapped, size),
            ranks.reshape((size, *exact.results[0].shape)),
        ]
        return found[: len(kernel.results)]


RULES: dict[str, Rule] = {
    "cumsum": Cumsum(),
    "sort": Sort(),
    "argsort": Rule(),
    "topk": Topk(),
    "extremes": Extremes(),
    "count": Count(),
    "select": Ranks(),
    "quantile": Ranks(),
    "select_approximate": Approximate(),
}
