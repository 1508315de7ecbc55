"""A user's Python function as a stencil."""

import fractions
import functools
import inspect
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, overload

import numpy as np

from .. import _native
from .._runtime import compiling, parse
from .._runtime.arrays import CONVERTERS, HALVES, is_traced
from .._runtime.axes import Axes
from .._runtime.backends import Array
from .._runtime.dispatch import Primitive
from .._runtime.grids import checked_steps, split_output
from .._runtime.parse import Amount, Mode, Periodic, periodic_of, with_periodic
from .._runtime.settings import FixedSettings
from .operations import with_boundary
from .planning import Loop, flattened, prepare, trace_function
from .tracer import FieldList, OneArrayError, Tracer

_NUMBERS = (float, int, np.floating, np.integer, np.bool_, fractions.Fraction)


class StepNumber(float):
    """As an argument of `Stencil.iterate`, a number that starts at this value, or at 0, and grows
    by 1 with every step. Sources that depend on time are written with it, within the stencil.

    >>> gw.stencil(lambda u, n: u + n).iterate([0.0], gw.StepNumber(1), steps=4)
    array([10.])
    """

    __array_ufunc__ = None

    def __init__(self, start: float = 0.0, /) -> None:
        self._start = float(start)  # torch.compile cannot read the value itself.

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "StepNumber: a result of arithmetic would not count the steps; "
            "pass it as it is, and compute with it within the stencil"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = __abs__ = _refuse
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _refuse
    __mod__ = __rmod__ = __pow__ = __rpow__ = _refuse


class Stencil(FixedSettings):
    """What `stencil` makes of a function. Call it with the function's arguments, and perhaps with
    `output`: a dtype, an array, or a tuple of arrays if the function returns one. It also takes
    `axes`, unless the function does. It can be pickled if its function can."""

    mode: Mode
    cval: Amount
    spacing: float | Sequence[float]
    axes: Axes

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        periodic: Periodic = False,
        mode: Mode | None = None,
        cval: Amount = 0.0,
        spacing: float | Sequence[float] = 1.0,
        axes: Axes = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        parameters = inspect.signature(function).parameters
        self._takes_axes = "axes" not in parameters and all(
            each.kind is not each.VAR_KEYWORD for each in parameters.values()
        )
        self._places = {name: place for place, name in enumerate(parameters)}
        self._counted_defaults = {
            name: each.default
            for name, each in parameters.items()
            if type(each.default) is StepNumber
        }
        if "output" in parameters:
            raise ValueError("stencil: the function has a parameter named output, which is taken")
        mode = with_periodic("stencil", mode, periodic, None, "reflect")
        self._function, self._has_walls = function, mode is not None
        self._fix(mode="reflect" if mode is None else mode, cval=cval, spacing=spacing, axes=axes)
        # The places and lengths of the lists that it takes for one array.
        self._stacked: frozenset[tuple[int, int]] = frozenset()
        trace = functools.cache(functools.partial(trace_function, function))
        self._primitive = Primitive(
            "stencil",
            functools.partial(prepare, trace, (self.mode, self.cval, self.spacing)),
            "the first field",
            "a later field",
            also=HALVES,
        )
        self._token = compiling.register(self._run)

    def __call__(self, /, *args: Array, output: Array = None, **kwargs: Array) -> Any:
        return self._run((args, kwargs), False, output)

    def sum(self, /, *args: Array, **kwargs: Array) -> Any:
        """Each result added over all its cells, in float64, without storing it.

        >>> float(gw.stencil(lambda u: (u[1] - u) ** 2).sum([0, 1, 3]))
        5.0
        """
        return self._run((args, kwargs), True, None)

    def iterate(
        self,
        /,
        *args: Array,
        steps: int,
        output: Array = None,
        memory_cap: int | None = None,
        flush_subnormals: bool = False,
        **kwargs: Array,
    ) -> Any:
        """What so many calls give, if each one's k results replace the first k arrays.

        The other arguments stay, but for a `StepNumber`. It has the same bits as those calls, and
        takes several steps in each pass over memory. The options are those of `gridwright.iterate`.

        >>> wave = gw.stencil(lambda u, before: (u[-1] + u[1] - before, u), periodic=True)
        >>> wave.iterate([0, 1, 0, 0, 0], [1, 0, 0, 0, 0], steps=2)[0]
        array([0., 0., 0., 1., 0.])
        """
        loop = (memory_cap, bool(flush_subnormals))
        # The results replace the function's first arrays, in whatever order the keywords come.
        names = sorted(kwargs, key=lambda name: self._places.get(name, len(self._places)))
        kwargs = {name: kwargs[name] for name in names}
        return self._run((args, kwargs), loop, output, checked_steps(steps))

    def _run(
        self,
        given: tuple[tuple[Any, ...], dict[str, Any]],
        use: bool | tuple[Any, bool],
        output: Array,
        steps: int = 0,
    ) -> Any:
        """`use` is a loop's cap and whether it flushes, or whether the results are summed."""
        if compiling.is_compiling():
            return compiling.call(self._token, self._run, given, use, output, steps)
        args, kwargs = given
        axes = kwargs.pop("axes", self.axes) if kwargs and self._takes_axes else self.axes
        for name, default in self._counted_defaults.items():
            if self._places[name] >= len(args):
                kwargs.setdefault(name, default)
        fields: list[Array] = []
        parameters: list[float] = []
        kinds: list[str | int] = []
        counting: list[int] = []
        for value in (*args, *kwargs.values()) if kwargs else args:
            kind: str | int = "field"
            if isinstance(value, _NUMBERS):
                if type(value) is StepNumber and isinstance(use, tuple):
                    counting.append(len(parameters))
                parameters.append(float(value))
                kind = "number"
            elif type(value) is np.ndarray and value.ndim > 0:
                fields.append(value)
            elif _is_tracer(value):
                if use or output is not None or axes is not None:
                    raise TypeError(
                        "stencil: within another, it takes no output, axes or sum, and no iterate"
                    )
                return self._function(*map(self._walled, args), **self._walled(kwargs))
            elif getattr(value, "ndim", None) == 0 and is_traced(value):
                fields.append(value)
                kind = "traced number"
            elif getattr(value, "ndim", None) == 0 or isinstance(value, complex):
                parameters.append(parse.real("stencil", "a parameter", value))
                kind = "number"
            elif _is_list_of_arrays(value):
                is_one = (
                    len(value) > _native.most_fields or (len(kinds), len(value)) in self._stacked
                )
                fields += [value] if is_one else value
                kind = "rows" if is_one else len(value)
            else:
                fields.append(value)
            kinds.append(kind)
        if isinstance(output, list) and _is_list_of_arrays(flattened(output)):
            output = tuple(output)
        dtype, outputs = (
            (None, tuple(flattened(output))) if type(output) is tuple else split_output(output)
        )
        if not 1 <= len(fields) <= _native.most_fields:
            raise ValueError(
                f"stencil: {len(fields)} arguments are arrays, expected 1 to {_native.most_fields}"
            )
        loop = Loop(*use, tuple(counting)) if isinstance(use, tuple) else use
        options = (_strides_of(fields[0]), axes, dtype, loop, tuple(kinds), *kwargs)
        numbers = {"parameters": parameters, "steps": steps if isinstance(use, tuple) else None}
        try:
            return self._primitive.run(tuple(fields), options, outputs, numbers)
        except OneArrayError as error:
            self._stacked |= {(error.argument, int(kinds[error.argument]))}
        kwargs |= {"axes": axes} if self._takes_axes else {}
        return self._run((args, kwargs), use, output, steps)

    def _walled(self, value: Any) -> Any:
        """An argument from another stencil, extended as an array would be."""
        if isinstance(value, dict):
            return {name: self._walled(each) for name, each in value.items()}
        if not self._has_walls:
            return value
        if isinstance(value, (list, tuple, FieldList)):
            return [self._walled(each) for each in value[:]]
        if not isinstance(value, Tracer) or not value.expression.varies():
            return value
        return with_boundary(value, self.mode, self.cval, spacing=self.spacing)

    @functools.cached_property
    def _by_name(self) -> Callable[..., Any]:
        """The function as a pickle can find it, where the stencil has taken its name.

        Pickles hold this property's name.
        """
        own = self._function
        if not isinstance(own, types.FunctionType):
            return own
        named: object = sys.modules.get(own.__module__)
        for part in own.__qualname__.split("."):
            named = getattr(named, part, None)
        if not isinstance(named, Stencil) or named._function is not own:
            return own
        if named is not self:
            return named._by_name
        twin = types.FunctionType(
            own.__code__, own.__globals__, own.__name__, own.__defaults__, own.__closure__
        )
        twin.__kwdefaults__, twin.__module__ = own.__kwdefaults__, own.__module__
        twin.__qualname__ = f"{own.__qualname__}._by_name"
        return twin

    @property
    def periodic(self) -> Periodic:
        """Whether its mode wraps round: one flag, or one for each axis."""
        return periodic_of(self.mode)

    def __getstate__(self) -> tuple[Any, ...]:
        mode = self.mode if self._has_walls else None
        options = {"mode": mode, "cval": self.cval, "spacing": self.spacing, "axes": self.axes}
        return self._by_name, options, self._added_attributes()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        function, options, added = saved
        Stencil.__init__(self, function, **options)
        vars(self).update(added)


def _is_tracer(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(isinstance(each, Tracer) for each in value[: _native.most_fields])
    return isinstance(value, (Tracer, FieldList))


def _is_list_of_arrays(value: Any) -> bool:
    return (
        isinstance(value, (list, tuple))
        and len(value) > 0
        and all(getattr(each, "ndim", 0) > 0 for each in value)
    )


def _strides_of(field: Array) -> Sequence[int] | None:
    """None for C order, and for what is no array: the call will refuse that by name."""
    try:
        array, (backend, _, _) = CONVERTERS[type(field)](field)
    except (TypeError, ValueError):
        return None
    return None if backend.is_traced else backend.strides_unless_c_order(array)


@overload
def stencil(
    function: Callable[..., Any],
    *,
    periodic: Periodic = ...,
    mode: Mode | None = ...,
    cval: Amount = ...,
    spacing: float | Sequence[float] = ...,
    axes: Axes = ...,
) -> Stencil: ...
@overload
def stencil(
    *,
    periodic: Periodic = ...,
    mode: Mode | None = ...,
    cval: Amount = ...,
    spacing: float | Sequence[float] = ...,
    axes: Axes = ...,
) -> Callable[[Callable[..., Any]], Stencil]: ...
def stencil(
    function: Callable[..., Any] | None = None,
    *,
    periodic: Periodic = False,
    mode: Mode | None = None,
    cval: Amount = 0.0,
    spacing: float | Sequence[float] = 1.0,
    axes: Axes = None,
) -> Stencil | Callable[[Callable[..., Any]], Stencil]:
    """Compiles a function of shifted fields and numbers into the library's stencil kernel.

    An array argument arrives as a field: `u[0, 1]` is its value one step along the last axis, `u`
    alone is its value here, and `u.index(axis)` is where here is. Any expression can be shifted so.
    A list of arrays arrives as a list of fields. A number arrives as a parameter, which can change
    from call to call without compiling again. The function may use arithmetic, comparisons,
    `where`, `with_boundary`, NumPy's elementary functions and other stencils, and may return a
    tuple. It is traced at the first call, so anything else that it reads is fixed.

    The options are `correlate`'s. Without `periodic` or a `mode`, the walls reflect, or are those
    of a stencil that calls this one. Offsets count the arrays' last axes, or those that `axes`
    lists. Any others are a batch.

    >>> @gw.stencil(periodic=True)
    ... def diffuse(u, rate):
    ...     return u + rate * (u[-1] - 2 * u + u[1])
    >>> diffuse([0, 8, 0, 0], 0.25)
    array([2., 4., 2., 0.])
    """
    make = functools.partial(
        Stencil, periodic=periodic, mode=mode, cval=cval, spacing=spacing, axes=axes
    )
    return make if function is None else make(function)
