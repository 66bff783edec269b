"""Descriptions of tables and arrays. They read a fixed number of rows, whatever the size."""

import re
from collections.abc import Iterator
from typing import Any

from nooa_nb.core.secrets import MASK, is_secret
from nooa_nb.core.text import count, shorten
from nooa_nb.execution.values import brief, is_scalar, join_within, library_of

SAMPLE_ROWS = 500
_FEW_VALUES = 8
_LINE_SIZE = 45
_NARROW = 12
NUMBER_AS_TEXT = re.compile(r"\s*[-+−(]?[$€£]?\s?\d[\d,.\s]*[%)]?\s*")
DATE_AS_TEXT = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?(\b|T).*|\d\d?[-/.]\d\d?[-/.]\d{4}\b.*")


def table_kind(value: object) -> str | None:
    """`pandas.DataFrame`, `polars.Series` and so on, also for subclasses."""
    for cls in type(value).__mro__:
        if cls.__name__ in ("DataFrame", "Series", "LazyFrame"):
            library = cls.__module__.partition(".")[0]
            if library in ("pandas", "polars"):
                return f"{library}.{cls.__name__}"
    return None


def is_frame(value: object) -> bool:
    return table_kind(value) in ("pandas.DataFrame", "polars.DataFrame")


def column_labels(frame: Any, most: int = 5000) -> list[Any]:
    return list(frame.columns[:most])


def describe_table(table: Any, limit: int, samples: bool, task: str = "") -> str:
    """Columns that `task` names go first when not all fit."""
    kind = (table_kind(table) or "").replace(".", " ")
    if kind == "polars LazyFrame":  # even its schema can mean reading files
        return "polars LazyFrame, not collected"
    if kind.endswith("Series"):
        name = "" if table.name in (None, "") else f" {brief(table.name)}"
        values = (
            f", {_values(table.name, sample_of(table), len(table))}"
            if samples and len(table)
            else ""
        )
        heading = f"{kind}{name}, {count(len(table), 'value')}, {_dtype(table.dtype)}"
        return heading + values + _index(table, samples)
    rows, width = table.shape
    heading = f"{kind}, {count(rows, 'row')} × {count(width, 'column')}{_index(table, samples)}"
    if not width:
        return heading
    labels = column_labels(table)
    order = list(range(len(labels)))
    # In their own order where possible, so that the text stays the same from task to task.
    if sum(len(str(label)) + _LINE_SIZE for label in labels) > limit:
        words = task.lower()
        order.sort(key=lambda i: not _is_named(str(labels[i]).lower(), words))
    if not samples:
        names = (brief(labels[i], 100) for i in order)
        return f"{heading}: {join_within(names, limit - len(heading), width)}"
    if ends_with_total(table):
        heading += ", the last row is a total"
    lines = _column_lines(table, labels, order, limit)
    return heading + "\n  " + join_within(lines, limit - len(heading), width, "\n  ")


def describe_array(array: Any, limit: int, samples: bool) -> str:
    text = f"numpy array, shape {array.shape}, {shorten(str(array.dtype), limit // 2)}"
    if not samples or not array.size:
        return text
    return f"{text}, starts {join_within((brief(x, 30) for x in array.flat[:6]), 200, min(6, array.size))}"


def is_array(value: object) -> bool:
    return any(
        cls.__name__ == "ndarray" and cls.__module__ == "numpy" for cls in type(value).__mro__
    )


def ends_with_total(frame: Any) -> bool:
    return len(frame) > 2 and any(map(_says_total, _last_row(frame)))


def _last_row(frame: Any) -> list[Any]:
    return list(
        frame[:, :3].row(-1) if library_of(frame) == "polars" else frame.iloc[-1:, :3].to_numpy()[0]
    )


def _says_total(cell: Any) -> bool:
    return type(cell) is str and bool(re.fullmatch(r"(\w+ )?totals?( \(.*\))?\W*", cell[:60], re.I))


def _is_named(label: str, words: str) -> bool:
    return label in words and re.search(rf"(?<!\w){re.escape(label)}(?!\w)", words) is not None


def _column_lines(frame: Any, labels: list[Any], order: list[int], limit: int) -> Iterator[str]:
    """With values while there is room for the names of the rest."""
    sample, polars = sample_of(frame), library_of(frame) == "polars"
    spare = limit - sum(len(str(labels[i])) + 14 for i in order[:40])
    for position, i in enumerate(order):
        column = sample.to_series(i) if polars else sample.iloc[:, i]
        line = f"{brief(labels[i], 100)}: {_dtype(column.dtype)}"
        if len(frame) and (spare > 0 or position < 5):
            values = f", {_values(labels[i], column, len(frame))}"
            if len(labels) > _NARROW:  # an example of a number tells least, and costs most
                values = re.sub(r", e\.g\. -?[\d.e+-]+$", "", values)
            line, spare = line + values, spare - len(values)
        yield line


def sample_of(table: Any, rows: int = SAMPLE_ROWS) -> Any:
    """Rows spread evenly, since sorted data starts with one category."""
    if len(table) <= rows:
        return table
    if library_of(table) == "polars":
        return table[[i * (len(table) - 1) // (rows - 1) for i in range(rows)]]
    return table.iloc[:: len(table) // rows + 1]


def texts_of(frame: Any, position: int) -> list[str]:
    """The different texts in one column of a pandas table."""
    if frame.dtypes.iloc[position].kind not in "OU":
        return []
    values = frame.iloc[:, position].to_numpy(dtype=object)
    return list({value: None for value in values if type(value) is str})


def _values(label: Any, column: Any, rows: int) -> str:
    present = (column.drop_nulls() if library_of(column) == "polars" else column.dropna()).to_list()
    if not present:
        return "all missing" if rows <= SAMPLE_ROWS else "all sampled values missing"
    if is_secret(label, present[0]):
        return MASK
    notes = ["has missing"] if len(present) < len(column) else []
    one_of_each = {type(value): value for value in present}.values()
    distinct = list(dict.fromkeys(present)) if all(map(is_scalar, one_of_each)) else present[:2]
    judged = distinct[:: len(distinct) // 50 + 1]
    texts = [value[:60] for value in judged if isinstance(value, str)]
    if sum(bool(DATE_AS_TEXT.fullmatch(text)) for text in texts) > 0.7 * len(judged):
        notes.append("dates as text")
    elif sum(bool(NUMBER_AS_TEXT.fullmatch(text)) for text in texts) > 0.7 * len(judged):
        notes.append("numbers as text")
    few = len(distinct) <= _FEW_VALUES and len(distinct) < len(present) and is_scalar(present[0])
    examples = distinct[: 2 if texts and "as text" not in str(notes) else 1]
    shown = ", ".join(_cell(value) for value in (distinct if few else examples))
    return ", ".join([*notes, f"{'values' if few and rows <= SAMPLE_ROWS else 'e.g.'} {shown}"])


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if type(value).__name__ == "Timestamp":
        return str(value).removesuffix(" 00:00:00")
    return brief(value, 40)


def _dtype(dtype: Any) -> str:
    return shorten(str(dtype), 60)


def _index(table: Any, samples: bool) -> str:
    if library_of(table) == "polars" or type(table.index).__name__ == "RangeIndex":
        return ""
    index = table.index
    names = [name for name in index.names if name is not None]
    if not names and index.nlevels == 1 and index.dtype.kind == "i":
        return ""
    kind = "MultiIndex" if index.nlevels > 1 else f"{_dtype(index.dtype)} index"
    example = f" e.g. {_cell(index[0])}" if samples and len(index) else ""
    return f", {kind}{f' {brief(names)}' if names else ''}{example}"
