"""NumPy, pandas and polars values as Python's own, wherever an annotation asks for those."""

import dataclasses
import types
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

_DATA_LIBRARIES = ("numpy", "pandas", "polars")
_PYTHONS_OWN = ("builtins", "collections", "typing", "numbers", "datetime")
_SEQUENCES = (list, tuple, set, frozenset)
_SIMPLE = (str, int, float, bool, type(None))


class RepeatedLabelsError(Exception):
    """A Series would lose values as a dict."""


class Table:
    """Stands in for a table where none is wanted: pydantic would iterate over its columns."""

    def __init__(self, kind: str) -> None:
        self.kind = kind


def plain(value: Any, annotations: list[Any], on_dataclass: Callable[[Any], Any]) -> Any:
    """`value`, made ready to be checked against any of `annotations`. Under Any it is untouched."""
    kind = type(value)
    if kind in _SIMPLE:
        return value
    options = [option for annotation in annotations for option in _options(annotation)]
    if not options or any(option is Any for option in options):
        return value
    if kind in _SEQUENCES:
        return kind(
            plain(item, _item_types(options, place), on_dataclass)
            for place, item in enumerate(value)
        )
    if kind is dict:
        keys = [(typing.get_args(option) or [Any])[0] for option in options if _is_mapping(option)]
        return {
            plain(key, keys, on_dataclass): plain(item, _value_types(options, key), on_dataclass)
            for key, item in value.items()
        }
    is_wanted = any(_is_instance(value, option) for option in options)
    if kind.__module__.partition(".")[0] in _DATA_LIBRARIES or _is_table(kind):
        own = value if is_wanted else converted(value, options)
        return value if own is value else plain(own, options, on_dataclass)
    return on_dataclass(value) if is_wanted and dataclasses.is_dataclass(kind) else value


def _is_table(kind: type) -> bool:
    return any(base.__name__ in ("Series", "DataFrame") for base in kind.__mro__)


def converted(value: Any, options: list[Any]) -> Any:
    """A data library's value as Python's own, one level deep."""
    name = type(value).__name__
    if hasattr(type(value), "columns"):
        return Table(name)
    if name in ("NAType", "NaTType"):
        return None
    if hasattr(type(value), "to_dict") and any(map(_is_mapping, options)):
        if not value.index.is_unique:
            raise RepeatedLabelsError
        return value.to_dict()
    dtype = getattr(value, "dtype", None) if type(value).__module__ == "numpy" else None
    if getattr(dtype, "kind", "") in ("m", "M"):
        return value.astype(f"{value.dtype.kind}8[us]").tolist()  # nanoseconds would give an int
    for method in ("tolist", "to_list"):
        if hasattr(value, method) and type(listed := getattr(value, method)()) is not type(value):
            return listed
    return value


def _options(annotation: Any) -> list[Any]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Annotated, typing.Required, typing.NotRequired):
        return _options(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return [option for argument in arguments for option in _options(argument)]
    inner = getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None)
    if inner:
        return _options(inner)  # a NewType or a `type` alias
    is_open = annotation is object or isinstance(annotation, typing.TypeVar)
    return [Any if is_open else annotation]


def _class_of(option: Any) -> type:
    kind = typing.get_origin(option) or option
    return kind if isinstance(kind, type) else type(None)


def _is_instance(value: Any, option: Any) -> bool:
    """Not of Python's own classes: a NumPy float is a float, and a frame is an Iterable."""
    kind = _class_of(option)
    return kind.__module__.partition(".")[0] not in _PYTHONS_OWN and kind in type(value).__mro__


def _is_mapping(option: Any) -> bool:
    kind = _class_of(option)
    return (
        issubclass(kind, Mapping) or hasattr(kind, "model_fields") or dataclasses.is_dataclass(kind)
    )


def _item_types(options: list[Any], place: int) -> list[Any]:
    found: list[Any] = []
    for option in options:
        kind, arguments = _class_of(option), typing.get_args(option)
        if issubclass(kind, tuple) and ... not in arguments:
            found += (arguments or tuple(field_types(kind).values()))[place : place + 1] or [Any]
        elif hasattr(kind, "__iter__") and not _is_mapping(option) and kind not in (str, bytes):
            found += arguments[:1] or [Any] * (kind.__module__.partition(".")[0] in _PYTHONS_OWN)
    return found


def _value_types(options: list[Any], key: Any) -> list[Any]:
    found: list[Any] = []
    for option in filter(_is_mapping, options):
        if fields := field_types(_class_of(option)):
            found += [fields[key]] if key in fields else []
        else:
            arguments = typing.get_args(option)
            found.append(
                int if _class_of(option).__name__ == "Counter" else (arguments or [Any])[-1]
            )
    return found


@lru_cache(maxsize=256)
def field_types(kind: type) -> dict[str, Any]:
    """The annotation of each field of a record class, under its name and its alias."""
    if fields := getattr(kind, "model_fields", None):
        return {key: f.annotation for name, f in fields.items() for key in (name, f.alias or name)}
    with suppress(NameError, TypeError):
        return typing.get_type_hints(kind, localns={kind.__name__: kind}, include_extras=True)
    return {}
