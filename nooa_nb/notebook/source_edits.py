"""Cutting and changing Python as text, so that its comments and layout stay."""

import ast
import textwrap
from collections.abc import Iterable, Iterator


def start_of(node: ast.stmt) -> tuple[int, int]:
    decorators = getattr(node, "decorator_list", ())
    return (decorators[0].lineno, 0) if decorators else (node.lineno, node.col_offset)


def _offset(source: bytes, line: int | None, column: int | None) -> int:
    return sum(map(len, source.splitlines(keepends=True)[: (line or 1) - 1])) + (column or 0)


def source_through(python: str, statements: list[ast.stmt]) -> str:
    if not statements:
        return ""
    source, last = python.encode(), statements[-1]
    return source[: _offset(source, last.end_lineno, last.end_col_offset)].decode().strip("\n")


def replaced(python: str, edits: Iterable[tuple[ast.expr, str]]) -> str:
    source = python.encode()
    for node, text in sorted(edits, key=lambda edit: (-edit[0].lineno, -edit[0].col_offset)):
        start = _offset(source, node.lineno, node.col_offset)
        end = _offset(source, node.end_lineno, node.end_col_offset)
        source = source[:start] + text.encode() + source[end:]
    return source.decode()


def in_try(python: str, handler: str) -> str:
    has_long_text = any(
        isinstance(node, ast.Constant | ast.JoinedStr) and node.end_lineno != node.lineno
        for node in ast.walk(ast.parse(python))
    )
    # Indenting the lines of a string would change it.
    source = ast.unparse(ast.parse(python)) if has_long_text else python
    return f"try:\n{textwrap.indent(source, '    ')}\nexcept {handler}"


def _is_return(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "return_result"


def last_returns(statements: list[ast.stmt]) -> Iterator[ast.Call]:
    """The calls of `return_result` after which nothing else could run."""
    match statements[-1] if statements else None:
        case ast.Expr(ast.Call() as call) if _is_return(call):
            yield call
        case ast.If(body=body, orelse=orelse):
            yield from (*last_returns(body), *last_returns(orelse))
        case ast.With(body=body):
            yield from last_returns(body)
        case ast.Try(body=body, handlers=handlers, orelse=orelse):
            for block in (orelse or body, *(handler.body for handler in handlers)):
                yield from last_returns(block)


def returned_source(call: ast.Call, python: str) -> str:
    if not call.args and {keyword.arg for keyword in call.keywords} not in ({"value"}, {"result"}):
        return f"dict({', '.join(map(ast.unparse, call.keywords))})" if call.keywords else "None"
    node = call.args[0] if call.args else call.keywords[0].value
    text = ast.get_source_segment(python, node) or ""
    try:
        ast.parse(f"_ = {text}")
    except SyntaxError:  # it leaned on the call's brackets
        return f"({text})"
    return text
