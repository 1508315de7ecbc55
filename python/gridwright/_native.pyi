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
derivative: _Factory
laplacian: _Factory
biharmonic: _Factory
weno_advection: _Factory
solve_banded: _Factory
banded_factor: _Factory
traced_stencil: _Factory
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

class StencilCode: ...

def cpu_code(row: int, /) -> StencilCode: ...
def gpu_code(device: int, image: bytes, symbol: str, /) -> StencilCode: ...
def compute_capability(device: int, /) -> int: ...

class CahnHilliard:
    def __init__(
        self,
        context: _LaunchContext,
        stream: tuple[object],
        levels: Sequence[object],
        state: tuple[float, ...] | None,
        /,
        *settings: object,
    ) -> None: ...
    def step_towards(self, time: float, /) -> None: ...
    def advance_awhile(self, time: float, /) -> bool: ...
    def notes(self) -> list[str]: ...
    def free_energy(self) -> float: ...
    def read(self, context: _LaunchContext, levels: Sequence[object], /) -> tuple[float, ...]: ...
