"""Runs calls, and keeps each one's recipe and plan for the next that is like it."""

import functools
import marshal
import operator
import threading
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from .arrays import INTAKES, is_dtype, take
from .backends import ANYWHERE, HOST, Array
from .cache import Prepared, Store
from .calls import Call, Findings, Operand, Recipe, Step
from .settings import FixedSettings

_Result = TypeVar("_Result")
_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
# Unlike ==, marshal tells 2 from 2.0, True from 1 and 0.0 from -0.0. Its later formats also depend
# on the objects' identities.
_BY_VALUE = 2


class _Thread(threading.local):
    def __init__(self) -> None:
        # While a Plan is called, its store is the current one.
        self.own = self.current = Store(implicit=True)


_thread = _Thread()


class Routine:
    """A preparation, `prepare(call, *options) -> Recipe`, and the names of its inputs.

    The last name also serves any further inputs. A thread keeps the `keep` latest preparations.
    """

    def __init__(
        self, name: str, prepare: Callable[..., Recipe], *inputs: str, keep: int = 64
    ) -> None:
        self._name, self._prepare, self._inputs, self._keep = name, prepare, inputs, keep

    def run(
        self,
        inputs: tuple[Array, ...],
        options: tuple[Any, ...] = (),
        outputs: tuple[Array, ...] = (),
        numbers: Sequence[float] = (),
        store: Store | None = None,
    ) -> Any:
        """`numbers` go to the kernel, and may change freely. A `store` replaces the thread's."""
        slots, forms = [], []
        try:
            for value in inputs + outputs:
                array, form = INTAKES[type(value)](value)
                slots.append(array)
                forms.append(form)
        except (TypeError, ValueError):
            self._arguments(inputs, outputs)  # This raises the same, with the argument's name.
            raise
        place = forms[0][0]
        if place is ANYWHERE:  # A list in first place joins the arrays, on a GPU if any is.
            others = [form[0] for form in forms if form[0] is not ANYWHERE]
            home = max(others, key=operator.attrgetter("device"), default=HOST)
            if home is not HOST:
                first = home.upload(take(self._name, self._inputs[0], slots[0])[0])
                return self.run((first, *inputs[1:]), options, outputs, numbers, store)
        originals = _originals(inputs, outputs) if outputs else ()
        key = (place.site(), _frozen(options), originals, *forms)

        store = store or _thread.current
        drops = store.drops
        kept = store.calls.get(self)
        prepared = kept.get(key) if kept else None
        if prepared is None:
            call = Call(
                self._name,
                self._arguments(inputs, outputs),
                originals,
                functools.partial(store.workspace, place),
            )
            made = _make(call, self._prepare(call, *options), slots, store)
            prepared = store.keep(self, key, made, self._keep)
        else:
            _follow(prepared.steps, slots)

        _, exports, plan, targets, result, _ = prepared
        if outputs:
            for output, form in zip(outputs, forms[len(inputs) :], strict=True):
                if not form[0].claim_output(output):
                    raise ValueError(
                        f"{self._name}: the output is a read-only {form[0].library} array"
                    )
        arrays = [export(slots[slot]) for export, slot in exports]
        slots.append(plan.run(arrays, numbers, store.checks))
        if store.drops != drops:  # Another thread may have dropped this plan meanwhile.
            store.collect(plan)
        if outputs:
            for output, target in zip(outputs, targets, strict=True):
                if slots[target] is not output:
                    output[...] = slots[target]
                    slots[target] = output
        return result(slots)

    def _arguments(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Any]:
        names = [self._inputs[min(i, len(self._inputs) - 1)] for i in range(len(inputs))]
        named = zip(names + ["output"] * len(outputs), (*inputs, *outputs), strict=True)
        return [(name, take(self._name, name, value)[1]) for name, value in named]


def routine(name: str, *inputs: str, keep: int = 64) -> Callable[[Callable[..., Recipe]], Routine]:
    return lambda prepare: Routine(name, prepare, *inputs, keep=keep)


def given(output: Array) -> tuple[Array, ...]:
    return () if output is None else (output,)


def _originals(inputs: Sequence[Array], outputs: Sequence[Array]) -> tuple[tuple[int, ...], ...]:
    """For each output, the slots of the inputs that are the same object."""
    return tuple([tuple([i for i, a in enumerate(inputs) if a is own]) for own in outputs])


def _frozen(value: Any) -> object:
    """Equal only for options that are. What it does not know equals nothing."""
    kind = type(value)
    if kind is tuple or kind is list:
        if _PLAIN.issuperset(map(type, value)):
            return marshal.dumps(value, _BY_VALUE)
        items = [marshal.dumps(v, _BY_VALUE) if type(v) in _PLAIN else _frozen(v) for v in value]
        return tuple(items)
    if kind is np.ndarray or isinstance(value, np.generic):
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, (np.dtype, range)) or callable(value) or is_dtype(value):
        return kind, value
    if isinstance(value, tuple):
        return kind, _frozen(tuple(value))
    if hasattr(value, "__dlpack__"):
        try:
            array, (place, _, _) = INTAKES[kind](value)
            return place, _frozen(place.download(array))
        except (TypeError, ValueError):
            pass  # The preparation will say why.
    return object()


def _follow(steps: Sequence[Step], slots: list[Array]) -> None:
    for step, source in steps:
        slots.append(step() if source is None else step(slots[source]))


def _make(call: Call, recipe: Recipe, slots: list[Array], store: Store) -> Prepared:
    """Follows the steps too, since a plan is made for arrays like its own."""
    place = call.inputs[0].place
    _follow(call.steps, slots)
    exports = [(each.place.export, each.slot) for each in recipe.operands]
    like = [export(slots[slot]) for export, slot in exports]
    plan, size = store.plan(recipe, place, like), store.size_of(recipe, place)
    return Prepared(call.steps, exports, plan, call.targets, _picker(recipe.result), size)


def _picker(result: Operand | tuple[Operand, ...] | Findings) -> Callable[[list[Array]], Any]:
    """Takes a call's result from its slots. The last holds what the plan's run returned."""
    if isinstance(result, Findings):
        return lambda slots: result.fetch(slots[-1])
    if isinstance(result, Operand):
        slot = result.slot
        return (lambda slots: slots[slot][()]) if _is_scalar(result) else operator.itemgetter(slot)
    if len(result) > 1 and not any(map(_is_scalar, result)):
        return operator.itemgetter(*[each.slot for each in result])
    pickers = [_picker(each) for each in result]
    return lambda slots: tuple([pick(slots) for pick in pickers])


def _is_scalar(result: Operand) -> bool:
    """NumPy gives scalars where the others give arrays without axes."""
    return result.shape == () and result.place in (HOST, ANYWHERE)


def release_memory() -> None:
    """Frees the scratch memory that this thread's calls have kept, as its end would.

    >>> gw.release_memory()
    """
    _thread.own.calls.clear()


class Plan(FixedSettings, Generic[_Result]):
    """One of this package's functions with some arguments bound, and scratch memory of its own.

    The first call on each shape, dtype and stream analyses the options and takes the memory. Later
    ones do neither, and do not wait for a GPU to learn of a fault in the data: `check` raises it.
    Of many large shapes it keeps the latest few. `func`, `args` and `keywords` can be read.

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
        self._store = Store(checks=False)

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
        outer, _thread.current = _thread.current, self._store
        try:
            return self._call(*args, **kwargs)
        finally:
            _thread.current = outer

    def check(self) -> None:
        """Raises the first fault in the data since the last check. It waits if there can be any."""
        self._store.check()
