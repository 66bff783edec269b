"""One value in words, within a budget. Nothing is changed, consumed or computed."""

import inspect
import types
from itertools import islice
from typing import Any

from nooa_nb.core.secrets import learn_secrets
from nooa_nb.core.text import count, shorten
from nooa_nb.execution.api_docs import class_summary, function_summary, is_function, members
from nooa_nb.execution.attributes import own_attributes
from nooa_nb.execution.tables import describe_array, describe_table, is_array, table_kind
from nooa_nb.execution.values import (
    base_container,
    brief,
    is_a,
    is_record,
    is_scalar,
    join_within,
    named,
    visible_fields,
)


def describe(value: Any, limit: int = 1500, samples: bool = True, task: str = "") -> str:
    """Type and shape and, with `samples`, some values."""
    try:
        return shorten(_describe(value, limit, samples, task), limit + 100)
    except Exception:  # a broken or half-built object must not end the run
        return type(value).__name__


def _describe(value: Any, limit: int, samples: bool, task: str) -> str:
    kind = type(value).__name__
    if table_kind(value):
        return describe_table(value, limit, samples, task)
    if is_array(value):
        return describe_array(value, limit, samples)
    if is_a(value, (str, bytes)):
        size = f" of {count(len(value), 'character' if is_a(value, str) else 'byte')}"
        if not samples:
            return kind
        return f"{kind}{size if len(value) > limit - 40 else ''} = {brief(value, limit - 40)}"
    if is_scalar(value):
        return f"{kind} = {brief(value, limit)}" if samples else kind
    if base := base_container(value):
        return _container(value, base, limit, samples)
    if is_a(value, types.ModuleType):
        return f"module {own_attributes(value).get('__name__')}"
    if is_a(value, type):
        return class_summary(value, limit)
    if is_function(value):
        return function_summary(value)
    if inspect.getattr_static(type(value), "__next__", None):
        return f"{kind} (an iterator: reading it uses it up)"
    return _instance(value, limit, samples)


def _container(value: Any, base: Any, limit: int, samples: bool) -> str:
    items = list(islice(dict.values(value) if base is dict else base.__iter__(value), 20))
    kinds = " | ".join(islice(dict.fromkeys(type(item).__name__ for item in items), 4))
    text = f"{type(value).__name__} of {count(base.__len__(value), 'item')}{f' ({kinds})' if kinds else ''}"
    if not samples or not items:
        return text
    text += f" = {brief(value, limit // 2)}"
    return f"{text}\n  first: {describe(items[0], limit // 2)}" if table_kind(items[0]) else text


def _instance(value: Any, limit: int, samples: bool) -> str:
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    text = kind.__name__ if library in ("__main__", "builtins") else f"{library} {kind.__name__}"
    if not samples:
        return text
    fields = visible_fields(value)
    learn_secrets(fields)
    if fields:
        parts = (f"{name}={named(name, item, 120)}" for name, item in fields.items())
        text += f"({join_within(parts, limit // 2, len(fields))})"
    methods = (
        []
        if is_record(value)
        else [n for n, member in members(value).items() if is_function(member)]
    )
    if methods:
        text += f" with methods {join_within(methods, min(limit // 3, 300), len(methods))}"
    return text
