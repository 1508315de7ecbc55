from collections.abc import Callable, Sequence
from typing import TypeAlias

_LaunchContext: TypeAlias = tuple[int, int, bool]
_Factory: TypeAlias = Callable[..., Plan]

version: str

def gpu_count() -> int: ...
def as_bfloat16(bits: object, /) -> object: ...
def cache_key(
    array_class: type, key_of_other: Callable[[object], object], value: object, /
) -> object: ...
def fd_weights(order: int, offsets: Sequence[float], /) -> list[float]: ...

class DynamicResult:
    def shapes(self) -> list[list[int]]: ...
    def copy_to(self, context: _LaunchContext, arrays: Sequence[object], /) -> None: ...

class Plan:
    def run(
        self, arrays: Sequence[object], numbers: Sequence[float], checks: bool, /
    ) -> DynamicResult | None: ...
    def check(self) -> None: ...

class Workspace:
    def __init__(self, context: _LaunchContext, stream: tuple[object], /) -> None: ...

# Each has the arguments: a launch context, the stream's owner in a tuple, example arrays of the
# shapes and dtypes that the plan will run on, and then its own options.
correlate: _Factory
iterate: _Factory
derivative: _Factory
laplacian: _Factory
biharmonic: _Factory
weno_advection: _Factory
solve_banded: _Factory
banded_factor: _Factory
traced_stencil: _Factory
traced_loop: _Factory
sum_by_label: _Factory
label_plan: _Factory
lattice: _Factory
lattice_plan: _Factory
lattice_sites: _Factory

# The first option of each of these is a workspace.
count: _Factory
extremes: _Factory
scan: _Factory
sort: _Factory
argsort: _Factory
sort_by_key: _Factory
gather: _Factory
compact: _Factory
fill: _Factory
fill_at: _Factory
fill_sequence: _Factory
select: _Factory
quantile: _Factory
topk: _Factory
select_approximate: _Factory

most_fields: int

class Expression:
    def shifted(self, offsets: Sequence[int], /) -> Expression: ...
    def varies(self) -> bool: ...
    def value(self) -> float: ...

class Formula:
    def __init__(self, rank: int, /) -> None: ...
    def field(self) -> Expression: ...
    def parameter(self) -> Expression: ...
    def index(self, axis: int, /) -> Expression: ...
    def rank(self) -> int: ...
    def parse(self, text: str, names: dict[str, Expression], /) -> Expression: ...

def constant(value: float, /) -> Expression: ...
def truth(value: bool, /) -> Expression: ...
def call(function: str, operands: Sequence[Expression], /) -> Expression: ...
def has_function(function: str, /) -> bool: ...
def differentiate(value: Expression, variable: Expression, /) -> Expression: ...
def with_boundary(
    inside: Expression,
    sides: Sequence[tuple[int, float]],
    values: Sequence[tuple[int, bool, Expression]],
    like: Expression | None,
    spacing: Sequence[float],
    /,
) -> Expression: ...
def uses_of_fields(results: Sequence[Expression], /) -> tuple[int, int, int]: ...
def result_shapes(
    results: Sequence[Expression], inputs: Sequence[Sequence[int]], axes: Sequence[int], /
) -> list[list[int]]: ...

class _SteppedRun:
    def step_towards(self, time: float, /) -> None: ...
    def advance_awhile(self, time: float, /) -> bool: ...
    def free_energy(self) -> float: ...

class CahnHilliard(_SteppedRun):
    def __init__(
        self,
        context: _LaunchContext,
        stream: tuple[object],
        levels: Sequence[object],
        state: tuple[float, ...] | None,
        /,
        *settings: object,
    ) -> None: ...
    def notes(self) -> list[str]: ...
    def read(self, context: _LaunchContext, levels: Sequence[object], /) -> tuple[float, ...]: ...

class Variables:
    def __init__(self, fields: Sequence[str], /) -> None: ...
    def __getitem__(self, name: str, /) -> Expression: ...
    def parse(self, text: str, /) -> Expression: ...

class PhaseFieldSettings: ...

def phase_field_settings(variables: Variables, /, *settings: object) -> PhaseFieldSettings: ...

class PhaseField(_SteppedRun):
    def __init__(
        self,
        context: _LaunchContext,
        stream: tuple[object],
        settings: PhaseFieldSettings,
        levels: Sequence[object],
        mask: object,
        time: float,
        state: dict[str, float] | None,
        /,
    ) -> None: ...
    def means(self) -> list[float]: ...
    def read(
        self, context: _LaunchContext, numbers: Sequence[int], levels: Sequence[object], /
    ) -> dict[str, float]: ...
