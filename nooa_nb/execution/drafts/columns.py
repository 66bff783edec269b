"""What a draft needs to know of a table: the kind of each column, and the texts in it."""

import math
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
_YEAR = re.compile(r"\['?\d{4}\b")
_TIME_OF_DAY = re.compile(r"[ T](?!0?0:00(:00)?\b)\d\d?:\d\d")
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
    range: tuple[float, float] | None = None

    @cached_property
    def parts(self) -> list[str]:
        return parts_of(self.label)


@dataclass(frozen=True)
class Table:
    """`code` gives the table: its name, or a join."""

    code: str
    names: tuple[str, ...]
    columns: list[Column]
    joined_columns: int = 0  # at the end, from the second table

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
    code, parts = f"ROWS[{label!r}]", parts_of(label)
    dates = _as_dates(code, present, texts)
    is_number = not dates and (present.dtype.kind in "iufb" or _mostly(NUMBER_AS_TEXT, texts))
    is_category = not (dates or is_number)
    said = {str(value).lower(): value for value in distinct[:3]}
    is_flag = len(distinct) == 2 and said.keys() & _YES and said.keys() & _NO
    is_year = re.search("year$|^year|^yr|yr$", label.lower()) and _YEAR.match(str(distinct[:1]))
    is_iso = dates and texts and re.match(r"\d{4}-\d\d-\d\d", texts[0])
    traits = {
        "NUM": is_number,
        "DATE": dates,
        "CAT": is_category,
        "ORDERED": not is_category,
        "NAME": is_category and len(distinct) > min(_FEW, len(present) / 2),
        "FRACTIONAL": any(
            type(value) is float and not value.is_integer() for value in distinct[:9]
        ),
        "GAPS": len(present) < rows,
        "NULLABLE": str(getattr(present.dtype, "na_value", "")) == "<NA>",
        "FEW": len(distinct) <= _FEW and len(distinct) < len(present),
        "UNIQUE": len(different) > 0.9 * len(present),
        # Text methods would lose what is not text, and sums and sorting would work on the letters.
        "ODD": texts and (len(texts) < len(distinct) or not (is_category or is_iso)),
        "FLAG": is_flag,
        "ID": parts[-1:] in (["id"], ["code"], ["key"]),
        "YEAR": is_number and is_year,
        "MONTH": is_number and "month" in parts and set(distinct) <= set(range(1, 13)),
        "TIME": is_number and not set(parts).isdisjoint(_TIMES),
        "POPULATION": is_number and parts[:1] in (["pop"], ["population"]),
        "AGE": is_number and parts[:1] == ["age"],
        "UNPARSED": dates and dates != code,
        "UNSORTED": dates and not (present.is_monotonic_increasing and (is_iso or not texts)),
        "TIMED": dates and any(_TIME_OF_DAY.search(str(value)) for value in distinct[:200]),
    }
    tags = {"COL", "REAL", *filter(traits.get, traits)}
    if is_number and tags.isdisjoint(("ID", "YEAR", "MONTH", "FLAG")):
        tags.add("AMOUNT")
    repeats = present.dtype.kind in "iu" and len(different) < len(present) / 20
    if repeats or not tags.isdisjoint(("CAT", "FEW", "ID", "YEAR")):
        tags.add("GROUP")
    answers = [repr(said[word]) for word in _YES + _NO if word in said] if is_flag else [dates]
    finite = present[present.abs() < math.inf] if present.dtype.kind in "iuf" else present[:0]
    ends = (float(finite.min()), float(finite.max())) if len(finite) else None
    return Column(label, Piece(code, frozenset(tags), code, *answers), texts, ends)


def _as_dates(code: str, present: Any, texts: list[str]) -> str:
    """The code of the column as dates. Nothing for others, or if day and month could be swapped."""
    is_packed = present.dtype.kind == "i" and "date" in parts_of(code)  # as 20240131
    if is_packed and (present.between(1.8e7, 2.1e7) & (present % 10_000 < 1232)).all():
        return f"pd.to_datetime({code}.astype(str))"
    if not _mostly(DATE_AS_TEXT, texts):
        return code if present.dtype.kind == "M" else ""
    starts = [found for text in texts if (found := re.match(r"(\d\d?)\D(\d\d?)\D", text))]
    if not starts or any(int(start[2]) > 12 for start in starts):
        return f"pd.to_datetime({code})"
    is_day_first = any(int(start[1]) > 12 for start in starts)
    return f"pd.to_datetime({code}, dayfirst=True)" if is_day_first else ""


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
            code = f"({dates.text}.{part})"
            yield Column(
                "" if label in unnamed else label, piece(code, f"COL GROUP FEW PART {tags}", code)
            )
