"""Caches prepared calls. It evicts the oldest when they are too many or hold too much memory."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _native
from .backends import Array, Runner

_MAX_CALLS_PER_PLAN = 1024  # For each primitive, in the cache of a user's plan.
# A primitive's plans may hold this many bytes together, or this multiple of the largest plan if
# that is more: enough for each axis of a cube, or for every level of a multigrid cycle.
_MIN_BUDGET, _BUDGET_IN_PLANS = 32 << 20, 4


class PreparedCall(NamedTuple):
    run: Runner
    finish: Callable[[list[Array], tuple[Array, ...]], Any]
    """Takes the kernel's outputs and the caller's, and gives the result."""
    plan: _native.Plan | None
    nbytes: int = 0
    """The bytes that dropping the plan would free, roughly."""


class CallCache:
    """Prepared calls, by primitive and then by key. Each thread and user's plan has one."""

    def __init__(self, checks: bool = True, per_thread: bool = False) -> None:
        self.checks = checks  # Whether each call waits to raise a fault in the data.
        self.per_thread = per_thread
        self.calls = weakref.WeakKeyDictionary[object, dict[Hashable, PreparedCall]]()
        self.shared_plans = weakref.WeakValueDictionary[Hashable, _native.Plan]()
        self.evictions = 0  # Counts evicted plans, which `check` no longer reaches.
        self._fault: Exception | None = None

    def insert(
        self, primitive: object, key: Hashable, made: PreparedCall, maxsize: int
    ) -> PreparedCall:
        """Gives the cached call, which is another thread's if that one was inserted first."""
        kept = self.calls.setdefault(primitive, {})
        newest = kept.setdefault(key, made)
        if len(kept) > (maxsize if self.per_thread else _MAX_CALLS_PER_PLAN):
            self._evict(kept, {next(iter(kept.copy()))})
        return newest

    def weigh(self, primitive: object, key: Hashable, prepared: PreparedCall) -> None:
        """After a call's first run, notes what its plan holds, and makes room for that."""
        kept = self.calls.get(primitive, {})
        if prepared.plan is not None and key in kept:
            kept[key] = prepared = prepared._replace(nbytes=prepared.plan.bytes())
            self._evict(kept, _over_budget(kept.copy(), prepared))

    def _evict(self, kept: dict[Hashable, PreparedCall], keys: set[Hashable]) -> None:
        plans = {old.plan for key in keys if (old := kept.pop(key, None))}
        if not self.checks:
            for plan in plans - {each.plan for each in kept.copy().values()}:
                self.evictions += 1
                self.save_fault(plan)

    def save_fault(self, plan: _native.Plan | None) -> None:
        """Waits for an evicted plan, and saves any fault that it met for `check` to raise."""
        try:
            if plan is not None:
                plan.check()
        except (ValueError, OverflowError) as fault:
            self._fault = self._fault or fault.with_traceback(None)

    def check(self) -> None:
        fault, self._fault = self._fault, None
        if fault is not None:
            raise fault
        kept = [each for calls in list(self.calls.values()) for each in list(calls.values())]
        for plan in dict.fromkeys(each.plan for each in kept if each.plan is not None):
            plan.check()


def _over_budget(calls: dict[Hashable, PreparedCall], newest: PreparedCall) -> set[Hashable]:
    """The keys of the oldest plans, without which the rest fit."""
    sizes = {each.plan: each.nbytes for each in calls.values() if each.nbytes}
    budget = max(_MIN_BUDGET, _BUDGET_IN_PLANS * max(sizes.values(), default=0))
    excess, gone = sum(sizes.values()) - budget, set()
    for plan, size in sizes.items():
        if excess > 0 and plan is not newest.plan:
            gone.add(plan)
            excess -= size
    return {key for key, each in calls.items() if each.plan in gone} if gone else set()
