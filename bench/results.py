"""The rows of `gridwright bench` and bench/peers, each beside its targets."""

from dataclasses import dataclass, field

from measurements import Parts
from targets import Target, targets_of

DEVICES = ("gpu", "cpu")
_WALLS = {"reflect", "nearest", "mirror", "constant", "value", "gradient", "interior"}
_HOSTILE = {"misses the sample", "floods the bracket"}


@dataclass
class Result:
    case: str
    device: str
    seconds: float
    peers: dict[str, float]
    limit_seconds: float = 0
    """Only `gridwright bench` and the gradients measure it."""
    workload: str = ""
    bytes: int = 0
    peer_bytes: int = 0
    python: bool = False
    """The row is from bench/peers."""
    note: str = ""
    """Where a stored row came from, if not straight from a run."""
    allowed: dict[Target, float] = field(default_factory=dict)
    """The most seconds that each target allows."""

    @property
    def label(self) -> str:
        return f"{'Python ' if self.python else ''}`{self.case}` {self.workload}".strip()

    @property
    def speedups(self) -> dict[str, float]:
        """Each peer's time over ours."""
        return {name: seconds / self.seconds for name, seconds in self.peers.items()}

    @property
    def ahead(self) -> list[str]:
        return [name for name, seconds in self.peers.items() if seconds < self.seconds]

    @property
    def ratio(self) -> float:
        return self.seconds / self.limit_seconds

    @property
    def missed(self) -> list[Target]:
        return [target for target, most in self.allowed.items() if self.seconds > most]

    @property
    def group(self) -> str:
        """Workloads that differ little share a line, which shows the slowest."""
        if self.case.startswith("stencil") and self.workload in _WALLS:
            return "slowest wall"
        if self.case == "select-worst" and self.workload not in _HOSTILE:
            return "slowest of nine"
        if self.case == "added":
            return self.workload.split()[-1]
        return "" if self.workload == "all threads" else self.workload


Lines = dict[tuple[str, str], dict[str, Result]]
"""For each case and group of workloads, its result on each device."""


def read(parts: Parts) -> list[Result]:
    """The GPU's rows come first. A later row replaces an earlier one of the same name."""
    listed = (
        Result(**row, python=name.startswith("peers")) for name in parts for row in parts[name]
    )
    rows = {(each.label, each.device): each for each in listed}
    for each in rows.values():
        units = {"limit": each.limit_seconds, "second": 1.0, **each.peers}
        if periodic := rows.get((f"`{each.case}` periodic", each.device)):
            units["periodic"] = periodic.ratio * each.limit_seconds
        case = f"python-{each.case}" if each.python else each.case
        for target in targets_of(case, each.workload, each.device):
            if target.of not in units:
                raise SystemExit(f"{each.case} {each.workload} has no time for {target.of}")
            each.allowed[target] = target.factor * units[target.of]
    return sorted(rows.values(), key=lambda row: DEVICES.index(row.device))


def grouped(results: list[Result]) -> Lines:
    """The lines of `gridwright bench`'s rows."""
    lines: Lines = {}
    for each in results:
        if not each.python:
            line = lines.setdefault((each.case, each.group), {})
            if each.device not in line or each.ratio > line[each.device].ratio:
                line[each.device] = each
    cases = list(dict.fromkeys(case for case, _ in lines))
    return dict(sorted(lines.items(), key=lambda item: cases.index(item[0][0])))
