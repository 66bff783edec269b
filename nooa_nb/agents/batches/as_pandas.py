"""Results as a pandas Series with the index of the input, or a Dask one with its partitions."""

import enum
from itertools import accumulate, pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nooa_nb.agents.batches.results import Batch


class ResultSeries(pd.Series):  # type: ignore[misc]
    """A Series in every way. What is derived from it is a plain one."""

    _internal_names_set: ClassVar[set[str]] = pd.Series._internal_names_set | {"batch"}
    batch: Batch

    def __reduce_ex__(self, protocol: Any) -> Any:
        return pd.Series, (pd.Series(self),)

    def _without_batch(self) -> Any:
        return pd.Series(self)

    def to_columns(self) -> Any:
        """A frame with a column for each field, and the same index."""
        return frame_of(self.batch, self).set_axis(self.index)


def frame_of(batch: Batch, results: Any) -> Any:
    return pd.DataFrame({name: _column(values) for name, values in batch.columns(results).items()})


def series_of(batch: Batch) -> Any:
    plain = _column(batch.values).set_axis(batch.rows.index).rename(batch.name)
    if batch.rows.layout:
        return _partitioned(plain, batch, *batch.rows.layout)
    series = ResultSeries(plain)
    series.batch = batch
    return series


def _column(values: list[Any]) -> Any:
    """Of one plain type if all are. Inference would turn 1 beside None into 1.0, and members into text."""
    kinds = set(map(type, values))
    column = pd.Series(np.fromiter(values, object, len(values)), dtype=object)
    is_uniform = len(kinds) == 1 and not issubclass(kinds.pop(), enum.Enum)
    return column.infer_objects() if is_uniform else column


def _partitioned(series: Any, batch: Batch, sizes: list[int], divisions: Any) -> Any:
    import dask
    import dask.dataframe as dd

    bounds = pairwise(accumulate(sizes, initial=0))
    parts = [dask.delayed(series.iloc[start:end], pure=False) for start, end in bounds]
    with dask.config.set({"dataframe.convert-string": False}):  # it would turn objects into text
        result = dd.from_delayed(
            parts, meta=series.iloc[:0], divisions=divisions, verify_meta=False
        )
    vars(result)["batch"] = batch
    return result
