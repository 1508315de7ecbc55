"""The current measurements, which bench/measured keeps under the names that check-gpu writes."""

import json
from pathlib import Path
from typing import Any

STORE = Path(__file__).resolve().parent / "measured"

PARTS = (
    "bench-gpu.json",
    "bench-cpu.json",
    "bench-spectral.json",
    "bench-two-cores.json",
    "bench-mpi.json",
    "peers-gpu.json",
    "peers-cpu.json",
)
"""Where two parts have the same row, the later one's counts."""

Parts = dict[str, list[dict[str, Any]]]


def load(folder: Path) -> Parts:
    files = (folder / name for name in PARTS)
    return {file.name: json.loads(file.read_text()) for file in files if file.exists()}


def updated(stored: Parts, fresh: Parts) -> Parts:
    """A case that was measured again replaces all its stored rows. Other cases are kept."""
    parts: Parts = {}
    for name in PARTS:
        old, new = stored.get(name, []), fresh.get(name, [])
        for case in dict.fromkeys(row["case"] for row in old + new):
            rows = [row for row in new if row["case"] == case]
            parts.setdefault(name, []).extend(rows or [row for row in old if row["case"] == case])
    return parts


def save(parts: Parts) -> None:
    """A row to a line, so that a diff shows what was measured again."""
    STORE.mkdir(exist_ok=True)
    for name, rows in parts.items():
        lines = ",\n".join(json.dumps(row) for row in rows)
        (STORE / name).write_text(f"[\n{lines}\n]\n")
