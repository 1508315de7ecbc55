"""Caches prepared calls. It evicts the oldest when they are too many or hold too much memory."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _native
from .backends import Array, Backend, LaunchContext
from .calls import PlanSpec, Step

_MAX_CALLS_PER_PLAN = 1024  # For each primitive, in the cache of a user's plan.
# A primitive's plans may hold this many bytes together, or this multiple of the largest plan if
# that is more: enough for each axis of a cube, or for every level of a multigrid cycle.
_MIN_BUDGET, _BUDGET_IN_PLANS = 32 << 20, 4


class PreparedCall(NamedTuple):
    """All that a repeated call needs. `exports` pairs a DLPack exporter with an operand's slot."""

    steps: list[Step]
    exports: list[tuple[Callable[[Array], object], int]]
    plan: _native.Plan
    targets: list[int]
    result: Callable[[list[Array]], Any]
    nbytes: int
    """The bytes that dropping the plan would free, roughly."""


class CallCache:
    """Prepared calls, by primitive and then by key. Each thread has one, as has each user's plan.

    The array algorithms on one stream share a workspace, which lives while any of them is cached.
    """

    def __init__(self, checks: bool = True, per_thread: bool = False) -> None:
        self.checks = checks  # Whether each call waits to raise a fault in the data.
        self.per_thread = per_thread
        self.calls = weakref.WeakKeyDictionary[object, dict[Hashable, PreparedCall]]()
        self.evictions = 0  # Counts evicted plans, which `check` no longer reaches.
        self._workspaces = weakref.WeakValueDictionary[LaunchContext, _native.Workspace]()
        self._shared = weakref.WeakValueDictionary[Hashable, _native.Plan]()
        self._fault: Exception | None = None

    def workspace(self, backend: Backend) -> _native.Workspace:
        context = backend.launch_context()
        return self._workspaces.setdefault(
            context, _native.Workspace(context, (backend.stream_owner(),))
        )

    def plan(self, spec: PlanSpec, backend: Backend, like: list[object]) -> _native.Plan:
        """A new native plan, unless a cached one has the same options and sharing key."""
        context = backend.launch_context()
        key = (
            None
            if spec.sharing_key is None
            else (context, spec.factory, spec.options, spec.sharing_key)
        )
        plan = self._shared.get(key)
        if plan is None:
            plan = spec.factory(context, (backend.stream_owner(),), like, *spec.options)
        return plan if key is None else self._shared.setdefault(key, plan)

    def evictable_bytes(self, spec: PlanSpec, backend: Backend) -> int:
        """0 for a user's plan on a created stream, since a CUDA graph may refer to its memory."""
        _, stream, _ = backend.launch_context()
        return spec.nbytes if self.per_thread or not stream else 0

    def insert(
        self, primitive: object, key: Hashable, made: PreparedCall, maxsize: int
    ) -> PreparedCall:
        """Caches a call, and evicts the primitive's oldest ones. `maxsize` bounds a thread's cache.

        Returns the cached call, which is another thread's if that one was inserted first.
        """
        kept = self.calls.setdefault(primitive, {})
        newest = kept.setdefault(key, made)
        is_full = len(kept) > (maxsize if self.per_thread else _MAX_CALLS_PER_PLAN)
        if not (is_full or newest.nbytes):
            return newest
        calls = kept.copy()
        dropped = {next(iter(calls))} if is_full else set()
        for old in dropped | _over_budget(calls, newest):
            kept.pop(old, None)
        if not self.checks:
            staying = {each.plan for each in kept.copy().values()}
            for plan in {each.plan for each in calls.values()} - staying:
                self.evictions += 1
                self.save_fault(plan)
        return newest

    def save_fault(self, plan: _native.Plan) -> None:
        """Waits for an evicted plan, and saves any fault that it met for `check` to raise."""
        try:
            plan.check()
        except (ValueError, OverflowError) as fault:
            self._fault = self._fault or fault.with_traceback(None)

    def check(self) -> None:
        fault, self._fault = self._fault, None
        if fault is not None:
            raise fault
        kept = [each for calls in list(self.calls.values()) for each in list(calls.values())]
        for plan in dict.fromkeys(each.plan for each in kept):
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
