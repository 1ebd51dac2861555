"""The operations, one module a family. Every way in calls these, and the tool list is made from them."""

import importlib
import pkgutil
from typing import Any

from aqe.handlers.operation import Operation


def operations() -> dict[str, Operation[Any, Any]]:
    """Every operation that a module of this package defines, by name."""
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    found = {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Operation)}
    return dict(sorted(found.items()))
