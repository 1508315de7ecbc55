"""Times the Python package beside the libraries that its users would otherwise call."""

import argparse
import importlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import overhead
from harness import measure


def results(rows: Any, cases: list[str], command: str) -> Iterator[dict[str, Any]]:
    for case in cases:
        if case == "added":
            yield from overhead.call_times(rows.DEVICE, rows.LIBRARIES)
        elif case == "traced":
            put = next(iter(rows.LIBRARIES.values()))
            yield overhead.traced_beside_lambda(rows.DEVICE, put, command)
        else:
            yield measure(rows.DEVICE, case, rows.ROWS[case]())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python bench/peers", description=__doc__)
    parser.add_argument("device", choices=["cpu", "gpu"])
    parser.add_argument("cases", nargs="*", help="the default is all")
    parser.add_argument("--command", default="gridwright", help="the gridwright command")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    rows = importlib.import_module(f"{arguments.device}_rows")
    known = ["added", "traced", *rows.ROWS]
    if not set(arguments.cases) <= set(known):
        parser.error(f"the cases are {', '.join(known)}")

    found = []
    for row in results(rows, arguments.cases or known, arguments.command):
        ratios = [f"{name} {time / row['seconds']:.2f}" for name, time in row["peers"].items()]
        label = f"{row['case']} {row.get('workload', '')}"
        print(f"{label:36}{row['seconds'] * 1e6:10.1f} us   {', '.join(ratios)}", flush=True)
        found.append(row)
        if arguments.json:
            arguments.json.write_text(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
