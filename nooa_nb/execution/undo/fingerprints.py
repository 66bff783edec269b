"""A checksum of a value and all that it holds, to notice later that the user has changed it."""

import marshal
import zlib
from collections.abc import Iterator
from typing import Any

from nooa_nb.execution.undo import buffers
from nooa_nb.execution.undo.kinds import PLAIN, Kind, attributes_of, items_of, kind_of, kinds_of
from nooa_nb.execution.values import is_a, is_scalar

_AT_ONCE = 100_000


def fingerprint(value: Any) -> int:
    checksum, waiting, seen = 0, [value], {id(value)}
    while waiting:
        inner: list[Any] = []
        for kind in kinds_of(value := waiting.pop(), kind_of(value)):
            for piece in _pieces(value, kind, inner):
                checksum = zlib.crc32(piece, checksum)
        for item in inner:
            if id(item) not in seen:
                seen.add(id(item))
                waiting.append(item)
    return checksum


def _pieces(value: Any, kind: Kind, inner: list[Any]) -> Iterator[Any]:
    match kind:
        case Kind.CONTAINER if is_a(value, set):
            yield from _of_items(sorted(items_of(value), key=id), inner)
        case Kind.CONTAINER | Kind.FROZEN:
            yield from _of_items(items_of(value), inner)
        case Kind.OWN:
            yield from _of_attributes(value, inner)
        case Kind.OPAQUE if type(value).__module__.startswith("pandas") and hasattr(value, "dtype"):
            yield from _of_values(value, inner)
        case Kind.OPAQUE:
            yield from _of_attributes(value, [])
        case Kind.ARRAY:
            yield from _of_values(value, inner)
        case Kind.PANDAS:
            name = value.name if value.ndim == 1 else None
            yield repr((name, value.attrs)).encode()
            for axis in value.axes:
                yield from _of_labels(axis)
            for values in buffers.columns_of(value):
                yield from _of_values(values, inner)
        case Kind.LABELS:
            yield from _of_labels(value)
        case Kind.POLARS:
            frame = value if hasattr(value, "columns") else value.to_frame()
            yield repr(frame.schema).encode()
            if frame.width and "Object" not in map(str, frame.dtypes):
                yield from buffers.pieces_of(frame.hash_rows().to_numpy())


def _of_attributes(value: Any, inner: list[Any]) -> Iterator[bytes]:
    fields = sorted(attributes_of(value).items(), key=lambda field: str(field[0]))
    yield from _of_items([part for field in fields for part in field], inner)


def _of_labels(axis: Any) -> Iterator[Any]:
    yield repr(buffers.settings_of(axis)).encode()
    if type(axis).__name__ == "RangeIndex":
        yield repr(axis).encode()
    elif axis.nlevels > 1:
        for level, codes in zip(axis.levels, axis.codes, strict=True):
            yield from _of_labels(level)
            yield from buffers.pieces_of(codes)
    else:
        yield from _of_values(axis._values, [])


def _of_values(values: Any, inner: list[Any]) -> Iterator[Any]:
    yield f"{values.dtype!r}{values.shape}".encode()
    if (arrow := buffers.arrow_of(values)) is not None:
        yield from _of_arrow(arrow)
    elif values.dtype.name == "category":
        yield from _of_labels(values.categories)
    for array in buffers.arrays_in(values):
        if array.dtype == object:
            for start in range(0, array.size, _AT_ONCE):
                yield from _of_items(array.flat[start : start + _AT_ONCE].tolist(), inner)
        else:
            yield from buffers.pieces_of(array)


def _of_arrow(values: Any) -> Iterator[Any]:
    """The same for the same values, however pandas has chunked and sliced them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for start in range(0, len(values), _AT_ONCE):
        some = values.slice(start, _AT_ONCE)
        yield some.is_null().to_numpy().tobytes()
        present = some.drop_null()
        if pa.types.is_primitive(some.type) and not pa.types.is_temporal(some.type):
            yield present.to_numpy().tobytes()
        elif pa.types.is_string(some.type) or pa.types.is_large_string(some.type):
            texts = present.cast(pa.large_string()).combine_chunks()
            yield pc.binary_length(texts).to_numpy().tobytes()
            as_one = pa.LargeListArray.from_arrays([0, len(texts)], texts)
            yield pc.binary_join(as_one, pa.scalar("", pa.large_string()))[0].as_buffer()
        else:
            yield repr(present.to_pylist()).encode()


def _of_items(items: list[Any], inner: list[Any]) -> Iterator[bytes]:
    """Numbers and text count by value, as a new one often gets the address of the one it replaces."""
    for start in range(0, len(items), _AT_ONCE):
        some = items[start : start + _AT_ONCE]
        if not set(map(type, some)) <= PLAIN:
            some = [_stand_in(item, inner) for item in some]
        yield marshal.dumps(some, 2)  # later versions also encode reference counts


def _stand_in(item: Any, inner: list[Any]) -> Any:
    if type(item) in PLAIN:
        return item
    if kind_of(item) is Kind.FIXED:
        return (repr(item) if is_scalar(item) else id(item),)
    inner.append(item)
    return (id(item),)
