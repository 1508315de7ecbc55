"""The Cahn-Hilliard solver as an object."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from .. import _native
from .._errors import AccuracyWarning
from .._runtime import parse
from .._runtime.arrays import float_type, to_array
from .._runtime.backends import Array
from .._runtime.calls import MAX_AXES
from .._runtime.settings import FixedSettings
from .._runtime.solvers import pickled_levels, time_to_reach, unpickled_levels


class CahnHilliard(FixedSettings):
    """Integrates dc/dt = mobility laplacian(f'(c) - kappa laplacian(c)) in two or three dimensions.

    f is barrier (c - a)^2 (b - c)^2, with `wells` (a, b). The run takes its precision, its device
    and its stream from `start`, which it copies. `length` gives the domain's sides, and is one per
    cell by default. Nothing flows through the walls unless they are `periodic`. Without a `step`,
    steps are automatic. A run that blows up raises `UnstableError`. One whose results may be off by
    more than 1% says why in an `AccuracyWarning`.

    The settings can be read but not changed, and `step` is read as `fixed_step`. A copy of a run,
    or a pickled one, goes on with the same bits.

    >>> start = np.random.default_rng(0).uniform(-0.1, 0.1, (32, 32))
    >>> run = gw.CahnHilliard(start, periodic=True)
    >>> before = run.free_energy()
    >>> run.advance_to(100)
    >>> run.time, run.free_energy() < before / 2
    (100.0, True)
    >>> bool(np.isclose(run.concentration().mean(), start.mean()))
    True
    """

    length: tuple[float, ...]
    periodic: bool
    mobility: float
    kappa: float
    barrier: float
    wells: tuple[float, float]
    fixed_step: float | None

    def __init__(
        self,
        start: Array,
        *,
        length: float | Sequence[float] | None = None,
        periodic: bool | Sequence[bool] = False,
        mobility: float = 1.0,
        kappa: float = 1.0,
        barrier: float = 1.0,
        wells: tuple[float, float] = (-1.0, 1.0),
        step: float | None = None,
    ) -> None:
        name = "CahnHilliard"
        field, (backend, dtype, shape) = to_array(name, "start", start)
        rank = len(shape)
        if rank not in (2, 3):
            raise ValueError(f"{name}: start has shape {tuple(shape)}, expected 2 or 3 axes")
        sides = shape if length is None else length
        wraps = parse.per_axis(name, "periodic", periodic, rank, parse.flag)
        if len(set(wraps)) > 1:
            raise ValueError(
                f"{name}: periodic is {periodic}, expected all axes alike; use PhaseField"
            )
        self._settings = (
            parse.per_axis(name, "length", sides, rank, parse.real) + (0.0,) * (MAX_AXES - rank),
            wraps[0],
            parse.real(name, "mobility", mobility),
            parse.real(name, "kappa", kappa),
            parse.real(name, "barrier", barrier),
            parse.per_axis(name, "wells", wells, 2, parse.real),
            None if step is None else parse.real(name, "step", step),
        )
        self._begin(
            [field if dtype == float_type(dtype) else backend.copy(field, float_type(dtype))], None
        )
        self._warn()

    @property
    def time(self) -> float:
        return float(self._read(0)[1][0])

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return int(self._read(0)[1][-1])

    @property
    def notes(self) -> tuple[str, ...]:
        """Why the results may be off by more than 1%, and what to change. Each was a warning."""
        return tuple(self._solver.notes())

    def step(self, towards: float = math.inf) -> None:
        """Takes one step, shortened if need be to land on the time `towards`."""
        self._solver.step_towards(parse.real("CahnHilliard.step", "towards", towards))
        self._warn()

    def advance_to(self, time: float) -> None:
        """Steps until then. After Ctrl-C the run stands between two steps, and can go on."""
        time = time_to_reach("CahnHilliard", time)
        while not self._solver.advance_awhile(time):
            self._warn()
        self._warn()

    def free_energy(self) -> float:
        """The integral of f + kappa |grad c|^2 / 2."""
        return self._solver.free_energy()

    def concentration(self) -> Array:
        """A copy of the field, of `start`'s array type."""
        return self._read(1)[0][0]

    def __getstate__(self) -> tuple[Any, ...]:
        levels, state = self._read(2)
        return self._settings, *pickled_levels(self._place, levels), state

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self._settings, marker, levels, state = saved
        self._begin(unpickled_levels("CahnHilliard", marker, levels), state)

    def _begin(self, levels: list[Array], state: tuple[float, ...] | None) -> None:
        backend, dtype, shape = to_array("CahnHilliard", "start", levels[0])[1]
        sides, *others = self._settings
        names = ("periodic", "mobility", "kappa", "barrier", "wells", "fixed_step")
        self._fix(length=sides[: len(shape)], **dict(zip(names, others, strict=True)))
        self._place, self._allocate = backend, backend.allocator(tuple(shape), dtype)
        arrays = [backend.export(level) for level in levels]
        self._solver = _native.CahnHilliard(
            backend.launch_context(), (backend.stream_owner(),), arrays, state, *self._settings
        )
        self._warned = 0

    def _warn(self) -> None:
        for note in self._solver.notes()[self._warned :]:
            self._warned += 1
            warnings.warn(f"CahnHilliard: {note}", AccuracyWarning, stacklevel=3)

    def _read(self, count: int) -> tuple[list[Array], tuple[float, ...]]:
        levels = [to_array("CahnHilliard", "the field", self._allocate())[0] for _ in range(count)]
        state = self._solver.read(
            self._place.launch_context(), [self._place.export(each) for each in levels]
        )
        return levels, state
