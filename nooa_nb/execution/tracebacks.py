"""Short tracebacks for the model: its own lines, the error, and the name it may have meant."""

import linecache
import re
import traceback
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from nooa_nb.core.text import keep_ends
from nooa_nb.execution.step import FILE_PREFIX
from nooa_nb.execution.tables import column_labels, is_frame
from nooa_nb.execution.values import names_in
from nooa_nb.execution.variables import user_variables

_MOST_FRAMES = 3
_MESSAGE_LIMIT = 800


def short_traceback(error: BaseException, variables: Mapping[str, Any], cell: str = "") -> str:
    """`cell` is the code that failed, where that was the user's and no step."""
    if isinstance(error, RuntimeError) and isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # a step runs inside a coroutine, which wraps this one
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename.startswith(FILE_PREFIX)
    ]
    sources = [
        (line, linecache.getline(name, line).strip()) for name, line in dict.fromkeys(places)
    ]
    if isinstance(error, SyntaxError) and error.lineno and error.text:
        sources.append((error.lineno, error.text.strip()))
    lines = [f"line {line}: {keep_ends(source, 300)}" for line, source in sources[-_MOST_FRAMES:]]
    lines.append(keep_ends(_message(error), _MESSAGE_LIMIT))
    code = cell or " ".join(source for _, source in sources)
    if hint := _hint(error, user_variables(variables), code):
        lines.append(hint)
    return "\n".join(lines)


def _message(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_message, error.exceptions[:3]))
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    return f"{type(error).__name__}: {traceback.TracebackException(type(error), error, None, compact=True)}"


def _hint(error: BaseException, variables: dict[str, Any], source: str) -> str:
    if isinstance(error, NameError) and error.name:
        near = get_close_matches(error.name, list(variables), n=1)
        near = near or [name for name, value in variables.items() if is_frame(value)][-3:]
        return f"Did you mean {' or '.join(near)}?" if near else ""
    if isinstance(error, ModuleNotFoundError):
        return f"Do it without {error.name}."
    if (
        not (isinstance(error, KeyError) or type(error).__name__ == "ColumnNotFoundError")
        or not error.args
    ):
        return ""
    quoted = re.search(r"""(?:: |['"])([^'"]+)""", str(error.args[0]))
    missing = quoted[1] if quoted else str(error.args[0])
    for name in names_in(source):
        if is_frame(variables.get(name)):
            labels = {str(label).lower(): label for label in column_labels(variables[name])}
            near = [
                labels[label]
                for label in get_close_matches(missing.lower(), list(labels), n=2, cutoff=0.5)
            ]
            if near and missing not in near:
                return f"The nearest columns of {name}: {', '.join(map(repr, near))}"
    return ""
