"""Reads the folder of a Cahn-Hilliard run, one output at a time."""

import tomllib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

_FORMAT_VERSION = 1


class Run:
    """A run's curves, and a plane of each output: in 3D, the middle one in z."""

    def __init__(self, folder: Path) -> None:
        index, table = folder / "fields.h5", folder / "free_energy.csv"
        for path in index, table:
            if not path.is_file():
                raise ValueError(f"{folder} holds no {path.name}, expected a cahn-hilliard run")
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
        self.wells: list[float] = case["model"]["wells"]
        self.times = file["time"][:]
        self.sizes: list[float] = []
        self.planes: list[NDArray[np.float32]] = []
        for number in range(len(self.times)):
            # Through the index, HDF5 fills in for a file that it cannot open, without a word.
            if not (path := folder / "fields" / f"{number:05}.h5").is_file():
                raise ValueError(f"{path} is missing")
            field = _read_output(path)
            self.sizes.append(domain_size(field > np.mean(self.wells), self.length))
            plane = field if field.ndim == 2 else field[len(field) // 2]
            thinning = [-(-extent // 512) for extent in plane.shape]
            self.planes.append(plane[:: thinning[0], :: thinning[1]].astype(np.float32))


def _read_output(path: Path) -> NDArray[np.floating[Any]]:
    try:
        with h5py.File(path, locking=False) as file:
            return np.asarray(file["concentration"])
    except (OSError, KeyError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None


def domain_size(phase: NDArray[np.bool_], length: list[float]) -> float:
    """The mean distance between interfaces along the grid's lines, or NaN if there are none."""
    per_length = [
        np.diff(phase, axis=axis).mean() * phase.shape[axis] / side
        for axis, side in enumerate(length)
    ]
    return float(1 / np.mean(per_length)) if any(per_length) else np.nan
