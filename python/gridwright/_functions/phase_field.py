"""The solver for a user's own phase-field model, as an object."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from .._runtime import parse
from .._runtime.arrays import float_type, to_array
from .._runtime.backends import HOST, UNCOMMITTED, Array
from .._runtime.calls import MAX_AXES
from .._runtime.settings import FixedSettings
from .._runtime.solvers import pickled_levels, time_to_reach, unpickled_levels
from .._tracing.tracer import Trace, Tracer

Term: TypeAlias = float | str | Callable[..., Any]
"""A number, a formula's text, or a function of the fields, `x`, `y`, `z` and `t`."""

_NAME = "PhaseField"
_COORDINATES = ("x", "y", "z", "t")


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    """One field of a `PhaseField`, with its values at the start.

    A `conserved` field u follows du/dt = div(mobility grad mu) + source, and any other
    du/dt = -mobility mu + source. Its gradient adds kappa |grad u|^2 / 2 to the energy.

    >>> gw.Field(np.zeros(100), conserved=True, kappa=2.0, mobility="c * (1 - c)").kappa
    2.0
    """

    start: Array
    _: dataclasses.KW_ONLY
    conserved: bool = False
    kappa: float = 0.0
    mobility: Term = 1.0
    source: Term = 0.0


@dataclasses.dataclass(frozen=True, eq=False)
class Wall:
    """A side of a `PhaseField`'s box, with an `energy` for each unit of area.

    It holds the fields that `values` names. A value may depend on the place and the time.

    >>> gw.Wall(values={"eta": 1.0}).energy
    0.0
    """

    _: dataclasses.KW_ONLY
    energy: Term = 0.0
    values: Mapping[str, Term] = dataclasses.field(default_factory=dict)


class PhaseField(FixedSettings):
    """Integrates the fields of a free energy F, in one to three dimensions.

    F is the integral of `energy` and of the fields' gradient terms, and mu is its derivative. A
    function here is traced, as by `stencil`. Its parameters name the fields that it takes, and any
    of `x`, `y`, `z` and `t`, where x runs along the last axis. Otherwise it gets all the fields in
    their order.

    `length` gives the box's sides, and is one per cell by default. `origin` is its low corner. Only
    the cells in which `mask` is true exist. Nothing flows through a wall, and `walls` may give a
    `Wall` for "x_low", "x_high" and so on. A `temperature`, in units of energy, adds thermal noise.
    Without a `step`, steps are automatic. A run that cannot go on raises `UnstableError`.

    The run takes its precision, its device and its stream from the starts, which it copies. A copy
    of a run goes on with the same bits, and so does a pickled one if its functions can be pickled.

    >>> start = np.random.default_rng(0).uniform(0.4, 0.6, (32, 32))
    >>> blend = lambda c: c * np.log(c) + (1 - c) * np.log(1 - c) + 2.5 * c * (1 - c)
    >>> run = gw.PhaseField(blend, {"c": gw.Field(start, conserved=True, kappa=1)}, periodic=True)
    >>> before = run.free_energy()
    >>> run.advance_to(100)
    >>> run.free_energy() < before, bool(np.isclose(run.field("c").mean(), start.mean()))
    (True, True)
    """

    names: tuple[str, ...]
    length: tuple[float, ...]
    origin: tuple[float, ...]
    periodic: tuple[bool, ...]
    temperature: float
    seed: int
    fixed_step: float | None

    def __init__(
        self,
        energy: Term,
        fields: Mapping[str, Field],
        *,
        length: float | Sequence[float] | None = None,
        origin: float | Sequence[float] = 0.0,
        periodic: bool | Sequence[bool] = False,
        mask: Array = None,
        walls: Mapping[str, Wall] | None = None,
        temperature: float = 0.0,
        seed: int = 0,
        step: float | None = None,
        time: float = 0.0,
    ) -> None:
        _check_items("fields", fields, Field)
        _check_items("walls", walls or {}, Wall)
        starts = _common_arrays(fields)
        shape = tuple(starts[0].shape)
        rank = len(shape)
        if not 1 <= rank <= MAX_AXES:
            raise ValueError(f"{_NAME}: the fields have shape {shape}, expected 1 to 3 axes")
        options = {
            "names": tuple(fields),
            "length": parse.per_axis(
                _NAME, "length", shape if length is None else length, rank, parse.real
            ),
            "origin": parse.per_axis(_NAME, "origin", origin, rank, parse.real),
            "periodic": parse.per_axis(_NAME, "periodic", periodic, rank, parse.flag),
            "temperature": parse.real(_NAME, "temperature", temperature),
            "seed": parse.integer(_NAME, "seed", seed, 64),
            "fixed_step": None if step is None else parse.real(_NAME, "step", step),
        }
        terms = [dataclasses.replace(each, start=None) for each in fields.values()]
        self._model = (energy, terms, dict(walls or {}), options, _host_mask(mask))
        self._begin(starts, parse.real(_NAME, "time", time), None)

    @property
    def time(self) -> float:
        return self._read([])[1]["time"]

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return int(self._read([])[1]["steps"])

    def step(self, towards: float = math.inf) -> None:
        """Takes one step, shortened if need be to land on the time `towards`."""
        self._solver.step_towards(parse.real("PhaseField.step", "towards", towards))

    def advance_to(self, time: float) -> None:
        """Steps until then. After Ctrl-C the run stands between two steps, and can go on."""
        time = time_to_reach(_NAME, time)
        while not self._solver.advance_awhile(time):
            pass

    def free_energy(self) -> float:
        return self._solver.free_energy()

    def field(self, name: str) -> Array:
        """A copy of a field, of the starts' array type. It is 0 outside the mask."""
        return self._read([self._number(name)])[0][0]

    def mean(self, name: str) -> float:
        """A field's mean over the mask."""
        return self._solver.means()[self._number(name)]

    def __getstate__(self) -> tuple[Any, ...]:
        levels, state = self._read(range(2 * len(self.names)))
        return self._model, *pickled_levels(self._place, levels), state

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self._model, marker, levels, state = saved
        self._begin(unpickled_levels(_NAME, marker, levels), 0.0, state)

    def _begin(self, levels: list[Array], time: float, state: dict[str, float] | None) -> None:
        energy, fields, walls, options, mask = self._model
        self._fix(**options)
        backend, dtype, shape = to_array(_NAME, "start", levels[0])[1]
        rank, terms = len(shape), _Terms(self.names)
        padding = MAX_AXES - rank
        settings = _native.phase_field_settings(
            terms.variables,
            tuple(shape),
            self.length + (0.0,) * padding,
            self.origin + (0.0,) * padding,
            self.periodic,
            terms.traced("energy", energy),
            [terms.of_field(name, each) for name, each in zip(self.names, fields, strict=True)],
            [terms.of_wall(side, each, rank) for side, each in walls.items()],
            self.temperature,
            self.seed,
            self.fixed_step,
        )
        self._place, self._allocate = backend, backend.allocator(tuple(shape), dtype)
        arrays = [backend.export(level) for level in levels]
        self._solver = _native.PhaseField(
            backend.launch_context(), (backend.stream_owner(),), settings, arrays, mask, time, state
        )

    def _number(self, name: str) -> int:
        if name not in self.names:
            raise KeyError(f"{_NAME}: there is no field {name!r}, expected {', '.join(self.names)}")
        return self.names.index(name)

    def _read(self, numbers: Sequence[int]) -> tuple[list[Array], dict[str, float]]:
        levels = [to_array(_NAME, "the field", self._allocate())[0] for _ in numbers]
        targets = [self._place.export(each) for each in levels]
        return levels, self._solver.read(self._place.launch_context(), list(numbers), targets)


class _Terms:
    """Turns a model's numbers, texts and functions into expressions of its variables."""

    def __init__(self, names: Sequence[str]) -> None:
        self.variables = _native.Variables(names)
        self._names, self._trace = names, Trace(0)

    def traced(self, what: str, term: Term) -> _native.Expression:
        try:
            if getattr(term, "ndim", 0) > 0:
                raise TypeError(
                    "it is an array; make that a field with a mobility of 0, and name it"
                )
            if isinstance(term, str):
                return self.variables.parse(term)
            return self._trace.expression(self._call(term) if callable(term) else term)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            cause = str(error).removeprefix("stencil: ").removeprefix("formula: ")
            raise kind(f"{_NAME}: {what}: {cause}") from error

    def of_field(self, name: str, field: Field) -> tuple[Any, ...]:
        return (
            parse.flag(_NAME, "conserved", field.conserved),
            parse.real(_NAME, "kappa", field.kappa),
            self.traced(f"the mobility of {name}", field.mobility),
            self.traced(f"the source of {name}", field.source),
        )

    def of_wall(self, side: str, wall: Wall, rank: int) -> tuple[Any, ...]:
        sides = [f"{axis}_{end}" for axis in "xyz"[rank - 1 :: -1] for end in ("low", "high")]
        if side not in sides:
            raise ValueError(f"{_NAME}: walls names {side!r}, expected one of {', '.join(sides)}")
        axis, is_high = divmod(sides.index(side), 2)
        values = {name: self.traced(f"{name} at {side}", v) for name, v in wall.values.items()}
        return axis, bool(is_high), self.traced(f"the energy of {side}", wall.energy), values

    def _call(self, function: Callable[..., Any]) -> Any:
        known = (*self._names, *_COORDINATES)
        tracers = {name: Tracer(self._trace, self.variables[name]) for name in known}
        fields = {name: tracers[name] for name in self._names}
        parameters = inspect.signature(function).parameters.values()
        singles = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        wanted = [p for p in singles if p.name in known or p.default is p.empty]
        kinds = {p.kind for p in parameters}
        unknown = [p.name for p in wanted if p.name not in known]
        by_place = (
            inspect.Parameter.VAR_POSITIONAL in kinds or inspect.Parameter.POSITIONAL_ONLY in kinds
        )
        if unknown and not by_place and (len(unknown) != len(wanted) or unknown == ["time"]):
            raise ValueError(f"the name {unknown[0]!r} is unknown, expected {', '.join(known)}")
        if unknown or by_place:
            keywords = [p.name for p in wanted if p.kind is p.KEYWORD_ONLY and p.name in known]
            return function(*fields.values(), **{name: tracers[name] for name in keywords})
        extra = fields if inspect.Parameter.VAR_KEYWORD in kinds else {}
        return function(**{**extra, **{p.name: tracers[p.name] for p in wanted}})


def _check_items(name: str, given: Any, kind: type) -> None:
    if not isinstance(given, Mapping) or not all(
        isinstance(key, str) and isinstance(value, kind) for key, value in given.items()
    ):
        raise TypeError(f"{_NAME}: {name} must map names to gridwright.{kind.__name__} objects")


def _common_arrays(fields: Mapping[str, Field]) -> list[Array]:
    """The starts, with one type and device. A number stands for a uniform field."""
    found = {name: to_array(_NAME, name, each.start) for name, each in fields.items()}
    specs = [spec for _, spec in found.values() if len(spec[2]) > 0]
    if not specs:
        raise ValueError(f"{_NAME}: no field starts from an array, expected at least one")
    backend = next((spec[0] for spec in specs if spec[0] is not UNCOMMITTED), HOST)
    dtype, shape = float_type(*[spec[1] for spec in specs]), tuple(specs[0][2])
    arrays = []
    for name, (array, (own, own_dtype, own_shape)) in found.items():
        if own is UNCOMMITTED or not len(own_shape):
            values = own.download(array).astype(dtype)
            arrays.append(backend.upload(values if values.ndim else np.full(shape, values)))
        elif own is not backend:
            raise ValueError(
                f"{_NAME}: {name} is a {own.library} array on {own}, "
                f"expected a {backend.library} array on {backend}"
            )
        else:
            arrays.append(array if own_dtype == dtype else backend.copy(array, dtype))
    return arrays


def _host_mask(mask: Array) -> Array:
    if mask is None:
        return None
    array, (backend, _, _) = to_array(_NAME, "mask", mask)
    return np.asarray(backend.download(array) != 0).view(np.uint8)
