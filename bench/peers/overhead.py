"""What Python costs: the time that it adds to a call, and a traced stencil beside the C++ one."""

import functools
import json
import statistics
import subprocess
import tempfile
import timeit
import unittest.mock
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import formulas
import gridwright as gw
import numpy as np
from harness import Call, Device, median_seconds


def tiny_calls(put: Callable[[Any], Any]) -> dict[str, Call]:
    u, ab = put(np.random.default_rng(0).normal(size=(8, 8))), np.outer([1.0, 4, 1], np.ones(8))
    return {
        "correlate": lambda: gw.correlate(u, formulas.WEIGHTS),
        "laplacian": lambda: gw.laplacian(u, periodic=True),
        "weno": lambda: gw.weno_advection(u, (u, u)),
        "stencil": functools.partial(gw.stencil(formulas.cubic), u),
        "solve_banded": lambda: gw.solve_banded((1, 1), ab, u),
        "max": lambda: gw.max(u, axis=1),
        "quantile": lambda: gw.quantile(u, 0.3),
        "topk": lambda: gw.topk(u, 2),
    }


def added_seconds(device: Device, call: Call, calls: int = 50) -> float:
    """A whole call's time, less that of the compiled call alone on arrays exported beforehand."""
    native, queue = gw._native.Plan, []

    class Recorder:
        def __init__(self, *arguments: Any) -> None:
            self.plan = native(*arguments)
            self.bytes = self.plan.bytes

        def run(self, *arguments: Any) -> None:
            queue.append(functools.partial(self.plan.run, *arguments))

    # A user's plan caches its own calls, so this one's are recorded while the thread's run.
    with unittest.mock.patch.object(gw._native, "Plan", Recorder):
        recorded = gw.Plan(call)
        recorded()
    differences = []
    for _ in range(16):
        while len(queue) < calls:
            recorded()
        compiled = timeit.timeit(lambda: queue.pop()(), number=calls)
        device.wait(None)
        differences.append(timeit.timeit(call, number=calls) - compiled)
        device.wait(call())
    return statistics.median(differences) / calls


def whole_seconds(device: Device, call: Call, calls: int = 50) -> float:
    def batch() -> None:
        device.wait([call() for _ in range(calls)])

    return statistics.median(timeit.repeat(batch, number=1, repeat=15)) / calls


def call_times(device: Device, libraries: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A repeated call on JAX's arrays is a program of XLA's, so all its time counts."""
    for library, put in libraries.items():
        for name, call in tiny_calls(put).items():
            named = {"case": "added", "workload": f"{name} on {library}", "device": device.name}
            for _ in range(2):
                device.wait(call())
            time = whole_seconds if library == "JAX" else added_seconds
            yield {**named, "seconds": time(device, call), "peers": {}}


def traced_beside_lambda(device: Device, put: Callable[[Any], Any], command: str) -> dict[str, Any]:
    """The command's `stencil-function` is the same formula, size and boundary."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.json"
        words = [command, "bench", "stencil-function", "--device", device.name, "--json", str(path)]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        in_cpp = json.loads(path.read_text())[0]["seconds"]
    u = put(np.random.default_rng(0).uniform(-1, 1, (8192, 8192)))
    traced, output = gw.stencil(formulas.cubic, mode="wrap"), put(np.zeros(u.shape))
    wanted = gw.correlate(u * u * u - u, formulas.WEIGHTS, mode="wrap")
    if not abs(traced(u, output=output) - wanted).max() < 1e-12:
        raise SystemExit("the traced stencil differs from a correlation")
    seconds = median_seconds(device, lambda: traced(u, output=output))
    return {"case": "traced", "device": device.name, "seconds": seconds, "peers": {"C++": in_cpp}}
