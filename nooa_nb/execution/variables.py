"""Which variables the model is told of, and in how much detail."""

import sys
import types
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any

from nooa_nb.core.secrets import is_secret, learn_secrets
from nooa_nb.core.user import ipython
from nooa_nb.execution.attributes import own_attributes
from nooa_nb.execution.describe import describe
from nooa_nb.execution.hiding import is_hidden_global
from nooa_nb.execution.mentions import mentions
from nooa_nb.execution.tables import is_frame, table_kind
from nooa_nb.execution.values import is_a, join_within, names_in
from nooa_nb.prompts import prompt

BUDGET = 6_000
_IN_DETAIL = 3_000
_OTHERS_BUDGET = 1_500
_MOST_OTHERS = 30
_NEVER = frozenset(("In", "Out", "exit", "quit", "get_ipython", "open"))


def user_variables(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The namespace without private names and IPython's own."""
    shell = ipython()
    preset = shell.user_ns_hidden if shell else {}
    return {
        name: value
        for name, value in dict(namespace).items()
        if type(name) is str
        and name[:1] != "_"
        and name not in _NEVER
        and (name not in preset or preset[name] is not value)
    }


def visible_variables(namespace: Mapping[str, Any]) -> dict[str, Any]:
    variables = user_variables(namespace)
    return {name: variables[name] for name in variables if not is_hidden_global(namespace, name)}


def describe_variables(
    namespace: Mapping[str, Any], task: str, passed: Collection[str] = ()
) -> str:
    """Names, types and shapes. Values only of what is `passed`, named in `task`, or the only table."""
    learn_secrets(namespace)
    variables = user_variables(namespace) | {name: namespace[name] for name in passed}

    def may_show(name: str) -> bool:
        hidden = is_secret(name, variables[name]) or is_hidden_global(namespace, name)
        return not hidden or (name in passed and not is_secret(name, variables[name]))

    # By type, as there can be thousands of names.
    one_of_each = {type(value): value for value in variables.values()}
    frame_types = {kind for kind, value in one_of_each.items() if is_frame(value)}
    frames = [n for n, value in variables.items() if type(value) in frame_types and may_show(n)]
    modules = [n for n, value in variables.items() if type(value) is types.ModuleType]
    named = [word for word in names_in(task) if word in variables and word not in modules]
    focus = [name for name in dict.fromkeys([*passed, *named]) if may_show(name)]
    if len({id(variables[name]) for name in frames}) == 1 and not set(frames) & set(focus):
        focus.append(frames[0])
    # A passed table's other names would only make the model choose between them.
    passed_ids = {id(variables[name]) for name in passed}
    told = {*focus, *modules, *(name for name in frames if id(variables[name]) in passed_ids)}
    newest_first = [
        n for n in dict.fromkeys([*frames[::-1], *reversed(variables)]) if n not in told
    ]
    wanted = (n for n in newest_first if may_show(n) and not _is_imported(variables[n]))
    others = list(islice(wanted, _MOST_OTHERS))
    total = len(newest_first) if len(others) == _MOST_OTHERS else len(others)

    share = min(_IN_DETAIL, max(200, (BUDGET - _OTHERS_BUDGET) // max(len(focus), 1)))
    detailed = (f"{name}: {describe(variables[name], share, task=task)}" for name in focus)
    briefly = (f"{n}: {describe(variables[n], 300, samples=False, task=task)}" for n in others)
    imports = [_import_name(name, variables[name]) for name in modules if may_show(name)]
    lines = [
        join_within(detailed, BUDGET - _OTHERS_BUDGET, len(focus), "\n"),
        *(f"{name}: a secret" for name in passed if name not in focus),
        join_within(briefly, _OTHERS_BUDGET, total, "\n"),
        f"Imported: {join_within(imports, 300, len(imports))}" if imports else "",
        _rows_meant({name: variables[name] for name in focus}, task),
    ]
    return "\n".join(filter(None, lines))


def pandas_frames(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: v for name, v in variables.items() if table_kind(v) == "pandas.DataFrame"}


def _rows_meant(shown: dict[str, Any], task: str) -> str:
    try:
        conditions = mentions(dict(islice(pandas_frames(shown).items(), 3)), task)
    except Exception:  # a subclass may break anywhere, and this is only a hint
        return ""
    return f"\n{prompt('mentions', conditions='; '.join(conditions))}" if conditions else ""


def _import_name(name: str, module: Any) -> str:
    real = own_attributes(module).get("__name__")
    return name if real == name else f"{real} as {name}"


def _is_imported(value: Any) -> bool:
    """A library's classes and functions, and our own clients, say nothing of the user's work."""
    is_definition = is_a(value, (type, types.FunctionType, types.BuiltinFunctionType))
    module = str((value if is_definition else type(value)).__module__)
    if not is_definition:
        return module.startswith(("typing", "__future__", "nooa_nb.models", "nooa_nb.execution"))
    package = module.partition(".")[0]
    path = str(own_attributes(sys.modules.get(module)).get("__file__"))
    return package == "nooa_nb" or package in sys.stdlib_module_names or "-packages" in path
