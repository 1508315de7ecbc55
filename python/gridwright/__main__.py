"""python -m gridwright plot DIR"""

import argparse
import sys
from pathlib import Path


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m gridwright")
    plot = parser.add_subparsers(required=True, dest="command").add_parser(
        "plot", help="draw a run's energy, domain size, stills and movie"
    )
    plot.add_argument("folder", metavar="DIR", type=Path, help="the run's folder")
    plot.add_argument("--out", type=Path, help="where the pictures go; the default is DIR/plots")
    arguments = parser.parse_args()
    try:
        from ._plots.plot import plot_run

        for path in plot_run(arguments.folder, arguments.out or arguments.folder / "plots"):
            print(path)
    except ModuleNotFoundError as error:
        sys.exit(f"gridwright: plot needs {error.name}: install gridwright[plot]")
    except (OSError, ValueError) as error:
        sys.exit(f"gridwright: {error}")


if __name__ == "__main__":
    _main()
