"""What the model is not shown. Hiding is not access control."""

import dis
import re
import sys
import typing
from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

from nooa_nb.execution.attributes import annotations_of, own_attributes

T = TypeVar("T")

_MARK = "_nooa_hidden"
_HIDDEN_NAMES = "_nooa_hidden_names"
_SPECS = "_nooa_visibility"
_HIDDEN_IN_TEXT = re.compile(r"Annotated\[.*,\s*(?:\w+\.)*hidden\s*[,\]]", re.DOTALL)


class _Hidden:
    """Hides as `@hidden`, in `Annotated[T, hidden]`, or around module code as `with hidden:`."""

    def __init__(self) -> None:
        self._entered: list[tuple[int, dict[str, Any]]] = []

    def __repr__(self) -> str:
        return "hidden"

    def __call__(self, member: T) -> T:
        setattr(_function_of(member), _MARK, True)
        return member

    def __enter__(self) -> None:
        frame = sys._getframe(1)
        self._entered.append((frame.f_lasti, dict(frame.f_locals)))

    def __exit__(self, failure: object, *_: object) -> None:
        frame, (start, before) = sys._getframe(1), self._entered.pop()
        names = frame.f_locals
        bound = {name for name, value in names.items() if before.get(name, before) is not value}
        if failure is None:  # a cell that is run again may give a name the object it already had
            bound |= {
                each.argval
                for each in dis.get_instructions(frame.f_code)
                if start < each.offset < frame.f_lasti
                and each.opname in ("STORE_NAME", "STORE_GLOBAL")
            }
        names[_HIDDEN_NAMES] = {*names.get(_HIDDEN_NAMES, ()), *bound}


hidden = _Hidden()


def spec(owner: object, name: str, *, hidden: bool) -> None:
    """Hide or reveal one member of an object or class."""
    setattr(owner, _SPECS, {**vars(owner).get(_SPECS, {}), name: hidden})


def is_hidden_global(module: Mapping[str, Any], name: str) -> bool:
    declared = module.get("__annotations__", {})
    return (
        name in module.get(_HIDDEN_NAMES, ())
        or _is_marked(module.get(name))
        or (name in declared and _is_hidden_annotation(declared[name]))
    )


def visible_members(owner: object, members: Mapping[Any, Any]) -> dict[str, Any]:
    """Those of `members` that `owner` does not hide."""
    classes = (owner if issubclass(type(owner), type) else type(owner)).__mro__  # type: ignore[attr-defined]
    choices: dict[str, bool] = {}
    hidden_names: set[str] = set()
    declared = []
    for holder in (*classes[-2::-1], owner):
        stored = own_attributes(holder)
        choices |= stored.get(_SPECS, {})
        hidden_names.update(stored.get(_HIDDEN_NAMES, ()))
        declared.append(annotations_of(holder))

    def is_hidden(name: str, value: object) -> bool:
        return (
            name in hidden_names
            or _is_marked(value)
            or any(_is_hidden_annotation(each[name]) for each in declared if name in each)
        )

    return {
        name: value
        for name, value in members.items()
        if type(name) is str
        and not (choices[name] if name in choices else name[:1] == "_" or is_hidden(name, value))
    }


def _function_of(member: Any) -> Any:
    kind = type(member)
    if issubclass(kind, property):
        return member.fget
    if issubclass(kind, cached_property):
        return member.func
    return member.__func__ if issubclass(kind, staticmethod | classmethod) else member


def _is_marked(value: object) -> bool:
    return own_attributes(_function_of(value)).get(_MARK) is True


def _is_hidden_annotation(annotation: Any) -> bool:
    """At any depth, as in `Annotated[str, hidden] | None`."""
    if isinstance(annotation, str):  # postponed annotations
        return _HIDDEN_IN_TEXT.search(annotation) is not None
    return annotation is hidden or any(map(_is_hidden_annotation, typing.get_args(annotation)))
