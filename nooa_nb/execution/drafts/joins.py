"""How two tables fit together, where their columns tell."""

import re
from dataclasses import replace
from itertools import permutations
from typing import Any

from nooa_nb.execution.drafts.columns import Column, Table
from nooa_nb.execution.drafts.pieces import piece

_Keys = tuple[list[str], list[str]]


def with_joins(frames: dict[str, Any], tables: list[Table]) -> list[Table]:
    """Each table, able to say which of its rows another has too; then each join of two."""
    alone, joins = {table.names: table for table in tables}, []
    for left, right in permutations(tables, 2):
        choices, (other,) = _keys(left, right), right.names
        if keys := next((k for k in choices if not frames[other].duplicated(k[1]).any()), None):
            joins.append(_joined(left, right, keys))
        if single := next((k for k in [keys, *choices] if k and len(k[0]) == 1), None):
            code = f"ROWS[{single[0][0]!r}].isin({other}[{single[1][0]!r}])"
            shared = Column("", piece(code, "SHARED", f"ROWS[{single[0][0]!r}]"))
            alone[left.names] = replace(left, columns=[*left.columns, shared])
    return [*alone.values(), *joins]


def is_idle_join(table: Table, code: str, task: str) -> bool:
    """A join that nothing calls for would only lose rows."""
    added = table.columns[len(table.columns) - table.joined_columns :]
    is_used = any(repr(column.label) in code.rpartition(table.code)[2] for column in added)
    return len(table.names) > 1 and not is_used and not re.search("(?i)join|merg|match|both", task)


def _keys(left: Table, right: Table) -> list[_Keys]:
    """The likeliest first: one column of the same name, all such, or one with the same texts."""
    own = {column.label for column in left.columns if _can_be_key(column)}
    shared = [column for column in right.columns if column.label in own and _can_be_key(column)]
    same = [column.label for column in sorted(shared, key=lambda c: "FEW" in c.piece.tags)]
    choices = [([key], [key]) for key in same] + [(same, same)] * (len(same) > 1)
    return choices + [
        ([mine.label], [theirs.label])
        for theirs in right.columns
        for mine in left.columns
        if "UNIQUE" in theirs.piece.tags | mine.piece.tags
        and len(set(mine.texts) & set(theirs.texts)) > len(mine.texts) / 2 > 0
    ]


def _can_be_key(column: Column) -> bool:
    tags = column.piece.tags
    return "REAL" in tags and "FLAG" not in tags and not tags.isdisjoint(("GROUP", "DATE"))


def _joined(left: Table, right: Table, keys: _Keys) -> Table:
    """Each row of `left` with its one row of `right`."""
    (name,), (other,), (mine, theirs) = left.names, right.names, keys
    on = mine[0] if len(mine) == 1 else mine
    how = f"on={on!r}" if mine == theirs else f"left_on={on!r}, right_on={theirs[0]!r}"
    own = {column.label for column in left.columns}
    if any(c.label in own - {*theirs} and "REAL" in c.piece.tags for c in right.columns):
        how += f", suffixes=('', {f'_{other}'!r})"
    added = [column for column in right.columns if column.label not in own]
    return Table(f"{name}.merge({other}, {how})", (name, other), left.columns + added, len(added))
