"""Names for models and plans, since the operators of a compiled PyTorch graph take no Python objects."""

import itertools
import weakref
from typing import Any

_objects: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def register(owner: Any, sizes: str) -> str:
    """PyTorch caches graphs on disk by such names, so a name includes all that the shapes of results depend on."""
    key = f"{next(_numbers)}:{sizes}"
    _objects[key] = owner
    return key


def find(key: str) -> Any:
    if (owner := _objects.get(key)) is None:
        raise ReferenceError("a compiled function uses a ForceField, Batch or Plan that no longer exists")
    return owner
