"""Cases: arguments with the result that is expected. As a file, one JSON object a line."""

import enum
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic_core

from nooa_nb.agents.batches.results import own_fields
from nooa_nb.agents.batches.rows import or_none
from nooa_nb.agents.decisions.marks import EVIDENCE
from nooa_nb.core.errors import ConfigError
from nooa_nb.execution.tables import is_frame
from nooa_nb.execution.values import is_record

VERSION = 1
MAX_BYTES = 500_000_000
_FORM = '{"kwargs": {"text": "Hi"}, "expected": "greeting"}'


@dataclass(frozen=True)
class Case:
    kwargs: dict[str, Any]
    expected: Any = None
    has_expected: bool = True
    where: str = field(default="", compare=False)


def as_cases(given: Any, parameters: Iterable[str]) -> list[Case]:
    """From a file, a frame or dicts. A flat row has its arguments beside `expected`."""
    if isinstance(given, str | os.PathLike):
        rows = [(f"{given}, line {number}", row) for number, row in read_lines(Path(given))]
    else:
        given = _records(given) if is_frame(given) else given
        if isinstance(given, Mapping) or not isinstance(given, Iterable):
            raise ConfigError(f"Give cases as a JSONL file, a frame, or a list such as [{_FORM}].")
        rows = [(f"case {number}", row) for number, row in enumerate(given)]
    if not rows:
        raise ConfigError("There are no cases, so there is nothing to score.")
    return [_case(row, set(parameters), where) for where, row in rows]


def _records(frame: Any) -> Any:
    return frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_dict("records")


def _case(row: Any, parameters: set[str], where: str) -> Case:
    if not isinstance(row, Mapping) or not isinstance(row.get("kwargs", {}), Mapping):
        raise ConfigError(f"{where} is no case. Write one as {_FORM}.")
    if "kwargs" in row:
        kwargs = dict(row["kwargs"])
    else:
        kwargs = {name: or_none(row[name]) for name in row if name in parameters}
    return Case(kwargs, or_none(row.get("expected")), "expected" in row, where)


def read_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON value of the file, with the number of its line."""
    try:
        if path.expanduser().stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
        text = path.expanduser().read_text("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line, object_pairs_hook=_without_repeats, strict=False)
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", error)
            raise ConfigError(
                f"{path}, line {number}: {problem}. Write one JSON object a line, as {_FORM}."
            ) from None
        if isinstance(row, dict) and "kwargs" in row and row.get("version", VERSION) != VERSION:
            raise ConfigError(
                f"{path} has format version {row['version']}. Upgrade nooa_nb to read it."
            )
        yield number, row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return found


def as_data(value: Any) -> Any:
    """`value` as JSON data, so that an object and its saved form compare equal.

    Evidence stands for its value. An object that has no such form is left as it is.
    """
    if isinstance(value, (*EVIDENCE, enum.Enum)):
        return as_data(value.value)
    if isinstance(value, Mapping) or is_record(value):
        return {str(as_data(key)): as_data(item) for key, item in (own_fields(value) or {}).items()}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(as_data, value), key=repr)
    if is_frame(value):
        return as_data(_records(value))
    if (value := or_none(value)) is None or isinstance(value, Iterator):
        return value
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return as_data(getattr(value, method)())
    try:
        return pydantic_core.to_jsonable_python(value)
    except ValueError:
        return value
