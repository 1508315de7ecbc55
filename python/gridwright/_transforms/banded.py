"""Banded solves. From A x = b, the change of x solves A dx = db - dA x."""

from collections.abc import Iterator, Sequence

from .._runtime.backends import Array, Shape
from .kernels import Changes, Kernel, Namespace, Point, Rule, total, with_batch


def _split(
    kernel: Kernel, arrays: Sequence[Array]
) -> tuple[Array, Sequence[Array], dict[str, Array]]:
    """b, the addends, and the values that are arrays."""
    count = len(arrays) - len(kernel.operands)
    return arrays[0], arrays[1:count], dict(zip(kernel.operands, arrays[count:], strict=True))


def _row_shape(kernel: Kernel, row: Shape) -> Shape:
    """That of a row of the matrix, with as many axes as the solution."""
    rank, axis = len(kernel.results[0].shape), kernel.options["axis"]
    after = rank - axis - 1 if len(row) == 1 else 0
    return (*[1] * (rank - len(row) - after), *row, *[1] * after)


class Banded(Rule):
    def saves(self, kernel: Kernel, moving: Sequence[bool]) -> tuple[Sequence[bool], bool]:
        _, addends, named = _split(kernel, moving)
        moves = named.get("ab", False)
        # With addends, the result is not the solution.
        kept = [moves and bool(addends), *[False] * len(addends), *[True] * len(named)]
        return kept, moves and not addends

    def jvp(self, at: Point, tangents: Changes) -> Changes:
        xp, axis = at.xp, at.kernel.options["axis"]
        right, addends, named = _split(at.kernel, tangents)
        parts = [right]
        if (change := named.get("ab")) is not None:
            x, shape = self._solution(at), _row_shape(at.kernel, tuple(change.shape[1:]))
            for row, (below, is_used) in enumerate(self._rows(at)):
                entries = xp.where(is_used, xp.moved_here(change)[row].reshape(shape), 0)
                if at.kernel.options.get("transposed"):
                    parts.append(-entries * xp.roll(x, -below, axis))
                else:
                    parts.append(-xp.roll(entries * x, below, axis))
        found = None if (moved := total(parts)) is None else self._solve(at, moved, False)
        scaled = [
            None if own is None else scale * own
            for own, scale in zip(addends, self._scales(at), strict=False)
        ]
        return [total([found, *scaled])]

    def vjp(self, at: Point, cotangents: Changes) -> Changes:
        xp, axis, (given,) = at.xp, at.kernel.options["axis"], cotangents
        _, addends, named = _split(at.kernel, at.moving)
        back, matrix = self._solve(at, given, True), None
        if named.get("ab"):
            x, row = self._solution(at), tuple(_split(at.kernel, at.arrays)[2]["ab"].shape[1:])
            rows, shifted = [], xp.roll if at.kernel.options["periodic"] else xp.shifted
            for below, is_used in self._rows(at):
                if at.kernel.options.get("transposed"):
                    product = xp.pairing(back, shifted(x, -below, axis))
                else:
                    product = xp.pairing(shifted(back, -below, axis), x)
                summed = xp.sum_to(xp.where(is_used, product, 0), _row_shape(at.kernel, row))
                rows.append(-summed.reshape(row))
            matrix = xp.stack(rows)
        scaled = [
            scale * given if wanted else None
            for wanted, scale in zip(addends, self._scales(at), strict=False)
        ]
        return [back, *scaled, *[matrix if name == "ab" else None for name in named]]

    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        count, named = len(arrays) - len(kernel.operands), _split(kernel, arrays)[2]
        batched = kernel.batched(size)
        if _split(kernel, mapped)[2].get("ab"):
            rows = xp.moveaxis(named["ab"], 0, 1)
            named["ab"] = rows.reshape(
                (*rows.shape[:2], *_row_shape(kernel, tuple(rows.shape[2:])))
            )
            batched = batched.but(shared=False, quiet=True)
        return xp.bind(
            batched, [*with_batch(xp, arrays[:count], mapped[:count], size), *named.values()]
        )

    def _scales(self, at: Point) -> Sequence[Array]:
        named = _split(at.kernel, at.arrays)[2]
        if "scales" in named:
            return list(named["scales"])
        return list(map(float, at.kernel.constants.get("scales", ())))

    def _solve(self, at: Point, right: Array, transposes: bool) -> Array:
        """Without the addends."""
        kernel, named = at.kernel, _split(at.kernel, at.arrays)[2]
        plain = kernel.but(transposed=bool(kernel.options.get("transposed")) != transposes).replace(
            operands=("ab",) if "ab" in named else (),
            constants={name: own for name, own in kernel.constants.items() if name == "ab"},
        )
        right = at.xp.cast(
            at.xp.broadcast_to(right, kernel.results[0].shape), kernel.results[0].dtype
        )
        return at.xp.bind(plain, [right, *[named[name] for name in plain.operands]])[0]

    def _solution(self, at: Point) -> Array:
        has_addends = _split(at.kernel, at.arrays)[1]
        return self._solve(at, at.arrays[0], False) if len(has_addends) else at.results[0]

    def _rows(self, at: Point) -> Iterator[tuple[int, Array]]:
        """For each row of ab: how far below the main diagonal it lies, and which columns count."""
        options = at.kernel.options
        length = at.kernel.results[0].shape[options["axis"]]
        columns = at.xp.arange(length).reshape(_row_shape(at.kernel, (length,)))
        for below in range(-options["upper"], options["lower"] + 1):
            moved = columns if options["periodic"] else columns + below
            yield below, (moved >= 0) & (moved < length)


RULES: dict[str, Rule] = {"solve_banded": Banded()}
