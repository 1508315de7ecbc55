"""Draws a run."""

import functools
import tempfile
from collections.abc import Callable, Iterator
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
    drawings: dict[str, Callable[[Run, Path], None]] = {"energy.png": _energy}
    of_field = {"domain_size.png": _domain_size, "stills.png": _stills, "movie.gif": _movie}
    for field in run.fields:
        prefix = "" if run.is_cahn_hilliard else f"{field}-"
        drawings |= {
            prefix + name: functools.partial(draw, field) for name, draw in of_field.items()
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
    if len(time) > 1 and time[0] == 0:
        axes.set_xscale("symlog", linthresh=max(time[1], time[-1] / 1e6))
    axes.set(xlabel="time", ylabel="free energy", xlim=(time[0], None))
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=150)


def _domain_size(field: str, run: Run, path: Path) -> None:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    roots, sizes = np.cbrt(run.times), np.array(run.fields[field].sizes)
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


def _stills(field: str, run: Run, path: Path) -> None:
    chosen = _evenly(run, _MOST_STILLS)
    across = min(len(chosen), _STILLS_ACROSS)
    down = -(-len(chosen) // across)
    figure = Figure(figsize=(3 * across + 1, 3 * down), layout="constrained")
    for place, number in enumerate(chosen, 1):
        image = _show(run, field, number, figure.add_subplot(down, across, place))
    if len(run.length) > 1:
        figure.colorbar(image, ax=figure.axes, label=field, shrink=0.8)
    figure.savefig(path, dpi=120)


def _movie(field: str, run: Run, path: Path) -> None:
    chosen = _evenly(run, _MOST_FRAMES)
    figure = Figure(figsize=(6, 5))
    axes = figure.subplots()
    image = _show(run, field, 0, axes)
    redraw = image.set_data if len(run.length) > 1 else image.set_ydata
    if len(run.length) > 1:
        figure.colorbar(image, label=field)
    writer = PillowWriter(fps=int(np.clip(len(chosen) // 8, 2, 25)))
    with writer.saving(figure, path, dpi=100):
        for number in chosen:
            redraw(run.fields[field].planes[number])
            axes.set_title(_title(run, number))
            writer.grab_frame()


def _evenly(run: Run, most: int) -> list[int]:
    count = len(run.times)
    return [round(number) for number in np.linspace(0, count - 1, min(count, most))]


def _title(run: Run, number: int) -> str:
    return f"t = {run.times[number]:g}"


def _show(run: Run, field: str, number: int, axes: Any) -> Any:
    axes.set_title(_title(run, number))
    history = run.fields[field]
    plane, low, high = history.planes[number], history.low, history.high
    x, *y = [(at, at + side) for at, side in zip(run.origin, run.length, strict=True)][::-1]
    if y:
        return axes.imshow(plane, origin="lower", extent=(*x, *y[0]), vmin=low, vmax=high)
    margin = (high - low) / 20 or 1
    axes.set(xlabel="x", ylabel=field, ylim=(low - margin, high + margin))
    edges = np.linspace(x[0], x[1], len(plane) + 1)
    return axes.plot((edges[1:] + edges[:-1]) / 2, plane)[0]
