"""Reading what an object stores, without running any of its code."""

import sys
import types
from collections.abc import Mapping
from contextlib import suppress
from typing import Any


def own_attributes(value: object) -> Mapping[str, Any]:
    """`vars(value)`, without running any `__getattr__` or `__getattribute__` of its own."""
    if not type(value).__dictoffset__:  # quicker than the error, and most values have none
        return {}
    try:
        getter = type.__getattribute__ if issubclass(type(value), type) else object.__getattribute__
        attributes: Mapping[str, Any] = getter(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return attributes


def slot_values(value: object) -> dict[str, Any]:
    """The slots that are filled."""
    filled = {}
    for cls in type(value).__mro__:
        for name, slot in vars(cls).items() if "__slots__" in vars(cls) else ():
            if type(slot) is types.MemberDescriptorType:
                with suppress(AttributeError):
                    filled[name] = slot.__get__(value)
    return filled


def annotations_of(holder: object) -> dict[str, Any]:
    """Those that a class or a module declares itself."""
    found = own_attributes(holder).get("__annotations__")
    if sys.version_info >= (3, 14) and issubclass(type(holder), type | types.ModuleType):
        with suppress(AttributeError, NameError):
            found = holder.__annotations__
    return found if isinstance(found, dict) else {}
