"""Values as tagged JSON, with tables as Arrow inside. Reading it imports and runs nothing stored.

The source of this module also runs in isolated kernels, where nooa_nb may be missing and Python
may be older: it imports only the standard library, and data libraries when a value needs them.
"""

from __future__ import annotations

import base64
import collections
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import io
import math
import pathlib
import types
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any

_AS_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "int": lambda text: int(text, 16),
    "complex": complex,
    "Decimal": decimal.Decimal,
    "Fraction": fractions.Fraction,
    "UUID": uuid.UUID,
    "Path": pathlib.Path,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
}
_SPELLED = (
    float, complex, decimal.Decimal, fractions.Fraction, uuid.UUID, datetime.date, datetime.time,
)  # fmt: skip
_SEQUENCES = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, collections.OrderedDict, collections.Counter)}
_FACTORIES = {kind.__name__: kind for kind in (int, float, str, list, set, dict)}


class NotDataError(Exception):
    """A value has no form as data. The message completes "it ..."."""


class Encoder:
    """Turns a value into what `json.dumps` takes. Subclasses may inspect or refuse its parts."""

    def encode(self, value: Any) -> Any:
        try:
            return self._value(value)
        except RecursionError:
            raise NotDataError("holds itself, or is nested too deeply") from None

    def blob(self, raw: bytes) -> str:
        return base64.b64encode(raw).decode()

    def class_name(self, kind: type) -> str:
        return f"{kind.__module__}:{kind.__qualname__}"

    def fields(self, record: Any) -> dict[str, Any]:
        if isinstance(record, tuple):
            return dict(record._asdict())  # type: ignore[attr-defined]
        if dataclasses.is_dataclass(record):
            return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
        return vars(record) if isinstance(record, types.SimpleNamespace) else dict(record)

    def _value(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is int:
            return value if value.bit_length() < 1000 else _tag("int", hex(value))
        if kind is list:
            return [self._value(item) for item in value]
        if kind in _SEQUENCES.values():
            return _tag(kind.__name__, [self._value(item) for item in value])
        if kind in _MAPPINGS.values():
            return _tag(kind.__name__, self._pairs(value))
        if kind is collections.defaultdict and value.default_factory in _FACTORIES.values():
            return _tag("defaultdict", self._pairs(value), value.default_factory.__name__)
        if kind is collections.deque:
            return _tag("deque", self._value(list(value)), value.maxlen)
        if kind is range:
            return _tag("range", value.start, value.stop, value.step)
        if kind is bytes:
            return _tag("bytes", self.blob(value))
        if kind in _SPELLED or isinstance(value, pathlib.Path):
            return _tag("Path" if isinstance(value, pathlib.Path) else kind.__name__, str(value))
        if kind is datetime.datetime:
            return _tag(
                "datetime", value.isoformat(), getattr(value.tzinfo, "key", None), value.fold
            )
        if kind is datetime.timedelta:
            return _tag("timedelta", value.days, value.seconds, value.microseconds)
        if isinstance(value, enum.Enum):
            return _tag("enum", self.class_name(kind), self._value(value.value))
        if is_record_class(kind):
            return _tag("record", self.class_name(kind), self._pairs(self.fields(value)))
        library = kind.__module__.partition(".")[0]
        if library in ("numpy", "pandas", "polars", "pyarrow"):
            if found := getattr(self, f"_{library}")(value, kind.__name__):
                return found
        raise NotDataError(f"holds a {kind.__name__}, which is not data")

    def _pairs(self, mapping: Any) -> list[Any]:
        return [[self._value(key), self._value(item)] for key, item in mapping.items()]

    def _numpy(self, value: Any, name: str) -> Any:
        import numpy as np

        if name != "ndarray" and not isinstance(value, np.generic):
            return None
        if value.dtype == object:
            return _tag("objects", self._value(value.ravel().tolist()), list(value.shape))
        if value.dtype.hasobject:
            return None
        file = io.BytesIO()
        np.save(file, value, allow_pickle=False)
        return _tag("array" if name == "ndarray" else "scalar", self.blob(file.getvalue()))

    def _pandas(self, value: Any, name: str) -> Any:
        import pandas as pd

        if value is pd.NA or value is pd.NaT:
            return _tag("missing", value is pd.NaT)
        if name == "DataFrame":
            parts = (value.index, value.columns, value.attrs)
            return _tag("frame", self._columns(value), *map(self._value, parts))
        if name == "Series":
            return _tag("series", self._value(value.to_frame(0)), self._value(value.name))
        if name == "RangeIndex":
            return _tag("rows", value.start, value.stop, value.step, self._value(value.name))
        if isinstance(value, pd.Index):
            unnamed = value.set_names([None] * value.nlevels)  # a name could pass for a position
            levels = {
                n: pd.Series(level, dtype=level.dtype)
                for n, level in enumerate(map(unnamed.get_level_values, range(value.nlevels)))
            }
            step = value.freqstr if name in ("DatetimeIndex", "TimedeltaIndex") else None
            columns, names = self._columns(pd.DataFrame(levels)), self._value(list(value.names))
            return _tag("index", columns, names, name == "MultiIndex", step)
        if name in ("Timestamp", "Timedelta", "Period", "Interval"):
            return _tag("cell", self._columns(pd.DataFrame({0: [value]})))
        return None

    def _columns(self, frame: Any) -> list[Any]:
        """By position, since Arrow takes only unique text labels. What it alters goes apart."""
        import pandas as pd

        frame = frame.set_axis([str(n) for n in range(frame.shape[1])], axis=1)
        objects = [name for name, dtype in frame.dtypes.items() if dtype == "object"]
        apart = {}
        for name, column in frame.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                parts = (column.array.codes, column.array.categories, column.array.ordered)
                apart[name] = _tag("categories", *map(self._value, parts))
            elif isinstance(column.dtype, pd.IntervalDtype):
                parts = (column.array.left, column.array.right, column.array.closed)
                apart[name] = _tag("intervals", *map(self._value, parts))
            elif isinstance(column.dtype, pd.ArrowDtype):
                apart[name] = _tag("arrow_column", self._arrow(_pyarrow().table({name: column})))
            elif name in objects and pd.api.types.infer_dtype(column, skipna=False) != "string":
                apart[name] = self._value(column.tolist())
        try:
            table = _pyarrow().Table.from_pandas(
                frame.drop(columns=list(apart)), preserve_index=False
            )
        except (ValueError, TypeError, NotImplementedError) as error:
            raise NotDataError(f"has a column that Arrow cannot hold ({error.args[0]})") from None
        return [self._arrow(table), apart, objects, list(frame.shape)]

    def _polars(self, value: Any, name: str) -> Any:
        if name not in ("DataFrame", "Series"):
            return None
        frame = value.to_frame() if name == "Series" else value
        if any(str(dtype) == "Object" for dtype in frame.dtypes):
            raise NotDataError("has a column of objects")
        return _tag("polars", self.blob(frame.write_ipc(None).getvalue()), name == "Series")

    def _pyarrow(self, value: Any, name: str) -> Any:
        return _tag("arrow", self._arrow(value)) if name == "Table" else None

    def _arrow(self, table: Any) -> str:
        file = io.BytesIO()
        with _pyarrow().ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        return self.blob(file.getvalue())


class Decoder:
    """Reads what Encoder wrote. Records become dicts and enums their values, unless overridden."""

    def record(self, class_name: str, fields: dict[str, Any]) -> Any:
        return fields

    def member(self, class_name: str, value: Any) -> Any:
        return value

    def decode(self, data: Any) -> Any:
        if type(data) is not dict:
            return [self.decode(item) for item in data] if type(data) is list else data
        ((tag, parts),) = data.items()
        if tag in _AS_TEXT:
            return _AS_TEXT[tag](parts[0])
        if tag in _SEQUENCES:
            return _SEQUENCES[tag](self.decode(parts[0]))
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(self.decode(parts[0])))
        return getattr(self, f"_read_{tag}")(*parts)

    def _read_record(self, class_name: str, pairs: Any) -> Any:
        return self.record(class_name, dict(self.decode(pairs)))

    def _read_enum(self, class_name: str, value: Any) -> Any:
        return self.member(class_name, self.decode(value))

    def _read_defaultdict(self, pairs: Any, factory: str) -> Any:
        return collections.defaultdict(_FACTORIES[factory], self.decode(pairs))

    def _read_deque(self, items: Any, longest: int | None) -> Any:
        return collections.deque(self.decode(items), longest)

    def _read_datetime(self, text: str, zone: str | None, fold: int) -> Any:
        moment = datetime.datetime.fromisoformat(text).replace(fold=fold)
        return moment.astimezone(zoneinfo.ZoneInfo(zone)) if zone else moment

    _read_range = staticmethod(range)
    _read_bytes = staticmethod(base64.b64decode)
    _read_timedelta = staticmethod(datetime.timedelta)

    def _read_array(self, blob: str) -> Any:
        import numpy as np

        return np.lib.format.read_array(io.BytesIO(base64.b64decode(blob)), allow_pickle=False)

    def _read_scalar(self, blob: str) -> Any:
        return self._read_array(blob)[()]

    def _read_objects(self, items: Any, shape: list[int]) -> Any:
        import numpy as np

        return np.fromiter(self.decode(items), object, len(items)).reshape(shape)

    def _read_missing(self, is_time: bool) -> Any:
        import pandas as pd

        return pd.NaT if is_time else pd.NA

    def _read_frame(self, columns: Any, index: Any, labels: Any, attrs: Any) -> Any:
        frame = self._columns(*columns)
        frame.index, frame.columns, frame.attrs = map(self.decode, (index, labels, attrs))
        return frame

    def _read_series(self, frame: Any, name: Any) -> Any:
        series = self.decode(frame).iloc[:, 0].copy()
        series.name = self.decode(name)
        return series

    def _read_rows(self, start: int, stop: int, step: int, name: Any) -> Any:
        import pandas as pd

        return pd.RangeIndex(start, stop, step, name=self.decode(name))

    def _read_index(self, columns: Any, names: Any, is_multi: bool, step: str | None) -> Any:
        import pandas as pd

        levels = self._columns(*columns)
        if is_multi:
            return pd.MultiIndex.from_frame(levels).set_names(self.decode(names))
        index = pd.Index(levels["0"], dtype=levels["0"].dtype)
        if step:
            with contextlib.suppress(ValueError):  # some steps, such as with holidays, have no name
                index = type(index)(index, freq=step)
        index.name = self.decode(names)[0]
        return index

    def _read_categories(self, *parts: Any) -> Any:
        import pandas as pd

        return pd.Categorical.from_codes(*map(self.decode, parts))

    def _read_intervals(self, *parts: Any) -> Any:
        import pandas as pd

        return pd.arrays.IntervalArray.from_arrays(*map(self.decode, parts))

    def _read_arrow_column(self, blob: str) -> Any:
        import pandas as pd

        return pd.arrays.ArrowExtensionArray(self._read_arrow(blob).column(0))

    def _read_cell(self, columns: Any) -> Any:
        return self._columns(*columns).iloc[0, 0]

    def _columns(self, blob: str, apart: Any, objects: list[str], shape: list[int]) -> Any:
        import pandas as pd

        columns = dict(self._read_arrow(blob).to_pandas().items())
        columns.update((name, self.decode(column)) for name, column in apart.items())
        columns.update((name, pd.Series(columns[name], dtype=object)) for name in objects)
        in_order = {str(n): columns[str(n)] for n in range(shape[1])}
        return pd.DataFrame(in_order, index=pd.RangeIndex(shape[0]))

    def _read_polars(self, blob: str, is_series: bool) -> Any:
        import polars as pl

        frame = pl.read_ipc(io.BytesIO(base64.b64decode(blob)))
        return frame.to_series() if is_series else frame

    def _read_arrow(self, blob: str) -> Any:
        table = _pyarrow().ipc.open_stream(base64.b64decode(blob)).read_all()
        table.validate(full=True)  # offsets that point outside a buffer could crash this process
        return table


def is_record_class(kind: type) -> bool:
    """A dataclass, a pydantic model, a named tuple or a SimpleNamespace."""
    return (
        dataclasses.is_dataclass(kind)
        or hasattr(kind, "__pydantic_validator__")
        or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
        or issubclass(kind, types.SimpleNamespace)
    )


def _tag(name: str, *parts: Any) -> dict[str, Any]:
    return {name: list(parts)}


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError:
        raise NotDataError("is a table, which needs `pip install pyarrow`") from None
    if int(pyarrow.__version__.partition(".")[0]) < 15:  # older ones unpickle extension types
        raise NotDataError("is a table, which needs `pip install 'pyarrow>=15'`")
    return pyarrow
