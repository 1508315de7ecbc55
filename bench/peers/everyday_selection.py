"""Drawn selections and sorts of many lines, beside CuPy and PyTorch, or NumPy on one thread."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import gridwright as gw
from everyday import Draws, Kind, describe
from harness import Call, Row

WIDE = ("float32", "float32", "float64", "int32", "int64")
NARROW = ("uint8", "int16", "float16")


def _row(
    draws: Draws,
    a: Any,
    ours: Call,
    by_xp: Call,
    by_torch: Callable[[Any], Any] | None,
    tolerance: float = 0,
) -> Row:
    peers = {"CuPy" if draws.on_gpu else "NumPy": by_xp}
    if draws.on_gpu and by_torch is not None:
        tensor = importlib.import_module("torch").from_dlpack(a)
        peers["PyTorch"] = functools.partial(by_torch, tensor)
    return Row(ours, peers, tolerance)


def median(draws: Draws, a: Any, axis: int) -> tuple[str, Row]:
    # PyTorch's median is the lower of the middle two, so it is a peer for odd lengths alone.
    by_torch = (lambda t: t.median(axis).values) if a.shape[axis] % 2 else None
    ours, by_xp = (functools.partial(each.median, a, axis) for each in (gw, draws.xp))
    return "median", _row(draws, a, ours, by_xp, by_torch, 2e-3 if a.itemsize == 2 else 1e-6)


def topk(draws: Draws, a: Any, axis: int) -> tuple[str, Row]:
    xp, length = draws.xp, a.shape[axis]
    k = draws.spread(1, max(1, min(length // 4, 100)))
    last = (slice(None),) * axis + (slice(length - k, None),)

    def by_xp() -> Any:
        # CuPy partitions one line at a time, which is far slower than its sort of them all.
        top = (
            xp.sort(a, axis)[last]
            if draws.on_gpu
            else xp.sort(xp.partition(a, length - k, axis)[last], axis)
        )
        return xp.flip(top, axis)

    return f"top {k}", _row(
        draws, a, lambda: gw.topk(a, k, axis)[0], by_xp, lambda t: t.topk(k, axis).values
    )


def sort(draws: Draws, a: Any, axis: int) -> tuple[str, Row]:
    ours, by_xp = (functools.partial(each.sort, a, axis) for each in (gw, draws.xp))
    return "sort", _row(draws, a, ours, by_xp, lambda t: t.sort(axis).values)


def argsort(draws: Draws, a: Any, axis: int) -> tuple[str, Row]:
    ours, by_xp = (
        functools.partial(each.argsort, a, axis, kind="stable") for each in (gw, draws.xp)
    )
    return "argsort", _row(draws, a, ours, by_xp, lambda t: t.argsort(dim=axis, stable=True))


Maker = Callable[[Draws, Any, int], tuple[str, Row]]


def _draw(
    makers: tuple[Maker, ...], dtypes: tuple[str, ...], lengths: tuple[int, int], draws: Draws
) -> tuple[str, Row]:
    given = [0] * draws.randint(2, 3)
    axis = draws.randrange(len(given))
    given[axis] = draws.spread(*lengths)
    a = draws.array(draws.extents(*given), draws.choice(dtypes))
    call, row = draws.choice(makers)(draws, a, axis)
    return f"{call} along {axis} of {describe(a)}", row


_CALLS: dict[str, tuple[tuple[Maker, ...], tuple[str, ...]]] = {
    "median": ((median,), WIDE),
    "topk": ((topk,), WIDE),
    "sort": ((sort,), WIDE),
    "argsort": ((argsort,), WIDE),
    "narrow-order": ((median, topk, sort), NARROW),
}
KINDS: dict[str, Kind] = {
    f"{name}-{size}": functools.partial(_draw, makers, dtypes, lengths)
    for name, (makers, dtypes) in _CALLS.items()
    for size, lengths in (("short", (2, 64)), ("long", (65, 2_000_000)))
}
