"""The README's table. A row names the fastest peer on the same work, and a range of workloads."""

import re
from typing import NamedTuple

from figures import number, rough, span, table
from results import Result


class Headline(NamedTuple):
    title: str
    unit: str
    rows: str
    """A pattern for the "case/workload" of `gridwright bench`."""
    python: str = ""
    """The case of bench/peers that does such work."""
    twin: str | None = None
    """The workload that has its size, so that the peers of the two compete."""


def _loop(name: str) -> tuple[str, str, str]:
    return f"iterate-{name}/walls", f"iterate-{name}", "walls"


# `banded-shared` is absent because no GPU peer solves with one factored matrix.
_HEADLINES = [
    Headline("A step of a time loop, 5 points on 8192²", "copies", *_loop("5-point")),
    Headline("A step of a time loop, 7 points on 512³", "copies", *_loop("7-point")),
    Headline("3 × 3 stencil on 8192²", "copies", "stencil-3x3/periodic", "correlate", "periodic"),
    Headline(
        "7-point stencil on 512³", "copies", "stencil-7-point/periodic", "laplacian", "periodic"
    ),
    Headline(
        "Tridiagonal solves, a matrix each",
        "copies",
        "banded-tri/.*",
        "solve_banded",
        "256x65536 contiguous",
    ),
    Headline("Pentadiagonal solves, a matrix each", "copies", "banded-penta/.*interleaved"),
    Headline("Cahn-Hilliard step on 4096² and 256³", "copies", "cahn-hilliard-(4096|3d)/"),
    Headline("Median of 2²⁶ and 2²⁸ floats", "reads", "select-median/", "median"),
    Headline("Sort of 2²⁶ and 2²⁸ floats", "reads", "sort/", "sort"),
    Headline("Exact sums by label", "reads", "label-sums.*", "sum_by_label"),
]

_NAMES = {
    "plain": "a plain kernel",
    "torch.compile": "`torch.compile`",
    "jax-spectral": "a spectral step in JAX",
    "cub-sort": "CUB's sort",
    "plain-atomics": "inexact atomics",
    "warp-atomics": "inexact atomics",
}


def _cells(headline: Headline, results: list[Result]) -> list[str]:
    own = [
        each
        for each in results
        if not each.python and re.fullmatch(headline.rows, f"{each.case}/{each.workload}")
    ]
    workloads: dict[str | None, list[Result]] = {each.label: [each] for each in own}
    twin = next((each.label for each in own if each.workload == headline.twin), None)
    for each in results:
        if each.python and each.case == headline.python:
            workloads.setdefault(twin, []).append(each)
    if not own or not all(each.peers for rows in workloads.values() for each in rows):
        raise SystemExit(f"the README's row '{headline.title}' lacks a GPU time or its peer's")
    fastest = sorted(
        min(
            (speed, name)
            for each in rows
            for name, speed in each.speedups.items()
            if name != "single-calls"
        )
        for rows in workloads.values()
    )
    return [
        headline.title,
        f"{span([each.ratio for each in own], number)} {headline.unit}",
        ", ".join(dict.fromkeys(_NAMES.get(name, name) for _, name in fastest)),
        span([speed for speed, _ in fastest], rough),
    ]


def headlines(results: list[Result], _: str) -> str:
    on_gpu = [each for each in results if each.device == "gpu"]
    header = ["Work", "Our time", "Fastest peer", "Its time over ours"]
    return table(header, (_cells(headline, on_gpu) for headline in _HEADLINES))
