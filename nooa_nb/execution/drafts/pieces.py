"""Pieces of pandas code, and the ways to put them together.

A piece writes ROWS for the rows that the task is about, and TABLE for the whole table.
"""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from nooa_nb.core.events import BLANK


@dataclass(frozen=True)
class Piece:
    """`subject` is the code of the column that it is about.

    `text` is the code of a value's text, of a flag's yes (`opposite`: its no), or of dates as dates.
    """

    code: str
    tags: frozenset[str]
    subject: str = ""
    text: str = ""
    opposite: str = ""

    def tagged(self, tags: str) -> "Piece":
        return replace(self, tags=self.tags.union(tags.split()))


def piece(code: str, tags: str, subject: str = "", text: str = "") -> Piece:
    return Piece(code, frozenset(tags.split()), subject, text)


def blank(labels: Iterable[str]) -> str:
    """A text that leaves the choice among `labels` to the model."""
    plain = [label for label in labels if repr(label) == f"'{label}'" and BLANK not in label]
    if not plain:
        raise LookupError("no column to choose")
    return repr(plain[0] if len(plain) == 1 else "".join(BLANK + label for label in plain))


def label_of(code: str) -> str:
    match code and ast.parse(code, mode="eval").body:
        case ast.Subscript(ast.Name("ROWS"), ast.Constant(label)):
            return repr(label)
    raise LookupError(f"{code} is not a column")


def renamed(code: str, **names: str) -> str:
    class Renamer(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.parse(names.get(node.id, node.id), mode="eval").body

    return ast.unparse(Renamer().visit(ast.parse(code)))


def uses(code: str, name: str) -> int:
    return sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(ast.parse(code)))


def _where(measure: str, condition: str) -> str:
    if measure == "len(ROWS)":
        return f"{condition}.sum()"
    return f"({renamed(measure, ROWS=f'ROWS[{condition}]')})"


def _by(measure: str, key: str) -> str:
    """One value of `measure` for each value of `key`."""
    try:
        groups = f"ROWS.groupby({label_of(key)})"
    except LookupError:
        groups = f"ROWS.groupby({key})"
    match ast.parse(measure, mode="eval").body:
        case ast.Call(ast.Name("len"), [ast.Name("ROWS")]):
            return f"{key}.value_counts()"
        case ast.BinOp(ast.Constant(100), ast.Mult(), share):
            return f"(100 * {_by(ast.unparse(share), key)})"
        case ast.Call(ast.Attribute(values, how), ([] | [ast.Constant()]) as given, []) if (
            how in _GROUPED and uses(ast.unparse(values), "ROWS")
        ):
            call = f"{how}({', '.join(map(ast.unparse, given))})"
            try:
                return f"{groups}[{label_of(ast.unparse(values))}].{call}"
            except LookupError:
                return f"({ast.unparse(values)}).groupby({key}).{call}"
    return f"{groups}.apply(lambda g: {renamed(measure, ROWS='g')})"


_GROUPED = "count max mean median min nunique quantile sem skew std sum var".split()
JOINERS: dict[str, Callable[[str, str], str]] = {
    "by": _by,
    "where": _where,
    "without": lambda measure, condition: _where(measure, f"(~{condition})"),
    "within": lambda measure, rows: f"({renamed(measure, ROWS=rows)})",
}
FORMS: dict[str, Callable[[Piece], str]] = {
    "label": lambda column: label_of(column.subject),
    "subject": lambda condition: condition.subject,
    "text": lambda value: value.text,
    "opposite": lambda flag: flag.opposite,
    "day": lambda dates: dates.code + ".dt.normalize()" * ("TIMED" in dates.tags),
    "whole": lambda part: f"({renamed(part.code, ROWS='TABLE')})",
    "largest": lambda end: "largest" if end.code == "max" else "smallest",
    "ascending": lambda end: str(end.code == "min"),
}
