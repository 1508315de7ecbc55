"""Tridiagonal and pentadiagonal solves."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._runtime import compiling, parse
from .._runtime.arrays import COMPLEXES, FLOAT32, float_type, to_array
from .._runtime.backends import ANY_DEVICE, CPU, HOST, Array, Backend, Shape
from .._runtime.cache import CallCache
from .._runtime.calls import MAX_VIEW_AXES, Call, Launch, Operand, collapse_axes
from .._runtime.dispatch import Primitive, as_outputs
from .._runtime.settings import FixedSettings

_MAX_AXES = MAX_VIEW_AXES - 1  # The parts of a complex array take one more.


def solve_banded(
    l_and_u: tuple[int, int],
    ab: Array,
    b: Array,
    axis: int = 0,
    periodic: bool = False,
    *,
    pivoting: bool = True,
    output: Array = None,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = False,
) -> Array:
    """As `scipy.linalg.solve_banded`, for every line of `b` along `axis`, with l and u up to 2.

    `ab[u + i - j, j]` is A[i mod n, j], so the corners that SciPy ignores hold the terms of a
    `periodic` system. `ab` has shape (l + u + 1, n) for one matrix, which may be on the host. With
    more axes, `ab[0]` must broadcast to `b`'s shape, and gives each system its matrix; it is never
    expanded. `ab` is real, and `b` may be complex.

    A singular matrix, or one that is not finite, raises `SingularError`, a `LinAlgError`. Rows are
    exchanged where that is needed; `pivoting=False` promises that it is not. `output` may be `b`.
    Nothing else is overwritten, whatever SciPy's two flags allow. `check_finite` refuses a `b` that
    is not finite, at the cost of a pass.

    >>> ab = [[0, -1, -1], [2, 2, 2], [-1, -1, 0]]
    >>> gw.solve_banded((1, 1), ab, [0, 0, 4])
    array([1., 2., 3.])
    >>> gw.solve_banded((0, 0), [[[1], [2]]], [[2j, 4], [2j, 4]], axis=1)  # a matrix for each row
    array([[0.+2.j, 4.+0.j],
           [0.+1.j, 2.+0.j]])
    """
    if check_finite and not _is_finite(b):
        raise ValueError("solve_banded: b holds an infinity or a NaN, and check_finite is set")
    return _solve_once.run((b, ab), (l_and_u, periodic, pivoting, axis), as_outputs(output))


class BandedFactor(FixedSettings):
    """A matrix, or a batch of them, kept for many solves. The arguments are `solve_banded`'s.

    It holds a copy of `ab`, in which broadcast axes stay broadcast. One matrix for all lines is
    checked here, and its solves do not wait for a GPU. A solve with a matrix per system waits, to
    learn whether one was singular.

    >>> ring = gw.BandedFactor((1, 1), [[-1] * 4, [3] * 4, [-1] * 4], periodic=True)
    >>> ring.solve(np.ones((2, 4)), axis=1)
    array([[1., 1., 1., 1.],
           [1., 1., 1., 1.]])
    """

    l_and_u: tuple[int, int]
    periodic: bool
    pivoting: bool
    _call_cache: CallCache | None

    def __init__(
        self, l_and_u: tuple[int, int], ab: Array, periodic: bool = False, *, pivoting: bool = True
    ) -> None:
        self._options, self._call_cache = (l_and_u, periodic, pivoting), None
        if compiling.is_compiling():  # Its first solve checks the arguments.
            self._matrix = ab
            return
        matrix, (backend, dtype, shape) = to_array("BandedFactor", "ab", ab, traced=True)
        bands = _bands("BandedFactor", l_and_u, tuple(shape))
        self._fix(l_and_u=bands, periodic=periodic, pivoting=pivoting)
        self._options = bands, periodic, pivoting
        self._call_cache = CallCache()
        if len(shape) > 2 or backend.is_traced:
            self._matrix = backend.copy(
                _unbroadcast(backend, matrix), backend.narrowed(float_type(dtype)), keeps_order=True
            )
        else:
            self._matrix = HOST.copy(backend.download(matrix), float_type(dtype))
            if shape[1] != 1 or bands == (0, 0):  # One column stands for lines of any length.
                line = self._matrix[0]
                _solve_kept.run((line, self._matrix), (*self._options, 0), cache=CallCache())

    def __getstate__(self) -> tuple[Any, ...]:
        backend = to_array("BandedFactor", "ab", self._matrix)[1][0]
        # This tiny array records the library and the device, to which the matrix returns.
        marker = backend.upload(np.zeros(1, FLOAT32))
        return self._options, marker, backend.for_pickle(self._matrix), self._added_attributes()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        (bands, periodic, pivoting), marker, matrix, added = saved
        if isinstance(matrix, np.ndarray):
            matrix = to_array("BandedFactor", "ab", marker)[1][0].upload(matrix)
        BandedFactor.__init__(self, bands, matrix, periodic, pivoting=pivoting)
        vars(self).update(added)

    def solve(
        self,
        b: Array,
        axis: int = 0,
        *,
        plus: Sequence[tuple[float, Array]] = (),
        output: Array = None,
    ) -> Array:
        """Solves for every line of `b` along `axis`.

        `plus` holds up to two (scale, array) pairs, which are added as the solution is stored.
        The scales are real. `output` may be `b` or one of them.

        >>> gw.BandedFactor((0, 0), [[2, 4]]).solve([2, 2], plus=[(10, [1, 2])])
        array([11. , 20.5])
        """
        inputs: tuple[Array, ...] = (b, self._matrix)
        scales = []
        for scale, addend in plus:
            scales.append(parse.real("BandedFactor.solve", "a scale", scale))
            inputs += (addend,)
        return _solve_kept.run(
            inputs, (*self._options, axis), as_outputs(output), {"scales": scales}, self._call_cache
        )


def _is_finite(b: Array) -> bool:
    array, (backend, dtype, _) = to_array("solve_banded", "b", b, COMPLEXES, traced=True)
    if backend.device == ANY_DEVICE:
        raise TypeError("solve_banded: check_finite is set, but b is being traced")
    parts = (array.real, array.imag) if dtype in COMPLEXES else (array,)
    return all((abs(part) < math.inf).all() for part in parts)


def _unbroadcast(backend: Backend, ab: Array) -> Array:
    """A view of `ab` with an extent of 1 on each axis of its rows whose stride is 0."""
    strides = None if backend.is_traced else backend.strides_unless_c_order(ab)
    if strides is None:
        return ab
    return ab[(slice(None), *[slice(1 if stride == 0 else None) for stride in strides[1:]])]


def _check_matrix(matrix: Operand, right: Operand, axis: int) -> None:
    if matrix.dtype in COMPLEXES:
        raise matrix.error(f"has dtype {matrix.dtype}, expected a real matrix", TypeError)
    rows, *own = matrix.shape
    line = (right.shape[axis],)
    if right.rank > _MAX_AXES:
        fits, batch = tuple(own) in (line, right.shape), f"{(rows, *right.shape)}"
    else:
        wanted = line if len(own) == 1 else right.shape[-len(own) :]
        fits = len(own) == len(wanted) and all(
            extent in (1, full) for extent, full in zip(own, wanted, strict=True)
        )
        batch = f"{(rows, *right.shape)}, or rows of several axes that broadcast to {right.shape}"
    if not fits:
        raise matrix.error(f"has shape {matrix.shape}, expected {(rows, *line)} or {batch}")


def _bands(name: str, l_and_u: Any, shape: Shape) -> tuple[int, int]:
    if parse.is_scalar(l_and_u) or len(l_and_u) != 2:
        raise TypeError(f"{name}: (l, u) is {l_and_u!r}, expected a pair of integers")
    lower, upper = parse.integer(name, "l", l_and_u[0]), parse.integer(name, "u", l_and_u[1])
    if not (0 <= lower <= 2 and 0 <= upper <= 2):
        raise ValueError(f"{name}: (l, u) is {(lower, upper)}, expected 0 to 2 bands on each side")
    if len(shape) < 2 or shape[0] != lower + upper + 1:
        raise ValueError(
            f"{name}: ab has shape {shape}, expected l + u + 1 = {lower + upper + 1} rows"
        )
    return lower, upper


def _solve(
    keeps: bool, call: Call, l_and_u: Any, periodic: bool, pivoting: bool, axis: int
) -> Launch:
    name, (right, matrix, *addends) = call.name, call.inputs
    bands = _bands(name, l_and_u, matrix.shape)
    axis = parse.axis_of(name, axis, right.rank)
    _check_matrix(matrix, right, axis)
    if len(addends) > 2:
        raise ValueError(f"{name}: plus has {len(addends)} terms, expected at most 2")
    for addend in addends:
        if addend.dtype in COMPLEXES and right.dtype not in COMPLEXES:
            raise addend.error(
                f"has dtype {addend.dtype}, expected a real one, as b has", TypeError
            )
    right = right.as_float(matrix, *addends)
    shape, along = (
        collapse_axes(right.shape, axis) if right.rank > _MAX_AXES else (right.shape, axis)
    )
    # A matrix that all lines share is factored on the host. A single system stays where it is.
    keeps = keeps and not call.backend.is_traced
    is_near = matrix.backend.device == right.backend.device
    shared = matrix.rank == 2 and (right.rank > 1 or (matrix.backend.device == CPU and not is_near))
    quiet = matrix.backend.device == ANY_DEVICE  # JAX traces it, so a fault shows as NaN.
    matrix = matrix.readable() if shared else matrix.placed()
    if matrix.shape[1:] == right.shape:
        matrix = matrix.reshape((matrix.shape[0], *shape))
    matrix = matrix.as_type(float_type(right.dtype))
    addends = [each.require_shape(right.shape).placed().as_type(right.dtype) for each in addends]
    options = {
        "lower": bands[0],
        "upper": bands[1],
        "axis": along,
        "periodic": parse.flag(name, "periodic", periodic),
        "pivoting": parse.flag(name, "pivoting", pivoting),
        "shared": shared,
        "quiet": quiet,
        "keeps": keeps,
    }
    return Launch(
        "solve_banded",
        options,
        [each.reshape(shape) for each in (right, *addends)],
        [call.output(right, shape=shape, keeps_order=True)],
        {"ab": matrix},
        waits=not shared,
        sharing_key=(shape, matrix.shape, right.dtype),
    )


# A plan may hold as much as the matrix does, so a thread caches just one for each of three axes.
_solve_once = Primitive(
    "solve_banded",
    functools.partial(_solve, False),
    "b",
    "ab",
    maxsize=3,
    also=COMPLEXES,
)
_solve_kept = Primitive(
    "BandedFactor.solve",
    functools.partial(_solve, True),
    "b",
    "ab",
    "an addend",
    also=COMPLEXES,
)
