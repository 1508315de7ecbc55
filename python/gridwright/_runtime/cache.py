"""Keeps prepared calls for the next that is like them, within bounds on their number and memory."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _native
from .backends import Array, Place, Site
from .calls import Recipe, Step

_MOST_KEPT = 1024  # Of one routine's preparations, by a plan.
# A routine's plans may hold this many bytes together, or else so many times what the largest does:
# enough for each axis of a cube, or for every level of a multigrid cycle.
_LEAST_ROOM, _ROOM_IN_PLANS = 32 << 20, 4


class Prepared(NamedTuple):
    steps: list[Step]
    exports: list[tuple[Callable[[Array], object], int]]
    plan: _native.Plan
    targets: list[int]
    result: Callable[[list[Array]], Any]
    size: int
    """The bytes that dropping the plan would free, roughly."""


class Store:
    """Prepared calls, by routine. A thread's store is `implicit`; any other is a user's plan's.

    Array algorithms on one stream share a workspace while any is kept.
    """

    def __init__(self, checks: bool = True, implicit: bool = False) -> None:
        self.checks = checks  # Whether each call waits to raise a fault in the data.
        self.implicit = implicit
        self.calls = weakref.WeakKeyDictionary[object, dict[Hashable, Prepared]]()
        self.drops = 0  # How many plans have had their last check.
        self._workspaces = weakref.WeakValueDictionary[Site, _native.Workspace]()
        self._shared = weakref.WeakValueDictionary[Hashable, _native.Plan]()
        self._fault: Exception | None = None

    def workspace(self, place: Place) -> _native.Workspace:
        site = place.site()
        return self._workspaces.setdefault(site, _native.Workspace(site, (place.stream_owner(),)))

    def plan(self, recipe: Recipe, place: Place, like: list[object]) -> _native.Plan:
        """A new one, unless one that is kept serves the recipe too."""
        site = place.site()
        key = None if recipe.suits is None else (site, recipe.factory, recipe.options, recipe.suits)
        plan = self._shared.get(key)
        if plan is None:
            plan = recipe.factory(site, (place.stream_owner(),), like, *recipe.options)
        return plan if key is None else self._shared.setdefault(key, plan)

    def size_of(self, recipe: Recipe, place: Place) -> int:
        """A CUDA graph may refer to the memory of a user's plan on a stream, so that is spared."""
        _, stream, _ = place.site()
        return recipe.size if self.implicit or not stream else 0

    def keep(self, routine: object, key: Hashable, made: Prepared, most: int) -> Prepared:
        """Drops the routine's oldest calls to make room. A thread keeps the `most` latest.

        Gives the call that is kept, which is another thread's if that was quicker.
        """
        kept = self.calls.setdefault(routine, {})
        newest = kept.setdefault(key, made)
        is_full = len(kept) > (most if self.implicit else _MOST_KEPT)
        if not (is_full or newest.size):
            return newest
        calls = kept.copy()
        dropped = {next(iter(calls))} if is_full else set()
        for old in dropped | _beyond_room(calls, newest):
            kept.pop(old, None)
        if not self.checks:
            staying = {each.plan for each in kept.copy().values()}
            for plan in {each.plan for each in calls.values()} - staying:
                self.drops += 1
                self.collect(plan)
        return newest

    def collect(self, plan: _native.Plan) -> None:
        """Waits, and takes over a plan's fault for `check`."""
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


def _beyond_room(calls: dict[Hashable, Prepared], newest: Prepared) -> set[Hashable]:
    """The keys of the oldest plans, without which the rest fit."""
    sizes = {each.plan: each.size for each in calls.values() if each.size}
    room = max(_LEAST_ROOM, _ROOM_IN_PLANS * max(sizes.values(), default=0))
    excess, gone = sum(sizes.values()) - room, set()
    for plan, size in sizes.items():
        if excess > 0 and plan is not newest.plan:
            gone.add(plan)
            excess -= size
    return {key for key, each in calls.items() if each.plan in gone} if gone else set()
