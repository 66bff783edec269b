"""What `map` is given, as the arguments of each call. It is checked before any request is made."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.typenames import type_name
from nooa_nb.execution.values import library_of

_BLOCK = 4096
_ADMITS_NONE = re.compile(r"(?:^|\| )(?:None|Any|object)\b(?![^\[]*\])|^(?:typing\.)?Optional\[")
_SCALAR = re.compile(r"(?:(?:str|int|float|bool|bytes|None|Literal\[.*\])(?: \| )?)+")
_OPTIONS = ("concurrency", "checkpoint", "errors", "requests_per_minute", "tokens_per_minute")
_UNORDERED_OR_TEXT = (str, bytes, Mapping, set, frozenset)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Rows:
    """Iterates over dicts of arguments, with None for each kind of missing value.

    `library` and `index` are those of the input, and `layout` tells how a Dask input was split.
    """

    def __init__(
        self, given: Any, name: str, signature: inspect.Signature, shared: Mapping[str, Any]
    ) -> None:
        self._name = name
        self.index: Any = None
        self.layout: Any = None
        every = signature.parameters
        _refuse_unknown(shared, name, signature)
        self._free = [n for n, p in every.items() if p.kind not in _VARIADIC and n not in shared]
        self._required = [n for n in self._free if every[n].default is inspect.Parameter.empty]
        self._optional = {n for n, p in every.items() if admits_none(p)}
        self._scalars = {n for n, p in every.items() if _SCALAR.fullmatch(type_name(p.annotation))}
        if not self._free:
            raise ConfigError(f"{name} has no parameter left for the rows. Pass fewer keywords.")
        kinds = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(given).__mro__}
        tables = [kind for kind in kinds if kind[1] in ("Series", "DataFrame", "LazyFrame")]
        self.library = next((lib for lib, _ in tables if lib in ("pandas", "polars", "dask")), "")
        self._columns: dict[str, Any] = {}
        self._items: list[Any] = []
        if self.library:
            self._take_table(given, is_series=(self.library, "Series") in tables)
        else:
            self._take_items(given)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()))) if self._columns else len(self._items)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for start in range(0, len(self), _BLOCK):
            yield from self._block(start, start + _BLOCK)

    def __getitem__(self, position: int) -> dict[str, Any]:
        return next(self._block(position, position + 1))

    def label(self, position: int) -> Any:
        return position if self.index is None else self.index[position : position + 1].tolist()[0]

    def missing_in(self, row: dict[str, Any]) -> str | None:
        """The parameter that has no value in `row`, though it needs one."""
        return next((n for n, v in row.items() if v is None and n not in self._optional), None)

    def check(self, allow_missing: bool) -> None:
        gaps = ((n, name) for n, row in enumerate(self) if (name := self.missing_in(row)))
        first = list(islice(gaps, 5))
        total = len(first) + sum(1 for _ in gaps)
        if first and not allow_missing:
            labels = ", ".join(repr(self.label(position)) for position, _ in first)
            raise ConfigError(
                f"{total:,} of {len(self):,} rows lack a value: `{first[0][1]}` at {labels}. "
                'Nothing was asked. Drop or fill them, add `| None` to the parameter, or pass errors="keep".'
            )

    def _take_table(self, table: Any, is_series: bool) -> None:
        if is_series:
            names = [self._only_parameter()]
        else:
            is_lazy = type(table).__name__ == "LazyFrame"
            names = self._matching(
                table.collect_schema().names() if is_lazy else list(table.columns)
            )
            table = table.select(names).collect() if is_lazy else table[names]
        if self.library == "dask":
            table = self._gathered(table)
        if self.library != "polars":
            self.index = table.index
        columns = {name: table if is_series else table[name] for name in names}
        # Copies, so that a later edit of the table cannot part results from their inputs.
        self._columns = {
            name: column.clone() if self.library == "polars" else column.array.copy()
            for name, column in columns.items()
        }

    def _gathered(self, table: Any) -> Any:
        parts = sys.modules["dask"].compute(*table.to_delayed())
        self.layout = [len(part) for part in parts], table.divisions
        return sys.modules["pandas"].concat(parts)

    def _matching(self, columns: Sequence[Any]) -> list[str]:
        names = [name for name in self._free if name in columns]
        if absent := [n for n in self._required or self._free[: not names] if n not in names]:
            near = get_close_matches(absent[0], list(map(str, columns)), n=1, cutoff=0.5)
            hint = f"Is it {near[0]!r}?" if near else f"Its columns are {columns[:12]}."
            raise ConfigError(
                f"{self._name} needs `{absent[0]}`, and the frame has no such column. {hint} "
                f"Rename a column, pass one column alone, or give {absent[0]}=... for every row."
            )
        if twice := [name for name in names if columns.count(name) > 1]:
            raise ConfigError(f"The frame has several columns named {twice[0]!r}. Keep one.")
        return names

    def _take_items(self, given: Any) -> None:
        if isinstance(given, _UNORDERED_OR_TEXT) or not isinstance(given, Iterable):
            raise ConfigError(
                f"map takes rows in an order: a list, a Series or a frame. It got a {type(given).__name__}."
            )
        if library_of(given) == "pyarrow" or type(given).__name__.endswith("GroupBy"):
            raise ConfigError(
                f"Turn the {type(given).__name__} into a list, a Series or a frame first."
            )
        self._items = _listed(given)

    def _only_parameter(self) -> str:
        if len(self._required) > 1:
            raise ConfigError(
                f"{self._name} needs {', '.join(self._required)}, and a row gives one value. Pass a "
                "frame, dicts or tuples, or give the others as keywords for every row."
            )
        return (self._required or self._free)[0]

    def _block(self, start: int, end: int) -> Iterator[dict[str, Any]]:
        if not self._columns:
            return map(self._named, self._items[start:end])
        parts = (column[start:end] for column in self._columns.values())
        lists = [part.to_list() if self.library == "polars" else part.tolist() for part in parts]
        return (
            dict(zip(self._columns, map(or_none, row), strict=True))
            for row in zip(*lists, strict=True)
        )

    def _named(self, item: Any) -> dict[str, Any]:
        if len(self._required) < 2 or not isinstance(item, Mapping | tuple | list):
            name = self._only_parameter()
            if not (name in self._scalars and isinstance(item, Mapping) and name in item):
                return {name: or_none(item)}
        if hasattr(item, "_asdict") and set(self._required) <= set(item._fields):
            item = item._asdict()
        if not isinstance(item, Mapping):
            if len(item) > len(self._free):
                raise ConfigError(f"A row has {len(item)} values; {self._name} takes {self._free}.")
            item = dict(zip(self._free, item, strict=False))
        if absent := [name for name in self._required if name not in item]:
            raise ConfigError(f"{self._name} needs `{absent[0]}`, and a row has only {list(item)}.")
        return {name: or_none(item[name]) for name in self._free if name in item}


def _refuse_unknown(keywords: Iterable[str], method: str, signature: inspect.Signature) -> None:
    if any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        return
    for name in keywords:
        if name not in signature.parameters:
            near = get_close_matches(name, [*signature.parameters, *_OPTIONS], n=1, cutoff=0)[0]
            raise ConfigError(f"{method} takes no `{name}`. Did you mean `{near}`?")


def admits_none(parameter: inspect.Parameter) -> bool:
    return parameter.default is None or bool(_ADMITS_NONE.search(type_name(parameter.annotation)))


def _listed(given: Any) -> list[Any]:
    """The items of a NumPy vector would otherwise be NumPy's own strings and numbers."""
    is_vector = type(given).__name__ == "ndarray" and given.ndim == 1
    return list(given.tolist() if is_vector and given.dtype.kind not in "Mm" else given)


def or_none(value: Any) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, float) or type(value).__name__ in ("float32", "datetime64"):
        return None if value != value else value
    return None if type(value).__name__ in ("NAType", "NaTType") else value
