"""Figures and tables, as the manual writes them."""

from collections.abc import Callable, Iterable


def number(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:.0f}"


def rough(ratio: float) -> str:
    """Two figures, and a third just above 1."""
    return f"{ratio:.2f}" if ratio < 1.095 else f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:.0f}"


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{number(seconds * scale)} {unit}"


def span(values: list[float], text: Callable[[float], str]) -> str:
    low, high = text(min(values)), text(max(values))
    return low if low == high else f"{low} to {high}"


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
    return "".join([first, "|---" * len(header) + "|\n", *rest])
