"""Sets one `gridwright bench --json` file beside another, and fails if the second is slower."""

import argparse
import json
from pathlib import Path


def seconds_by_row(file: Path) -> dict[str, float]:
    rows = json.loads(file.read_text())
    return {f"{row['case']} {row.get('workload', '')}".strip(): row["seconds"] for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument("--within", type=float, default=3, help="the percentage that is allowed")
    given = parser.parse_args()
    before, after = seconds_by_row(given.before), seconds_by_row(given.after)
    if missing := before.keys() - after.keys():
        raise SystemExit(f"{given.after} lacks {', '.join(sorted(missing))}")
    changes = {row: 100 * (after[row] / seconds - 1) for row, seconds in before.items()}
    for row, change in changes.items():
        print(f"{row:<50} {change:+6.1f}%")
    if slower := [row for row, change in changes.items() if change > given.within]:
        raise SystemExit(f"slower by over {given.within:g}%: {', '.join(slower)}")


if __name__ == "__main__":
    main()
