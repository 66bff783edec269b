"""Telling a body that ends in `...` from plain Python, and running the statements before it."""

import ast
import dis
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from nooa_nb.core.stop import interruptible
from nooa_nb.execution.class_source import source_lines

_SETUP = ("RESUME", "NOP", "RETURN_GENERATOR", "COPY_FREE_VARS", "MAKE_CELL", "EXTENDED_ARG")
_RETURN_NONE = ("LOAD_CONST", "RETURN_VALUE", "RETURN_CONST")


@dataclass(frozen=True)
class Ending:
    """Where a function's closing `...` is, and whether statements come before it."""

    line: int
    has_prefill: bool


def closing_ellipsis(function: Any) -> Ending | None:
    """`...`, `pass` and `return` compile alike, so the source decides, or else the columns do."""
    code: CodeType = function.__code__
    definition = _definitions("".join(source_lines(code.co_filename, function.__globals__))).get(
        (code.co_name, code.co_firstlineno)
    )
    if definition is None:
        return _from_bytecode(code) or _from_promise(function)
    *before, last = definition.body
    match last:
        case ast.Expr(ast.Constant(value)) if value is ...:
            has_docstring = ast.get_docstring(definition) is not None
            return Ending(last.lineno, len(before) > has_docstring)
    return None


@lru_cache(maxsize=8)
def _definitions(source: str) -> dict[tuple[str, int], ast.FunctionDef | ast.AsyncFunctionDef]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return {}
    return {
        (node.name, min(part.lineno for part in (node, *node.decorator_list))): node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }


def _from_bytecode(code: CodeType) -> Ending | None:
    """A `...` leaves a return of None, three columns wide, with nothing else at or after it."""
    placed = [
        (place.lineno, place.col_offset, place.end_col_offset or 0, instruction)
        for instruction in dis.get_instructions(code)
        if (place := instruction.positions) and place.lineno and place.col_offset
    ]
    if not placed:
        return None
    line, column, end, _ = max(placed, key=lambda item: item[:2])
    there = [
        op for at, start, _, op in placed if (at, start) == (line, column) and op.opname != "NOP"
    ]
    earlier = [start for at, start, _, op in placed if code.co_firstlineno < at < line]
    returns_none = all(op.opname in _RETURN_NONE and op.argval is None for op in there)
    if (
        end - column != 3
        or not there
        or not returns_none
        or any(start < column for start in earlier)
    ):
        return None
    statements = [
        op
        for at, start, _, op in placed
        if (at, start) < (line, column) and op.opname not in _SETUP
    ]
    return Ending(line, bool(statements))


def _from_promise(function: Any) -> Ending | None:
    """On the line of its `def`, a `...` leaves no trace. So an empty body that promises a value counts."""
    code: CodeType = function.__code__
    places = (instruction.positions for instruction in dis.get_instructions(code))
    is_empty = not any(place and place.end_col_offset for place in places) and not code.co_names
    promises = function.__annotations__.get("return") not in (None, "None")
    is_bare = function.__doc__ is None and code.co_consts == (None,)
    return Ending(code.co_firstlineno, False) if is_empty and is_bare and promises else None


async def run_prefill(
    function: Callable[..., Any], ellipsis: Ending, arguments: inspect.BoundArguments
) -> tuple[dict[str, Any] | None, Any]:
    """The function's variables when it reached `...`; or None, and what it returned before that."""
    if inspect.iscoroutinefunction(function):
        coroutine: Any = function(*arguments.args, **arguments.kwargs)
        frame = coroutine.cr_frame
        returned = await coroutine
    else:
        with interruptible():
            frame, returned = _call_keeping_frame(function, arguments)
    reached = returned is None and frame.f_lineno == ellipsis.line
    return (dict(frame.f_locals) if reached else None), returned


def _call_keeping_frame(function: Any, arguments: inspect.BoundArguments) -> tuple[FrameType, Any]:
    frames: list[FrameType] = []
    args, kwargs, tracer = arguments.args, arguments.kwargs, sys.gettrace()

    def note_frame(frame: FrameType, event: Any, argument: Any) -> Any:
        if frame.f_code is not function.__code__:
            return None
        frames.append(frame)
        sys.settrace(tracer)
        return tracer and tracer(frame, event, argument)

    sys.settrace(note_frame)
    try:
        returned = function(*args, **kwargs)
    finally:
        if not frames:
            sys.settrace(tracer)
    return frames[0], returned
