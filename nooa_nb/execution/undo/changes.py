"""What one turn changed, kept in order to take it back."""

import types
import weakref
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import compress, filterfalse, repeat
from operator import is_not
from typing import Any

from nooa_nb.execution.undo import buffers, wording
from nooa_nb.execution.undo.checkpoint import Checkpoint
from nooa_nb.execution.undo.copies import ArrayCopy, Copy, TableCopy
from nooa_nb.execution.undo.fingerprints import fingerprint
from nooa_nb.execution.undo.kinds import Kind, kind_of
from nooa_nb.execution.undo.sizes import size_of
from nooa_nb.execution.values import is_a

_UNBOUND: Any = object()


@dataclass(frozen=True)
class _Binding:
    """A name that the turn bound or deleted. `checksum` is of what it left there."""

    old: Any
    new: Callable[[], Any]
    checksum: int | None


@dataclass(frozen=True)
class _Mutation:
    name: str
    copy: Copy
    checksum: object


class Changes:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._namespace = checkpoint.namespace
        self.unprotected = checkpoint.unprotected
        self.size = 0
        self._bindings: dict[str, _Binding] = {}
        self._mutations: list[_Mutation] = []
        self._note_mutations(checkpoint)
        self._note_bindings(checkpoint.before)
        self._holders = {
            mutation.name: id(mutation.copy.target)
            for mutation in self._mutations
            if checkpoint.before.get(mutation.name) is mutation.copy.target
        }
        self.report = wording.report(
            [(mutation.name, mutation.copy) for mutation in self._mutations],
            {name: checkpoint.before[name] for name in self._bindings if name in checkpoint.before},
            {name: self._namespace[name] for name in self._bindings if name in self._namespace},
            checkpoint.before,
        )
        checkpoint.release()

    def conflicts(self, assigned: Collection[str] = ()) -> list[str]:
        """The names in which undo would discard later work. `assigned` are those bound since."""
        names = [
            mutation.name
            for mutation in self._mutations
            if mutation.checksum != _checksum_of(mutation.copy)
        ]
        for name, binding in self._bindings.items():
            now = self._namespace.get(name, _UNBOUND)
            if now is _UNBOUND and binding.old is _UNBOUND:
                continue
            if (
                now is not binding.new()
                or (name in assigned and not is_a(now, types.ModuleType))
                or (binding.checksum is not None and binding.checksum != _checksum(now))
            ):
                names.append(name)
        return list(dict.fromkeys(names))

    def superseded(self) -> list[str]:
        """After undo: the names whose object is restored, but which the user has given another."""
        return [
            name
            for name, restored in self._holders.items()
            if id(self._namespace.get(name, _UNBOUND)) not in (restored, id(_UNBOUND))
        ]

    def undo(self, keep: Collection[str] = ()) -> None:
        """Put everything back, but for the names in `keep`."""
        # The earliest copy goes last: of two that share memory, it holds the older values.
        for mutation in reversed(self._mutations):
            if mutation.name not in keep:
                try:
                    mutation.copy.restore()
                except Exception as error:
                    self.unprotected[mutation.name] = str(error)
        for name, binding in self._bindings.items():
            if name in keep:
                continue
            if binding.old is _UNBOUND:
                self._namespace.pop(name, None)
            else:
                self._namespace[name] = binding.old

    def _note_mutations(self, checkpoint: Checkpoint) -> None:
        changed = set()
        for _, copy in checkpoint.copies:
            try:
                if copy.differs():
                    self.size += copy.held_bytes()
                    changed.add(id(copy))
            except Exception:  # it now holds something that cannot be compared
                changed.add(id(copy))
        # A view that was copied in mid-turn can differ while its array is as it was at the start.
        arrays = [copy for _, copy in checkpoint.copies if isinstance(copy, ArrayCopy)]
        owners = {id(buffers.owner_of(copy.target)) for copy in arrays if id(copy) in changed}
        changed |= {id(copy) for copy in arrays if id(buffers.owner_of(copy.target)) in owners}
        self._mutations = [
            _Mutation(name, copy, _checksum_of(copy))
            for name, copy in checkpoint.copies
            if id(copy) in changed
        ]

    def _note_bindings(self, before: dict[str, Any]) -> None:
        after = dict(self._namespace)
        # With no Python loop, as there can be thousands of names.
        earlier = map(before.get, after, repeat(_UNBOUND))
        names = [*compress(after, map(is_not, earlier, after.values()))]
        names += filterfalse(after.__contains__, before)
        may_change = any(kind_of(after.get(name)) is not Kind.FIXED for name in names)
        existing = set(map(id, before.values())) if may_change else set()
        for name in names:
            if type(name) is not str or name.startswith("__"):
                continue
            old, new = before.get(name, _UNBOUND), after.get(name, _UNBOUND)
            # Unbinding a second name for an older object loses nothing of it.
            checksum = None if id(new) in existing else _checksum(new)
            self._bindings[name] = _Binding(old, self._reference(new), checksum)
            self.size += _size(old)

    def _reference(self, value: Any) -> Callable[[], Any]:
        """Weak where it can be, so that `del` frees what the agent made."""
        try:
            return weakref.ref(value)
        except TypeError:
            self.size += _size(value)
            return lambda: value


def _checksum_of(copy: Copy) -> object:
    written = copy.overwritten if isinstance(copy, TableCopy) else ()
    return _checksum(copy.target), [_checksum(values) for values in written]


def _checksum(value: Any) -> Any:
    try:
        return fingerprint(value)
    except Exception:
        return object()  # equal to nothing: what cannot be checked counts as changed


def _size(value: Any) -> int:
    try:
        return size_of(value)
    except Exception:
        return 0
