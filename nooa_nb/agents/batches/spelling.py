"""Any value as text that differs for values that differ, and is the same in the next kernel."""

import copyreg
import enum
import inspect
import io
import os
import pickle
from collections.abc import Callable
from hashlib import blake2b
from types import CodeType
from typing import Any

from nooa_nb.core.media import Media
from nooa_nb.execution.values import is_record, is_scalar

PLAIN = (str, int, float, bool, bytes, type(None))
# Names what has no content to read: a connection, an open file, a generator.
OnLive = Callable[[Any], str]


def digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _never_the_same(_: Any) -> str:
    return os.urandom(16).hex()


def spell(value: Any, on_live: OnLive = _never_the_same, depth: int = 0) -> str:
    kind = type(value)
    if kind in PLAIN:
        return repr(value)
    if isinstance(value, enum.Enum) or is_scalar(value):
        return f"{kind.__name__}:{value!r}"
    if isinstance(value, Media):
        return spell([value.url, blake2b(value.data).hexdigest()])
    if kind is CodeType:
        return spell([value.co_code, value.co_names, value.co_consts])
    if depth < 50 and (parts := _parts(value)) is not None:
        spelled = [spell(part, on_live, depth + 1) for part in parts]
        in_order = sorted(spelled) if kind in (set, frozenset) else spelled
        return f"{kind.__name__}({','.join(in_order)})"
    try:
        _Contents(file := io.BytesIO(), value, on_live).dump(value)
    except Exception:  # any class may refuse in a way of its own
        return on_live(value)
    return blake2b(file.getvalue(), digest_size=16).hexdigest()


def _parts(value: Any) -> Any:
    if type(value) in (list, tuple, set, frozenset):
        return value
    if type(value) is dict:
        return [part for pair in value.items() for part in pair]
    if is_record(value) and hasattr(value, "__dict__"):
        return [vars(value), getattr(value, "__pydantic_extra__", None)]
    return None


class _Contents(pickle.Pickler):
    """Also takes what pickle refuses, or knows only by name. Its bytes are never stored or loaded."""

    def __init__(self, file: io.BytesIO, whole: Any, on_live: OnLive) -> None:
        super().__init__(file, 5)
        self._whole, self._on_live = whole, on_live

    def reducer_override(self, value: Any) -> Any:
        if inspect.isfunction(value):
            is_users = value.__module__ == "__main__" or "<" in value.__qualname__
            if not (is_users or value is self._whole):
                return NotImplemented
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            state = value.__defaults__, value.__kwdefaults__, captured
            return str, (spell(value.__code__),), state
        if inspect.isclass(value):
            return (str, (value.__qualname__,)) if "<" in value.__qualname__ else NotImplemented
        if inspect.ismodule(value):
            return str, (value.__name__,)
        if type(value).__module__ == "_thread":  # a lock says nothing of what is asked
            return str, (type(value).__name__,)
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            return reduce(value) if reduce else value.__reduce_ex__(5)
        except Exception:
            return str, (self._on_live(value),)
