"""Code on a pandas table that would run without an error and give a wrong answer."""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from nooa_nb.core.secrets import is_secret
from nooa_nb.execution.scopes import Scope
from nooa_nb.execution.tables import NUMBER_AS_TEXT, sample_of, table_kind, texts_of
from nooa_nb.execution.values import names_in
from nooa_nb.prompts import prompt

SURE = "# sure"
_LOADS = re.compile(r"read_\w+|load_\w+|fetch_\w+")
_ASKS_FOR_DATA = re.compile(
    r"load|read|import|creat|make|build|new|reset|fresh|again|replac|\.\w{3}", re.I
)
_ONLY_ASKS = re.compile(
    r"(and )?(what|which|who|when|where|how|is|are|was|were|does|did)\b[^?]*\?", re.I
)
_NEEDS_ORDER = ("max", "min", "idxmax", "idxmin", "argmax", "argmin", "sort_values", "rank")
_NEEDS_NUMBERS = ("sum", "cumsum", "mean", "median", "std", "var", "quantile", "diff", "between",
                  "nlargest", "nsmallest")  # fmt: skip
_PLAIN_NUMBER = re.compile(r"\s*[-+]?[$€£]?(\d{1,3}(,\d{3})+|\d*)(\.\d+)?%?\s*|\D*")


def doubt_about(code: str, scope: Scope, task: str) -> str:
    """Why `code` should not run as it is, or nothing. A comment `# sure` in it settles that."""
    if SURE in code or not (frames := _frames_named(f"{code} {task}", scope)):
        return ""
    try:
        step = _Step(ast.parse(code), frames, task)
        found = next(step.doubts(), "")
    except Exception:  # magics, or a table too odd to judge: running the code will tell
        return ""
    return found and unless_sure(prompt("not_run", why=found))


def unless_sure(doubt: str) -> str:
    return f"{doubt}\n{prompt('doubt_settled_by', comment=SURE)}"


def _frames_named(text: str, scope: Scope) -> dict[str, Any]:
    values = {}
    for word in names_in(text):
        with suppress(KeyError):  # a hidden global
            if word in scope:
                values[word] = scope.names[word]
    return {
        name: value for name, value in values.items() if table_kind(value) == "pandas.DataFrame"
    }


class _Step:
    def __init__(self, tree: ast.Module, frames: dict[str, Any], task: str) -> None:
        self._tree, self._frames, self._task = tree, frames, task
        self._nodes = list(ast.walk(tree))
        self._changed = {_root(node) for node in self._nodes if _is_change(node)} & frames.keys()
        self._made_from = {
            target.id: _root(node.value)
            for node in self._nodes
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name)
        }

    def doubts(self) -> Iterator[str]:
        yield from self._other_data()
        for name in self._changed if _ONLY_ASKS.fullmatch(self._task.strip()) else ():
            if any(_loses_data(node, name, self._frames[name]) for node in self._nodes):
                yield prompt("doubt_changes", table=name)
        if any(map(self._changes_a_copy, self._nodes)):
            yield prompt("doubt_copy")
        yield from self._numbers_as_text()
        yield from self._absent_values()

    def _changes_a_copy(self, node: ast.AST) -> bool:
        """Since pandas 3, `t['a'].fillna(0, inplace=True)` leaves `t` as it was."""
        match node:
            case ast.Call(ast.Attribute(ast.Subscript(ast.Name(name)))) if _is_change(node):
                return name in self._frames and int(sys.modules["pandas"].__version__[0]) > 2
        return False

    def _other_data(self) -> Iterator[str]:
        if _ASKS_FOR_DATA.search(self._task):
            return
        for node in self._nodes:
            if isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call):
                called, target = _called(call), getattr(node.targets[0], "id", None)
                is_made_up = called == "DataFrame" and call.args and _is_literal(call.args[0])
                if target in self._frames and (is_made_up or _LOADS.fullmatch(called)):
                    yield prompt("doubt_other_data", table=target)

    def _numbers_as_text(self) -> Iterator[str]:
        found: dict[str, dict[str, str | None]] = {}
        for node in self._nodes:
            for part, label, only_orders in _used_as_numbers(node):
                if label is None or (name := self._table_of(part, label)) is None:
                    continue
                texts = self._texts(name, label)
                are_numbers = sum(bool(NUMBER_AS_TEXT.fullmatch(t)) for t in texts) > 0.7 * len(
                    texts
                )
                sort_well = len({re.sub(r"\d", "0", text) for text in texts}) == 1
                if are_numbers and not (only_orders and sort_well and "-" not in texts[0][:1]):
                    found.setdefault(name, {})[label] = _conversion(name, label, self._frames[name])
        for name, conversions in found.items():
            columns = ", ".join(f"{name}[{label!r}]" for label in conversions)
            is_plain = all(conversions.values()) and name not in self._changed
            better = self._on_numbers(name, conversions) if is_plain else ""
            yield prompt("doubt_text", columns=columns) + _suggestion(better)

    def _on_numbers(self, name: str, conversions: dict[str, str | None]) -> str:
        """The same code, on a copy of the table in which those columns are numbers."""
        copy = f"_{name}_numeric"  # private, so it is not taken for a second table of the user's
        for node in self._nodes:
            if isinstance(node, ast.Name) and node.id == name:
                node.id = copy
            elif isinstance(node, ast.Compare) and _label(node.left) in conversions:
                other = node.comparators[0]
                if isinstance(other, ast.Constant) and isinstance(other.value, str):
                    other.value = float(re.sub(r"[,$€£%]", "", other.value))
        lines = [f"{copy}[{label!r}] = {how}" for label, how in conversions.items()]
        return "\n".join([f"{copy} = {name}.copy()", *lines, ast.unparse(self._tree)])

    def _absent_values(self) -> Iterator[str]:
        for node in self._nodes:
            match node:
                case ast.Compare(
                    left, [ast.Eq() | ast.NotEq()], [ast.Constant(str(text)) as constant]
                ):
                    label = _label(left)
                case _:
                    continue
            if label is None or (name := self._table_of(left, label)) is None:
                continue
            if (self._frames[name][label] == text).any():
                continue
            if self._frames[name][label].dtype.kind in "iuf" and re.fullmatch(r"-?[\d.]+", text):
                near: list[Any] = [ast.literal_eval(text)]
            else:
                near = _nearest(text, self._texts(name, label))
            if near:
                constant.value = near[0]
                problem = prompt(
                    "doubt_absent",
                    column=f"{name}[{label!r}]",
                    value=repr(text),
                    near=", ".join(map(repr, near)),
                )
                is_spelling = len(near) == 1 and _letters(str(near[0])) == _letters(text)
                yield problem + _suggestion(
                    ast.unparse(self._tree) if is_spelling and not self._changed else ""
                )

    def _table_of(self, node: ast.AST, label: str) -> str | None:
        """The table that `node` reads `label` of, if this step leaves that column as it is."""
        name = _root(node)
        name = self._made_from.get(name, name)
        if name not in self._frames or label not in self._frames[name].columns:
            return None
        for other in self._nodes:
            is_written = _is_change(other) and (
                _label(other) == label or repr(label) in ast.unparse(other)
            )
            if is_written or _called(other) in (
                "astype",
                "assign",
                "apply",
                "map",
                "replace",
                "rename",
            ):
                return None
        return name

    def _texts(self, name: str, label: str) -> list[str]:
        frame = self._frames[name]
        texts = texts_of(sample_of(frame, 2000), frame.columns.get_loc(label))
        return [] if texts and is_secret(label, texts[0]) else texts


def _used_as_numbers(node: ast.AST) -> Iterator[tuple[ast.AST, str | None, bool]]:
    """Each table expression, its column, and whether only the order of the values matters."""
    match node:
        case ast.Call(ast.Attribute(owner, method)) if method in _NEEDS_ORDER + _NEEDS_NUMBERS:
            if not any(keyword.arg == "key" for keyword in node.keywords):
                given = [*node.args, *(keyword.value for keyword in node.keywords)]
                named = [
                    a.value for a in given if isinstance(a, ast.Constant) and type(a.value) is str
                ]
                for label in [_label(owner), *named]:
                    yield owner, label, method in _NEEDS_ORDER
        case ast.Compare(left, [operator], [right]):
            is_text = isinstance(right, ast.Constant) and isinstance(right.value, str)
            is_number = isinstance(right, ast.Constant) and type(right.value) in (int, float)
            if is_number or isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                yield left, _label(left), is_text
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.Mult(), right):
            yield from ((side, _label(side), False) for side in (left, right))


def _conversion(name: str, label: str, frame: Any) -> str | None:
    """None where a mark could be read in two ways, as in 1,5. One such cell in any row is enough."""
    texts = texts_of(frame, frame.columns.get_loc(label))
    if not all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return None
    marks = "".join(sorted(set(",$€£%") & set("".join(texts))))
    cleaned = f".astype(str).str.replace('[{marks}]', '', regex=True)" if marks else ""
    return f"pd.to_numeric({name}[{label!r}]{cleaned}, errors='coerce')"


def _nearest(text: str, texts: list[str]) -> list[str]:
    letters = _letters(text)
    return (
        [other for other in texts if _letters(other) == letters]
        or [other for other in texts if len(letters) > 2 and letters in _letters(other)][:3]
        or get_close_matches(text, texts, cutoff=0.75)
    )


def _letters(text: str) -> str:
    return re.sub(r"[\s\"'_]", "", text.lower())


def _suggestion(code: str) -> str:
    return code and "\n" + prompt("doubt_suggestion", code=code)


def _label(node: ast.AST) -> str | None:
    """The column of `t['a']`, `t.a`, `t.loc[rows, 'a']` or one value of these."""
    match node:
        case ast.Subscript(
            ast.Attribute(inner, "iloc" | "values"), ast.Constant(int()) | ast.UnaryOp()
        ):
            return _label(inner)
        case ast.Subscript(_, ast.Constant(str(label)) | ast.Tuple([_, ast.Constant(str(label))])):
            return label
        case ast.Attribute(_, label):
            return label
    return None


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _is_change(node: ast.AST) -> bool:
    is_in_place = isinstance(node, ast.Call) and "inplace=True" in map(ast.unparse, node.keywords)
    return is_in_place or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _loses_data(node: ast.AST, name: str, frame: Any) -> bool:
    """Any change to the table but a new column."""
    is_new_column = isinstance(node, ast.Subscript) and _label(node) not in frame.columns
    return _is_change(node) and _root(node) == name and not is_new_column


def _is_literal(node: ast.AST) -> bool:
    return not any(isinstance(part, ast.Name | ast.Call) for part in ast.walk(node))
