"""Typed results as HTML: a record is a card, and a list of records is a table. All is escaped."""

import enum
from html import escape
from itertools import islice
from typing import Any

from nooa_nb.core.media import Media
from nooa_nb.core.secrets import MASK, is_secret, mask
from nooa_nb.core.text import shorten
from nooa_nb.execution.describe import describe
from nooa_nb.execution.displays import rich_bundle
from nooa_nb.execution.python_tool import describe_result
from nooa_nb.execution.step import running_step
from nooa_nb.execution.tables import table_kind
from nooa_nb.execution.values import brief, is_record, is_scalar, visible_fields
from nooa_nb.notebook import markup
from nooa_nb.notebook.markup import Piece

_ROWS, _COLUMNS, _DEPTH, _VALUES = 25, 20, 4, 600
_BOX = "display:inline-block;border:1px solid #8885;border-radius:8px;max-width:100%;overflow:auto"
_TITLE = "padding:5px 10px;font-weight:600;background-color:#8b7cf622"
_TABLE = "margin:0;border-collapse:collapse;table-layout:auto;font-size:inherit"
_CELL = "text-align:left;vertical-align:top;padding:4px 10px;max-width:40em"
_CHIP = "border-radius:9px;padding:1px 8px;background-color:#3b9cf528"

_result_types: set[type] = set()


def card(value: Any) -> Piece | None:
    """None for a value that holds no record, or that has a display of its own."""
    if not _holds(value, _is_plain_record):
        return None
    return Piece(_Drawing().html(value, _DEPTH), describe_result(value))


def show_as_cards(value: Any, shell: Any) -> None:
    """From now on a cell that ends in a value of this result's type shows its card."""
    records = [value, *_items(value)]
    formatter = shell.display_formatter.formatters["text/html"]
    for kind in {type(item) for item in records if _is_plain_record(item)} - _result_types:
        _result_types.add(kind)
        for each in (kind, list, tuple, dict):
            if each not in formatter.type_printers:
                formatter.for_type(each, _formatted)


def _formatted(value: Any) -> Any:
    if hasattr(type(value), "_repr_html_"):  # IPython also sends subclasses here, ahead of that
        return value._repr_html_()
    is_result = running_step() is None and _holds(value, lambda item: type(item) in _result_types)
    return markup.bundle([shown])["text/html"] if is_result and (shown := card(value)) else None


def _is_plain_record(value: Any) -> bool:
    own = ("_repr_html_", "_repr_mimebundle_", "_repr_markdown_", "_ipython_display_")
    return is_record(value) and not any(hasattr(type(value), name) for name in own)


def _items(value: Any) -> list[Any]:
    if type(value) not in (list, tuple, dict):
        return []
    return list(islice(value.values() if type(value) is dict else value, _ROWS))


def _holds(value: Any, test: Any) -> bool:
    return bool(test(value) or any(map(test, _items(value))))


class _Drawing:
    """Stops after a fixed number of values, however wide and deep the result is."""

    def __init__(self) -> None:
        self._left = _VALUES

    def html(self, value: Any, depth: int, name: object = None) -> str:
        self._left -= 1 + (min(len(value), 2_000) // 100 if isinstance(value, str) else 0)
        if self._left < 0:
            return "…"
        if is_secret(name, value):
            return MASK
        if isinstance(value, enum.Enum):
            label = value.value if isinstance(value.value, str) else value.name
            return f'<span style="{_CHIP}">{_text(label)}</span>'
        if isinstance(value, Media):
            return value._html() or _text(repr(value))
        if table_kind(value):
            return mask((rich_bundle(value) or {}).get("text/html") or _text(describe(value)))
        if isinstance(value, str):
            return f'<span style="white-space:pre-wrap">{_text(value)}</span>'
        if depth and is_record(value):
            return _box(type(value).__name__, self._fields(visible_fields(value), depth))
        if depth and type(value) is dict and value:
            return _box("", self._fields(value, depth))
        if depth and type(value) in (list, tuple) and value:
            return self._list(value, depth, name)
        return _text(str(value) if is_scalar(value) else brief(value, 300))

    def _fields(self, fields: dict[Any, Any], depth: int) -> str:
        rows = "".join(
            f'<tr style="background:none"><td style="{_CELL};opacity:.65">{_text(str(name))}</td>'
            f'<td style="{_CELL}">{self.html(item, depth - 1, name)}</td></tr>'
            for name, item in islice(fields.items(), 2 * _ROWS)
        )
        return rows + _more(len(fields) - 2 * _ROWS, 2)

    def _list(self, items: Any, depth: int, name: object) -> str:
        first, more = items[:_ROWS], len(items) - _ROWS
        if not all(map(is_record, first)):
            parts = [self.html(item, depth - 1, name) for item in first]
            parts += [f"and {more:,} more"] * (more > 0)
            short = all(is_scalar(item) or isinstance(item, str) for item in first)
            return (" · " if short and sum(map(len, parts)) < 600 else "<br>").join(parts)
        rows = [visible_fields(item) for item in first]
        names = list(dict.fromkeys(name for row in rows for name in row))
        columns, unseen = names[:_COLUMNS], len(names) - _COLUMNS
        head = "".join(f'<th style="{_CELL}">{_text(name)}</th>' for name in columns)
        body = "".join(
            "<tr>"
            + "".join(
                f'<td style="{_CELL}">{self.html(row[n], depth - 1, n) if n in row else ""}</td>'
                for n in columns
            )
            + "</tr>"
            for row in rows
        )
        kinds = " | ".join(dict.fromkeys(type(item).__name__ for item in first))
        title = f"{len(items):,} × {kinds}" + f" ({unseen:,} more fields)" * (unseen > 0)
        return _box(title, f"<tr>{head}</tr>{body}{_more(more, len(columns))}")


def _box(title: str, rows: str) -> str:
    top = f'<div style="{_TITLE}">{_text(title)}</div>' if title else ""
    return f'<div style="{_BOX}">{top}<table style="{_TABLE}">{rows}</table></div>'


def _more(number: int, columns: int) -> str:
    row = f'<tr><td colspan="{columns}" style="{_CELL};opacity:.65">and {number:,} more</td></tr>'
    return row if number > 0 else ""


def _text(text: str) -> str:
    return escape(shorten(text, 2_000))
