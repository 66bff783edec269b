"""Values as short text. Only types known to be inert are asked for their repr."""

import dataclasses
import datetime
import enum
import re
from collections import deque
from collections.abc import Iterable
from itertools import islice
from pathlib import PurePath
from typing import Any

from nooa_nb.core.secrets import MASK, is_secret, remember_secret
from nooa_nb.core.text import keep_ends, shorten
from nooa_nb.execution.attributes import own_attributes, slot_values
from nooa_nb.execution.hiding import visible_members
from nooa_nb.execution.step import OUTPUT_LIMIT

CONTAINERS = (list, tuple, set, frozenset, deque, dict)
_INERT = (bool, float, complex, type(None), range, slice, datetime.date, datetime.time,
          datetime.timedelta, PurePath, re.Pattern)  # fmt: skip
_INERT_NAMES = ("Decimal", "Fraction", "UUID", "NAType", "NaTType", "Period", "Interval")
_DEEPEST = 4


def library_of(value: object) -> str:
    return str(type(value).__module__).partition(".")[0]


def is_a(value: object, kinds: Any) -> bool:
    """`isinstance` without asking the object for its `__class__`, which wakes a lazy proxy."""
    return issubclass(type(value), kinds)


def is_scalar(value: object) -> bool:
    numpy_scalar = library_of(value) == "numpy" and any(
        c.__name__ == "generic" for c in type(value).__mro__
    )
    named = type(value).__name__ in _INERT_NAMES
    return is_a(value, (*_INERT, int, str, bytes, enum.Enum)) or numpy_scalar or named


def base_container(value: object) -> Any:
    """The builtin class to read a container through, so that no override of its own runs."""
    return next((base for base in CONTAINERS if is_a(value, base)), None)


def brief(value: Any, limit: int = 80, depth: int = 0) -> str:
    """`value` as code would write it, in about `limit` characters."""
    if is_scalar(value):
        return _scalar(value, limit)
    if depth < _DEEPEST and (base := base_container(value)):
        opening, closing = list({list: "[]", tuple: "()", deque: "[]"}.get(base, "{}"))
        share = max(limit // 2, 30) if base.__len__(value) > 1 else limit - 2
        parts = (
            (
                f"{brief(k, 40, depth + 1)}: {named(k, v, share, depth + 1)}"
                for k, v in dict.items(value)
            )
            if base is dict
            else (brief(item, share, depth + 1) for item in base.__iter__(value))
        )
        lone = "," if base is tuple and tuple.__len__(value) == 1 else ""
        return opening + join_within(parts, limit, base.__len__(value)) + lone + closing
    if depth < _DEEPEST and is_record(value):
        fields = visible_fields(value)
        parts = (
            f"{name}={named(name, item, limit // 2, depth + 1)}" for name, item in fields.items()
        )
        return f"{type(value).__name__}({join_within(parts, limit, len(fields))})"
    return f"<{type(value).__name__}>"


def named(name: object, value: object, limit: int, depth: int = 0) -> str:
    """`brief`, unless the name says that the value is a secret."""
    if is_secret(name, value):
        remember_secret(str(value))
        return MASK
    return brief(value, limit, depth)


def join_within(parts: Iterable[str], limit: int, total: int, separator: str = ", ") -> str:
    """As many parts as fit, and how many were left out."""
    kept: list[str] = []
    size = 0
    for part in parts:
        size += len(part) + len(separator)
        if kept and size > limit:
            break
        kept.append(part)
    left_out = total - len(kept)
    return separator.join([*kept, f"… {left_out:,} more"] if left_out > 0 else kept)


def is_record(value: object) -> bool:
    kind = type(value)
    return not is_a(value, type) and (
        dataclasses.is_dataclass(kind) or hasattr(kind, "model_fields")
    )


def visible_fields(value: object) -> dict[str, Any]:
    """The public attributes that an object stores. Properties are not computed."""
    stored = dict(islice(own_attributes(value).items(), 200))
    return visible_members(value, stored | slot_values(value))


def as_output(value: Any) -> str:
    """A value that code asked to see. Unlike a description, this may call its repr."""
    if is_scalar(value) or (base_container(value) and len(value) > 500):
        return (
            keep_ends(repr(value), OUTPUT_LIMIT)
            if type(value) is str
            else brief(value, OUTPUT_LIMIT // 2)
        )
    return keep_ends(repr(value), OUTPUT_LIMIT)


def _scalar(value: Any, limit: int) -> str:
    if is_a(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if is_a(value, str):
        return repr(shorten(str.__getitem__(value, slice(limit + 4000)), limit))
    if is_a(value, bytes):
        return repr(value[: limit // 2]) + ("…" if len(value) > limit // 2 else "")
    if is_a(value, int) and int.bit_length(value) > 2000:
        return f"<int of {int.bit_length(value):,} bits>"
    return shorten(str(value) if library_of(value) == "numpy" else repr(value), max(limit, 70))


def names_in(text: str) -> list[str]:
    """Each word once, in order. Repeats go first, as splitting is far quicker than a search."""
    return list(dict.fromkeys(re.findall(r"\w+", " ".join(dict.fromkeys(text.split())))))
