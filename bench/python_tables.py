"""The tables of what bench/peers measures."""

from figures import duration, rough, span, table
from results import Result

# The work of each case on the GPU, and on the CPU if it differs.
_WORK = {
    "correlate": ["3 × 3 on 8192²"],
    "laplacian": ["512³", "384³"],
    "stencil": ["3 × 3 of c³ − c on 8192²"],  # noqa: RUF001
    "iterate-5-point": ["24 steps of 8192²"],
    "iterate-7-point": ["24 steps of 512³"],
    "iterate-gray-scott": ["24 steps of 4096²"],
    "iterate-wave": ["24 steps of 8192²"],
    "iterate-small": ["2400 steps of 512²"],
    "weno": ["4096²", "2048²"],
    "solve_banded": ["65536 tridiagonal matrices of 256", "one matrix, 65536 lines of 512"],
    "lattice": ["a fifth of 384³", "a fifth of 256³"],
    "sum_by_label": ["3 fields, 512 balls in 256³"],
    "median": ["2²⁶", "2²⁵"],
    "quantile": ["9 of 2²⁴", "9 of 2²⁵"],
    "median-rows": ["65536 rows of 1023", "32768 rows of 1023"],
    "topk": ["1000 of 2²⁶", "1000 of 2²⁵"],
    "sort": ["2²⁶", "2²⁵"],
    "argsort": ["2²⁶", "2²³"],
    "cumsum": ["2²⁶", "2²⁵"],
    "max": ["2²⁶", "2²⁵"],
    "argmax": ["2²⁶", "2²⁵"],
}


def _time(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _speedup(found: Result, peer: str) -> str:
    if peer not in found.peers:
        return ""
    text = rough(found.speedups[peer])
    return f"**{text}**" if peer in found.ahead else text


def functions(results: list[Result], device: str) -> str:
    chosen = [
        each for each in results if each.python and each.device == device and each.case in _WORK
    ]
    peers = list(dict.fromkeys(name for each in chosen for name in each.peers))
    scale, unit, which = (1e6, "µs", 0) if device == "gpu" else (1e3, "ms", -1)
    rows = (
        [
            f"`{each.case}`",
            _WORK[each.case][which],
            _time(each.seconds * scale),
            *(_speedup(each, peer) for peer in peers),
        ]
        for each in chosen
    )
    return table(["Case", "Work", f"Ours, {unit}", *peers], rows)


def gradients(results: list[Result], _: str) -> str:
    def marked(text: str, is_missed: bool) -> str:
        return f"**{text}**" if is_missed else text

    rows = (
        [
            f"`{each.case}` {each.workload}",
            duration(each.seconds),
            marked(f"{each.ratio:.2f}", any(own.of == "limit" for own in each.missed))
            if "laplacian" in each.case
            else "",
            marked(rough(each.speedups["JAX"]), any(own.of == "JAX" for own in each.missed)),
            marked(
                f"{each.bytes / 1e6:.0f} and {each.peer_bytes / 1e6:.0f}",
                each.bytes > each.peer_bytes,
            )
            if each.bytes
            else "",
        ]
        for each in results
        if each.case.startswith("gradient-")
    )
    return table(["Case", "Ours", "Copies", "JAX's time over ours", "Our MB, and JAX's"], rows)


def scans(results: list[Result], _: str) -> str:
    def row(found: Result) -> list[str]:
        ((peer, speedup),) = found.speedups.items()
        text = f"**{rough(speedup)}**" if found.missed else rough(speedup)
        name = f"`{found.case}` {found.workload}".strip()
        return [found.device.upper(), name, duration(found.seconds), peer, text]

    chosen = (
        each for each in results if each.python and each.case.startswith(("scan-", "serial-"))
    )
    return table(["Device", "Case", "Ours", "Peer", "Its time over ours"], map(row, chosen))


def added(results: list[Result], _: str) -> str:
    libraries: dict[str, list[Result]] = {}
    for each in results:
        if each.case == "added":
            libraries.setdefault(each.group, []).append(each)
    cells = (
        f"**{text}**" if any(each.missed for each in rows) else text
        for rows in libraries.values()
        for text in [span([each.seconds * 1e6 for each in rows], _time)]
    )
    return table(["Library", *libraries], [["Added, µs", *cells]])


def traced(results: list[Result], _: str) -> str:
    rows = (
        [each.device.upper(), _speedup(each, "C++")] for each in results if each.case == "traced"
    )
    return table(["Device", "C++'s time over the traced stencil's"], rows)


def first_calls(results: list[Result], _: str) -> str:
    rows = (
        [each.device.upper(), each.workload, f"**{text}**" if each.missed else text]
        for each in results
        if each.case == "first-call"
        for text in [duration(each.seconds)]
    )
    return table(["Device", "Footprint", "First call"], rows)


def elementary(results: list[Result], _: str) -> str:
    functions: dict[str, list[str]] = {}
    for each in results:
        if each.case == "elementary":
            functions.setdefault(each.workload.split()[0], []).append(_speedup(each, "NumPy"))
    rows = ([f"`{name}`", *cells] for name, cells in functions.items())
    return table(["NumPy's time over ours", "float32", "float64"], rows)
