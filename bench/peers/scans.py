"""What measures a scan, on smoothed noise, beside CuPy, TauFactor, SciPy, cc3d and edt."""

import functools
import importlib
import itertools
import os
import time
from collections.abc import Iterator
from typing import Any

import gridwright as gw
import numpy as np
from gridwright import ndimage
from harness import Call, Device, Row, measure, median_seconds

THREADS = int(os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0))))


class Rock:
    """Noise after a Gaussian with a deviation of 2 voxels. Its darkest voxels are the pores."""

    def __init__(self, device: Device, side: int) -> None:
        on_gpu = device.name == "gpu"
        self.xp = importlib.import_module("cupy" if on_gpu else "numpy")
        self.theirs = importlib.import_module("cupyx.scipy.ndimage" if on_gpu else "scipy.ndimage")
        noise = self.xp.random.default_rng(21).standard_normal((side,) * 3, dtype="float32")
        self.grey = self.theirs.gaussian_filter(noise, 2)

    def mask(self, share: float) -> Any:
        return self.grey <= gw.quantile(self.grey, share)


def filters(rock: Rock) -> Iterator[tuple[str, str, Row]]:
    """SciPy's median takes a minute on the whole volume, so the CPU's is that of a slab."""
    peer, part = ("SciPy", rock.grey[:32]) if rock.xp is np else ("CuPy", rock.grey)
    yield (
        "median",
        "",
        Row(
            lambda: ndimage.median_filter(part, 3),
            {peer: lambda: rock.theirs.median_filter(part, 3)},
        ),
    )
    blurs: dict[str, Call] = {peer: lambda: rock.theirs.gaussian_filter(rock.grey, 2)}
    yield "gaussian", "", Row(lambda: ndimage.gaussian_filter(rock.grey, 2), blurs, 1e-5)
    counted: dict[str, Call] = {
        peer.replace("SciPy", "NumPy"): lambda: rock.xp.histogram(rock.grey, 256, (-0.5, 0.5))[0]
    }
    yield "histogram", "", Row(lambda: gw.histogram(rock.grey, 256, (-0.5, 0.5))[0], counted)


def masks(rock: Rock) -> Iterator[tuple[str, str, Row]]:
    for share in (0.2, 0.5, 0.8):
        mask = rock.mask(share)
        for axes in (1, 3):
            yield (
                "label",
                f"{share:.0%} by {'faces' if axes == 1 else 'corners'}",
                labels(rock, mask, axes),
            )
        yield "distance", f"{share:.0%}", distances(rock, mask)


def labels(rock: Rock, mask: Any, axes: int) -> Row:
    structure = ndimage.generate_binary_structure(3, axes)
    peers: dict[str, Call] = {"CuPy": lambda: rock.theirs.label(mask, structure)[0]}
    if rock.xp is np:
        label = importlib.import_module("cc3d").connected_components
        peers = {"cc3d": lambda: label(mask, connectivity=6 if axes == 1 else 26)}
    return Row(lambda: ndimage.label(mask, structure)[0], peers)


def distances(rock: Rock, mask: Any) -> Row:
    """Ours are float64, and edt's float32."""
    peers: dict[str, Call] = {"CuPy": lambda: rock.theirs.distance_transform_edt(mask)}
    if rock.xp is np:
        peers = {"edt": lambda: importlib.import_module("edt").edt(mask, parallel=THREADS)}
    return Row(lambda: ndimage.distance_transform_edt(mask), peers, 1e-6)


def by_taufactor(mask: Any) -> tuple[float, float]:
    """The factor, and the time of the solve without its set-up, to TauFactor's own 1%."""
    solver = importlib.import_module("taufactor").Solver(mask.get().astype("uint8"))
    begin = time.perf_counter()
    solver.solve(verbose=False)
    return float(np.ravel(solver.tau)[0]), time.perf_counter() - begin


def by_conjugate_gradients(mask: Any) -> tuple[float, float]:
    """With Jacobi's preconditioner, from a ramp, and only until the factor is within 0.1%."""
    sparse, linalg = map(importlib.import_module, ("scipy.sparse", "scipy.sparse.linalg"))
    parts = ndimage.label(mask)[0]
    conducts = np.isin(parts, np.setdiff1d(np.intersect1d(parts[0], parts[-1]), 0))
    count, numbers = int(conducts.sum()), np.cumsum(conducts, dtype="int32").reshape(mask.shape) - 1
    pairs = [(numbers.swapaxes(0, k), conducts.swapaxes(0, k)) for k in range(3)]
    ends = np.hstack([np.stack([own[:-1], own[1:]])[:, has[:-1] & has[1:]] for own, has in pairs])
    links = sparse.coo_array((np.ones(ends.shape[1]), ends), (count, count))
    links += links.T
    inlet, outlet = (2.0 * np.bincount(numbers[i][conducts[i]], minlength=count) for i in (0, -1))
    diagonal = links.sum(1) + inlet + outlet
    matrix = (sparse.diags_array(diagonal) - links).tocsr()
    ramp = 1 - (np.nonzero(conducts)[0] + 0.5) / len(mask)
    solve = functools.partial(
        linalg.cg, matrix, inlet, ramp, rtol=1e-7, M=sparse.diags_array(1 / diagonal)
    )
    powers: list[float] = []
    solve(callback=lambda u: powers.append(u @ (matrix @ u - 2 * inlet) + inlet.sum()))
    needed = int(np.argmax(np.array(powers) < 1.001 * powers[-1])) + 1
    begin = time.perf_counter()
    solve(maxiter=needed)
    return mask.mean() * mask[0].size / len(mask) / powers[-1], time.perf_counter() - begin


def tortuosity(device: Device) -> dict[str, Any]:
    on_gpu = device.name == "gpu"
    side = 512 if on_gpu else 192
    mask = Rock(device, side).mask(0.25)
    ours = median_seconds(device, lambda: gw.tortuosity(mask))
    factor, seconds = (by_taufactor if on_gpu else by_conjugate_gradients)(mask)
    if not abs(factor / gw.tortuosity(mask).factor - 1) < (2e-2 if on_gpu else 1e-4):
        raise SystemExit(f"scan-tortuosity: the peer's factor is {factor}")
    row = {"workload": f"{side}^3", "device": device.name}
    return row | {"seconds": ours, "peers": {"TauFactor" if on_gpu else "SciPy": seconds}}


def results(device: Device) -> Iterator[dict[str, Any]]:
    """SciPy and NumPy have one thread, so they are compared only if we have too."""
    is_serial = device.name == "cpu" and THREADS == 1
    has_all = is_serial or device.name == "gpu"
    prefix, rock = "serial-" if is_serial else "scan-", Rock(device, 512)
    for case, workload, row in itertools.chain(filters(rock) if has_all else (), masks(rock)):
        yield measure(device, prefix + case, row) | {"workload": workload}
    if has_all:
        yield tortuosity(device) | {"case": prefix + "tortuosity"}
