"""What a draft needs to know of a table: the kind of each column, and the texts in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nooa_nb.core.secrets import is_secret
from nooa_nb.execution.drafts.pieces import Piece, piece
from nooa_nb.execution.drafts.words import parts_of
from nooa_nb.execution.tables import DATE_AS_TEXT, NUMBER_AS_TEXT, ends_with_total, sample_of

MOST_COLUMNS = 300
_MOST_CELLS = 2_000_000
_MOST_TEXTS = 20_000
_FEW = 30
_YES = ("1", "1.0", "true", "yes", "y")
_NO = ("0", "0.0", "false", "no", "n")
_TIMES = ("time", "duration", "minutes", "seconds")
_DATE_PARTS = {
    "year": ("dt.year", "NUM YEAR"),
    "month": ("dt.month", "NUM MONTH"),
    "weekday": ("dt.day_name()", "CAT WEEKDAY"),
    "quarter": ("dt.quarter", "NUM QUARTER"),
    "hour": ("dt.hour", "NUM HOUR"),
}


@dataclass(frozen=True, eq=False)
class Column:
    label: str
    piece: Piece
    texts: list[str] = field(default_factory=list)

    @cached_property
    def parts(self) -> list[str]:
        return parts_of(self.label)


@dataclass(frozen=True)
class Table:
    """`code` gives the table: its name, or a join."""

    code: str
    names: tuple[str, ...]
    columns: list[Column]

    def only(self, tag: str) -> Piece | None:
        """The column that a task means when it names none of that kind."""
        found = [column for column in self.columns if tag in column.piece.tags]
        if tag == "NAME" and found:
            best = min(map(_poverty_as_name, found))
            found = [column for column in found if _poverty_as_name(column) == best]
        elif tag == "MONTH":
            found = found[:1]
        return found[0].piece if len(found) == 1 or (found and tag == "DATE") else None


def _poverty_as_name(column: Column) -> tuple[bool, bool]:
    return "ID" in column.piece.tags, not column.label.lower().endswith(("name", "names"))


def table_of(name: str, frame: Any) -> Table:
    narrow = frame.iloc[:, :MOST_COLUMNS]
    sample = sample_of(narrow, _MOST_CELLS // max(narrow.shape[1], 20))
    sample = sample.loc[:, ~sample.columns.duplicated(keep=False)]
    columns = [
        column
        for label, values in sample.items()
        if type(label) is str and (column := _column(label, values.dropna(), len(values)))
    ]
    columns += _date_parts(columns)
    return Table(f"{name}.iloc[:-1]" if ends_with_total(frame) else name, (name,), columns)


def _column(label: str, present: Any, rows: int) -> Column | None:
    try:
        different = present.unique()
    except TypeError:  # lists or dicts
        return None
    distinct = different[:_MOST_TEXTS].tolist()
    texts = [value for value in distinct if type(value) is str]
    if texts and is_secret(label, texts[0]):
        return None
    code, parts, tags = f"ROWS[{label!r}]", parts_of(label), {"COL", "REAL"}
    said = {str(value).lower(): value for value in distinct[:3]}
    is_flag = len(distinct) == 2 and said.keys() & _YES and said.keys() & _NO
    if present.dtype.kind == "M" or _mostly(DATE_AS_TEXT, texts):
        tags |= {"DATE", "ORDERED"} | ({"UNPARSED"} if texts else set())
    elif present.dtype.kind in "iufb" or _mostly(NUMBER_AS_TEXT, texts):
        tags |= {"NUM", "ORDERED"}
    else:
        tags |= {"CAT"} | ({"NAME"} if len(distinct) > min(_FEW, len(present) / 2) else set())
    is_time = "NUM" in tags and re.search("year$|^year|^yr|yr$", label.lower())
    traits = {
        "GAPS": len(present) < rows,
        "FEW": len(distinct) <= _FEW and len(distinct) < len(present),
        "TWO": len(distinct) == 2,
        "UNIQUE": len(different) > 0.9 * len(present),
        "FLAG": is_flag,
        "ID": parts[-1:] in (["id"], ["code"], ["key"]),
        "YEAR": is_time and re.match(r"\d{4}\b", str(distinct[:1])[1:].strip("'")),
        "MONTH": "month" in parts and "NUM" in tags and set(distinct) <= set(range(1, 13)),
        "TIME": "NUM" in tags and not set(parts).isdisjoint(_TIMES),
        "UNSORTED": "DATE" in tags and not present.is_monotonic_increasing,
        "POPULATION": "NUM" in tags and parts[:1] in (["pop"], ["population"]),
        "AGE": parts[:1] == ["age"] and "NUM" in tags,
    }
    tags |= {tag for tag, holds in traits.items() if holds}
    if "NUM" in tags and tags.isdisjoint(("ID", "YEAR", "MONTH", "FLAG")):
        tags.add("AMOUNT")
    repeats = present.dtype.kind in "iu" and len(different) < len(present) / 20
    if repeats or not tags.isdisjoint(("CAT", "FEW", "ID", "YEAR")):
        tags.add("GROUP")
    answers = [repr(said[word]) for word in _YES + _NO if word in said] if is_flag else []
    return Column(label, Piece(code, frozenset(tags), code, *answers), texts)


def _mostly(form: re.Pattern[str], texts: list[str]) -> bool:
    judged = texts[:: len(texts) // 50 + 1]
    return sum(bool(form.fullmatch(text[:60])) for text in judged) > 0.7 * len(judged)


def _date_parts(columns: list[Column]) -> Iterator[Column]:
    dates = next((column.piece for column in columns if "DATE" in column.piece.tags), None)
    taken = {column.label.lower() for column in columns if "DATE" not in column.piece.tags}
    unnamed = {column.label.lower() for column in columns}
    taken |= {"year" for column in columns if "YEAR" in column.piece.tags}
    for label, (part, tags) in _DATE_PARTS.items():
        if dates and label not in taken:
            parsed = f"pd.to_datetime({dates.code})" if "UNPARSED" in dates.tags else dates.code
            code = f"({parsed}.{part})"
            yield Column("" if label in unnamed else label, piece(code, f"COL GROUP FEW PART {tags}", code))
