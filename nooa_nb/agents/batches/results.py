"""What `map` returns: the results in the shape of its input, with what is known of them."""

import dataclasses
import math
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from nooa_nb.agents.batches.outcomes import Outcome, Reader
from nooa_nb.agents.batches.rows import Rows
from nooa_nb.core.errors import NooaError
from nooa_nb.core.events import Usage
from nooa_nb.core.text import shorten
from nooa_nb.execution.values import is_record

PENDING = object()  # in the place of a row that is not done, as a result may be None


@dataclass(frozen=True, repr=False, slots=True)
class Failure:
    """Stands where a result is missing. `label` is the row's label in the index."""

    position: int
    label: Any
    error: Exception

    def __repr__(self) -> str:
        return f"Failure({explain(self.error, 200)})"

    def __bool__(self) -> bool:
        raise TypeError(
            f"Row {self.label!r} has no result, so it is neither true nor false: {self}"
        )


class MapError(NooaError):
    """Some rows failed. `results` has the others, with a Failure in place of each of `failures`."""

    def __init__(self, message: str, results: Any = None, failures: Iterable[Failure] = ()) -> None:
        super().__init__(message)
        self.results, self.failures = results, list(failures)


def explain(error: Exception, limit: int = 400) -> str:
    return shorten(f"{type(error).__name__}: {error}", limit)


class Batch:
    """The inputs and results of one `map`. `sureness` is NaN where the model gave no probabilities."""

    def __init__(self, title: str, reader: Reader, rows: Rows, shared: dict[str, Any]) -> None:
        self.title, self.reader, self.rows, self.shared = title, reader, rows, shared
        self.name = title.rpartition(".")[2]
        self.values: list[Any] = [PENDING] * len(rows)
        self.sureness = array("d", [math.nan]) * (len(rows) if reader.questions else 0)
        self.failures: list[Failure] = []
        self.usage = Usage()

    def take(self, position: int, outcome: Outcome) -> None:
        if outcome.error is None:
            self.values[position] = outcome.value
            if self.sureness and (sureness := self.reader.sureness(outcome.text)) is not None:
                self.sureness[position] = sureness
            return
        if self.failures:  # a traceback holds its whole call, and one is enough to debug with
            outcome.error.__traceback__ = outcome.error.__context__ = None
        self.values[position] = Failure(position, self.rows.label(position), outcome.error)
        self.failures.append(self.values[position])

    def shaped(self) -> Any:
        if self.rows.library == "polars":
            from nooa_nb.agents.batches.as_polars import series_of
        elif self.rows.library:
            from nooa_nb.agents.batches.as_pandas import series_of
        else:
            return Results(self)
        return series_of(self)

    def columns(self, values: Iterable[Any]) -> dict[str, list[Any]]:
        """A column for each field of the results. A failed row has its Failure in every column."""
        name, values = self.name, list(values)
        records = [
            None if isinstance(value, Failure) else fields_in(value, name) for value in values
        ]
        names = dict.fromkeys(key for record in records for key in record or ())
        declared = (self.reader.result.json_schema or {}).get("properties") or [name]
        return {
            key: [
                value if record is None else record.get(key)
                for value, record in zip(values, records, strict=True)
            ]
            for key in names or declared
        }


def fields_in(value: Any, name: str) -> dict[str, Any]:
    """A record's fields, nested ones as `outer.inner`. Any other value is one field, `name`."""
    if value is None:
        return {}
    if (own := own_fields(value)) is None:
        return {name: value}
    flat: dict[str, Any] = {}
    for key, item in own.items():
        inner = fields_in(item, key) if is_record(item) else None
        flat |= {key: item} if inner is None else {f"{key}.{n}": v for n, v in inner.items()}
    return flat


def own_fields(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple):
        names = getattr(value, "_fields", map(str, range(len(value))))
        return dict(zip(names, value, strict=True))
    if not is_record(value):
        return None
    if dataclasses.is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in dataclasses.fields(value)}
    return dict(value)


class Results(list[Any]):
    """The results in the order of their rows."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch.values)
        self.batch = batch

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _without_batch(self) -> list[Any]:
        return list(self)

    def to_columns(self) -> Any:
        """A pandas frame with a column for each field."""
        from nooa_nb.agents.batches.as_pandas import frame_of

        return frame_of(self.batch, self)
