"""Docstrings as templates: `{expression}` is filled in, and `{{` stands for a brace."""

import inspect
import re
from collections.abc import Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.secrets import learn_secrets

_BRACE = re.compile(r"\{\{|\}\}|\{")
_ESCAPE = "For a plain brace, write {{."


def fill(template: str, module: dict[str, Any], variables: Mapping[str, Any], where: str) -> str:
    """What is filled in is never read as a template itself."""
    parts = _parse(template, where)
    if len(parts) == 1:
        return str(parts[0])
    learn_secrets(variables)
    names = {**module, **variables}
    filled = []
    for part in parts:
        try:
            filled.append(part if isinstance(part, str) else eval(part, names))
        except Exception as error:
            raise ConfigError(
                f"Cannot fill {part.co_filename} in {where}: {type(error).__name__}: {error}. {_ESCAPE}"  # type: ignore[union-attr]
            ) from None
    return "".join(filled)


@lru_cache(maxsize=1024)
def names_filled_whole(template: str) -> frozenset[str]:
    """The names that stand alone in braces, so that their values are in the text."""
    return frozenset(re.findall(r"(?<!\{)\{(\w+)\}", template))


@lru_cache(maxsize=1024)
def _parse(template: str, where: str) -> tuple[str | CodeType, ...]:
    text, position = inspect.cleandoc(template), 0
    parts: list[Any] = [""]
    while brace := _BRACE.search(text, position):
        parts[-1] += text[position : brace.start()]
        if brace[0] == "{":
            code = _field(text, brace.start(), where)
            parts += [code, ""]
            position = brace.start() + len(code.co_filename)
        else:
            parts[-1] += brace[0][0]
            position = brace.end()
    parts[-1] += text[position:]
    return tuple(parts)


def _field(text: str, start: int, where: str) -> CodeType:
    """The shortest f-string field at `start`, compiled, with its own text as its file name."""
    for closing in re.finditer(r"\}", text[start:]):
        field = text[start : start + closing.end()]
        for quotes in ('"""', "'''"):
            try:
                return compile(f"f{quotes}{field}{quotes}", field, "eval")
            except SyntaxError:
                continue
    raise ConfigError(
        f"{text[start : start + 30]!r} in {where} is not an expression in braces. {_ESCAPE}"
    )
