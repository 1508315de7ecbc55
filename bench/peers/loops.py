"""Time loops, beside torch.compile and jax.jit on a GPU, and Devito on the CPU.

Beyond the edges the fields are 0. A step takes its fields as `u[i, j]`, and gives the new ones.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import formulas
import gridwright as gw
import numpy as np
from formulas import Shifted
from harness import Call, Row


def _ring(u: Any, k: int) -> Any:
    return u[0, k] + u[0, -k] + u[k, 0] + u[-k, 0]


def _heat(u: Any) -> Any:
    return (0.5 * u[0, 0] + 0.125 * _ring(u, 1),)


def _heat_3d(u: Any) -> Any:
    return (u[0, 0, 0] + 0.125 * formulas.seven_point(u),)


def _gray_scott(u: Any, v: Any) -> Any:
    a, b = u[0, 0], v[0, 0]
    return (
        a + 0.16 * (_ring(u, 1) - 4 * a) - a * b * b + 0.035 * (1 - a),
        b + 0.08 * (_ring(v, 1) - 4 * b) + a * b * b - 0.095 * b,
    )


def _wave(u: Any, before: Any, speed: Any) -> Any:
    bend = 4 / 3 * _ring(u, 1) - 1 / 12 * _ring(u, 2) - 5 * u[0, 0]
    return 2 * u[0, 0] - before[0, 0] + speed[0, 0] * speed[0, 0] * bend, u[0, 0]


class Loop(NamedTuple):
    step: Callable[..., Any]
    shape: tuple[int, ...]
    largest: tuple[float, ...] = (1,)
    """Each field starts as noise from 0 to this."""
    evolving: int = 1
    steps: int = 24


LOOPS = {
    "iterate-5-point": Loop(_heat, (8192, 8192)),
    "iterate-7-point": Loop(_heat_3d, (512, 512, 512)),
    "iterate-gray-scott": Loop(_gray_scott, (4096, 4096), (1, 0.25), 2),
    "iterate-wave": Loop(_wave, (8192, 8192), (1, 1, 0.5), 2),
    "iterate-small": Loop(_heat, (512, 512), steps=2400),
}


def _radius(loop: Loop) -> int:
    return 2 if loop.step is _wave else 1


def _in_torch(loop: Loop, fields: Sequence[Any]) -> Call:
    import torch

    radius, start = _radius(loop), [torch.from_dlpack(each) for each in fields]
    pad = [radius] * (2 * len(loop.shape))

    def step(*now: Any) -> Any:
        found = loop.step(*[Shifted(torch.nn.functional.pad(each, pad), radius) for each in now])
        return found[:1] if loop.step is _wave else found

    compiled = torch.compile(step, dynamic=False)

    def call() -> Any:
        now = start
        for _ in range(loop.steps):
            new = compiled(*now)
            # The wave's older level is renamed, and not copied.
            now = [*new, *(now[:1] if loop.step is _wave else ()), *now[loop.evolving :]]
        return now[0]

    return call


def _in_jax(loop: Loop, fields: Sequence[Any]) -> Call:
    import jax

    radius, start = _radius(loop), [jax.numpy.from_dlpack(each) for each in fields]

    @jax.jit
    def run(*given: Any) -> Any:
        def step(_: int, now: Any) -> Any:
            every = (*now, *given[loop.evolving :])
            return loop.step(*[Shifted(jax.numpy.pad(each, radius), radius) for each in every])

        return jax.lax.fori_loop(0, loop.steps, step, given[: loop.evolving], unroll=6)[0]

    return lambda: run(*start)


class _DevitoField:
    def __init__(self, function: Any) -> None:
        self.function = function

    def __getitem__(self, offsets: Any) -> Any:
        axes = self.function.grid.dimensions
        return self.function.subs(
            {axis: axis + k * axis.spacing for axis, k in zip(axes, offsets, strict=True)}
        )


def _in_devito(loop: Loop, fields: Sequence[Any]) -> Call:
    """Its first call starts from the fields, and later ones go on from there."""
    import devito

    devito.configuration["language"] = "openmp"
    devito.configuration["log-level"] = "ERROR"
    grid = devito.Grid(shape=loop.shape, dtype=np.float64)
    has_two_levels = loop.step is _wave
    evolving = [
        devito.TimeFunction(name=name, grid=grid, space_order=2, time_order=1 + has_two_levels)
        for name in "uv"[: loop.evolving - has_two_levels]
    ]
    given = evolving
    if has_two_levels:
        given = [evolving[0], evolving[0].backward, devito.Function(name="c", grid=grid)]
    results = loop.step(*map(_DevitoField, given))
    equations = [devito.Eq(u.forward, new) for u, new in zip(evolving, results, strict=False)]
    operator = devito.Operator(equations)
    operator.apply(time_m=0, time_M=loop.steps - 1, autotune=("aggressive", "destructive"))
    # It has no blocks to tune on two axes.
    tuned = operator._state["autotuning"][0].get("tuned", {})
    blocks = {name: value for name, value in tuned.items() if "blk" in name}
    for u, values in zip(evolving, fields, strict=False):
        u.data[0] = values
    if has_two_levels:
        evolving[0].data[-1], given[2].data[:] = fields[1:]

    def call() -> Any:
        operator.apply(time_m=0, time_M=loop.steps - 1, **blocks)
        return evolving[0].data[0]

    return call


def row_of(loop: Loop, xp: Any) -> Row:
    generator = xp.random.default_rng(0)
    fields = [generator.random(loop.shape) * most for most in loop.largest]
    results = tuple([xp.empty_like(each) for each in fields[: loop.evolving]])
    step = gw.stencil(loop.step, mode="constant")
    peers = (
        {"Devito": _in_devito(loop, fields)}
        if xp is np
        else {"torch.compile": _in_torch(loop, fields), "JAX": _in_jax(loop, fields)}
    )
    return Row(lambda: step.iterate(*fields, steps=loop.steps, output=results)[0], peers, 1e-10)
