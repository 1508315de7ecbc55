"""Finds a diffusivity field from the temperatures that it led to, with PyTorch.

Each step of the heat equation is implicit: a tridiagonal solve along the rows, and one along the
columns. The gradient goes back through all the solves, to their matrices.
"""

import argparse
from typing import Any

import gridwright as gw
import torch

STEPS, DT = 6, 0.5


def heat(u: Any, diffusivity: Any) -> Any:
    """Backward Euler on a periodic grid, one axis at a time. The starts share each matrix."""
    factors = {}
    for axis in -2, -1:
        after = DT * (diffusivity + diffusivity.roll(-1, axis)) / 2
        before = after.roll(1, axis)
        ab = torch.stack([-before, 1 + before + after, -after])
        factors[axis] = gw.BandedFactor((1, 1), ab, periodic=True)
    for _ in range(STEPS):
        for axis, factor in factors.items():
            u = factor.solve(u, axis)
    return u


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=32)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    given = parser.parse_args()
    where = {"device": given.device, "dtype": torch.float64}
    at = (torch.arange(given.cells, **where) + 0.5) * 2 * torch.pi / given.cells
    truth = 0.2 * torch.exp(0.7 * torch.sin(at[:, None]) * torch.cos(2 * at))
    torch.manual_seed(0)
    starts = torch.randn(8, *truth.shape, **where)
    measured = heat(starts, truth)

    # A logarithm keeps the diffusivity positive.
    logarithm = torch.full_like(truth, 0.2).log().requires_grad_()
    search = torch.optim.LBFGS([logarithm], max_iter=100, line_search_fn="strong_wolfe")

    def misfit() -> Any:
        search.zero_grad()
        loss = (heat(starts, logarithm.exp()) - measured).square().sum()
        loss.backward()
        return loss

    before = (logarithm.detach().exp() / truth - 1).abs().max()
    search.step(misfit)
    print(f"largest relative error before: {before:.3g}")
    print(f"largest relative error after: {(logarithm.detach().exp() / truth - 1).abs().max():.3g}")


if __name__ == "__main__":
    main()
