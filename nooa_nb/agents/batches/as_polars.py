"""Results as a polars Series: records as structs, and what polars has no type for as objects."""

from typing import Any

import polars as pl

from nooa_nb.agents.batches.results import Batch
from nooa_nb.execution.values import is_record

_NATIVE = set("str bool int float bytes date datetime time timedelta Decimal".split())


class ResultSeries(pl.Series):  # type: ignore[misc]
    batch: Batch

    def _without_batch(self) -> Any:
        return pl.Series(self.name, self)

    def to_columns(self) -> Any:
        """A frame with a column for each field."""
        return _frame(self.batch)


def series_of(batch: Batch) -> Any:
    plain = _column(batch.name, batch.values)
    if batch.values and all(map(is_record, batch.values)):
        if pl.Object not in (frame := _frame(batch)).dtypes:
            plain = frame.to_struct(batch.name)
    series = ResultSeries(batch.name, plain)
    series.batch = batch
    return series


def _frame(batch: Batch) -> Any:
    columns = batch.columns(batch.values)
    return pl.DataFrame([_column(name, values) for name, values in columns.items()])


def _column(name: str, values: list[Any]) -> Any:
    lists = all(type(value) is list or value is None for value in values)
    items = [item for value in values for item in value or ()] if lists else values
    kinds = {type(item).__name__ for item in items if item is not None}
    is_native = len(kinds) <= 1 and kinds <= _NATIVE
    return pl.Series(name, values, dtype=None if is_native else pl.Object)
