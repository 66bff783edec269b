"""The memory under arrays and pandas columns. All use of pandas' private parts is here."""

import sys
from collections.abc import Iterator
from typing import Any

from nooa_nb.execution.tables import is_array

# Where pandas' extension arrays keep their NumPy arrays.
_PARTS = ("_ndarray", "_data", "_mask", "_left", "_right", "_sparse_values")
_PIECE_BYTES = 1 << 24


def copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return (
        not pandas.__version__.startswith(("1.", "2.")) or pandas.options.mode.copy_on_write is True
    )


def blocks_of(table: Any) -> list[Any]:
    return [block.values for block in table._mgr.blocks]


def columns_of(table: Any) -> list[Any]:
    """Each column's values, with no copy, however the table groups them."""
    if table.ndim == 1:
        return [table._values]
    return [table._get_column_array(position) for position in range(table.shape[1])]


def parent_of(series: Any) -> Any:
    """Before pandas 3, changing a column changes the frame that it was taken from."""
    cacher = vars(series).get("_cacher")
    return cacher[1]() if cacher else None


def put_blocks(table: Any, values: list[Any]) -> None:
    for block, replacement in zip(table._mgr.blocks, values, strict=True):
        block.values = replacement


def take_over(table: Any, other: Any) -> None:
    """Give `table` the contents of `other`, for every name that it has."""
    object.__setattr__(table, "_mgr", other._mgr)
    vars(table).get("_item_cache", {}).clear()


def settings_of(index: Any) -> dict[str, Any]:
    """What can be set on an Index in place."""
    has_frequency = type(index).__name__ in ("DatetimeIndex", "TimedeltaIndex")
    return {"names": list(index.names)} | ({"freq": index.freq} if has_frequency else {})


def put_settings(index: Any, settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        setattr(index, name, value)


def arrow_of(values: Any) -> Any:
    return getattr(values, "_pa_array", None)


def arrays_in(values: Any) -> list[Any]:
    if is_array(values):
        return [values]
    if arrow_of(values) is not None:
        return []
    parts = [part for name in _PARTS if (part := getattr(values, name, None)) is not None]
    if not parts:
        raise TypeError(f"{type(values).__name__} keeps its values out of sight")
    return [array for part in parts for array in arrays_in(part)]


def pieces_of(array: Any) -> Iterator[bytes]:
    """The bytes of `array` in row order, a few megabytes at a time. Objects give their addresses."""
    if array.dtype.kind == "T":  # NumPy's strings lie outside the array
        yield repr(array.tolist()).encode()
    elif array.nbytes <= _PIECE_BYTES or array.size == 1:
        yield array.tobytes()
    elif len(array) == 1:
        yield from pieces_of(array.view(sys.modules["numpy"].ndarray)[0])
    else:
        rows = max(_PIECE_BYTES * len(array) // array.nbytes, 1)
        for start in range(0, len(array), rows):
            yield from pieces_of(array[start : start + rows])


def shares_memory(one: Any, other: Any) -> bool:
    """Whether the two are the very same values, which takes no reading."""
    if arrow_of(one) is not None or arrow_of(other) is not None:
        return arrow_of(one) is arrow_of(other)
    return [a.__array_interface__ for a in arrays_in(one)] == [
        a.__array_interface__ for a in arrays_in(other)
    ]


def same_values(one: Any, other: Any) -> bool:
    """Bit for bit, so NaN equals NaN and 0.0 differs from -0.0."""
    if one.shape != other.shape or type(one) is not type(other) or one.dtype != other.dtype:
        return False
    if shares_memory(one, other):
        return True
    if arrow_of(one) is not None:
        return bool(arrow_of(one).equals(arrow_of(other)))
    return all(
        a.shape == b.shape and all(map(bytes.__eq__, pieces_of(a), pieces_of(b)))
        for a, b in zip(arrays_in(one), arrays_in(other), strict=True)
    )


def write_back(values: Any, saved: Any) -> None:
    """Into the same memory, so that views of it see the old values too."""
    if arrow_of(values) is not None:
        values._pa_array = arrow_of(saved)
    for array, old in zip(arrays_in(values), arrays_in(saved), strict=True):
        was_writeable, array.flags.writeable = array.flags.writeable, True
        array[...] = old
        array.flags.writeable = was_writeable


def owner_of(array: Any) -> Any:
    while is_array(array.base):
        array = array.base
    return array


def address_of(values: Any) -> int:
    arrays = arrays_in(values)
    return int(arrays[0].__array_interface__["data"][0]) if arrays else id(arrow_of(values))
