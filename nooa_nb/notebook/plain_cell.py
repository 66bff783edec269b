"""A turn as one plain cell: the statements that ran, and the result bound to its variable."""

import ast
import re
import types
import typing
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nooa_nb.execution.compiling import USUAL_IMPORTS, parse
from nooa_nb.execution.values import is_a
from nooa_nb.notebook.ran_steps import AS_IT_IS, RanStep, conversion_of, what_ran
from nooa_nb.notebook.source_edits import in_try, last_returns, replaced, returned_source

_EARLY_RETURN = '''class _Result(BaseException):
    """Carries the result out of the code below."""


def return_result(value=None, /, **fields):
    raise _Result(fields.get("value", fields.get("result", fields)) if fields else value)
'''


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
        elif (conversion := conversion_of(stored, value)) != AS_IT_IS:
            self.ending = self._result(str(self.variable), conversion)

    def as_cell(self, namespace: dict[str, Any]) -> str:
        """Empty if the turn did nothing that code could repeat."""
        parts = [(step, part) for step in self.steps if (part := what_ran(step))]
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
        python = replaced(python, self._renames(ast.parse(python)))
        if not returns_early:
            calls = last_returns(ast.parse(python).body)
            edits = [
                (call, self._result(returned_source(call, python), step.conversion))
                for call in calls
            ]
            return replaced(python, edits)
        if step.conversion is None:
            return python
        return in_try(
            python, f"_Result as _done:\n    {self._result('_done.args[0]', step.conversion)}"
        )

    def _result(self, expression: str, conversion: str | None) -> str:
        if not self.variable:
            return expression
        template = (conversion or AS_IT_IS).replace("TYPE", self.type_text or "object")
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


def _returns_only_last(python: str, step: RanStep) -> bool:
    tree = ast.parse(python)
    uses = sum(isinstance(node, ast.Name) and node.id == "return_result" for node in ast.walk(tree))
    return uses == (len(list(last_returns(tree.body))) if step.conversion else 0)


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
