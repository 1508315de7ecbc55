"""How each operation is differentiated and batched, written once for PyTorch and for JAX."""

from . import banded, formulas, grids, images, labels, rows, selection
from .kernels import Kernel, Namespace, Point, Rule

__all__ = ["Kernel", "Namespace", "Point", "Rule", "rule_of"]

_RULES: dict[str, Rule] = {
    name: rule
    for family in (banded, formulas, grids, images, labels, rows, selection)
    for name, rule in family.RULES.items()
}
OPERATIONS = tuple(_RULES)


def rule_of(kernel: Kernel) -> Rule:
    return _RULES[kernel.operation]
