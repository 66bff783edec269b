"""An argument written out whole, for a model that runs no code."""

import json
import math
from typing import Any

import pydantic_core

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.media import as_media
from nooa_nb.execution.describe import describe
from nooa_nb.execution.tables import is_array, table_kind
from nooa_nb.execution.values import is_record, library_of, visible_fields

MAX_CHARACTERS = 4_000_000
_CHARACTERS_A_CELL = 2  # at the least, so that a table is refused before it is written


def in_full(name: str, value: Any) -> str:
    """A table as CSV, and anything else as JSON."""
    data = _as_data(name, value)
    if table_kind(value) and isinstance(data, str):
        text = f"\n{data}"
    else:
        plain = pydantic_core.to_jsonable_python(data, fallback=_unknown, bytes_mode="base64")
        text = json.dumps(plain, ensure_ascii=False)
    _check_size(name, len(text))
    return text


def _as_data(name: str, item: Any) -> Any:
    kind = table_kind(item)
    if not kind and library_of(item) == "pandas":
        if type(item).__name__ in ("NaTType", "NAType"):
            return None
        if hasattr(item, "tolist") and hasattr(item, "__len__"):  # an index or a column's values
            _check_size(name, _CHARACTERS_A_CELL * len(item))
            return _as_data(name, item.tolist())
    if (kind and kind != "polars.LazyFrame") or is_array(item):
        _check_size(name, _CHARACTERS_A_CELL * math.prod(item.shape))
        if is_array(item) or kind == "polars.Series":
            return _as_data(name, item.tolist() if is_array(item) else item.to_list())
        if kind == "polars.DataFrame":
            return item.write_csv()
        return item.to_csv(index=type(item.index).__name__ != "RangeIndex")
    if type(item) in (list, tuple, set, frozenset):
        return [_as_data(name, element) for element in item]
    if is_record(item) or type(item) is dict:
        parts = visible_fields(item) if is_record(item) else item
        return {key: _as_data(name, part) for key, part in parts.items()}
    return item


def _unknown(item: Any) -> Any:
    if media := as_media(item):
        return repr(media)
    return item.item() if type(item).__module__ == "numpy" else describe(item)


def _check_size(name: str, size: int) -> None:
    if size > MAX_CHARACTERS:
        raise ConfigError(
            f"The argument {name} is too big to put in a prompt ({size:,} characters or more; the "
            f"limit is {MAX_CHARACTERS:,}). Use CodeActStrategy(), which works on it in place."
        )
