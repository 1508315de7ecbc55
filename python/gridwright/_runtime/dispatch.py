"""Runs a call: converts its arguments, finds or prepares it in a cache, and runs its plan."""

import functools
import operator
import threading
import types
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, Generic, TypeVar

import numpy as np

from .. import _native
from . import compiling
from .arrays import CONVERTERS, is_dtype, to_array
from .backends import HOST, UNCOMMITTED, Array, DType
from .cache import CallCache, PreparedCall
from .calls import Call, Launch
from .settings import FixedSettings

_Result = TypeVar("_Result")
_NO_NUMBERS: Mapping[str, Any] = {}


class _Thread(threading.local):
    def __init__(self) -> None:
        # While a user's Plan is being called, `current` is that Plan's cache.
        self.own = self.current = CallCache(per_thread=True)


_thread = _Thread()


class Primitive:
    """One operation, given by `prepare(call, *options) -> Launch` and the names of its inputs.

    Options are static, as in `jax.jit`: each new value prepares the call again. A thread caches the
    `maxsize` latest prepared calls. The names are for errors, and the last also serves any further
    inputs. Its arrays may hold float32, float64, integers or booleans, and `also` those of `HALVES`
    and `COMPLEXES` that are given.
    """

    def __init__(
        self,
        name: str,
        prepare: Callable[..., Launch],
        *inputs: str,
        maxsize: int = 64,
        also: Set[DType] = frozenset(),
    ) -> None:
        self._also, self._token = also, compiling.register(self.run)
        self._name, self._prepare, self._inputs, self._maxsize = name, prepare, inputs, maxsize

    def run(
        self,
        inputs: tuple[Array, ...],
        options: tuple[Any, ...] = (),
        outputs: tuple[Array, ...] = (),
        numbers: Mapping[str, Any] = _NO_NUMBERS,
        cache: CallCache | None = None,
    ) -> Any:
        """Returns the operation's result.

        `numbers` are options that go straight to the kernel, so a new value prepares nothing again.
        A `cache` is used instead of the thread's.
        """
        if compiling.is_compiling():
            return compiling.call(self._token, self.run, inputs, options, outputs, numbers, cache)
        arrays, specs = [], []
        try:
            for value in inputs + outputs:
                array, spec = CONVERTERS[type(value)](value)
                arrays.append(array)
                specs.append(spec)
        except (TypeError, ValueError):
            self._arguments(inputs, outputs)  # This raises the same, with the argument's name.
            raise
        backend = specs[0][0]
        context = backend.launch_context()
        key = (context, _cache_key(options), len(outputs), *specs)
        for output in outputs:  # Plain loops are the quickest.
            for value in inputs:
                if value is output:
                    key += (_aliases(inputs, outputs),)

        cache = cache or _thread.current
        evictions = cache.evictions
        try:
            prepared = known = cache.calls[self].get(key)
        except (KeyError, TypeError):  # A symbolic extent has no hash.
            prepared = known = None
        if prepared is None:
            arguments = self._arguments(inputs, outputs)
            homes = [spec[0] for spec in specs if spec[0] is not UNCOMMITTED]
            home = max(homes, key=operator.attrgetter("is_traced", "device"), default=HOST)
            if home.is_traced and not backend.is_traced:
                backend = home.beside(backend)
            elif backend is UNCOMMITTED and home is not HOST:  # A list goes where the arrays are.
                first = home.upload(arrays[0])
                return self.run((first, *inputs[1:]), options, outputs, numbers, cache)
            call = Call(self._name, backend, arguments, _aliases(inputs, outputs))
            call.inputs[0] = call.inputs[0].placed()
            prepared = _prepared(call, self._prepare(call, *options), cache)
            if backend.is_cached:
                prepared = cache.insert(self, key, prepared, self._maxsize)
        place = len(inputs)
        for output in outputs:
            if not specs[place][0].claim_output(output):
                library = specs[place][0].library
                raise ValueError(f"{self._name}: the output is a read-only {library} array")
            place += 1
        found = prepared.run(arrays, numbers)
        # A CUDA graph may refer to the memory of a user's plan on a stream that they created.
        if known is None and backend.is_cached and (cache.per_thread or not context[1]):
            cache.weigh(self, key, prepared)
        if cache.evictions != evictions:  # Another thread may have evicted this plan.
            cache.save_fault(prepared.plan)
        return prepared.finish(found, outputs)

    def _arguments(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Any]:
        names = [self._inputs[min(i, len(self._inputs) - 1)] for i in range(len(inputs))]
        named = zip(names + ["output"] * len(outputs), (*inputs, *outputs), strict=True)
        return [(own, to_array(self._name, own, each, self._also, True)[1]) for own, each in named]


def primitive(
    name: str, *inputs: str, maxsize: int = 64, also: Set[DType] = frozenset()
) -> Callable[[Callable[..., Launch]], Primitive]:
    return lambda prepare: Primitive(name, prepare, *inputs, maxsize=maxsize, also=also)


def as_outputs(output: Array) -> tuple[Array, ...]:
    """An optional `output` argument, as the tuple that `Primitive.run` expects."""
    return () if output is None else (output,)


def _aliases(inputs: Sequence[Array], outputs: Sequence[Array]) -> tuple[tuple[int, ...], ...]:
    """For each output, the inputs that are the same object."""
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
            if not backend.is_traced:
                return backend, _cache_key(backend.download(array))
        except (TypeError, ValueError):
            pass  # `prepare` will raise this again, with the option's name.
    return object()


_cache_key = functools.partial(_native.cache_key, np.ndarray, _key_of_other)
"""Gives a key that is equal only for equal options."""


def _prepared(call: Call, launch: Launch, cache: CallCache) -> PreparedCall:
    backend = call.backend
    if backend.is_traced:
        return PreparedCall(backend.traced_runner(launch), _finisher(call, launch), None)
    context, sharing = backend.launch_context(), launch.sharing_key
    plan = _native.Plan(launch.operation, launch.options, (backend.stream_owner(),))
    if sharing is not None:
        key = (context, launch.operation, _cache_key(tuple(launch.options.items())), sharing)
        plan = cache.shared_plans.setdefault(key, plan)
    inputs = [(each.backend.exporter(each.dtype), each.get) for each in launch.inputs]
    getters = [each.get for each in launch.outputs]
    exporters = [each.backend.exporter(each.dtype) for each in launch.outputs]
    values = [
        (name, each.backend.exporter(each.dtype), each.get) for name, each in launch.values.items()
    ]
    dtypes, lend, keeps, checks = launch.found, backend.lend, not cache.per_thread, cache.checks

    def run(arrays: list[Array], numbers: Mapping[str, Any]) -> list[Array]:
        outputs = [get(arrays) for get in getters]
        named = {**numbers}
        for name, export, get in values:
            named[name] = export(get(arrays))
        read = [export(get(arrays)) for export, get in inputs]
        written = list(map(operator.call, exporters, outputs))
        results = plan.run(context, read, written, named, lend, keeps, checks)
        if results is None:
            return outputs
        specs = zip(results.shapes(), dtypes, strict=True)
        found = [backend.allocator(tuple(shape), dtype)() for shape, dtype in specs]
        results.copy_to(context, list(map(backend.export, found)))
        return outputs + found

    return PreparedCall(backend.runner(launch, run), _finisher(call, launch), plan)


def _finisher(call: Call, launch: Launch) -> Callable[[list[Array], tuple[Array, ...]], Any]:
    """Gives each output its final form, and copies a temporary to the caller's array."""
    is_single = len(launch.outputs) + len(launch.found) == 1
    result = launch.result or (operator.itemgetter(0) if is_single else tuple)
    given, reshaped, scalars = [], [], []
    for place, each in enumerate(launch.outputs):
        shape = each.shape if each.result_shape is None else each.result_shape
        if each.argument is not None:
            given.append((place, each.argument - len(call.inputs)))
        elif shape != each.shape:
            reshaped.append((place, each.backend.reshape, shape))
        # NumPy gives scalars where the others give arrays without axes.
        if each.argument is None and shape == () and each.backend in (HOST, UNCOMMITTED):
            scalars.append(place)

    def finish(found: list[Array], outputs: tuple[Array, ...]) -> Any:
        for place, number in given:
            if found[place] is not outputs[number]:
                outputs[number][...] = found[place].reshape(outputs[number].shape)
                found[place] = outputs[number]
        for place, reshape, shape in reshaped:
            found[place] = reshape(found[place], shape)
        for place in scalars:
            found[place] = found[place][()]
        return result(found)

    return finish


def release_memory() -> None:
    """Frees the scratch memory that this thread's calls, and JAX's compiled ones, have kept.

    >>> gw.release_memory()
    """
    _thread.own.calls.clear()
    _native.release_xla_plans()


class Plan(FixedSettings, Generic[_Result]):
    """One of this package's functions with some arguments bound, and scratch memory of its own.

    The first call on each shape, dtype and stream analyses the options and allocates memory. Later
    ones do neither, and do not wait for a GPU to learn of a fault in the data, such as a singular
    system: `check` raises it. If it is called on many large shapes, it keeps memory only for the
    latest few. `func`, `args` and `keywords` can be read, and a pickle holds just those.

    Some functions wait, and raise at once, even so: `compact`, `sum_by_label`, `lattice_sites`, the
    lattice differences at `sites`, and `solve_banded` with one matrix. `SumByLabelPlan`,
    the lattice plans and `BandedFactor` are for time loops.

    >>> smooth = gw.Plan(gw.correlate, weights=[0.25, 0.5, 0.25], periodic=True)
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
        if compiling.is_compiling():
            return self._call(*args, **kwargs)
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
