"""Annotations, written the way that code in a notebook writes them."""

import re
import types
import typing
from typing import Any

_MODULE_PREFIX = re.compile(r"\b(?:(?:\w+|<locals>)\.)+(?=[A-Za-z_])")


def type_name(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is None or annotation is type(None):
        return "None"
    if annotation is ...:
        return "..."
    if isinstance(annotation, str):
        return annotation
    if origin is typing.Annotated:
        return type_name(arguments[0])
    if origin is typing.Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(type_name, arguments))
    if origin is not None and arguments:
        return f"{type_name(origin)}[{', '.join(map(type_name, arguments))}]"
    if isinstance(annotation, type):
        return annotation.__name__
    return _MODULE_PREFIX.sub("", repr(annotation))
