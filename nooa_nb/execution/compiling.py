"""From the text of a step to code objects, with the guard's checks written in."""

import ast
import linecache
import re
from collections import deque
from collections.abc import Container
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import count
from types import CodeType
from typing import Any

from nooa_nb.core.user import ipython
from nooa_nb.execution.risky_calls import check_for
from nooa_nb.execution.step import FILE_PREFIX
from nooa_nb.prompts import prompt

USUAL_IMPORTS = {
    "pd": "import pandas as pd",
    "np": "import numpy as np",
    "pl": "import polars as pl",
    "plt": "import matplotlib.pyplot as plt",
    "sns": "import seaborn as sns",
    "stats": "from scipy import stats",
    "Counter": "from collections import Counter",
    **{
        name: f"import {name}" for name in ("asyncio", "typing", "math", "re", "json", "statistics")
    },
}
_HOOKS = "__import__('nooa_nb.execution.hooks', fromlist=['_'])"
_SHELL_ASSIGNMENT = re.compile(r"^(\s*\w+\s*=\s*)!(.+)$", re.MULTILINE)
_SOURCES_KEPT = 2_000

_numbers = count(1)
_filenames: deque[str] = deque()


@dataclass(frozen=True)
class Compiled:
    """`last` is the closing expression, whose value a cell would show."""

    body: CodeType
    last: CodeType | None
    imports: list[str]
    declared_global: list[str]


def parse(source: str, filename: str = "<unknown>") -> tuple[ast.Module, str]:
    """The tree of `source` and its Python text. Magics are understood where IPython runs."""
    try:
        return ast.parse(source, filename), source
    except SyntaxError:
        if (shell := ipython()) is None:
            raise
    # IPython 7 leaves `y = !cmd` as it is on recent Pythons.
    python = _SHELL_ASSIGNMENT.sub(
        lambda found: f"{found[1]}get_ipython().getoutput({found[2]!r})",
        shell.transform_cell(source),
    )
    return ast.parse(python, filename), python


def compile_step(source: str, known: Container[str], shadowed: Container[str]) -> Compiled:
    """`known` holds the names in scope; `shadowed`, the helpers whose names the user has taken."""
    filename = f"{FILE_PREFIX} {next(_numbers)}>"
    tree, python = parse(source, filename)
    _remember(filename, python)
    nodes = list(ast.walk(tree))
    _refuse_result_inside_expression(nodes)
    imports = missing_imports(nodes, known)
    shared = sorted({name for node in nodes if isinstance(node, ast.Global) for name in node.names})
    rewriter = _Rewriter(shadowed, shared)
    if any(map(rewriter.has_work_at, nodes)):  # few steps have, and a visit is slow
        tree = rewriter.visit(tree)
    last = None
    if (
        tree.body
        and isinstance(closing := tree.body[-1], ast.Expr)
        and not python.rstrip().endswith(";")
    ):
        tree.body.pop()
        last = _compile(ast.Expression(closing.value), filename, "eval")
    return Compiled(_compile(tree, filename, "exec"), last, imports, shared)


def missing_imports(nodes: list[ast.AST], known: Container[str]) -> list[str]:
    """Import lines for the usual names that the code uses and nothing defines."""
    names = [node for node in nodes if isinstance(node, ast.Name) and node.id in USUAL_IMPORTS]
    if all(name.id in known for name in names):
        return []
    bound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    lines = sorted({USUAL_IMPORTS[n.id] for n in names if n.id not in bound and n.id not in known})
    return [line for line in lines if find_spec(line.split()[1].partition(".")[0])]


def _refuse_result_inside_expression(nodes: list[ast.AST]) -> None:
    """`return_result(a == b).sum()` would return the wrong thing, with no error."""
    for node in nodes:
        if isinstance(node, (ast.Attribute, ast.Subscript, ast.BinOp, ast.Compare)):
            for part in ast.iter_child_nodes(node):
                if isinstance(part, ast.Call) and getattr(part.func, "id", "") == "return_result":
                    raise SyntaxError(prompt("result_inside_expression"))


def _compile(tree: Any, filename: str, mode: str) -> CodeType:
    code: CodeType = compile(
        tree, filename, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
    )
    return code


def _remember(filename: str, python: str) -> None:
    linecache.cache[filename] = (len(python), None, python.splitlines(keepends=True), filename)
    _filenames.append(filename)
    if len(_filenames) > _SOURCES_KEPT:
        linecache.cache.pop(_filenames.popleft(), None)


def _snippet(text: str, at: ast.AST) -> Any:
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement


def _called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, shadowed: Container[str], shared: list[str]) -> None:
        self._shadowed = shadowed
        self._shared = shared

    def has_work_at(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            return (name := _called_name(node)) in self._shadowed or bool(check_for(name))
        return isinstance(node, (ast.Try, ast.Global))

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        name = _called_name(node)
        if isinstance(node.func, ast.Name) and name in self._shadowed:
            node.func = _snippet(f"{_HOOKS}.helpers[{name!r}]", node).value
        elif check_for(name):
            outer: ast.Call = _snippet(f"{_HOOKS}.checked({name!r})()", node).value
            assert isinstance(outer.func, ast.Call)
            outer.func.args += [node.func, *node.args]
            outer.func.keywords = node.keywords
            return outer
        return node

    def visit_Try(self, node: ast.Try) -> ast.Try:
        self.generic_visit(node)
        if node.handlers:
            passing = _snippet(f"try: pass\nexcept {_HOOKS}.uncatchable(): raise", node)
            node.handlers.insert(0, passing.handlers[0])
        return node

    def _visit_binding(self, node: ast.stmt) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        if not self._shared:
            return node
        stored = {
            n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        }
        if not (names := [name for name in self._shared if name in stored]):
            return node
        return [node, _snippet(f"{_HOOKS}.publish(*{names!r})", node)]

    visit_Assign = visit_AugAssign = visit_AnnAssign = _visit_binding  # noqa: N815
