"""Draws a Cahn-Hilliard run."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure

from .runs import Run

_MOST_STILLS, _STILLS_ACROSS = 12, 4
_MOST_FRAMES = 300


def plot_run(folder: Path, out: Path) -> Iterator[Path]:
    """Gives each picture's path once it is whole."""
    run = Run(folder)
    out.mkdir(parents=True, exist_ok=True)
    drawings = {
        "energy.png": _energy,
        "domain_size.png": _domain_size,
        "stills.png": _stills,
        "movie.gif": _movie,
    }
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        for name, draw in drawings.items():
            draw(run, Path(scratch) / name)
            yield (Path(scratch) / name).replace(out / name)


def _energy(run: Run, path: Path) -> None:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    time, energy = run.energy.T
    axes.plot(time, energy)
    if len(time) > 1:
        axes.set_xscale("symlog", linthresh=max(time[1], time[-1] / 1e6))
    axes.set(xlabel="time", ylabel="free energy", xlim=(0, None))
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=150)


def _domain_size(run: Run, path: Path) -> None:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    roots, sizes = np.cbrt(run.times), np.array(run.sizes)
    axes.plot(roots, sizes, "o", label="mean distance between interfaces")
    late = np.isfinite(sizes) & (roots >= roots[-1] / 3)
    if late.sum() >= 3:
        line = np.polynomial.Polynomial.fit(roots[late], sizes[late], 1)
        axes.plot(
            roots[late], line(roots[late]), "--", label="straight line through the late times"
        )
    axes.set(xlabel="$t^{1/3}$", ylabel="domain size", ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=150)


def _stills(run: Run, path: Path) -> None:
    chosen = _evenly(run, _MOST_STILLS)
    across = min(len(chosen), _STILLS_ACROSS)
    down = -(-len(chosen) // across)
    figure = Figure(figsize=(3 * across + 1, 3 * down), layout="constrained")
    for place, number in enumerate(chosen, 1):
        image = _show(run, number, figure.add_subplot(down, across, place))
    figure.colorbar(image, ax=figure.axes, label="concentration", shrink=0.8)
    figure.savefig(path, dpi=120)


def _movie(run: Run, path: Path) -> None:
    chosen = _evenly(run, _MOST_FRAMES)
    figure = Figure(figsize=(6, 5))
    axes = figure.subplots()
    image = _show(run, 0, axes)
    figure.colorbar(image, label="concentration")
    writer = PillowWriter(fps=int(np.clip(len(chosen) // 8, 2, 25)))
    with writer.saving(figure, path, dpi=100):
        for number in chosen:
            image.set_data(run.planes[number])
            axes.set_title(_title(run, number))
            writer.grab_frame()


def _evenly(run: Run, most: int) -> list[int]:
    count = len(run.times)
    return [round(number) for number in np.linspace(0, count - 1, min(count, most))]


def _title(run: Run, number: int) -> str:
    return f"t = {run.times[number]:g}"


def _show(run: Run, number: int, axes: Any) -> Any:
    axes.set_title(_title(run, number))
    extent = (0, run.length[-1], 0, run.length[-2])
    low, high = run.wells
    return axes.imshow(run.planes[number], origin="lower", extent=extent, vmin=low, vmax=high)
