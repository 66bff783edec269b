"""Which kind of thing a value is for undo, and what it holds."""

import sys
import types
from collections import OrderedDict, deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from functools import _lru_cache_wrapper, lru_cache, partial
from itertools import chain
from typing import Any

from nooa_nb.execution.attributes import own_attributes, slot_values
from nooa_nb.execution.guard import is_installed
from nooa_nb.execution.tables import table_kind
from nooa_nb.execution.undo import buffers
from nooa_nb.execution.values import base_container, is_a, is_scalar

PLAIN = frozenset((str, int, float, bool, bytes, complex, type(None)))
_IMMUTABLE_LIBRARIES = ("typing", "types", "pyarrow", "re", "zoneinfo", "datetime", "__future__")
_IMMUTABLE_CLASSES = {
    "dtype", "ExtensionDtype", "BaseOffset", "LazyFrame", "Expr", "ufunc", "object",
    "_ArrayFunctionDispatcher", "property", "getset_descriptor",
    "member_descriptor", "_tuplegetter", "method_descriptor", "InteractiveShell", "LLMClient",
}  # fmt: skip
# These keep no state outside the attributes.
_TRANSPARENT_BASES = ("object", "ABC", "Generic", "Protocol", "BaseModel", "Agent")


class Kind(Enum):
    FIXED = auto()  # holds nothing that undo looks after
    FROZEN = auto()  # cannot change, but what it holds can
    CONTAINER = auto()
    ARRAY = auto()
    PANDAS = auto()
    LABELS = auto()  # a pandas Index: only its names and frequency can change
    POLARS = auto()
    OWN = auto()  # a class that the user wrote, an instance of one, or a closure's variable
    FUNCTION = auto()
    OPAQUE = auto()  # a library's object: it may change, and undo cannot tell


_kinds: dict[type, Kind] = {}


def kind_of(value: Any) -> Kind:
    if is_a(value, type):
        return Kind.OWN if _is_own(value) and not issubclass(value, Enum) else Kind.FIXED
    if (kind := _kinds.get(type(value))) is None:
        if len(_kinds) > 1000:  # classes are redefined each time that their cell runs
            _kinds.clear()
        kind = _kinds[type(value)] = _classify(value)
    return kind


def kinds_of(value: Any, kind: Kind) -> list[Kind]:
    """A container of the user's own class has attributes and methods besides its items."""
    return [kind, Kind.OWN] if kind is Kind.CONTAINER and _is_own(type(value)) else [kind]


def _classify(value: Any) -> Kind:
    cls = type(value)
    if is_scalar(value) or is_a(value, types.ModuleType):
        return Kind.FIXED
    if is_a(value, (types.FunctionType, types.MethodType, types.BuiltinFunctionType, partial)):
        return Kind.FUNCTION
    if is_a(value, (staticmethod, classmethod, property, _lru_cache_wrapper)):
        return Kind.FUNCTION
    if is_a(value, (tuple, frozenset)):
        return Kind.FROZEN
    if base_container(value) or is_a(value, bytearray):
        return Kind.CONTAINER
    if (table := table_kind(value)) and table != "polars.LazyFrame":
        return Kind.PANDAS if table.startswith("pandas") else Kind.POLARS
    if (pandas := sys.modules.get("pandas")) and issubclass(cls, pandas.Index):
        return Kind.LABELS
    if cls.__module__.startswith("numpy") and cls.__name__ in ("ndarray", "matrix", "recarray"):
        return Kind.ARRAY
    if cls in (types.SimpleNamespace, types.CellType) or (
        _is_own(cls)
        and all(base.__name__ in _TRANSPARENT_BASES or _is_own(base) for base in cls.__mro__)
    ):
        return Kind.OWN
    is_immutable = cls.__module__.partition(".")[0] in _IMMUTABLE_LIBRARIES or any(
        base.__name__ in _IMMUTABLE_CLASSES for base in cls.__mro__[:-1] or cls.__mro__
    )
    return Kind.FIXED if is_immutable else Kind.OPAQUE


def _is_own(cls: type) -> bool:
    return is_own_module(str(cls.__module__))


@lru_cache(maxsize=1000)
def is_own_module(name: str) -> bool:
    path = own_attributes(sys.modules.get(name)).get("__file__")
    return name == "__main__" or not (
        path is None or is_installed(path) or name.startswith("nooa_nb")
    )


def attributes_of(value: Any) -> dict[str, Any]:
    """What an instance or class stores, slots included."""
    if is_a(value, type):
        return {k: v for k, v in vars(value).items() if not k.startswith(("__", "_abc_"))}
    if is_a(value, types.CellType):  # a variable of a closure
        with suppress(ValueError):
            return {"cell_contents": value.cell_contents}
    return {**own_attributes(value), **slot_values(value)}


def items_of(container: Any) -> list[Any]:
    """A dict gives its keys, then its values. Only the standard library's own methods run."""
    if is_a(container, dict):
        base = standard_base(container)
        return [*base.keys(container), *base.values(container)]
    return list(standard_base(container).__iter__(container))


def standard_base(container: Any) -> Any:
    bases = (list, OrderedDict, dict, set, tuple, frozenset, deque, bytearray)
    return next(base for base in bases if is_a(container, base))


def held_by(value: Any, kind: Kind) -> list[Any]:
    """The objects in `value` that could change in their turn."""
    match kind:
        case Kind.CONTAINER | Kind.FROZEN if not is_a(value, bytearray):
            return _changeable(items_of(value))
        case Kind.ARRAY:
            return _in_cells([value])
        case Kind.PANDAS:
            return _in_cells(chain.from_iterable(map(buffers.arrays_in, buffers.blocks_of(value))))
        case Kind.OWN:
            fields = attributes_of(value)
            if hasattr(type(value), "_persona"):  # an agent's history and model are not its data
                fields = {name: field for name, field in fields.items() if name[:1] != "_"}
            return _changeable(list(fields.values()))
    return []


def _in_cells(arrays: Iterable[Any]) -> list[Any]:
    return [
        item for array in arrays if array.dtype == object for item in _changeable(array.ravel("K"))
    ]


def _changeable(items: Any) -> list[Any]:
    # By type first, which runs at C speed over a million strings.
    if set(map(type, items)) <= PLAIN:
        return []
    one_of_each = dict(zip(map(type, items), items, strict=True))
    wanted = {
        cls
        for cls, item in one_of_each.items()
        if is_a(item, type) or kind_of(item) is not Kind.FIXED
    }
    return [item for item in items if type(item) in wanted] if wanted else []
