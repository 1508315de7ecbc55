"""Traced stencils and time loops. The library derives their tangents and adjoints from the graph.

The arrays of a kernel are the formula's fields. An adjoint has the results' cotangents after them,
and gives the gradients that its option `gradients` has bits for. Its own derivatives follow from
the symmetry of second derivatives: they are the adjoint of the tangent.
"""

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .. import _native
from .._runtime.arrays import COMPLEXES
from .._runtime.backends import Array, Shape
from .._tracing.planning import load_nvrtc
from .grids import reach_of
from .kernels import INEXACT, Changes, Kernel, Namespace, Point, Rule, Spec, with_batch

_T = TypeVar("_T")


def _bits(flags: Sequence[bool]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)


def _flags(bits: int, count: int) -> list[bool]:
    return [bool(bits >> place & 1) for place in range(count)]


def _with_changes(
    fields: Sequence[_T], changes: Sequence[_T], moving: Sequence[bool], evolving: int
) -> list[_T]:
    """In the order of a tangent's fields."""
    later = itertools.compress(changes[evolving:], moving[evolving:])
    return [*fields[:evolving], *changes[:evolving], *fields[evolving:], *later]


class _Parts:
    """A kernel's arrays by their roles."""

    def __init__(self, xp: Namespace, kernel: Kernel, arrays: Sequence[Array]) -> None:
        options = kernel.options
        self.xp, self.kernel, self.is_adjoint = xp, kernel, options.get("gradients") is not None
        self.result_count = options["formula"].count("result") << len(options.get("tangents", ()))
        self.evolving = self.result_count if kernel.operation == "iterate_stencil" else 0
        end = len(arrays) - len(kernel.operands)
        self.count = end - self.result_count * self.is_adjoint
        self.fields, self.cotangents = list(arrays[: self.count]), list(arrays[self.count : end])
        self.values = list(arrays[end:])
        self.wanted = _flags(options.get("gradients") or 0, self.count)

    def tangent(self, changes: Changes, results: Sequence[Spec]) -> "_Parts":
        """The formula that gives its results and their changes."""
        xp, moving = self.xp, [each is not None for each in changes]
        whole = [
            xp.zeros(*xp.spec(field)) if own is None and place < self.evolving else own
            for place, (field, own) in enumerate(zip(self.fields, changes, strict=True))
        ]
        tangents = [*self.kernel.options.get("tangents", ()), _bits(moving)]
        kernel = self.kernel.but(
            [*results, *results], tangents=tangents, gradients=None, memory_cap=None
        )
        return _Parts(
            xp, kernel, _with_changes(self.fields, whole, moving, self.evolving) + self.values
        )

    def changes(self) -> list[Array]:
        """Of a tangent."""
        return self.xp.bind(self.kernel, self.fields + self.values)[self.result_count // 2 :]

    def gradients(self, cotangents: Sequence[Array], wanted: Sequence[bool]) -> list[Array]:
        results = [self.xp.spec(each) for each in itertools.compress(self.fields, wanted)]
        kernel = self.kernel.but(results, gradients=_bits(wanted), memory_cap=None, clears=None)
        return self.xp.bind(kernel, [*self.fields, *cotangents, *self.values])

    def second(
        self, changes: Changes, cotangents: Sequence[Array], wanted: Sequence[bool]
    ) -> list[Array]:
        """The gradients of <cotangents, results> + <the adjoint's cotangents, their changes>."""
        tangent = self.tangent(changes, list(map(self.xp.spec, self.cotangents)))
        moving = [each is not None for each in changes]
        placed = _with_changes(wanted, [False] * self.count, moving, self.evolving)
        return tangent.gradients([*cotangents, *self.cotangents], placed)

    def faces(self) -> list[bool]:
        """Which fields only the values of walls read."""
        options = self.kernel.options
        found = _flags(_native.faces_of(options["formula"]), _field_count(options["formula"]))
        for level, moving in enumerate(options.get("tangents", ())):
            evolving = self.evolving >> (len(options["tangents"]) - level)
            found = _with_changes(found, found, _flags(moving, len(found)), evolving)
        return (found + [False] * self.count)[: self.count]


def in_place(kernel: Kernel, arrays: int) -> dict[int, int]:
    """The result that may take the memory of each of some arrays: a loop's cotangents."""
    if kernel.operation != "iterate_stencil" or kernel.options.get("gradients") is None:
        return {}
    own = _Parts(None, kernel, range(arrays))  # type: ignore[arg-type]
    return {
        place: number for number, place in enumerate(itertools.compress(own.cotangents, own.wanted))
    }


def _field_count(listing: str) -> int:
    return int(listing.split(maxsplit=3)[2])


def _spread(values: Sequence[_T], flags: Sequence[bool]) -> list[_T | None]:
    given = iter(values)
    return [next(given) if flag else None for flag in flags]


class Formula(Rule):
    def jvp(self, at: Point, tangents: Changes) -> Changes:
        own = _Parts(at.xp, at.kernel, at.arrays)
        if not own.is_adjoint:
            return own.tangent(tangents[: own.count], at.kernel.results).changes()
        moved = at.or_zeros(tangents[own.count : own.count + own.result_count], own.cotangents)
        if not any(at.moving[: own.count]):
            return own.gradients(moved, own.wanted)
        return own.second(tangents[: own.count], moved, own.wanted)

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        own = _Parts(at.xp, at.kernel, at.arrays)
        wanted, rest = at.moving[: own.count], [None] * len(own.values)
        if not own.is_adjoint:
            return (
                _spread(own.gradients(at.or_zeros(cotangents, at.results), wanted), wanted) + rest
            )
        changes, zeros = (
            _spread(cotangents, own.wanted),
            at.or_zeros([None] * own.result_count, own.cotangents),
        )
        fields = own.second(changes, zeros, wanted) if any(wanted) else []
        given: Changes = [None] * own.result_count
        if any(at.moving[own.count :]):
            given = own.tangent(changes, list(map(at.xp.spec, own.cotangents))).changes()
        return [*_spread(fields, wanted), *given, *rest]

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        own = _Parts(xp, kernel, arrays)
        faces = own.faces()
        shapes = [tuple(each.shape[has:]) for each, has in zip(own.fields, mapped, strict=False)]
        covering = [place for place, is_face in enumerate(faces) if not is_face]
        rank = max(len(shapes[place]) for place in covering)
        # Whatever differs from one member of the batch to the next needs the batch's axis.
        has_batch = [
            m or w or i < own.evolving
            for i, (m, w) in enumerate(zip(mapped, own.wanted, strict=False))
        ]
        has_batch[covering[0]] |= not any(has_batch[place] for place in covering)
        fields = []
        for field, shape, is_face, has, needs in zip(
            own.fields, shapes, faces, mapped, has_batch, strict=False
        ):
            if needs:
                padding = [1] * (rank - len(shape) - _lacks_axis(shape, rank, is_face))
                field = with_batch(xp, [field], [has], size)[0].reshape((size, *padding, *shape))
            fields.append(field[None] if not needs and len(shape) == rank else field)
        end = own.count + len(own.cotangents)
        cotangents = with_batch(xp, own.cotangents, mapped[own.count : end], size)
        batched, sums = kernel.batched(size), kernel.options.get("sums")
        if sums:
            # A kernel's totals would take in the whole batch, so the results are stored.
            stored = _stored_results(own, shapes, size)
            batched = batched.but(stored, sums=False, clears="interior" in kernel.options["mode"])
            cotangents = [
                xp.broadcast_to(each.reshape((size, *[1] * rank)), like.shape)
                for each, like in zip(cotangents, stored, strict=False)
            ]
        if own.is_adjoint:
            batched = batched.but(list(map(xp.spec, itertools.compress(fields, own.wanted))))
        found = xp.bind(batched, fields + cotangents + own.values)
        if sums and not own.is_adjoint:
            return [xp.cast(each, xp.real).reshape((size, -1)).sum(1) for each in found]
        return [
            each.reshape((size, *like.shape))
            for each, like in zip(found, kernel.results, strict=True)
        ]


def _lacks_axis(shape: Shape, rank: int, is_face: bool) -> bool:
    """Whether a wall's array is to be read without that wall's axis."""
    if not is_face or len(shape) == rank or math.prod(shape) == 1:
        return False
    if 1 in shape:
        raise ValueError(
            f"stencil: under vmap a wall's array has shape {shape}, expected all {rank} axes"
        )
    return True


def _stored_results(own: _Parts, shapes: Sequence[Shape], size: int) -> list[Spec]:
    """The formula's own fields come first among a tangent's, and its results repeat."""
    options = own.kernel.options
    count = _field_count(options["formula"]) or len(shapes)
    found = _native.result_shapes(
        options["formula"], [each or (1,) for each in shapes[:count]], options["axes"]
    )
    specs = [Spec((size, *each), np.dtype(options["arithmetic"])) for each in found]
    return specs * int(own.result_count // len(specs))


class WeightsLoop(Formula):
    """It has the derivatives of the same step as a formula, whose traced weights are fields."""

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        point, count = self._as_formula(at), math.prod(at.kernel.options["footprint"])
        return super().jvp(point, _split_weights(at.xp, at.kernel, tangents, count, 0))

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        field, *others = super().vjp(self._as_formula(at), cotangents)
        found = [None] * len(at.kernel.operands)
        if any(at.moving[1:]):
            weights = at.arrays[1]
            found[0] = at.xp.stack(others[: math.prod(weights.shape)]).reshape(weights.shape)
        return [field, *found]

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
        count = math.prod(kernel.options["footprint"])
        flags = [mapped[0], *[True] * count, *mapped[2:]]
        return super().batch(
            xp, _formula_of(kernel), _split_weights(xp, kernel, arrays, count, 1), flags, size
        )

    def _as_formula(self, at: Point) -> Point:
        kernel, count = at.kernel, math.prod(at.kernel.options["footprint"])
        moving = list(at.moving)
        moving[1:2] = moving[1:2] * (count if "weights" in kernel.operands else 1)
        arrays = _split_weights(at.xp, kernel, at.arrays, count, 0)
        return Point(at.xp, _formula_of(kernel), arrays, at.results, moving)


def _split_weights(
    xp: Namespace, kernel: Kernel, arrays: Changes, count: int, batch_axes: int
) -> list[Array]:
    if "weights" not in kernel.operands:
        return list(arrays)
    field, weights, *rest = arrays
    if weights is None:
        return [field, *[None] * count, *rest]
    flat = xp.moved_here(weights).reshape((*weights.shape[:batch_axes], count))
    return [field, *[flat[..., k] for k in range(count)], *rest]


def _formula_of(loop: Kernel) -> Kernel:
    options, reach = dict(loop.options), reach_of(loop.options)
    axes, footprint, weights = (
        list(options["axes"]),
        options.pop("footprint"),
        options.pop("weights", None),
    )
    if loop.results[0].dtype in COMPLEXES or loop.results[0].dtype not in INEXACT:
        raise NotImplementedError(
            "iterate: only a loop of real floats has a derivative, or a batch of weights"
        )
    formula = _native.Formula(len(axes))
    field, step = formula.field(), _native.constant(0.0)
    for k, place in enumerate(itertools.product(*map(range, footprint))):
        if weights is None or weights[k] != 0:
            weight = formula.flat_field() if weights is None else _native.constant(weights[k])
            by = [
                place[sorted(axes).index(axis)] - below
                for axis, (below, _) in zip(axes, reach, strict=True)
            ]
            step = _native.call(
                "add", [step, _native.call("multiply", [weight, field.shifted(by)])]
            )
    del options["origin"]
    options |= {
        "formula": _native.listing([step]),
        "lowest_margin": [-below for below, _ in reach],
        "highest_margin": [above for _, above in reach],
    }
    if _native.gpu_count() > 0:
        load_nvrtc()
    operands = tuple([name for name in loop.operands if name != "weights"])
    return loop.replace(operation="iterate_stencil", options=options, operands=operands)


RULES: dict[str, Rule] = {
    "stencil": Formula(),
    "iterate_stencil": Formula(),
    "iterate": WeightsLoop(),
}
