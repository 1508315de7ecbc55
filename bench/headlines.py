"""The README's table, and the performance page's first. Each row names its fastest peers."""

import re
from typing import NamedTuple

from figures import duration, number, rough, span, table
from results import DEVICES, Result


class Headline(NamedTuple):
    title: str
    unit: str
    rows: str
    """A pattern for the "case/workload" of the rows that have a limit."""
    python: str = ""
    """A pattern for the cases of bench/peers that do such work, perhaps after "device/"."""
    twin: str | None = None
    """The workload that has its size, if it is named otherwise. The peers of the two compete."""
    has_own_peers: bool = True
    """If not, only bench/peers has any."""


def _scan(rows: str, python: str, twin: str | None = None) -> tuple[str, str, str | None, bool]:
    return rows, python, twin, False


def _loop(name: str) -> tuple[str, str, str]:
    return f"iterate-{name}/walls", f"iterate-{name}", "walls"


# `banded-shared` is absent because no GPU peer solves with one factored matrix.
_HEADLINES = [
    Headline("A step of a time loop, 5 points on 8192²", "copies", *_loop("5-point")),
    Headline("A step of a time loop, 7 points on 512³", "copies", *_loop("7-point")),
    Headline("Cahn-Hilliard step on 4096² and 256³", "copies", "cahn-hilliard-(4096|3d)/"),
    Headline(
        "3³ median of a 512³ scan",
        "copies",
        *_scan("median-3/float", "(scan|serial)-median", "float"),
    ),
    Headline("Its connected pores", "copies", *_scan("components/.*", "scan-label")),
    Headline("Its distance map", "copies", *_scan("distance/.*%", "scan-distance")),
    Headline("Its tortuosity", "copies", *_scan("tortuosity/", "(scan|serial)-tortuosity", "")),
    Headline("A Laplacian's value and gradient", "copies", "gradient-laplacian/.*"),
    Headline("3 × 3 stencil on 8192²", "copies", "stencil-3x3/periodic", "correlate", "periodic"),
    Headline(
        "7-point stencil on 512³", "copies", "stencil-7-point/periodic", "laplacian", "periodic"
    ),
    Headline(
        "Tridiagonal solves, a matrix each",
        "copies",
        "banded-tri/.*",
        "gpu/solve_banded",  # The CPU's has one matrix.
        "256x65536 contiguous",
    ),
    Headline(
        "Interleaved pentadiagonal solves, a matrix each", "copies", "banded-penta/.*interleaved"
    ),
    Headline("Median of 2²⁵ to 2²⁸ floats", "reads", "select-median/(all threads)?", "median"),
    Headline("Sort of 2²⁵ to 2²⁸ floats", "reads", "sort/", "sort"),
    Headline("Exact sums by label", "reads", "label-sums.*", "sum_by_label"),
]

_NAMES = {
    "plain": "a plain kernel",
    "torch.compile": "`torch.compile`",
    "jax-spectral": "a spectral step in JAX",
    "cub-sort": "CUB's sort",
    "std-sort": "`std::sort`",
    "std-nth-element": "`std::nth_element`",
    "plain-loop": "a plain inexact loop",
    "plain-atomics": "inexact atomics",
    "warp-atomics": "inexact atomics",
}


def _own_rows(headline: Headline, results: list[Result]) -> list[Result]:
    return [
        each
        for each in results
        if each.limit_seconds and re.fullmatch(headline.rows, f"{each.case}/{each.workload}")
    ]


def _fastest_peers(headline: Headline, results: list[Result]) -> list[tuple[float, str]]:
    """For each workload that has peers, the least of their times over ours, and whose that is."""
    workloads: dict[str | None, list[Result]] = {}
    own = _own_rows(headline, results)
    for each in own:
        workloads[each.label] = [each]
    for each in results:
        if each.python and re.fullmatch(f"(.*/)?{headline.python}", f"{each.device}/{each.case}"):
            name = (each.workload or None) if headline.twin is None else headline.twin
            twin = next((row.label for row in own if row.workload == name), None)
            workloads.setdefault(twin, []).append(each)
    raced = (
        [pair for each in rows for pair in each.speedups.items() if pair[0] != "single-calls"]
        for rows in workloads.values()
    )
    return sorted(min((speed, name) for name, speed in pairs) for pairs in raced if pairs)


def _cells(headline: Headline, results: list[Result]) -> list[str]:
    """Our time in limits, the fastest peers, and their times over ours."""
    ratios = [each.ratio for each in _own_rows(headline, results)]
    fastest = _fastest_peers(headline, results)
    return [
        f"{span(ratios, number)} {headline.unit}",
        ", ".join(dict.fromkeys(_NAMES.get(name, name) for _, name in fastest)) or "none measured",
        span([speed for speed, _ in fastest], rough) if fastest else "",
    ]


def headlines(results: list[Result], _: str) -> str:
    on_gpu = [each for each in results if each.device == "gpu"]
    for each in _HEADLINES:
        own = _own_rows(each, on_gpu)
        lacks_peers = each.has_own_peers and not all(row.peers for row in own)
        if not own or lacks_peers or not _fastest_peers(each, on_gpu):
            raise SystemExit(f"the README's row '{each.title}' lacks a GPU time or its peer's")
    header = ["Work", "Our time", "Fastest peer", "Its time over ours"]
    return table(header, ([each.title, *_cells(each, on_gpu)] for each in _HEADLINES))


def summary(results: list[Result], _: str) -> str:
    lines = []
    for headline in _HEADLINES:
        for device in DEVICES:
            rows = [each for each in results if each.device == device]
            if own := _own_rows(headline, rows):
                ours = span([each.seconds for each in own], duration)
                limit = span([each.limit_seconds for each in own], duration)
                title = headline.title if device == DEVICES[0] else ""
                lines.append([title, device.upper(), ours, limit, *_cells(headline, rows)])
    header = ["Work", "Device", "Ours", "Limit", "Ours in limits", "Fastest peer"]
    return table([*header, "Its time over ours"], lines)
