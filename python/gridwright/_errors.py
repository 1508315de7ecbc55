"""The exceptions that Python lacks. Bad arguments raise TypeError or ValueError."""

import numpy as np


class DeviceError(RuntimeError):
    """The GPU is absent, the package was built without CUDA, or CUDA reported a failure."""


class CompileError(RuntimeError):
    """A stencil function's compiler is missing, or failed."""


class SingularError(np.linalg.LinAlgError):
    """A linear system is singular to working precision, or its matrix is not finite.

    `system` is the first such system, counted in C order over the axes other than the solve's.
    """

    system: int


class UnstableError(RuntimeError):
    """A Cahn-Hilliard run has blown up, as a rule because its step is too large."""


class AccuracyWarning(RuntimeWarning):
    """A Cahn-Hilliard run goes on, but its grid, step or precision may put its results off."""
