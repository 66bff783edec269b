"""Changes in words, for the line under a cell."""

import types
from collections.abc import Iterable, Mapping
from typing import Any

from nooa_nb.core.text import shorten
from nooa_nb.execution.undo import buffers
from nooa_nb.execution.undo.copies import AttributesCopy, Copy, LabelsCopy, TableCopy
from nooa_nb.execution.undo.kinds import Kind, kind_of, standard_base
from nooa_nb.execution.values import is_a, join_within

_LIST_LIMIT = 160
_MOST_IN_DETAIL = 10


def listed(words: Iterable[object]) -> str:
    texts = list(map(str, words))
    return join_within(texts, _LIST_LIMIT, len(texts))


def report(
    mutations: list[tuple[str, Copy]],
    old: Mapping[str, Any],
    new: Mapping[str, Any],
    before: Mapping[str, Any],
) -> list[str]:
    """`old` and `new` hold the names that were bound or deleted; `before`, the whole namespace."""
    copies: dict[str, Copy | None] = {}
    for name, copy in mutations:
        is_named = before.get(name, copy.target) is copy.target
        copies[name] = copies.get(name) or (copy if is_named else None)
    in_place = list(copies)
    parts = [f"{name} {_in_place(copies[name])}" for name in in_place[:_MOST_IN_DETAIL]]
    rebound = [name for name in old if name in new]
    groups = {
        "also changed": in_place[_MOST_IN_DETAIL:],
        "rebound": [
            f"{name} ({how})"
            if n < _MOST_IN_DETAIL and (how := _between(old[name], new[name]))
            else name
            for n, name in enumerate(rebound)
        ],
        "new": [
            n for n, value in new.items() if n not in old and not is_a(value, types.ModuleType)
        ],
        "deleted": [name for name in old if name not in new],
    }
    return parts + [f"{title}: {listed(names)}" for title, names in groups.items() if names]


def _in_place(copy: Copy | None) -> str:
    if copy is None:
        return "changed inside"
    if isinstance(copy, AttributesCopy):
        return f"changed: {listed('.' + name for name in copy.changed_names())}"
    if isinstance(copy, LabelsCopy):
        return "relabelled"
    if kind_of(copy.target) is Kind.CONTAINER:
        then = len(copy.old) // 2 if is_a(copy.target, dict) else len(copy.old)
        now = standard_base(copy.target).__len__(copy.target)
        return "items changed" if then == now else f"{then:,} → {now:,} items"
    if how := _between(copy.old, copy.target):
        return how
    return "relabelled" if isinstance(copy, TableCopy) and copy.labels_differ() else "rewritten"


def _between(old: Any, new: Any) -> str:
    kind = kind_of(old)
    if kind not in (Kind.ARRAY, Kind.PANDAS, Kind.POLARS) or type(old) is not type(new):
        return ""
    try:
        if kind is not Kind.ARRAY:
            return ", ".join(_table_changes(old, new, kind))
        if old.shape != new.shape:
            return f"shape {old.shape} → {new.shape}"
        return "" if buffers.same_values(old, new) else "values changed"
    except Exception:  # cells that cannot be compared
        return "changed"


def _table_changes(old: Any, new: Any, kind: Kind) -> list[str]:
    said = [f"{len(old):,} → {len(new):,} rows"] if len(old) != len(new) else []
    then, now = _columns(old, kind), _columns(new, kind)
    kept = [label for label in then if label in now]
    if added := [label for label in now if label not in then]:
        said.append(f"added {_labels(added)}")
    if dropped := [label for label in then if label not in now]:
        said.append(f"dropped {_labels(dropped)}")
    if kept != [label for label in now if label in then]:
        said.append("columns reordered")
    retyped = [label for label in kept if then[label].dtype != now[label].dtype]
    if retyped:
        said.append(
            listed(f"{_labels([c])} {then[c].dtype} → {now[c].dtype}".strip() for c in retyped)
        )
    if len(old) != len(new):
        return said
    if kind is Kind.PANDAS and not old.index.equals(new.index):
        if old.index.is_unique and new.index.is_unique and old.index.isin(new.index).all():
            order = old.index.get_indexer(new.index)
            then = {label: then[label].take(order) for label in kept}
            said.append("rows reordered")
        else:
            said.append("index changed")
    edited = [c for c in kept if c not in retyped and not _equal(then[c], now[c], kind)]
    if edited:
        said.append(
            f"values changed in {_labels(edited)}" if len(old.shape) == 2 else "values changed"
        )
    return said


def _columns(table: Any, kind: Kind) -> dict[tuple[str, int], Any]:
    """By label and, as pandas allows repeats, by the number of earlier columns with that label."""
    if len(table.shape) == 1:
        return {("", 0): buffers.columns_of(table)[0] if kind is Kind.PANDAS else table}
    columns = buffers.columns_of(table) if kind is Kind.PANDAS else table.get_columns()
    found, repeats = {}, dict[str, int]()
    for label, values in zip(map(str, table.columns), columns, strict=True):
        repeats[label] = repeats.get(label, -1) + 1
        found[label, repeats[label]] = values
    return found


def _labels(columns: list[tuple[str, int]]) -> str:
    return listed(shorten(label, 40) for label, _ in columns)


def _equal(one: Any, other: Any, kind: Kind) -> bool:
    if kind is Kind.POLARS:
        return bool(one.equals(other))
    from pandas import Series

    return buffers.same_values(one, other) or bool(
        Series(one, dtype=one.dtype, copy=False).equals(
            Series(other, dtype=other.dtype, copy=False)
        )
    )
