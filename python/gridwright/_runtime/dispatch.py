"""Runs a call: converts its arguments, finds or prepares it in a cache, and runs its plan."""

import functools
import operator
import threading
import types
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, Generic, TypeVar

import numpy as np

from .. import _native
from .arrays import CONVERTERS, is_dtype, to_array
from .backends import HOST, UNCOMMITTED, Array, DType
from .cache import CallCache, PreparedCall
from .calls import Call, DynamicResult, Operand, PlanSpec, Step
from .settings import FixedSettings

_Result = TypeVar("_Result")


class _Thread(threading.local):
    def __init__(self) -> None:
        # While a user's Plan is being called, `current` is that Plan's cache.
        self.own = self.current = CallCache(per_thread=True)


_thread = _Thread()


class Primitive:
    """One operation, given by `prepare(call, *options) -> PlanSpec` and the names of its inputs.

    Options are static, as in `jax.jit`: each new value prepares the call again. A thread caches the
    `maxsize` latest prepared calls. The names are for errors, and the last also serves any further
    inputs. Its arrays may hold float32, float64, integers or booleans, and `also` those of `HALVES`
    and `COMPLEXES` that are given.
    """

    def __init__(
        self,
        name: str,
        prepare: Callable[..., PlanSpec],
        *inputs: str,
        maxsize: int = 64,
        also: Set[DType] = frozenset(),
    ) -> None:
        self._also = also
        self._name, self._prepare, self._inputs, self._maxsize = name, prepare, inputs, maxsize

    def run(
        self,
        inputs: tuple[Array, ...],
        options: tuple[Any, ...] = (),
        outputs: tuple[Array, ...] = (),
        numbers: Sequence[float] = (),
        cache: CallCache | None = None,
    ) -> Any:
        """Returns the operation's result.

        `numbers` are scalars that go straight to the kernel, so a new value prepares nothing again.
        A `cache` is used instead of the thread's.
        """
        slots, specs = [], []
        try:
            for value in inputs + outputs:
                array, spec = CONVERTERS[type(value)](value)
                slots.append(array)
                specs.append(spec)
        except (TypeError, ValueError):
            self._arguments(inputs, outputs)  # This raises the same, with the argument's name.
            raise
        backend = specs[0][0]
        if backend is UNCOMMITTED:  # A leading list goes where the arrays are, a GPU first.
            others = [spec[0] for spec in specs if spec[0] is not UNCOMMITTED]
            home = max(others, key=operator.attrgetter("device"), default=HOST)
            if home is not HOST:
                first = home.upload(to_array(self._name, self._inputs[0], slots[0], self._also)[0])
                return self.run((first, *inputs[1:]), options, outputs, numbers, cache)
        key = (backend.launch_context(), _cache_key(options), len(outputs), *specs)
        for output in outputs:  # Plain loops are the quickest.
            for value in inputs:
                if value is output:
                    key += (_aliases(inputs, outputs),)

        cache = cache or _thread.current
        evictions = cache.evictions
        kept = cache.calls.get(self)
        prepared = kept.get(key) if kept else None
        if prepared is None:
            call = Call(
                self._name,
                self._arguments(inputs, outputs),
                _aliases(inputs, outputs),
                functools.partial(cache.workspace, backend),
            )
            made = _make(call, self._prepare(call, *options), slots, cache)
            prepared = cache.insert(self, key, made, self._maxsize)
        elif prepared.steps:
            _replay(prepared.steps, slots)

        _, exports, plan, targets, result, _ = prepared
        place = len(inputs)
        for output in outputs:
            if not specs[place][0].claim_output(output):
                library = specs[place][0].library
                raise ValueError(f"{self._name}: the output is a read-only {library} array")
            place += 1
        arrays = [export(slots[slot]) for export, slot in exports]
        slots.append(plan.run(arrays, numbers, cache.checks))
        if cache.evictions != evictions:  # Another thread may have evicted this plan.
            cache.save_fault(plan)
        for place, output in enumerate(outputs):
            if slots[targets[place]] is not output:
                output[...] = slots[targets[place]]
                slots[targets[place]] = output
        return result(slots)

    def _arguments(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Any]:
        names = [self._inputs[min(i, len(self._inputs) - 1)] for i in range(len(inputs))]
        named = zip(names + ["output"] * len(outputs), (*inputs, *outputs), strict=True)
        return [(name, to_array(self._name, name, value, self._also)[1]) for name, value in named]


def primitive(
    name: str, *inputs: str, maxsize: int = 64, also: Set[DType] = frozenset()
) -> Callable[[Callable[..., PlanSpec]], Primitive]:
    return lambda prepare: Primitive(name, prepare, *inputs, maxsize=maxsize, also=also)


def as_outputs(output: Array) -> tuple[Array, ...]:
    """An optional `output` argument, as the tuple that `Primitive.run` expects."""
    return () if output is None else (output,)


def _aliases(inputs: Sequence[Array], outputs: Sequence[Array]) -> tuple[tuple[int, ...], ...]:
    """For each output, the slots of the inputs that are the same object."""
    return tuple([tuple([i for i, a in enumerate(inputs) if a is own]) for own in outputs])


def _key_of_other(value: Any) -> object:
    """For what the native key cannot spell out. An unknown type never hits the cache."""
    kind = type(value)
    if kind in (int, str, bytes):
        return value
    if kind is np.ndarray or isinstance(value, np.generic):
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, (np.dtype, range)) or callable(value) or is_dtype(value):
        return kind, value
    if isinstance(value, tuple):
        return kind, _cache_key(tuple(value))
    if hasattr(value, "__dlpack__"):
        try:
            array, (backend, _, _) = CONVERTERS[kind](value)
            return backend, _cache_key(backend.download(array))
        except (TypeError, ValueError):
            pass  # `prepare` will raise this again, with the option's name.
    return object()


_cache_key = functools.partial(_native.cache_key, np.ndarray, _key_of_other)
"""Gives a key that is equal only for equal options."""


def _replay(steps: Sequence[Step], slots: list[Array]) -> None:
    for step, source in steps:
        slots.append(step() if source is None else step(slots[source]))


def _make(call: Call, spec: PlanSpec, slots: list[Array], cache: CallCache) -> PreparedCall:
    """Makes the native plan. It replays the steps first, since a factory needs example arrays."""
    backend = call.inputs[0].backend
    _replay(call.steps, slots)
    exports = [(each.backend.exporter(each.dtype), each.slot) for each in spec.operands]
    like = [export(slots[slot]) for export, slot in exports]
    plan, size = cache.plan(spec, backend, like), cache.evictable_bytes(spec, backend)
    return PreparedCall(call.steps, exports, plan, call.targets, _result_getter(spec.result), size)


def _result_getter(
    result: Operand | tuple[Any, ...] | DynamicResult,
) -> Callable[[list[Array]], Any]:
    """A function that gets a call's result from its slots, the last of which the plan returned."""
    if isinstance(result, DynamicResult):
        return lambda slots: result.fetch(slots[-1])
    if isinstance(result, Operand):
        slot = result.slot
        return (
            (lambda slots: slots[slot][()])
            if _is_numpy_scalar(result)
            else operator.itemgetter(slot)
        )
    if len(result) > 1 and all(isinstance(r, Operand) and not _is_numpy_scalar(r) for r in result):
        return operator.itemgetter(*[each.slot for each in result])
    getters = [_result_getter(each) for each in result]
    return lambda slots: tuple([get(slots) for get in getters])


def _is_numpy_scalar(result: Operand) -> bool:
    """NumPy gives scalars where the others give arrays without axes."""
    return result.shape == () and result.backend in (HOST, UNCOMMITTED)


def release_memory() -> None:
    """Frees the scratch memory that this thread's calls have kept, as its end would.

    >>> gw.release_memory()
    """
    _thread.own.calls.clear()


class Plan(FixedSettings, Generic[_Result]):
    """One of this package's functions with some arguments bound, and scratch memory of its own.

    The first call on each shape, dtype and stream analyses the options and allocates memory. Later
    ones do neither, and do not wait for a GPU to learn of a fault in the data, such as a singular
    system: `check` raises it. If it is called on many large shapes, it keeps memory only for the
    latest few. `func`, `args` and `keywords` can be read, and a pickle holds just those.

    Some functions wait, and raise at once, even so: `compact`, `sum_by_label`, `lattice_sites`, the
    lattice differences at `sites`, and `solve_banded` with one matrix. `SumByLabelPlan`,
    the lattice plans and `BandedFactor` are for time loops.

    >>> smooth = gw.Plan(gw.correlate, weights=[0.25, 0.5, 0.25], mode="wrap")
    >>> smooth([0, 4, 0, 0])
    array([1., 2., 1., 0.])
    >>> smooth.check()
    """

    def __init__(self, function: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> None:
        self._call = functools.partial(function, *args, **kwargs)
        self._call_cache = CallCache(checks=False)

    @property
    def func(self) -> Callable[..., _Result]:
        return self._call.func

    @property
    def args(self) -> tuple[Any, ...]:
        return self._call.args

    @property
    def keywords(self) -> Mapping[str, Any]:
        return types.MappingProxyType(self._call.keywords)

    def __call__(self, *args: Any, **kwargs: Any) -> _Result:
        outer, _thread.current = _thread.current, self._call_cache
        try:
            return self._call(*args, **kwargs)
        finally:
            _thread.current = outer

    def check(self) -> None:
        """Raises the first fault in the data since the last check. It waits if there can be any."""
        self._call_cache.check()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.func, self.args, dict(self.keywords), self._added_attributes()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        function, args, keywords, added = saved
        Plan.__init__(self, function, *args, **keywords)
        vars(self).update(added)
