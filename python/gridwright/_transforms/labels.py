"""Sums by label. The results are the labels present, their counts and the sums, in `size` rows."""

from collections.abc import Sequence

import numpy as np

from .._runtime.arrays import INDEX
from .._runtime.backends import Array
from .kernels import Changes, Kernel, Namespace, Point, Rule, Spec, with_batch


def _rows_of(xp: Namespace, labels: Array, present: Array, counts: Array) -> tuple[Array, Array]:
    """Each cell's row, and whether it has one. Spare rows repeat the last label, in order."""
    was_unsigned = xp.dtype_of(labels) == np.uint64
    labels, present = (xp.comparable(each) for each in (labels, present))
    if was_unsigned and xp.dtype_of(labels) == INDEX:  # This restores their order.
        labels, present = (each ^ np.iinfo(INDEX).min for each in (labels, present))
    used = (counts > 0).sum()
    ordered = present[xp.minimum(xp.arange(present.shape[0]), used - 1).clip(0)]
    rows = xp.search(ordered, labels).clip(0, present.shape[0] - 1)
    return rows, (ordered[rows] == labels) & (used > 0)


class Sums(Rule):
    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        return [True, *[False] * (len(moving) - 1)], True

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        fields = at.or_zeros(tangents[1:], at.arrays[1:])
        return [None, None, at.xp.bind(at.kernel, [at.arrays[0], *fields])[2]]

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        xp, (labels, *fields), (present, counts, _) = at.xp, at.arrays, at.results
        if present.shape[0] == 0:
            return [None] * len(at.arrays)
        rows, has_row = _rows_of(xp, labels, present, counts)
        found, end, columns = [None], 0, xp.moveaxis(cotangents[2], 1, 0)
        for field, wanted in zip(fields, at.moving[1:], strict=True):
            first, end = end, end + (field.shape[0] if len(field.shape) > labels.ndim else 1)
            own = xp.cast(columns[first:end], xp.dtype_of(field))
            found.append(
                xp.where(has_row, own[:, rows], 0).reshape(field.shape) if wanted else None
            )
        return found

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        """One call takes the whole batch, with labels that tell its members apart."""
        labels, *fields = with_batch(xp, arrays, mapped, size)
        (rows, columns), dtype = kernel.results[2]
        most, cells = max(size * rows, 1), labels[0].reshape((-1,)).shape[0]
        if size * most > np.iinfo(xp.index).max:
            raise ValueError("sum_by_label: this batch and size need 64-bit integers")
        fields = [
            xp.moveaxis(each, 1, 0).reshape((-1, size, cells))
            if each.ndim > labels.ndim
            else each.reshape((size, cells))
            for each in fields
        ]
        labels, listed = labels.reshape((size, cells)), Spec((most,), INDEX)
        census = kernel.but(
            [Spec((most,), kernel.results[0].dtype), listed, Spec((most, 0), np.dtype(float))]
        )
        present, counts, _ = xp.bind(census, [labels])
        numbers, has_row = _rows_of(xp, labels, present, counts)
        starts = xp.arange(size + 1) * most
        joint = xp.where(has_row, numbers + starts[:-1, None], -1)
        results = [Spec((most,), xp.index), listed, Spec((most, columns), dtype)]
        found, counts, sums = xp.bind(
            kernel.but(results, background=-1, fill_value=size * most), [joint, *fields]
        )
        firsts = xp.search(found, starts)
        lengths = (firsts[1:] - firsts[:-1])[:, None]
        fits = xp.required(lengths <= rows, "sum_by_label: there are more labels than size")
        picks = (firsts[:-1, None] * fits + xp.arange(rows)).clip(0, most - 1)
        is_used = xp.arange(rows) < lengths
        own = xp.where(
            is_used, xp.comparable(present)[found[picks] % most], kernel.options["fill_value"]
        )
        return [
            xp.cast(own, kernel.results[0].dtype),
            xp.where(is_used, counts[picks], 0),
            xp.where(is_used[..., None], sums[picks], 0),
        ]


RULES: dict[str, Rule] = {"sum_by_label": Sums()}
