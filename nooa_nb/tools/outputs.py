"""From what a binding returns to the text that a model reads."""

import json
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import pydantic_core

from nooa_nb.core.events import Json, ToolResult
from nooa_nb.core.media import as_media
from nooa_nb.core.plain import converted
from nooa_nb.core.text import keep_ends
from nooa_nb.execution.values import as_output
from nooa_nb.prompts import prompt
from nooa_nb.tools.sandbox import ToolError

MAX_OUTPUT = 50_000
FOR_USER = "returnDisplay"
MEDIA = "returnMedia"
_OUR_FOLDER = str(Path(__file__).parent)


@dataclass(frozen=True)
class FormatterInput:
    """What a `formatter` function is given. It returns the text for the model."""

    tool_name: str
    tool_input: Json
    tool_output: Json
    tool_call_id: str
    is_error: bool


@dataclass(frozen=True, slots=True)
class Outcome(ToolResult):
    """A result on its way out through the hooks, with all that the tool returned."""

    output: Json = field(default_factory=dict)
    whole_text: str = ""

    def plain(self) -> ToolResult:
        return ToolResult(*(getattr(self, name) for name in ToolResult.__match_args__))


def outcome(call_id: str, name: str, output: Json, text: str) -> Outcome:
    shown = output.get(FOR_USER)
    return Outcome(
        call_id,
        name,
        keep_ends(text, MAX_OUTPUT) if text else prompt("tool_gave_nothing"),
        failed=is_failure(output),
        displays=tuple(item._repr_mimebundle_() for item in output.get(MEDIA, ())),
        media=tuple(output.get(MEDIA, ())),
        shown=None if shown is None else keep_ends(as_text(shown), MAX_OUTPUT),
        output=output,
        whole_text=text,
    )


def is_failure(output: Json) -> bool:
    """An `error` of numbers is a measurement, such as that of a fit."""
    error = output.get("error")
    parts = error.values() if isinstance(error, dict) else error if type(error) is list else [error]
    return any(p is True or (isinstance(p, str | dict | BaseException) and p) for p in parts)


def as_output_dict(value: Any) -> Json:
    if not isinstance(value, str | dict) and (media := as_media(value)):
        return {"result": repr(media), MEDIA: [media]}
    return value if isinstance(value, dict) else {"result": value}


def failure(name: str, error: BaseException) -> Json:
    output = {"error": str(error) or type(error).__name__, "error_type": type(error).__name__}
    if not isinstance(error, ToolError):
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_OUR_FOLDER)]
        output["traceback"] = "".join(traceback.format_list(theirs[-8:]))
    return {**output, "tool_name": name}


def for_model(output: Json) -> Any:
    """Without the user's parts, and a lone `result` or `content` bare."""
    kept = {key: value for key, value in output.items() if key not in (FOR_USER, MEDIA)}
    return next(iter(kept.values())) if kept.keys() in ({"result"}, {"content"}) else kept


def as_json(value: Any) -> str:
    try:
        return json.dumps(ordinary(value), ensure_ascii=False, default=_jsonable)
    except (TypeError, ValueError, RecursionError):  # such as a cycle
        return json.dumps(as_output(value), ensure_ascii=False)


def as_text(value: Any) -> str:
    if not isinstance(value, str | dict | list | tuple | int | float | None):
        value = _jsonable(value)
    return value if isinstance(value, str) else as_json(value)


def ordinary(value: Any) -> Any:
    """With keys that JSON has, and with NumPy's and pandas' values as Python's own. Tables stay."""
    if isinstance(value, dict):
        return {_key(key): ordinary(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(ordinary, value))
    if not type(value).__module__.startswith(("numpy", "pandas")) or hasattr(value, "to_csv"):
        return value
    if type(value).__name__ in ("Period", "Interval"):
        return str(value)
    return value if (own := converted(value, [])) is value else ordinary(own)


def _key(key: Any) -> Any:
    own = key.value if isinstance(key, Enum) else ordinary(key)
    return own if isinstance(own, str | int | float | None) else str(key)


def _jsonable(value: Any) -> Any:
    if isinstance(value, Iterator | bytes):  # an iterator may never end
        return as_output(value)
    if hasattr(value, "to_csv") or hasattr(value, "write_csv"):  # a repr leaves out rows
        first = value.head(10_000)
        text = first.to_csv() if hasattr(value, "to_csv") else first.write_csv()
        return text if len(first) == len(value) else f"{len(value):,} rows, starting:\n{text}"
    try:
        return pydantic_core.to_jsonable_python(ordinary(value), fallback=_described)
    except (TypeError, ValueError):
        return as_output(value)


def _described(value: Any) -> Any:
    return as_output(value) if (own := ordinary(value)) is value else own


def _plain(given: FormatterInput) -> str:
    return as_text(for_model(given.tool_output))


def _by_key(template: str) -> Callable[[FormatterInput], str]:
    def formatter(given: FormatterInput) -> str:
        if not isinstance(shown := for_model(given.tool_output), dict):
            return as_text(shown)
        return "\n".join(template.format(key, as_text(value)) for key, value in shown.items())

    return formatter


def format_run_shell_command_output(given: FormatterInput) -> str:
    """What a command printed, and its exit code if it failed."""
    output = given.tool_output
    if not output.keys() & {"stdout", "stderr"}:
        return _plain(given)
    parts = [str(output[key]).rstrip() for key in ("stdout", "stderr", "error") if output.get(key)]
    code = output.get("exit_code")
    return "\n".join([*parts, *([f"Exit code: {code}"] if code else [])])


FORMATTERS = {
    None: _plain,
    "markdown": _by_key("## {0}\n{1}"),
    "xml": _by_key("<{0}>{1}</{0}>"),
}
