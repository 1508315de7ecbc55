"""Stores a run in bench/measured, and redraws the manual's tables and chart from there."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

import chart
import measurements
import python_tables
import tables
from headlines import headlines, summary
from results import Result, grouped, read

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/performance.md")
NOT_DRAWN = ("growth", "small-calls", "everyday")

TABLES: dict[str, Callable[[list[Result], str], str]] = {
    "headlines": headlines,
    "summary": summary,
    "missed-targets": tables.missed_targets,
    "peers-ahead": tables.peers_ahead,
    "cases": tables.cases,
    "everyday": tables.everyday,
    "growth": tables.growth,
    "small-calls": tables.small_calls,
    "python": python_tables.functions,
    "gradients": python_tables.gradients,
    "scans": python_tables.scans,
    "added": python_tables.added,
    "traced": python_tables.traced,
    "first-call": python_tables.first_calls,
    "elementary": python_tables.elementary,
}


def redrawn(page: str, results: list[Result]) -> str:
    """A table follows a line such as `<!-- cases stencil -->`, with a blank line between."""
    return re.sub(
        r"(<!-- (\S+) ?(\S*) -->\n\n)(?:\|.*\n)*",
        lambda found: found[1] + TABLES[found[2]](results, found[3]),
        page,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, help="a folder of scripts/check-gpu's JSON")
    folder = parser.parse_args().run
    fresh = measurements.load(folder) if folder else {}
    if folder and not fresh:
        parser.error(f"{folder} has none of {', '.join(measurements.PARTS)}")
    parts = measurements.updated(measurements.load(measurements.STORE), fresh)
    results = read(parts)
    pages = {page: redrawn(page.read_text(), results) for page in PAGES}

    drawn = grouped([each for each in results if each.case not in NOT_DRAWN])
    chart.draw(drawn, ROOT / "docs/performance.png")
    for page, text in pages.items():
        page.write_text(text)
    measurements.save(parts)
    for name, rows in parts.items():
        new = len(fresh.get(name, []))
        print(f"{name}: {new} new rows, {len(rows) - new} kept")


if __name__ == "__main__":
    main()
