"""A turn as one plain cell: the statements that ran, and the result bound to its variable."""

import ast
import re
import textwrap
import types
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from nooa_nb.core.errors import NooaError, ValidationError
from nooa_nb.core.events import ToolResult
from nooa_nb.core.run import Run
from nooa_nb.execution.compiling import USUAL_IMPORTS, parse
from nooa_nb.execution.python_tool import PythonTool
from nooa_nb.execution.step import Outcome
from nooa_nb.execution.undo.reading import read_step
from nooa_nb.execution.values import is_a

_AS_IT_IS, _BY_TYPE = "{}", "as_type({}, TYPE)"
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "{}.to_dict()": lambda value: value.to_dict(),
    "{}.tolist()": lambda value: value.tolist(),
}
_BUILT_IN = (int, float, bool, str, list, tuple, set)
_EARLY_RETURN = '''class _Result(BaseException):
    """Carries the result out of the code below."""


def return_result(value=None, /, **fields):
    raise _Result(fields.get("value", fields.get("result", fields)) if fields else value)
'''


@dataclass(frozen=True)
class RanStep:
    """With no `outcome` it ran elsewhere, or not at all. `conversion` is set on the returning step."""

    code: str
    outcome: Outcome | None
    worked: bool
    drew: bool
    imports: tuple[str, ...]
    conversion: str | None

    @classmethod
    def of(cls, code: str, tool: PythonTool, result: ToolResult | None, run: Run) -> Self:
        returned, tool.effects.returned = tool.effects.returned, None
        worked = result is not None and not result.failed
        drew = result is not None and any("image/png" in bundle for bundle in result.displays)
        conversion = _conversion(returned, run.value) if run.finished and worked else None
        return cls(code, tool.effects.outcome, worked, drew, tuple(tool.imports), conversion)


def _conversion(returned: Any, value: Any) -> str:
    """The plainest code that turns what was returned into the checked result."""
    if returned is value or returned is None:
        return _AS_IT_IS
    own = {f"{kind.__name__}({{}})": kind for kind in _BUILT_IN if type(value) is kind}
    for template, convert in ({_AS_IT_IS: lambda same: same} | own | _CONVERSIONS).items():
        with suppress(Exception):
            made = convert(returned)
            if type(made) is type(value) and made == value and repr(made) == repr(value):
                return template
    return _BY_TYPE


@dataclass
class Script:
    """`ending` assigns the result of a turn that ended in words."""

    task: str
    agent_name: str | None
    variable: str | None
    type_text: str | None
    steps: list[RanStep] = field(default_factory=list)
    other_tools: list[str] = field(default_factory=list)
    ending: str = ""

    def end_with(self, value: Any, stored: Any) -> None:
        """`stored` is what the code itself put in the variable, which then is the result."""
        if any(step.conversion for step in self.steps):
            return
        if stored is None:
            self.ending = f"{self.variable} = {value!r}" if isinstance(value, str) else ""
        elif (conversion := _conversion(stored, value)) != _AS_IT_IS:
            self.ending = self._result(str(self.variable), conversion)

    def as_cell(self, namespace: dict[str, Any]) -> str:
        """Empty if the turn did nothing that code could repeat."""
        parts = [(step, part) for step in self.steps if (part := _what_ran(step))]
        returns_early = any(not _returns_only_last(part, step) for step, part in parts)
        blocks = [_EARLY_RETURN] if returns_early else []
        for step, part in parts:
            block = self._plain(part, step, returns_early)
            is_last = step is parts[-1][0]
            blocks.append(block + "\nplt.show()" if step.drew and not is_last else block)
        if returns_early:
            blocks.append("del _Result, return_result")
        blocks.append(self.ending)
        if not (body := "\n\n".join(filter(str.strip, blocks))):
            return ""
        notes = self.task.splitlines()
        if self.other_tools:
            notes.append(f"Left out: calls to {', '.join(dict.fromkeys(self.other_tools))}")
        heading = "\n".join(f"# {line}".rstrip() for line in notes)
        imports = "\n".join(self._imports(body, namespace))
        typed = {python: line for step in self.steps for python, line in _magic_lines(step.code)}
        body = "\n".join(_as_typed(line, typed) for line in body.split("\n"))
        return f"{heading}\n{imports}\n\n{body}" if imports else f"{heading}\n{body}"

    def _plain(self, python: str, step: RanStep, returns_early: bool) -> str:
        python = _replaced(python, self._renames(ast.parse(python)))
        if not returns_early:
            calls = _last_returns(ast.parse(python).body)
            edits = [
                (call, self._result(_argument(call, python), step.conversion)) for call in calls
            ]
            return _replaced(python, edits)
        if step.conversion is None:
            return python
        return _in_try(
            python, f"_Result as _done:\n    {self._result('_done.args[0]', step.conversion)}"
        )

    def _result(self, expression: str, conversion: str | None) -> str:
        if not self.variable:
            return expression
        template = (conversion or _AS_IT_IS).replace("TYPE", self.type_text or "object")
        node = ast.parse(f"({expression})", mode="eval").body
        if template.startswith("{}.") and not isinstance(
            node, ast.Name | ast.Attribute | ast.Call | ast.Subscript
        ):
            expression = f"({expression})"
        return f"{self.variable} = {template.replace('{}', expression, 1)}"

    def _renames(self, node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
        if isinstance(node, ast.Name) and node.id == "self" and self.agent_name:
            yield node, self.agent_name
        elif not isinstance(node, ast.ClassDef):
            for child in ast.iter_child_nodes(node):
                yield from self._renames(child)

    def _imports(self, body: str, namespace: dict[str, Any]) -> list[str]:
        """Also of modules that an earlier turn imported, as the cell may outlive that turn."""
        nodes = list(ast.walk(ast.parse(body)))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        bound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        bound |= {(n.asname or n.name).partition(".")[0] for n in nodes if isinstance(n, ast.alias)}
        bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
        lines = {line for step in self.steps for line in step.imports}
        for name in {name.id for name in names} - bound:
            if is_a(value := namespace.get(name), types.ModuleType):
                if not any(line.endswith(f" {name}") for line in lines):
                    real = value.__name__  # type: ignore[union-attr]
                    lines.add(f"import {name}" if real == name else f"import {real} as {name}")
            elif name in namespace:
                continue
            elif name == "show":
                lines.add("from IPython.display import display as show")
            elif name in ("as_type", "doc", "pprint"):
                lines.add(f"from nooa_nb import {name}")
            elif name in typing.__all__:
                lines.add(f"from typing import {name}")
            elif name in USUAL_IMPORTS:
                lines.add(USUAL_IMPORTS[name])
        return sorted(lines, key=lambda line: (line.startswith("from"), line))


def _what_ran(step: RanStep) -> str:
    """The step's Python up to where it ended. A step that failed may have changed things first."""
    outcome = step.outcome
    if (outcome is None and not step.worked) or (outcome and outcome.left_at == (0, 0)):
        return ""
    tree, python = parse(step.code)
    if outcome is None or outcome.left_at is None:
        ran = python.strip("\n")
    else:
        started = [node for node in tree.body if _start(node) <= outcome.left_at]
        ran = _until(python, started) if step.worked else _before_failure(python, started, outcome)
    if outcome and outcome.was_refused and re.search(r"\b(?:except|suppress)\b", ran):
        # Its code caught the refusal, so in a plain cell the refused effect would take place.
        return "# Left out, as it tried something that was refused:\n" + textwrap.indent(ran, "# ")
    return ran


def _before_failure(python: str, started: list[ast.stmt], outcome: Outcome) -> str:
    *done, failed = started or [ast.Pass()]
    parts = [_until(python, done)] if not all(map(_only_prints, done)) else []
    error = outcome.error or BaseException
    recurs = issubclass(error, Exception) and not issubclass(error, NooaError)
    if recurs and isinstance(failed, ast.For | ast.While | ast.If | ast.With | ast.Try):
        caught = next(kind for kind in error.__mro__ if kind.__module__ == "builtins").__name__
        source = ast.get_source_segment(python, failed) or ""
        parts.append(_in_try(source, f"{caught}:\n    pass  # the agent's run got this far, too"))
    elif issubclass(error, ValidationError) and isinstance(failed, ast.Expr):
        # The result was turned down, but working it out may have changed something.
        arguments = [_argument(call, python) for call in _last_returns([failed])]
        parts += [text for text in arguments if read_step(text).changed]
    return "\n".join(parts)


def _only_prints(node: ast.stmt) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    return isinstance(call, ast.Call) and getattr(call.func, "id", "") == "print"


def _start(node: ast.stmt) -> tuple[int, int]:
    decorators = getattr(node, "decorator_list", ())
    return (decorators[0].lineno, 0) if decorators else (node.lineno, node.col_offset)


def _offset(source: bytes, line: int | None, column: int | None) -> int:
    return sum(map(len, source.splitlines(keepends=True)[: (line or 1) - 1])) + (column or 0)


def _until(python: str, statements: list[ast.stmt]) -> str:
    if not statements:
        return ""
    source, last = python.encode(), statements[-1]
    return source[: _offset(source, last.end_lineno, last.end_col_offset)].decode().strip("\n")


def _replaced(python: str, edits: typing.Iterable[tuple[ast.expr, str]]) -> str:
    source = python.encode()
    for node, text in sorted(edits, key=lambda edit: (-edit[0].lineno, -edit[0].col_offset)):
        start = _offset(source, node.lineno, node.col_offset)
        end = _offset(source, node.end_lineno, node.end_col_offset)
        source = source[:start] + text.encode() + source[end:]
    return source.decode()


def _in_try(python: str, handler: str) -> str:
    has_long_text = any(
        isinstance(node, ast.Constant | ast.JoinedStr) and node.end_lineno != node.lineno
        for node in ast.walk(ast.parse(python))
    )
    # Indenting the lines of a string would change it.
    source = ast.unparse(ast.parse(python)) if has_long_text else python
    return f"try:\n{textwrap.indent(source, '    ')}\nexcept {handler}"


def _is_return(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "return_result"


def _last_returns(statements: list[ast.stmt]) -> Iterator[ast.Call]:
    """The calls of `return_result` after which nothing else could run."""
    match statements[-1] if statements else None:
        case ast.Expr(ast.Call() as call) if _is_return(call):
            yield call
        case ast.If(body=body, orelse=orelse):
            yield from (*_last_returns(body), *_last_returns(orelse))
        case ast.With(body=body):
            yield from _last_returns(body)
        case ast.Try(body=body, handlers=handlers, orelse=orelse):
            for block in (orelse or body, *(handler.body for handler in handlers)):
                yield from _last_returns(block)


def _returns_only_last(python: str, step: RanStep) -> bool:
    tree = ast.parse(python)
    uses = sum(isinstance(node, ast.Name) and node.id == "return_result" for node in ast.walk(tree))
    return uses == (len(list(_last_returns(tree.body))) if step.conversion else 0)


def _argument(call: ast.Call, python: str) -> str:
    if not call.args and {keyword.arg for keyword in call.keywords} not in ({"value"}, {"result"}):
        return f"dict({', '.join(map(ast.unparse, call.keywords))})" if call.keywords else "None"
    node = call.args[0] if call.args else call.keywords[0].value
    text = ast.get_source_segment(python, node) or ""
    try:
        ast.parse(f"_ = {text}")
    except SyntaxError:  # it leaned on the call's brackets
        return f"({text})"
    return text


def _magic_lines(code: str) -> Iterator[tuple[str, str]]:
    """Each line magic as Python, with what was typed."""
    for line in map(str.strip, code.splitlines()):
        if re.match(r"(?:\w+\s*=\s*)?[%!]\w", line):
            with suppress(SyntaxError):
                yield parse(line)[1].strip(), line


def _as_typed(line: str, typed: dict[str, str]) -> str:
    # IPython 7 cannot run `x = !cmd` on recent Pythons.
    is_magic = line.strip() in typed and "getoutput" not in line
    return line.replace(line.strip(), typed[line.strip()]) if is_magic else line
