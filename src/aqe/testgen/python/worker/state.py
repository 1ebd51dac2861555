"""Module state that a case may change: put back after each case, so that none depends on an earlier one."""

import copy
import enum
from types import ModuleType
from typing import Any

LARGEST = 5000


class ModuleState:
    def __init__(self, module: ModuleType) -> None:
        classes = [c for c in vars(module).values() if isinstance(c, type) and c.__module__ == module.__name__]
        self._bindings: list[tuple[Any, str, dict[str, Any]]] = []
        self._containers: list[tuple[str, Any, Any]] = []
        self._caches: list[Any] = []
        owners: list[Any] = [module, *(c for c in classes if not issubclass(c, enum.Enum))]
        for owner in owners:
            prefix = "" if owner is module else f"{owner.__name__}."
            members = {name: value for name, value in vars(owner).items() if not name.startswith("__")}
            data = {name: value for name, value in members.items() if not callable(value)}
            if data:
                self._bindings.append((owner, prefix, data))
            for name, value in members.items():
                kind = type(value)
                function = value.__func__ if kind in (staticmethod, classmethod) else value
                if kind.__module__ in ("builtins", "collections") and hasattr(kind, "clear") and len(value) <= LARGEST:
                    self._containers.append((prefix + name, value, copy.copy(value)))
                elif hasattr(type(function), "cache_clear"):
                    self._caches.append(function)

    def restore(self) -> list[str]:
        """Undo a case's changes, and name what it had changed."""
        changed = []
        for owner, prefix, data in self._bindings:
            now = vars(owner)
            for name, value in data.items():
                if now.get(name) is not value:
                    setattr(owner, name, value)
                    changed.append(prefix + name)
        for name, container, original in self._containers:
            if _differs(container, original):
                container.clear()
                (container.extend if hasattr(container, "extend") else container.update)(original)
                changed.append(name)
        for cache in self._caches:
            cache.cache_clear()
        return changed


def _differs(container: Any, original: Any) -> bool:
    try:
        return bool(container != original)
    except Exception:  # members whose comparison fails, such as arrays, are not the original objects
        return True
