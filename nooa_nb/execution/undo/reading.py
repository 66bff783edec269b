"""What a step's code can reach and what it plainly changes, read from its text."""

import ast
import dis
import re
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from nooa_nb.execution.attributes import own_attributes
from nooa_nb.execution.compiling import parse
from nooa_nb.execution.values import is_a

_ANY_NAME = frozenset(("globals", "locals", "eval", "exec"))
_PAST_COPY_ON_WRITE = frozenset(("array", "_values", "setflags", "writeable"))
_CHANGES_ITS_OBJECT = frozenset(
    """append extend insert remove pop popitem clear update add discard sort reverse setdefault
    fill put resize partition isetitem difference_update intersection_update""".split()
)
_CHANGES_ITS_ARGUMENT = frozenset(("shuffle", "copyto", "put", "putmask", "place", "fill_diagonal"))
# On a frame these compute a new one.
_HARMLESS_ON_TABLES = frozenset(("add", "sort", "append"))


@dataclass(frozen=True)
class Reading:
    names: list[str]
    reaches_any_name: bool = False
    changed: frozenset[str] = frozenset()
    changed_unless_table: frozenset[str] = frozenset()
    bypasses_copy_on_write: bool = False


def read_step(source: str) -> Reading:
    try:
        nodes = list(ast.walk(parse(source)[0]))
    except (SyntaxError, ValueError, RecursionError):
        return Reading([])
    names = [node.id for node in nodes if isinstance(node, ast.Name) and not _is_only_bound(node)]
    names += [
        n.target.id
        for n in nodes
        if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name)
    ]
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    if "get_ipython" in names:  # a magic's code is a string
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
        names += re.findall(r"\w+", " ".join(texts))
    bare_vars = any(
        isinstance(node, ast.Call) and getattr(node.func, "id", "") == "vars" and not node.args
        for node in nodes
    )
    imports_main = any(isinstance(node, ast.alias) and node.name == "__main__" for node in nodes)
    changes = list(_changes(nodes))
    return Reading(
        list(dict.fromkeys(names)),
        bare_vars or imports_main or "user_ns" in attributes or not _ANY_NAME.isdisjoint(names),
        _with_sources((name for name, sure in changes if sure), nodes),
        _with_sources((name for name, sure in changes if not sure), nodes),
        not _PAST_COPY_ON_WRITE.isdisjoint(attributes),
    )


def _is_only_bound(name: ast.Name) -> bool:
    return not isinstance(name.ctx, ast.Load)


def _changes(nodes: list[ast.AST]) -> Iterator[tuple[str, bool]]:
    """Each name whose object the code changes, and whether that holds for a table too."""
    for node in nodes:
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            yield _root(node), True
        elif isinstance(node, ast.AugAssign):
            yield _root(node.target), True
        elif isinstance(node, ast.Call):
            method = getattr(node.func, "attr", "")
            keywords = {keyword.arg: keyword.value for keyword in node.keywords}
            if getattr(keywords.get("inplace"), "value", False) or method in _CHANGES_ITS_OBJECT:
                yield _root(node.func), method not in _HARMLESS_ON_TABLES
            if method in _CHANGES_ITS_ARGUMENT and node.args:
                yield _root(node.args[0]), True
            if "out" in keywords:
                yield _root(keywords["out"]), True


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return getattr(node, "id", "")


def _with_sources(changed: Iterable[str], nodes: list[ast.AST]) -> frozenset[str]:
    """After `a = b` or `for a in b`, changing `a` changes `b`."""
    names = set(changed)
    for node in reversed(nodes):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name):
            if any(getattr(target, "id", None) in names for target in node.targets):
                names.add(node.value.id)
        elif isinstance(node, ast.For) and names & _names_in(node.target):
            names |= _names_in(node.iter)
    return frozenset(names)


def _names_in(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def reach_of_function(function: Any, namespace: dict[str, Any]) -> tuple[list[str], list[Any]]:
    """The names in `namespace` that calling it can read, and the objects that it carries."""
    if is_a(function, partial):
        return [], [function.func, *function.args, *function.keywords.values()]
    if is_a(function, property):
        return [], [function.fget, function.fset]
    if not is_a(function, types.FunctionType):
        return [], [
            getattr(function, part, None) for part in ("__self__", "__func__", "__wrapped__")
        ]
    if function.__globals__ is not namespace:
        return [], [own_attributes(function).get("__wrapped__")]
    carried = [vars(function), function.__defaults__, function.__kwdefaults__, function.__closure__]
    return list(_global_names(function.__code__)), carried


def reaches_any_name(names: list[str]) -> bool:
    return not _ANY_NAME.isdisjoint(names)


def _global_names(code: types.CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)
