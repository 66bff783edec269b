"""The state of a namespace at the start of a turn, copied as each step is about to reach it."""

import types
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from nooa_nb.execution.attributes import own_attributes
from nooa_nb.execution.undo import buffers
from nooa_nb.execution.undo.copies import Copy, TableCopy, copy_of
from nooa_nb.execution.undo.kinds import Kind, held_by, is_own_module, kind_of, kinds_of
from nooa_nb.execution.undo.reading import reach_of_function, reaches_any_name, read_step
from nooa_nb.execution.undo.sizes import cost_of_copy
from nooa_nb.execution.values import is_a
from nooa_nb.execution.variables import user_variables

MAX_OBJECTS = 200_000
TOO_BIG = "too big"


class Checkpoint:
    """`copies` and `unprotected` go by the name through which the code first reached the object."""

    def __init__(self, namespace: dict[str, Any], room: int) -> None:
        self.namespace = namespace
        self.before = dict(namespace)
        self.copies: list[tuple[str, Copy]] = []
        self.unprotected: dict[str, str] = {}
        self._room = room
        self._seen: dict[int, Any] = {}
        self._too_big: dict[int, str] = {}
        self._thorough = False

    def protect(self, source: str, lent: Mapping[str, Any] | None = None) -> list[str]:
        """Copy what `source` can reach. Returns the names too big for that which it plainly changes.

        `lent` holds the names that the code has besides those of the namespace.
        """
        reading, lent = read_step(source), lent or {}
        self._thorough = reading.bypasses_copy_on_write
        if self._thorough:
            self._stop_sharing()
        # What the code plainly changes has the first claim on the room.
        names = sorted(reading.names, key=lambda name: name not in reading.changed)
        self.reach((name, lent[name]) for name in names if name in lent)
        self.reach(
            self._still_bound(
                [name for name in names if name not in lent], reading.reaches_any_name
            )
        )
        endangered = []
        for name in sorted(reading.changed | reading.changed_unless_table):
            value = lent.get(name, self.namespace.get(name))
            if name not in reading.changed and kind_of(value) in (Kind.PANDAS, Kind.POLARS):
                continue
            if id(value) in self._too_big:
                endangered.append(self._too_big[id(value)])
            elif (
                is_a(value, types.ModuleType) and name in reading.changed and not _is_library(value)
            ):
                self.unprotected[name] = "module"
        return endangered

    def reach(self, roots: Iterable[tuple[str, Any]]) -> None:
        """Copy these objects, all that they hold, and all that the functions among them can read."""
        waiting = deque(roots)
        while waiting:
            name, root = waiting.popleft()
            inside = [root]
            while inside:
                if id(value := inside.pop()) in self._too_big:
                    self._give_up(name, root)
                elif id(value) not in self._seen and value is not self.namespace:
                    try:
                        inside += self._visit(name, root, value, waiting)
                    except Exception:  # a broken object must not end the run
                        self.unprotected.setdefault(name, type(value).__name__)

    def release(self) -> None:
        """Free the copies now: a traceback or a cycle may hold this object for long."""
        self.before, self.copies, self._seen = {}, [], {}

    def _stop_sharing(self) -> None:
        """Earlier steps' copies rely on copy-on-write, which this step gets around."""
        for name, copy in self.copies:
            if isinstance(copy, TableCopy) and not copy.has_own_values:
                if (cost := cost_of_copy(copy.old, Kind.PANDAS, thorough=True)) > self._room:
                    self._give_up(name, copy.target)
                else:
                    copy.copy_values()
                    self._room -= cost

    def _still_bound(self, names: list[str], any_name: bool) -> list[tuple[str, Any]]:
        """A name that this turn has bound holds something new, or something reached before."""
        wanted = [*names, *user_variables(self.before)] if any_name else names
        return [
            (name, self.before[name])
            for name in wanted
            if name in self.before
            and self.before[name] is self.namespace.get(name)
            and name not in ("get_ipython", "exit", "quit")
        ]

    def _visit(
        self, name: str, root: Any, value: Any, waiting: deque[tuple[str, Any]]
    ) -> list[Any]:
        if (kind := kind_of(value)) is Kind.FIXED:
            return []
        if len(self._seen) >= MAX_OBJECTS:
            self._give_up(name, root)
            return []
        self._seen[id(value)] = value
        if kind is Kind.FUNCTION:
            names, carried = reach_of_function(value, self.namespace)
            waiting += self._still_bound(names, reaches_any_name(names))
            return carried
        if kind is Kind.OPAQUE:
            if not type(value).__module__.startswith("nooa_nb"):
                self.unprotected.setdefault(name, type(value).__name__)
            return [own_attributes(value).get("__wrapped__")]
        kinds = kinds_of(value, kind)
        if kind is not Kind.FROZEN:
            if (cost := cost_of_copy(value, kind, self._thorough)) > self._room:
                self._too_big[id(value)] = name
                self._give_up(name, root)
                return []
            self.copies += [(name, copy_of(value, each, self._thorough)) for each in kinds]
            self._room -= cost
        return [item for each in kinds for item in (*_related(value, each), *held_by(value, each))]

    def _give_up(self, name: str, root: Any) -> None:
        self.unprotected[name] = TOO_BIG
        self._too_big.setdefault(id(root), name)


def _related(value: Any, kind: Kind) -> list[Any]:
    if kind is Kind.PANDAS:
        return [buffers.parent_of(value)]
    if kind is not Kind.OWN:
        return []
    if not is_a(value, type):
        return [type(value)]
    return [
        *value.__bases__,
        *(member for member in vars(value).values() if kind_of(member) is Kind.FUNCTION),
    ]


def _is_library(module: Any) -> bool:
    return not is_own_module(str(own_attributes(module).get("__name__")))
