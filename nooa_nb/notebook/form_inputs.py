"""One input for each parameter, chosen by its type."""

# ruff: noqa: E731

import datetime
import enum
import inspect
import json
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ipywidgets as widgets
import yaml

from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.media import Media
from nooa_nb.core.results import result_type
from nooa_nb.core.secrets import is_secret

_EMPTY = inspect.Parameter.empty


@dataclass(frozen=True)
class Input:
    """`read` gives what was entered, or None for nothing."""

    parameter: inspect.Parameter
    annotation: Any
    widget: Any
    read: Callable[[], Any]

    def value(self) -> Any:
        name, default = self.parameter.name, self.parameter.default
        try:
            entered = self.read()
        except (ValueError, yaml.YAMLError) as error:
            raise ValidationError(f"{name}: {error}") from None
        if entered is None and not _without_none(self.annotation)[1]:
            if default is _EMPTY:
                raise ValidationError(f"{name} is empty. Fill it in, then press Run.")
            return default
        if entered is default:
            return default
        try:
            return result_type(self.annotation).validate(entered)
        except ValidationError as error:
            problems = "\n".join(line for line in str(error).splitlines() if line.startswith("- "))
            wanted = result_type(self.annotation).name
            raise ValidationError(f"{name} must be {wanted}.\n{problems}".strip()) from None


def input_for(parameter: inspect.Parameter, annotation: Any) -> Input | None:
    """None for a parameter that has a default, and a type that nobody can enter."""
    default = None if parameter.default is _EMPTY else parameter.default
    if annotation in (Any, object):
        annotation = str if default is None else type(default)
    kind, optional = _without_none(annotation)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    item = _without_none(arguments[0])[0] if origin is list and arguments else None
    read: Callable[[], Any]

    if kind is bool and not optional:
        widget = widgets.Checkbox(value=bool(default), indent=False)
        read = lambda: widget.value
    elif choices := _choices(kind):
        options = [("", None)] * (optional or default is None) + choices
        widget = widgets.Dropdown(options=options, value=default)
        read = lambda: widget.value
    elif choices := _choices(item):
        widget = widgets.SelectMultiple(options=choices, value=tuple(default or ()))
        read = lambda: list(widget.value) or (None if optional and default is None else [])
    elif kind is datetime.date:
        widget = widgets.DatePicker(value=default)
        read = lambda: widget.value
    elif _is_media(kind) or _is_media(item):
        media: Any = item or kind
        accept = "application/pdf" if media.kind == "pdf" else f"{media.kind}/*"
        widget = widgets.FileUpload(accept=accept, multiple=item is not None)
        read = lambda: _uploads(widget, media, default)
    elif kind is str:
        is_key = is_secret(parameter.name, default or "")  # a widget's value can be saved
        widget = widgets.Password() if is_key else widgets.Textarea(default or "", rows=2)
        empty = default if is_key else None if optional or default is None else ""
        read = lambda: widget.value or empty
    elif (checked := result_type(annotation)).json_schema is not None:
        # A number box would turn nothing into 0 and round long integers, so numbers are text too.
        schema = result_type(kind).json_schema or {}
        is_nested = schema.get("type") in ("array", "object")
        is_key = schema.get("format") == "password"
        shown = "" if default is None or is_nested or is_key else str(default)
        hint = f"{checked.name}{', as JSON or YAML' if is_nested else ''}"
        box = widgets.Password if is_key else widgets.Textarea if is_nested else widgets.Text
        widget = box(shown, placeholder=hint)
        # Left alone, it is the default itself, which its text may not spell.
        read = lambda: default if widget.value == shown else _typed(widget.value.strip(), is_nested)
    elif parameter.default is not _EMPTY:
        return None
    else:
        raise ConfigError(
            f"A form has no input for {parameter.name}: {checked.name}. Give it first, as in "
            f"form(functools.partial(agent.method, {parameter.name}=...))."
        )
    return Input(parameter, annotation, widget, read)


def _typed(text: str, is_nested: bool) -> Any:
    if not (is_nested and text):
        return text or None
    try:
        return json.loads(text)
    except ValueError:  # every value stays text, and the type decides what `no` or `007` means
        return yaml.load(text, yaml.BaseLoader)


def _without_none(annotation: Any) -> tuple[Any, bool]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _without_none(arguments[0])
    if origin in (types.UnionType, typing.Union) and type(None) in arguments:
        others = [argument for argument in arguments if argument is not type(None)]
        return _without_none(others[0])[0] if len(others) == 1 else annotation, True
    return annotation, False


def _choices(kind: Any) -> list[tuple[str, Any]]:
    if isinstance(kind, enum.EnumType):
        return [(m.value if isinstance(m.value, str) else m.name, m) for m in kind]  # type: ignore[var-annotated]
    if kind is bool:
        return [("yes", True), ("no", False)]
    is_literal = typing.get_origin(kind) is typing.Literal
    return [(str(value), value) for value in typing.get_args(kind)] if is_literal else []


def _is_media(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Media) and kind is not Media


def _uploads(widget: Any, media: type[Media], default: Any) -> Any:
    files = widget.value
    if isinstance(files, dict):  # ipywidgets 7
        files = [{"name": name, **file} for name, file in files.items()]
    found = [media.from_bytes(file["content"], name=file["name"]) for file in files]
    return default if not found else found if widget.multiple else found[-1]
