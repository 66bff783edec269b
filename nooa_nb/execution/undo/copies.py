"""Copies of single objects, each able to put its object back as it was, in place."""

import copy
import operator
import warnings
from collections.abc import Callable
from typing import Any, Protocol

from nooa_nb.execution.undo import buffers
from nooa_nb.execution.undo.kinds import Kind, attributes_of, items_of, standard_base
from nooa_nb.execution.undo.sizes import size_of, size_of_values
from nooa_nb.execution.values import is_a


class Copy(Protocol):
    """`target` is the live object, and `old` a stand-in for it as it was."""

    target: Any
    old: Any

    def differs(self) -> bool: ...

    def restore(self) -> None: ...

    def held_bytes(self) -> int:
        """What keeping this copy costs, now that its target has changed."""


def copy_of(value: Any, kind: Kind, thorough: bool) -> Copy:
    """With `thorough`, pandas' copy-on-write is not relied on."""
    if kind is Kind.PANDAS:
        return TableCopy(value, thorough or not buffers.copies_on_write())
    return _COPIES[kind](value)


def _identical(one: list[Any], other: list[Any]) -> bool:
    return len(one) == len(other) and all(map(operator.is_, one, other))


class ContainerCopy:
    def __init__(self, target: Any) -> None:
        self.target, self.old = target, items_of(target)

    def differs(self) -> bool:
        now = items_of(self.target)
        if is_a(self.target, set):  # its order can change with no change of members
            return set(map(id, now)) != set(map(id, self.old))
        return not _identical(now, self.old)

    def restore(self) -> None:
        base, half = standard_base(self.target), len(self.old) // 2
        base.clear(self.target)
        if is_a(self.target, dict):
            for key, value in zip(self.old[:half], self.old[half:], strict=True):
                base.__setitem__(self.target, key, value)
        else:
            (base.update if base is set else base.extend)(self.target, self.old)

    def held_bytes(self) -> int:
        still_there = set(map(id, items_of(self.target)))
        return 8 * len(self.old) + size_of([x for x in self.old if id(x) not in still_there])


class AttributesCopy:
    def __init__(self, target: Any) -> None:
        self.target, self.old = target, attributes_of(target)

    def changed_names(self) -> list[str]:
        now = attributes_of(self.target)
        return [
            name for name in self.old | now if self.old.get(name, self) is not now.get(name, self)
        ]

    def differs(self) -> bool:
        return bool(self.changed_names())

    def restore(self) -> None:
        base: Any = type if is_a(self.target, type) else object
        for name in self.changed_names():
            if name in self.old:
                base.__setattr__(self.target, name, self.old[name])
            else:
                base.__delattr__(self.target, name)

    def held_bytes(self) -> int:
        return sum(size_of(self.old.get(name)) for name in self.changed_names())


class ArrayCopy:
    def __init__(self, target: Any) -> None:
        self.target, self.old = target, target.copy(order="K")

    def differs(self) -> bool:
        return not buffers.same_values(self.target, self.old)

    def restore(self) -> None:
        if self.target.nbytes != self.old.nbytes:
            raise ValueError("it was resized")  # resizing it back would leave views dangling
        if (self.target.shape, self.target.dtype) != (self.old.shape, self.old.dtype):
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self.target.shape = -1
                self.target.dtype = self.old.dtype
                self.target.shape = self.old.shape
        buffers.write_back(self.target, self.old)

    def held_bytes(self) -> int:
        return size_of(self.old)


class LabelsCopy:
    def __init__(self, target: Any) -> None:
        self.target, self.old = target, buffers.settings_of(target)

    def differs(self) -> bool:
        return buffers.settings_of(self.target) != self.old

    def restore(self) -> None:
        buffers.put_settings(self.target, self.old)

    def held_bytes(self) -> int:
        return 0


class TableCopy:
    """A pandas frame or series. `_shared` is its old layout on its old memory; `old` has the values."""

    def __init__(self, target: Any, copies_values: bool) -> None:
        self.target = target
        self._shared = self.old = target.copy(deep=False)
        self._axes = [LabelsCopy(axis) for axis in target.axes]
        self._name = target.name if target.ndim == 1 else None
        self._attrs = copy.deepcopy(target.attrs)
        if target.ndim == 2:  # code does write to `columns.values`
            self._shared.columns = target.columns.copy(deep=True)
        self.overwritten: list[Any] = []
        if copies_values:
            self.copy_values()

    @property
    def has_own_values(self) -> bool:
        return self.old is not self._shared

    def copy_values(self) -> None:
        self.old = self._shared.copy(deep=False)
        buffers.put_blocks(self.old, [values.copy() for values in buffers.blocks_of(self._shared)])

    def differs(self) -> bool:
        """Also notes which memory was written to: a view of it may outlive the table's use of it."""
        self.overwritten = [
            now for now, then in self._pairs() if not buffers.same_values(now, then)
        ]
        columns = buffers.columns_of(self.target), buffers.columns_of(self.old)
        return (
            bool(self.overwritten)
            or self.labels_differ()
            or not all(map(buffers.same_values, *columns))
        )

    def labels_differ(self) -> bool:
        table = self.target
        return (
            table.shape != self.old.shape
            or not all(map(_same_labels, table.axes, self.old.axes))
            or list(map(buffers.settings_of, table.axes)) != [axis.old for axis in self._axes]
            or (table.ndim == 1 and table.name is not self._name)
            or repr(table.attrs) != repr(self._attrs)
        )

    def restore(self) -> None:
        blocks = []
        for values, saved in self._pairs():
            if any(values is written for written in self.overwritten):
                buffers.write_back(values, saved)
            blocks.append(values if buffers.same_values(values, saved) else saved)
        buffers.put_blocks(self._shared, blocks)
        buffers.take_over(self.target, self._shared)
        for restored, original in zip(self.target.axes, self._axes, strict=True):
            buffers.put_settings(restored, original.old)
            original.restore()  # other tables may share it
        if self.target.ndim == 1:
            self.target.name = self._name
        self.target.attrs = self._attrs

    def held_bytes(self) -> int:
        if self.has_own_values:
            return size_of(self.old) + sum(int(values.nbytes) for values in self._left_behind())
        return sum(map(size_of_values, self._left_behind()))

    def _left_behind(self) -> list[Any]:
        in_use = {buffers.address_of(values) for values in buffers.columns_of(self.target)}
        return [v for v in buffers.columns_of(self._shared) if buffers.address_of(v) not in in_use]

    def _pairs(self) -> list[tuple[Any, Any]]:
        return list(zip(buffers.blocks_of(self._shared), buffers.blocks_of(self.old), strict=True))


def _same_labels(one: Any, other: Any) -> bool:
    return bool(one.dtype == other.dtype and one.equals(other))


class PolarsCopy:
    def __init__(self, target: Any) -> None:
        dtypes = target.dtypes if hasattr(target, "columns") else [target.dtype]
        if "Object" in map(str, dtypes):
            raise TypeError("polars cannot compare columns of objects")
        self.target, self.old = target, target.clone()

    def differs(self) -> bool:
        if hasattr(self.old, "columns"):
            return bool(self.old.schema != self.target.schema or not self.old.equals(self.target))
        return not self.old.equals(self.target, check_dtypes=True, check_names=True)

    def restore(self) -> None:
        part = "_df" if hasattr(self.old, "columns") else "_s"
        setattr(self.target, part, getattr(self.old.clone(), part))

    def held_bytes(self) -> int:
        return size_of(self.old)


_COPIES: dict[Kind, Callable[[Any], Copy]] = {
    Kind.CONTAINER: ContainerCopy,
    Kind.OWN: AttributesCopy,
    Kind.ARRAY: ArrayCopy,
    Kind.LABELS: LabelsCopy,
    Kind.POLARS: PolarsCopy,
}
