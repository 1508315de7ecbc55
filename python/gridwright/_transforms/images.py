"""The calls on scans. They can be compiled, but have no derivatives and no batched form."""

from collections.abc import Sequence

from .._runtime.backends import Array
from .kernels import Kernel, Namespace, Rule


class Unbatched(Rule):
    def batch(
        self,
        xp: Namespace,
        kernel: Kernel,
        arrays: Sequence[Array],
        mapped: Sequence[bool],
        size: int,
    ) -> Sequence[Array]:
        raise NotImplementedError(f"gridwright: {kernel.operation} cannot be batched")


RULES: dict[str, Rule] = dict.fromkeys(
    ("histogram", "rank_filter", "separable_filter", "box_filter", "distance_transform"),
    Unbatched(),
)
