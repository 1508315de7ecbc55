"""Gradients under `jax.jit` on a GPU, beside the same work in JAX's own operations."""

import functools
import itertools
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cupy
import gridwright as gw
import jax
import jax.numpy as jnp
import numpy as np
from gpu_rows import DEVICE, normal
from harness import median_seconds

Function = Callable[..., Any]
Shape = tuple[int, ...]


def field(side: int, dtype: str = "float64", seed: int = 0) -> Any:
    return jnp.array(jnp.from_dlpack(normal(side, side, dtype=dtype, seed=seed)))


def seconds_of(call: Callable[[], Any]) -> float:
    """Quick calls are queued for some 20 ms, since JAX takes 0.1 ms to start and to wait."""
    calls = max(1, int(0.02 / median_seconds(DEVICE, call)))

    def batch() -> Any:
        for _ in range(calls):
            found = call()
        return found

    return median_seconds(DEVICE, batch) / calls


def compared(ours: Function, peers: list[Function], *arrays: Any) -> dict[str, Any]:
    """Checks that all agree. JAX's time, and its memory, are those of its fastest form."""
    compiled = [jax.jit(each).lower(*arrays).compile() for each in (ours, *peers)]
    tolerance = 1e-9 if arrays[0].dtype == jnp.float64 else 2e-3
    wanted = jax.tree.leaves(compiled[0](*arrays))
    for peer in compiled[1:]:
        for found, own in zip(jax.tree.leaves(peer(*arrays)), wanted, strict=True):
            if not abs(found - own).max() <= tolerance * abs(own).max():
                raise SystemExit("a gradient differs from JAX's")
    times = [seconds_of(functools.partial(each, *arrays)) for each in compiled]
    best = min(range(1, len(times)), key=times.__getitem__)
    memory: Any = compiled[best].memory_analysis()
    source = cupy.from_dlpack(arrays[0])
    target = cupy.empty_like(source)
    return {
        "device": DEVICE.name,
        "seconds": times[0],
        "limit_seconds": seconds_of(
            lambda: target.data.copy_from_async(source.data, source.nbytes)
        ),
        "peers": {"JAX": times[best]},
        "peer_bytes": memory.temp_size_in_bytes + memory.output_size_in_bytes,
    }


def second_difference(u: Any, axis: int, mode: str) -> Any:
    if mode == "wrap":
        return jnp.roll(u, 1, axis) - 2 * u + jnp.roll(u, -1, axis)
    cut = functools.partial(jax.lax.slice_in_dim, u, axis=axis)
    if mode == "reflect":
        before, after = (cut(0, 1), cut(0, -1)), (cut(1, None), cut(-1, None))
        return jnp.concatenate(before, axis) - 2 * u + jnp.concatenate(after, axis)
    low = 2 * cut(0, 1) - 5 * cut(1, 2) + 4 * cut(2, 3) - cut(3, 4)
    high = 2 * cut(-1, None) - 5 * cut(-2, -1) + 4 * cut(-3, -2) - cut(-4, -3)
    return jnp.concatenate([low, cut(0, -2) - 2 * cut(1, -1) + cut(2, None), high], axis)


def plain_laplacian(u: Any, mode: str) -> Any:
    return second_difference(u, 0, mode) + second_difference(u, 1, mode)


def laplacians() -> Iterator[dict[str, Any]]:
    """The value, and the gradient for a given cotangent."""

    def both(function: Function, u: Any, cotangent: Any) -> Any:
        value, pull_back = jax.vjp(function, u)
        return value, pull_back(cotangent)

    for mode, dtype in (
        ("one_sided", "float64"),
        ("one_sided", "float32"),
        ("reflect", "float64"),
        ("wrap", "float64"),
    ):
        ours, plain = (
            functools.partial(both, functools.partial(each, mode=mode))
            for each in (gw.laplacian, plain_laplacian)
        )
        found = compared(ours, [plain], field(8192, dtype), field(8192, dtype, 1))
        yield {"case": "gradient-laplacian", "workload": f"{mode}, {dtype}", **found}


def adi_loss(solver: Function, u: Any, ratio: Any) -> Any:
    """Ten steps of Peaceman and Rachford. `ratio` is D dt / 2h^2, and the walls hold 0."""

    def explicit(a: Any, axis: int) -> Any:
        padded = jnp.pad(a, [(1 - axis,) * 2, (axis,) * 2])
        cut = functools.partial(jax.lax.slice_in_dim, padded, axis=axis)
        return a + ratio * (cut(0, -2) - 2 * a + cut(2, None))

    across, along = solver(ratio, u.shape, 0), solver(ratio, u.shape, 1)
    for _ in range(10):
        u = across(explicit(along(explicit(u, 0)), 1))
    return (u**2).sum()


def our_solver(ratio: Any, shape: Shape, axis: int) -> Function:
    if jnp.ndim(ratio) == 0:
        xp = np if isinstance(ratio, float) else jnp
        ab = xp.outer(xp.array([-ratio, 1 + 2 * ratio, -ratio]), xp.ones(shape[axis]))
    else:  # SciPy's storage is by column.
        ab = jnp.stack([-jnp.roll(ratio, 1, axis), 1 + 2 * ratio, -jnp.roll(ratio, -1, axis)])
    return lambda b: gw.solve_banded((1, 1), ab, b, axis)


def their_solver(ratio: Any, shape: Shape, axis: int) -> Function:
    """A number makes one matrix, with many right sides."""
    is_shared = jnp.ndim(ratio) == 0
    off = jnp.full(shape[axis], ratio) if is_shared else jnp.moveaxis(ratio, axis, 1)
    diagonals = (-off).at[..., 0].set(0), 1 + 2 * off, (-off).at[..., -1].set(0)
    solve = functools.partial(jax.lax.linalg.tridiagonal_solve, *diagonals)
    if is_shared:
        return lambda b: jnp.moveaxis(solve(jnp.moveaxis(b, axis, 0)), 0, axis)
    return lambda b: jnp.moveaxis(solve(jnp.moveaxis(b, axis, 1)[..., None])[..., 0], 1, axis)


def their_batch(ratio: Any, shape: Shape, axis: int) -> Function:
    return their_solver(jnp.broadcast_to(ratio, shape), shape, axis)


def made_anew(solver: Function) -> Function:
    """The same, with the matrix written out again at each solve."""
    return lambda *given: lambda b: solver(*given)(b)


def adi_steps() -> Iterator[dict[str, Any]]:
    """With respect to the start, and to the diffusivity unless that is fixed."""
    u, forms = field(2048), [our_solver, their_solver, made_anew(their_solver), their_batch]
    ours, *peers = (jax.grad(functools.partial(adi_loss, each, ratio=1.0)) for each in forms)
    yield {"case": "gradient-adi", "workload": "fixed", **compared(ours, peers, u)}
    for name, ratio in (
        ("a field", 1 + jnp.tanh(field(2048, seed=1)) / 2),
        ("a number", jnp.array(1.0)),
    ):
        own = forms[:3] if ratio.ndim else forms
        ours, *peers = (jax.grad(functools.partial(adi_loss, each), (0, 1)) for each in own)
        yield {"case": "gradient-adi", "workload": name, **compared(ours, peers, u, ratio)}


def reaction(u: Any, laplacian: Any, rate: Any = None) -> Any:
    return u + 0.1 * laplacian + (0 if rate is None else rate * u * (1 - u))


def loop_gradients(mode: str) -> tuple[Function, list[Function]]:
    stencil = gw.stencil(
        lambda u, *rate: reaction(u, u[0, 1] + u[0, -1] + u[1, 0] + u[-1, 0] - 4 * u, *rate),
        mode=mode,
    )

    def ours(*arrays: Any) -> Any:
        return (stencil.iterate(*arrays, steps=1000) ** 2).sum()

    def scanned(inner: Function, unroll: int, u: Any, *rate: Any) -> Any:
        step = inner(lambda a, _: (reaction(a, plain_laplacian(a, mode), *rate), None))
        segment = jax.checkpoint(lambda a, _: jax.lax.scan(step, a, length=40, unroll=unroll))
        return (jax.lax.scan(segment, u, length=25)[0] ** 2).sum()

    def gradient(loss: Function) -> Function:
        return lambda *arrays: jax.grad(loss, range(len(arrays)))(*arrays)

    forms = itertools.product((jax.checkpoint, lambda step: step), (1, 2))
    return gradient(ours), [gradient(functools.partial(scanned, *each)) for each in forms]


def loops() -> Iterator[dict[str, Any]]:
    """With respect to the start, and to the rate of a reaction if there is one."""
    work = {}
    for name, mode, dtype in (
        ("heat, wrap", "wrap", "float64"),
        ("heat, reflect", "reflect", "float64"),
        ("reaction, float32", "wrap", "float32"),
        ("reaction, wrap", "wrap", "float64"),
        ("reaction, reflect", "reflect", "float64"),
    ):
        u = 0.5 + jnp.tanh(field(2048, dtype)) / 4
        work[name] = *loop_gradients(mode), (u,) if "heat" in name else (u, jnp.array(1e-3, dtype))
    # XLA's allocator tells only its peak so far. So ours are measured first, from small to large.
    device, held = jax.devices()[0], {}
    for name, (ours, _, arrays) in work.items():
        before = device.memory_stats()["bytes_in_use"]
        jax.block_until_ready(jax.jit(ours)(*arrays))
        held[name] = device.memory_stats()["peak_bytes_in_use"] - before
    for name, (ours, peers, arrays) in work.items():
        found = compared(ours, peers, *arrays)
        yield {"case": "gradient-iterate", "workload": name, "bytes": held[name], **found}


def call_in_jit(command: str, calls: int = 200) -> dict[str, Any]:
    """What a Laplacian of 8 x 8 x 8 takes within a program, beyond the C++ plan's run."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.json"
        words = [command, "bench", "small-calls", "--device", "gpu", "--json", str(path)]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        rows = json.loads(path.read_text())
    (in_cpp,) = (each["seconds"] for each in rows if each["workload"] == "laplacian plan")

    def repeated(u: Any) -> Any:
        for _ in range(calls):
            u = gw.laplacian(u, spacing=3.5, periodic=True)
        return u

    u = normal(8, 8, 8)
    program = functools.partial(jax.jit(repeated), jnp.from_dlpack(u))
    if not cupy.array_equal(cupy.from_dlpack(program()), repeated(u)):
        raise SystemExit("a call under jit differs from the plain one")
    added = seconds_of(program) / calls - in_cpp
    return {
        "case": "added",
        "workload": "laplacian in jit",
        "device": "gpu",
        "seconds": added,
        "peers": {},
    }


def results() -> Iterator[dict[str, Any]]:
    """The loops come first, since the others would raise the peak of memory."""
    return itertools.chain(loops(), laplacians(), adi_steps())
