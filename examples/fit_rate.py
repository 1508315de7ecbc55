"""Finds the rate of a reaction from where its front has got to after 1,000 steps, with JAX."""

import argparse
from typing import Any

import gridwright as gw
import jax
import jax.numpy as jnp


@gw.stencil(mode="reflect")
def fisher(u: Any, rate: Any) -> Any:
    return u + 0.1 * (u[0, 1] + u[0, -1] + u[1, 0] + u[-1, 0] - 4 * u) + rate * u * (1 - u)


@jax.jit
def misfit(rate: Any, start: Any, measured: Any) -> Any:
    return ((fisher.iterate(start, rate, steps=1000) - measured) ** 2).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=128)
    cells = parser.parse_args().cells
    jax.config.update("jax_enable_x64", True)
    y, x = jnp.ogrid[:cells, :cells]
    start = jnp.exp(-(x**2 + y**2) / 20)
    measured = fisher.iterate(start, 0.012, steps=1000)

    # Newton's method, whose second derivative also comes through the loop.
    slope = jax.jit(jax.grad(misfit))
    bend = jax.jit(jax.jacfwd(slope))
    rate = jnp.array(0.01)
    for _ in range(8):
        step = slope(rate, start, measured) / abs(bend(rate, start, measured))
        rate -= jnp.clip(step, -0.001, 0.001)
    print(f"rate: {rate:.9f}")


if __name__ == "__main__":
    main()
