"""The speed that each benchmark is meant to reach."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """Our time is at most `factor` times `of`: the limit, a second, `periodic`, or a peer."""

    factor: float
    of: str = "limit"

    def __str__(self) -> str:
        if self.of == "second":
            return f"{self.factor * 1e6:g} µs" if self.factor < 1e-3 else f"{self.factor:g} s"
        if self.factor < 1 and self.of != "limit":
            return f"{1 / self.factor:.3g} times as fast as {self.of}"
        return f"{self.factor:g} of {self.of}"


_STENCILS = {
    "3x3": (1.1, 1.4),
    "5x5": (1.3, 2.0),
    "function": (1.15, 1.6),
    "7-point": (1.2, 1.5),
    "27-point": (1.5, 2.5),
    "25-point": (1.6, 3.0),
}

_LOOPS = {"5-point": (0.2, 0.5), "7-point": (0.5, 0.8), "gray-scott": (0.7, 1.3), "wave": (0.9, 2)}

_EVERYDAY: dict[str, tuple[float, float | None]] = {
    "(footprints|one-axis|short-axis|batches|narrow-types)": (1.6, 2.2),
    "9x9": (2, 3.5),
    "5x5x5": (3, 6),
    "differences": (1.25, 2),
    "uneven": (1.6, 2.5),
    "(median|topk|sort)-short": (3, 8),
    "(median|topk)-long": (4, 5),
    "sort-long": (14, None),
    "(extremes|count)": (0.75, 1),
    "cumsum": (1.6, 2.5),
    "pore-sums": (3, 3),
}

# A pattern for "case/workload", and the targets on the GPU and on the CPU. All that match apply.
_TARGETS: list[tuple[str, Target | None, Target | None]] = [
    ("cahn-hilliard-256/", Target(20e-6, "second"), None),
    ("cahn-hilliard-4096/", Target(4.5), Target(8)),
    ("cahn-hilliard-3d/", Target(10), None),
    ("phase-field-4096/quartic", Target(1.2, "built-in"), Target(1.2, "built-in")),
    ("phase-field-4096/flory-huggins", Target(8), None),
    ("pfhub-1c/", Target(5, "second"), Target(60, "second")),
    ("pfhub-2a/", Target(60, "second"), None),
    ("pfhub-1b-long/", Target(0.8, "second"), Target(30, "second")),
    ("run-outputs/4096", Target(1.5), None),
    ("run-outputs/small", Target(0.01, "second"), Target(0.01, "second")),
    *(
        (f"stencil-{name}/periodic", Target(gpu), Target(cpu))
        for name, (gpu, cpu) in _STENCILS.items()
    ),
    *(
        (f"iterate-{name}/{workloads}", Target(factor * gpu), Target(factor * cpu))
        for name, (gpu, cpu) in _LOOPS.items()
        for workloads, factor in (("(periodic|traced)", 1), ("(walls|odd)", 1.2))
    ),
    ("iterate-small/(periodic|traced)", Target(1.5e-6, "second"), None),
    ("iterate-small/(walls|odd)", Target(1.8e-6, "second"), None),
    ("iterate-streamed/", Target(2), None),
    ("python-iterate-5-point/", None, Target(1 / 2, "Devito")),
    ("stencil-nested/", Target(1.25), Target(2.5)),
    ("lattice-boltzmann/", Target(1.15), Target(1.6)),
    (
        "stencil-(?!streamed|nested).*/(?!periodic)",
        Target(1.15, "periodic"),
        Target(1.15, "periodic"),
    ),
    ("stencil-streamed/pinned", Target(1.2), None),
    ("banded-shared/", Target(1.8), Target(2.5)),
    ("banded-(tri|penta)/", None, Target(1 / 3, "LAPACK")),
    # cuSPARSE has no contiguous form for five diagonals.
    ("banded-(tri/4096|penta/4096.*interleaved)", Target(1 / 4, "cuSPARSE"), None),
    ("banded-(tri/(256|512)|penta/(256|512).*interleaved)", Target(1 / 1.3, "cuSPARSE"), None),
    ("max/", Target(1.1), None),
    ("sort/", Target(1.15, "cub-sort"), None),
    ("argsort/", Target(1.15, "cub-pairs"), None),
    ("scan/", Target(1.15, "cub-scan"), None),
    ("scan-float/", Target(1.5, "cub-scan"), None),
    ("select-median/(?!one thread)", Target(1.8), Target(2.5)),
    ("select-worst/", Target(6), None),
    ("select-32-ranks/32 ", Target(5), None),
    ("select-32-ranks/", Target(1.1, "cub-sort"), Target(1.1, "our-sort")),
    ("select-top-1000/", Target(2), None),
    ("select-approximate/", Target(0.25), None),
    ("select-counted/", Target(1.3), None),
    ("lattice-dense/", Target(1.4), None),
    ("lattice-sparse/", Target(1.9), None),
    ("label-sums/", Target(4), None),
    ("label-sums/", Target(1, "plain-atomics"), Target(2.5, "plain-loop")),
    ("label-sums-scattered/", Target(3, "plain-atomics"), None),
    *(
        (f"everyday/{kinds} ", Target(gpu), Target(cpu) if cpu else None)
        for kinds, (gpu, cpu) in _EVERYDAY.items()
    ),
    ("gaussian/float", Target(3), None),
    ("median-3/", Target(5), None),
    ("histogram/", Target(0.7), Target(1.5)),
    ("components/", Target(6), None),
    ("distance/.*%", Target(10), None),
    ("python-serial-(gaussian|median|tortuosity)/", None, Target(1 / 10, "SciPy")),
    ("python-serial-label/", None, Target(1, "cc3d")),
    ("python-scan-label/", None, Target(1 / 5, "cc3d")),
    ("python-(scan|serial)-distance/", None, Target(1, "edt")),
    ("python-scan-tortuosity/", Target(1 / 10, "TauFactor"), None),
    ("mpi-cahn-hilliard/", None, Target(1.25, "one-rank")),
    ("python-elementary/", None, Target(1, "NumPy")),
    ("python-first-call/3x3", Target(1.5, "second"), Target(1.5, "second")),
    ("python-first-call/25x25", Target(10, "second"), Target(10, "second")),
    ("python-added/.* in jit", Target(10e-6, "second"), None),
    ("python-gradient-laplacian/", Target(2.3), None),
    ("python-gradient-adi/", Target(1 / 3, "JAX"), None),
    ("python-gradient-iterate/", Target(1 / 1.5, "JAX"), None),
    ("python-added/.* on ", Target(15e-6, "second"), Target(15e-6, "second")),
]


def targets_of(case: str, workload: str, device: str) -> list[Target]:
    found = (
        gpu if device == "gpu" else cpu
        for pattern, gpu, cpu in _TARGETS
        if re.match(pattern, f"{case}/{workload}")
    )
    return [target for target in found if target]
