"""Stencil functions: how long the first call takes, and elementary functions beside NumPy's."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import gridwright as gw
import numpy as np
from harness import Device, Row, measure


def _in_new_process(*words: str, **variables: str) -> Any:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | variables | {"XDG_CACHE_HOME": cache}
        command = [sys.executable, __file__, *words]
        return json.loads(
            subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
        )


def first_calls(device: Device) -> Iterator[dict[str, Any]]:
    """Each in a new process, with an empty cache."""
    for side in 3, 25:
        named = {"case": "first-call", "workload": f"{side}x{side}", "device": device.name}
        yield {**named, "seconds": _in_new_process(device.name, str(side)), "peers": {}}


def elementary_functions() -> list[dict[str, Any]]:
    """On one thread, as NumPy has."""
    return list(_in_new_process("elementary", OMP_NUM_THREADS="1"))


def _time_first_call(device: str, side: int) -> float:
    xp: Any = __import__("cupy") if device == "gpu" else np
    random = np.random.default_rng(0)
    weights, u = random.normal(size=(side, side)), xp.asarray(random.normal(size=(256, 256)))
    wanted = gw.correlate(u, weights)
    places = list(np.ndindex(side, side))
    begin = time.perf_counter()
    window = gw.stencil(
        lambda f: sum(weights[i, j] * f[i - side // 2, j - side // 2] for i, j in places)
    )
    if not abs(window(u) - wanted).max() < 1e-11:
        raise SystemExit("a stencil function differs from a correlation")
    return time.perf_counter() - begin


def _time_functions() -> Iterator[dict[str, Any]]:
    """Both write to an array that they keep."""
    host = Device("cpu", np.asarray, lambda _: None)
    random = np.random.default_rng(0)
    for dtype in "float32", "float64":
        u, v = random.uniform(0.1, 3, (2, 4096, 4096)).astype(dtype)
        for name, function, arrays in (
            ("tanh", lambda a: np.tanh(a), (u,)),
            ("log", lambda a: np.log(a), (u,)),
            ("exp", lambda a: np.exp(a), (u,)),
            ("minimum", lambda a, b: np.minimum(a, b), (u, v)),
        ):
            ours = functools.partial(gw.stencil(function), *arrays, output=np.empty_like(u))
            numpys = functools.partial(getattr(np, name), *arrays, out=np.empty_like(u))
            found = measure(host, "elementary", Row(ours, {"NumPy": numpys}, 1e-6))
            yield found | {"workload": f"{name} {dtype}"}


if __name__ == "__main__":
    what, *rest = sys.argv[1:]
    print(
        json.dumps(
            list(_time_functions()) if what == "elementary" else _time_first_call(what, int(*rest))
        )
    )
