"""What one step of a turn did: the part of its code that ran, and how its result was converted."""

import ast
import re
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from nooa_nb.core.errors import NooaError, ValidationError
from nooa_nb.core.events import ToolResult
from nooa_nb.core.run import Run
from nooa_nb.execution.compiling import parse
from nooa_nb.execution.python_tool import PythonTool
from nooa_nb.execution.step import Outcome
from nooa_nb.execution.undo.reading import read_step
from nooa_nb.notebook.source_edits import (
    in_try,
    last_returns,
    returned_source,
    source_through,
    start_of,
)

AS_IT_IS, _BY_TYPE = "{}", "as_type({}, TYPE)"
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "{}.to_dict()": lambda value: value.to_dict(),
    "{}.tolist()": lambda value: value.tolist(),
}
_BUILT_IN = (int, float, bool, str, list, tuple, set)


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
        conversion = conversion_of(returned, run.value) if run.finished and worked else None
        return cls(code, tool.effects.outcome, worked, drew, tuple(tool.imports), conversion)


def conversion_of(returned: Any, value: Any) -> str:
    """The plainest code that turns what was returned into the checked result."""
    if returned is value or returned is None:
        return AS_IT_IS
    own = {f"{kind.__name__}({{}})": kind for kind in _BUILT_IN if type(value) is kind}
    for template, convert in ({AS_IT_IS: lambda same: same} | own | _CONVERSIONS).items():
        with suppress(Exception):
            made = convert(returned)
            if type(made) is type(value) and made == value and repr(made) == repr(value):
                return template
    return _BY_TYPE


def what_ran(step: RanStep) -> str:
    """The step's Python up to where it ended. A step that failed may have changed things first."""
    outcome = step.outcome
    if (outcome is None and not step.worked) or (outcome and outcome.left_at == (0, 0)):
        return ""
    tree, python = parse(step.code)
    if outcome is None or outcome.left_at is None:
        ran = python.strip("\n")
    else:
        started = [node for node in tree.body if start_of(node) <= outcome.left_at]
        ran = (
            source_through(python, started)
            if step.worked
            else _before_failure(python, started, outcome)
        )
    if outcome and outcome.was_refused and re.search(r"\b(?:except|suppress)\b", ran):
        # Its code caught the refusal, so in a plain cell the refused effect would take place.
        return "# Left out, as it tried something that was refused:\n" + textwrap.indent(ran, "# ")
    return ran


def _before_failure(python: str, started: list[ast.stmt], outcome: Outcome) -> str:
    *done, failed = started or [ast.Pass()]
    parts = [source_through(python, done)] if not all(map(_only_prints, done)) else []
    error = outcome.error or BaseException
    recurs = issubclass(error, Exception) and not issubclass(error, NooaError)
    if recurs and isinstance(failed, ast.For | ast.While | ast.If | ast.With | ast.Try):
        caught = next(kind for kind in error.__mro__ if kind.__module__ == "builtins").__name__
        source = ast.get_source_segment(python, failed) or ""
        parts.append(in_try(source, f"{caught}:\n    pass  # the agent's run got this far, too"))
    elif issubclass(error, ValidationError) and isinstance(failed, ast.Expr):
        # The result was turned down, but working it out may have changed something.
        arguments = [returned_source(call, python) for call in last_returns([failed])]
        parts += [text for text in arguments if read_step(text).changed]
    return "\n".join(parts)


def _only_prints(node: ast.stmt) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    return isinstance(call, ast.Call) and getattr(call.func, "id", "") == "print"
