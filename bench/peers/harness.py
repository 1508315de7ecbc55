"""Times a row's calls, and checks that they agree."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

Call = Callable[[], Any]


class Row(NamedTuple):
    ours: Call
    peers: dict[str, Call]
    tolerance: float = 1e-12
    """The largest difference allowed between results, over the largest value."""


class Device(NamedTuple):
    name: str
    as_array: Callable[[Any], Any]
    """Brings any library's result to one library, without a copy."""
    wait: Callable[[Any], Any]


def median_seconds(device: Device, call: Call) -> float:
    """After the call that was checked, and one more. Quick calls are queued in batches."""

    def sample(calls: int) -> float:
        begin = time.perf_counter()
        for _ in range(calls):
            result = call()
        device.wait(result)
        return (time.perf_counter() - begin) / calls

    first = sample(1)
    calls = max(1, min(10, int(0.005 / first)))
    return statistics.median(sample(calls) for _ in range(max(1, min(9, int(0.5 / first)))))


def measure(device: Device, case: str, row: Row) -> dict[str, Any]:
    def result(call: Call) -> Any:
        found = call()
        device.wait(found)
        return device.as_array(found).ravel()

    ours = result(row.ours)
    seconds = median_seconds(device, row.ours)
    peers = {}
    for name, call in row.peers.items():
        difference = float(abs(result(call) - ours).max() / abs(ours).max())
        if not difference <= row.tolerance:
            raise SystemExit(f"{case}: {name} differs from gridwright by {difference:.3g}")
        peers[name] = median_seconds(device, call)
    return {"case": case, "device": device.name, "seconds": seconds, "peers": peers}
