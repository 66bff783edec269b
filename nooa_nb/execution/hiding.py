"""What the model is not shown. Hiding is not access control."""

import sys
import typing
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_MARK = "_nooa_hidden"
_HIDDEN_NAMES = "_nooa_hidden_names"
_SPECS = "_nooa_visibility"


class _Hidden:
    """Hides as `@hidden`, in `Annotated[T, hidden]`, or around module code as `with hidden:`."""

    def __init__(self) -> None:
        self._before: list[dict[str, Any]] = []

    def __repr__(self) -> str:
        return "hidden"

    def __call__(self, member: T) -> T:
        setattr(_function_of(member), _MARK, True)
        return member

    def __enter__(self) -> None:
        self._before.append(dict(sys._getframe(1).f_locals))

    def __exit__(self, *_: object) -> None:
        frame, before = sys._getframe(1), self._before.pop()
        names = frame.f_locals
        bound = {name for name, value in names.items() if before.get(name, before) is not value}
        names[_HIDDEN_NAMES] = {*names.get(_HIDDEN_NAMES, ()), *bound}


hidden = _Hidden()


def spec(owner: object, name: str, *, hidden: bool) -> None:
    """Hide or reveal one member of an object or class."""
    setattr(owner, _SPECS, {**vars(owner).get(_SPECS, {}), name: hidden})


def is_hidden_global(module: typing.Mapping[str, Any], name: str) -> bool:
    return (
        name in module.get(_HIDDEN_NAMES, ())
        or _is_marked(module.get(name))
        or _is_hidden_annotation(module.get("__annotations__", {}).get(name))
    )


def visible_members(owner: object, members: typing.Mapping[Any, Any]) -> dict[str, Any]:
    """Those of `members` that `owner` does not hide."""
    classes = (owner if issubclass(type(owner), type) else type(owner)).__mro__  # type: ignore[attr-defined]
    choices: dict[str, bool] = {}
    for holder in (*classes[-2::-1], owner):
        choices |= own_attributes(holder).get(_SPECS, {})

    def is_hidden(name: str, value: object) -> bool:
        return _is_marked(value) or any(
            name in vars(cls).get(_HIDDEN_NAMES, ())
            or _is_hidden_annotation(annotations_of(cls).get(name))
            for cls in classes[:-1]
        )

    return {
        name: value
        for name, value in members.items()
        if type(name) is str
        and not (choices[name] if name in choices else name[:1] == "_" or is_hidden(name, value))
    }


def own_attributes(value: object) -> typing.Mapping[str, Any]:
    """`vars(value)`, without running any `__getattr__` or `__getattribute__` of its own."""
    try:
        getter = type.__getattribute__ if issubclass(type(value), type) else object.__getattribute__
        attributes: typing.Mapping[str, Any] = getter(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return attributes


def annotations_of(cls: type) -> dict[str, Any]:
    found = vars(cls).get("__annotations__")
    if sys.version_info >= (3, 14):
        with suppress(AttributeError, NameError):
            found = cls.__annotations__
    return found if isinstance(found, dict) else {}


def _function_of(member: Any) -> Any:
    kind = type(member)
    if issubclass(kind, property):
        return member.fget
    return member.__func__ if issubclass(kind, staticmethod | classmethod) else member


def _is_marked(value: object) -> bool:
    return own_attributes(_function_of(value)).get(_MARK) is True


def _is_hidden_annotation(annotation: Any) -> bool:
    if isinstance(annotation, str):  # postponed annotations
        return (
            "Annotated[" in annotation
            and "hidden" in annotation.replace("]", " ").replace(",", " ").split()
        )
    return any(mark is hidden for mark in getattr(annotation, "__metadata__", ()))
