"""`doc()`: the visible API of a class or an object, read without running any of its code."""

import enum
import inspect
import textwrap
import types
import typing
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from nooa_nb.core.plain import field_types
from nooa_nb.core.text import shorten
from nooa_nb.core.typenames import type_name
from nooa_nb.execution.attributes import annotations_of, own_attributes
from nooa_nb.execution.class_source import CLASS_SOURCE
from nooa_nb.execution.hiding import visible_members
from nooa_nb.execution.tables import describe_table, table_kind
from nooa_nb.execution.values import brief, is_a, is_scalar, join_within, named, visible_fields

DOC_LIMIT = 5_000
_FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType,
              types.MethodDescriptorType, staticmethod, classmethod)  # fmt: skip
_FRAMEWORKS = ("builtins", "pydantic", "enum", "typing", "abc")


class Text(str):
    """Shows as itself at the end of a cell."""

    def __repr__(self) -> str:
        return str(self)


def doc(thing: Any) -> str:
    """The visible API of an object, class, function or module."""
    if is_function(thing):
        text = f"{_signature(thing)}\n{textwrap.indent(_docstring(thing), '    ')}".rstrip()
    elif table_kind(thing):
        text = describe_table(thing, DOC_LIMIT, samples=True)
    else:
        kind = thing if is_a(thing, (type, types.ModuleType)) else type(thing)
        heading = f"{'module' if is_a(thing, types.ModuleType) else 'class'} {kind.__name__}:"
        about = [f'    """{shorten(about, 600)}"""'] if (about := _docstring(kind)) else []
        text = "\n".join([heading, *about, api(thing, members(thing))])
    return Text(shorten(text, DOC_LIMIT + 1000))


def api(thing: Any, found: dict[str, Any], limit: int = DOC_LIMIT) -> str:
    """Indented lines for those members of `thing`: fields, then methods."""
    kind = thing if is_a(thing, type) else type(thing)
    ordered = sorted(found, key=lambda name: is_function(found[name]))
    notes = {} if all(map(is_function, found.values())) else _field_notes(kind)
    lines = (_member_line(kind, name, found[name], notes.get(name)) for name in ordered)
    return textwrap.indent(join_within(lines, limit, len(found), "\n"), "    ")


def members(thing: Any) -> dict[str, Any]:
    """Visible members by name, as they are stored."""
    kind = thing if is_a(thing, type) else type(thing)
    if issubclass(kind, enum.Enum):
        return dict(kind.__members__)
    found: dict[str, Any] = {}
    for cls in reversed(kind.__mro__):
        if cls is kind or cls.__module__.partition(".")[0] not in _FRAMEWORKS:
            found |= {name: found.get(name, _UNSET) for name in annotations_of(cls)}
            found |= vars(cls)
    found.pop("model_config", None)
    visible = visible_members(thing, found)
    return visible if is_a(thing, type) else visible | visible_fields(thing)


def is_function(value: object) -> bool:
    return is_a(value, _FUNCTIONS) or (callable(value) and "__wrapped__" in own_attributes(value))


def function_summary(function: Any, name: str | None = None, about_limit: int = 120) -> str:
    about = " ".join(_docstring(function).partition("\n\n")[0].split())
    return _signature(function, name) + (f"  # {shorten(about, about_limit)}" if about else "")


def class_summary(cls: type, limit: int) -> str:
    names = list(members(cls))
    return f"class {cls.__name__} ({join_within(names, min(limit, 200), len(names))})"


def types_in(annotations: Iterable[Any]) -> list[type]:
    """The records and enums that the annotations mention, at any depth."""
    found: dict[type, None] = {}
    waiting = list(annotations)
    while waiting and len(found) < 20:
        annotation = waiting.pop(0)
        if typing.get_origin(annotation) is not None:
            waiting += typing.get_args(annotation)
        elif is_a(annotation, enum.Enum):
            waiting.append(type(annotation))
        elif isinstance(annotation, type) and annotation not in found and _has_fields(annotation):
            found[annotation] = None
            waiting += (field_types(annotation) or annotations_of(annotation)).values()
    return list(found)


def _has_fields(cls: type) -> bool:
    marks = ("model_fields", "__dataclass_fields__", "__required_keys__", "_fields", "__members__")
    return any(hasattr(cls, mark) for mark in marks)


class _Unset:
    """A field that is declared, and has no value on the class."""


_UNSET = _Unset()


def _member_line(owner: type, name: str, member: Any, note: str | None) -> str:
    if is_a(member, enum.Enum) and type(member) is owner:
        return f"{name} = {brief(vars(member)['_value_'])}"
    if is_function(member):
        return function_summary(member, name, 400)
    annotation = next((a[name] for a in map(annotations_of, owner.__mro__) if name in a), None)
    if is_a(member, (property, cached_property)):
        getter = member.fget if is_a(member, property) else member.func
        annotation = getattr(getter, "__annotations__", {}).get("return")
        member, note = _UNSET, f"property. {_docstring(getter).partition(chr(10))[0]}".strip()
    elif hasattr(type(member), "__get__"):
        member = _UNSET
    if annotation is None and member is not _UNSET:
        annotation = type(member)
    line = name if annotation is None else f"{name}: {type_name(annotation)}"
    if member is not _UNSET:
        if table_kind(member):
            line = f"{name}: {describe_table(member, 400, samples=False)}"
        elif not (value := named(name, member, 500 if is_scalar(member) else 300)).startswith("<"):
            line += f" = {value}"
    return f"{line}  # {shorten(' '.join(note.split()), 200)}" if note else line


def _field_notes(kind: type) -> dict[str, str]:
    notes: dict[str, str] = {}
    for cls in reversed(kind.__mro__):
        if source := vars(cls).get(CLASS_SOURCE):
            notes |= source.field_docstrings
    for name, field in (getattr(kind, "model_fields", None) or {}).items():
        default = [] if field.is_required() else ["optional"]
        limits = [
            repr(limit) for limit in field.metadata if type(limit).__module__ == "annotated_types"
        ]
        notes[name] = "; ".join(filter(None, [field.description, *limits, *default]))
    return notes


def _docstring(thing: Any) -> str:
    if is_a(thing, type):
        text = vars(thing).get("__doc__")
        is_made_up = isinstance(text, str) and text.startswith(f"{thing.__name__}(")  # by dataclass
        return inspect.cleandoc(text) if isinstance(text, str) and not is_made_up else ""
    return inspect.cleandoc(text) if isinstance(text := thing.__doc__, str) else ""


def _signature(function: Any, name: str | None = None) -> str:
    target = function.__func__ if is_a(function, (staticmethod, classmethod)) else function
    name = name or getattr(target, "__name__", type(target).__name__)
    try:
        signature = inspect.signature(target)
    except (ValueError, TypeError):
        return f"def {name}(...)"
    parts, starred = [], False
    for position, parameter in enumerate(signature.parameters.values()):
        if position == 0 and parameter.name in ("self", "cls"):
            continue
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")  # type: ignore[call-overload]
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            parts.append("*")
        starred |= bool(stars) or parameter.kind is parameter.KEYWORD_ONLY
        text = stars + parameter.name
        if parameter.annotation is not parameter.empty:
            text += f": {type_name(parameter.annotation)}"
        if parameter.default is not parameter.empty:
            text += f" = {named(parameter.name, parameter.default, 40)}"
        parts.append(text)
    returns = signature.return_annotation
    arrow = "" if returns is signature.empty else f" -> {type_name(returns)}"
    keyword = "async def" if inspect.iscoroutinefunction(target) else "def"
    return f"{keyword} {name}({join_within(parts, 400, len(parts))}){arrow}"
