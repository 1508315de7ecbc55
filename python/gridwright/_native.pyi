from collections.abc import Callable, Sequence
from typing import TypeAlias

_Site: TypeAlias = tuple[int, int, bool]
_Factory: TypeAlias = Callable[..., Plan]

version: str

def gpu_count() -> int: ...
def fd_weights(order: int, offsets: Sequence[float], /) -> list[float]: ...

class Findings:
    def shapes(self) -> list[list[int]]: ...
    def copy_to(self, site: _Site, arrays: Sequence[object], /) -> None: ...

class Plan:
    def run(
        self, arrays: Sequence[object], numbers: Sequence[float], checks: bool, /
    ) -> Findings | None: ...
    def check(self) -> None: ...

class Workspace:
    def __init__(self, site: _Site, stream: tuple[object], /) -> None: ...

# Each takes a site, a stream's owner in a tuple, arrays like the plan's, and its own options.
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
        site: _Site,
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
    def read(self, site: _Site, levels: Sequence[object], /) -> tuple[float, ...]: ...
