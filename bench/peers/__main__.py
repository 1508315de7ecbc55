"""Times the Python package beside the libraries that its users would otherwise call."""

import argparse
import importlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import compiling
import everyday
import everyday_reductions
import everyday_selection
import everyday_stencils
import loops
import overhead
import scans
from harness import measure

KINDS = everyday_stencils.KINDS | everyday_selection.KINDS | everyday_reductions.KINDS


def results(rows: Any, cases: list[str], given: argparse.Namespace) -> Iterator[dict[str, Any]]:
    xp = importlib.import_module("cupy" if given.device == "gpu" else "numpy")
    for case in cases:
        if case in loops.LOOPS:
            yield measure(rows.DEVICE, case, loops.row_of(loops.LOOPS[case], xp))
        elif case == "added":
            yield from overhead.call_times(rows.DEVICE, rows.LIBRARIES)
            if given.device == "gpu":
                yield importlib.import_module("gradients").call_in_jit(given.command)
        elif case == "gradients":
            yield from importlib.import_module(case).results() if given.device == "gpu" else ()
        elif case == "scans":
            yield from scans.results(rows.DEVICE)
        elif case == "traced":
            put = next(iter(rows.LIBRARIES.values()))
            yield overhead.traced_beside_lambda(rows.DEVICE, put, given.command)
        elif case == "first-call":
            yield from compiling.first_calls(rows.DEVICE)
        elif case == "elementary":
            yield from compiling.elementary_functions() if given.device == "cpu" else ()
        elif case == "everyday":
            kinds = {name: KINDS[name] for name in given.kind or KINDS}
            yield from everyday.results(rows.DEVICE, xp, kinds, given.seed, given.draws)
        else:
            yield measure(rows.DEVICE, case, rows.ROWS[case]())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python bench/peers", description=__doc__)
    parser.add_argument("device", choices=["cpu", "gpu"])
    parser.add_argument("cases", nargs="*", help="the default is all")
    parser.add_argument("--command", default="gridwright", help="the gridwright command")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="what everyday draws its calls from")
    parser.add_argument("--draws", type=int, default=5, help="how many it draws of each kind")
    parser.add_argument("--kind", action="append", choices=KINDS, help="time this kind alone")
    arguments = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    rows = importlib.import_module(f"{arguments.device}_rows")
    known = ["gradients", "scans", "added", "traced", "first-call", "elementary"]
    known += [*rows.ROWS, *loops.LOOPS, "everyday"]
    if not set(arguments.cases) <= set(known):
        parser.error(f"the cases are {', '.join(known)}")

    found = []
    for row in results(rows, arguments.cases or known, arguments):
        ratios = [f"{name} {time / row['seconds']:.2f}" for name, time in row["peers"].items()]
        label = f"{row['case']} {row.get('workload', '')}"
        figures = f"{row['seconds'] * 1e6:10.1f} us   {', '.join(ratios)}"
        print(f"{label:36}{figures}   {row.pop('drawn', '')}".rstrip(), flush=True)
        found.append(row)
        if arguments.json:
            arguments.json.write_text(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
