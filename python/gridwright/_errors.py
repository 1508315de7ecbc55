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
    """A solver's run has blown up, because its step is too large or its model has no bound."""


class AccuracyWarning(RuntimeWarning):
    """A Cahn-Hilliard run goes on, but its grid, step or precision may put its results off."""
