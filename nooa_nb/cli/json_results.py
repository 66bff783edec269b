"""A method's result as JSON data, whole: nothing is rounded, shortened or described."""

import json
from typing import Any

from pydantic_core import to_json

from nooa_nb.core.errors import ValidationError
from nooa_nb.tools.outputs import ordinary


def as_data(value: Any) -> Any:
    text = to_json(ordinary(value), fallback=_known, inf_nan_mode="null", bytes_mode="base64")
    return json.loads(text)


def _known(item: Any) -> Any:
    if hasattr(item, "reset_index"):
        return ordinary(_rows(item))
    for method in ("to_dicts", "to_list"):  # polars
        if hasattr(item, method):
            return ordinary(getattr(item, method)())
    if (own := ordinary(item)) is item:
        raise ValidationError(f"The result holds a {type(item).__name__}, which has no JSON form.")
    return own


def _rows(table: Any) -> Any:
    """Of a pandas frame or series. An index that does more than count the rows is a column."""
    index = table.index
    if (
        index.name is not None
        or type(index).__name__ != "RangeIndex"
        or index.start
        or index.step != 1
    ):
        table = table.reset_index(allow_duplicates=True)
    if table.ndim == 1:
        return table.tolist()
    names: list[str] = []
    for label in map(str, table.columns):
        while label in names:  # an object holds each key once
            label += "_"
        names.append(label)
    return [dict(zip(names, row, strict=True)) for row in table.itertuples(index=False, name=None)]
