"""Reads the folder of a run, one output at a time."""

import dataclasses
import math
import tomllib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

_FORMAT_VERSION = 1


@dataclasses.dataclass
class FieldHistory:
    """A plane of each output, or a line on a grid of one axis. It is NaN outside the mask."""

    planes: list[NDArray[np.float32]] = dataclasses.field(default_factory=list)
    sizes: list[float] = dataclasses.field(default_factory=list)
    low: float = math.inf
    high: float = -math.inf


class Run:
    """A run's curves, and a plane of each field at each output: in 3D, the middle one in z."""

    def __init__(self, folder: Path) -> None:
        index, table = folder / "fields.h5", folder / "free_energy.csv"
        for path in index, table:
            if not path.is_file():
                raise ValueError(
                    f"{folder} holds no {path.name}, expected a cahn-hilliard or phase-field run"
                )
        try:
            self.energy = np.loadtxt(table, delimiter=",", skiprows=1, ndmin=2, usecols=(0, 1))
        except ValueError as error:
            raise ValueError(f"{table} cannot be read: {error}") from None
        try:
            # A run replaces its files whole, so they need no lock, which some clusters lack.
            with h5py.File(index, locking=False) as file:
                self._read(file, folder)
        except (OSError, KeyError) as error:
            raise ValueError(f"{index} cannot be read: {error}") from None

    def _read(self, file: Any, folder: Path) -> None:
        if (version := file.attrs["format_version"]) != _FORMAT_VERSION:
            raise ValueError(f"{folder} has format version {version}, expected {_FORMAT_VERSION}")
        text = file.attrs["case"]
        case = tomllib.loads(text.decode() if isinstance(text, bytes) else text)
        self.length: list[float] = case["grid"]["length"]
        self.origin: list[float] = case["grid"].get("origin", [0.0] * len(self.length))
        self.times = file["time"][:]
        self.is_cahn_hilliard = "fields" not in case
        self.fields = {name: FieldHistory() for name in case.get("fields", ["concentration"])}
        has_mask = "mask" in case["grid"] or "mask_file" in case["grid"]
        inside = _read_output(folder / "mask.h5", "mask") != 0 if has_mask else None
        for number in range(len(self.times)):
            # Through the index, HDF5 fills in for a file that it cannot open, without a word.
            if not (path := folder / "fields" / f"{number:05}.h5").is_file():
                raise ValueError(f"{path} is missing")
            for name, history in self.fields.items():
                field = _read_output(path, name)
                values = field if inside is None else field[inside]
                low, high = sorted(case["model"].get("wells", (values.min(), values.max())))
                history.low, history.high = min(history.low, low), max(history.high, high)
                history.sizes.append(domain_size(field > (low + high) / 2, self.length, inside))
                history.planes.append(_plane_of(field, inside))


def _plane_of(field: NDArray[Any], inside: NDArray[np.bool_] | None) -> NDArray[np.float32]:
    middle = (len(field) // 2,) if field.ndim == 3 else ()
    shown = (*middle, *[slice(None, None, -(-n // 512)) for n in field.shape[-2:]])
    plane = field[shown].astype(np.float32)
    return plane if inside is None else np.where(inside[shown], plane, np.float32(np.nan))


def _read_output(path: Path, name: str) -> NDArray[Any]:
    try:
        with h5py.File(path, locking=False) as file:
            return np.asarray(file[name])
    except (OSError, KeyError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None


def domain_size(
    phase: NDArray[np.bool_], length: list[float], inside: NDArray[np.bool_] | None = None
) -> float:
    """The mean distance between interfaces along the grid's lines, or NaN if there are none."""
    per_length = []
    for axis, side in enumerate(length):
        crossings = np.diff(phase, axis=axis)
        if inside is not None:
            crossings = crossings[~np.diff(inside, axis=axis) & np.delete(inside, 0, axis)]
        if crossings.size:
            per_length.append(crossings.mean() * phase.shape[axis] / side)
    return float(1 / np.mean(per_length)) if any(per_length) else np.nan
