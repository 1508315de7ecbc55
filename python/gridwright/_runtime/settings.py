"""Settings that are fixed when an object is made. They can be read, but not assigned to."""

from typing import Any

import numpy as np


class FixedSettings:
    """Refuses an assignment to a public name, which would have no effect.

    A user's subclass may add attributes of its own, and may repeat a setting's value.
    """

    _setting_names: frozenset[str] = frozenset()

    def _fix(self, **settings: Any) -> None:
        vars(self).update({name: _immutable(value) for name, value in settings.items()})
        self._setting_names |= settings.keys()

    def _added_attributes(self) -> dict[str, Any]:
        """The public ones that a user's subclass has set, for a pickle."""
        names = vars(self).keys() - self._setting_names
        return {name: getattr(self, name) for name in sorted(names) if not name.startswith("_")}

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._is_fixed(name):
            super().__setattr__(name, value)
        elif self._is_ours() or (_immutable(value) == getattr(self, name)) is not True:
            raise self._error("set", name)

    def __delattr__(self, name: str) -> None:
        if self._is_fixed(name):
            raise self._error("delete", name)
        super().__delattr__(name)

    def _is_ours(self) -> bool:
        return type(self).__module__.partition(".")[0] == "gridwright"

    def _is_fixed(self, name: str) -> bool:
        return not name.startswith("_") and (self._is_ours() or name in self._setting_names)

    def _error(self, verb: str, name: str) -> AttributeError:
        kind = type(self).__name__
        return AttributeError(
            f"{kind}: cannot {verb} {name}, since its settings are fixed; make a new {kind}"
        )


def _immutable(value: Any) -> Any:
    """Lists and NumPy's arrays become tuples, so that neither side can change the other's."""
    if type(value) is np.ndarray or isinstance(value, np.generic):
        value = value.tolist()
    return tuple(map(_immutable, value)) if isinstance(value, (list, tuple)) else value
