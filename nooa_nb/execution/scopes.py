"""Where generated code reads and writes names: a cell's way, and a function's."""

import builtins
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from nooa_nb.execution.helpers import HELPERS
from nooa_nb.execution.hiding import is_hidden_global


class Scope(Protocol):
    names: dict[str, Any]

    def __contains__(self, name: object) -> bool: ...

    def variables(self) -> Mapping[str, Any]:
        """All that the code can read by name, bar builtins and helpers."""

    def shadowed(self) -> list[str]:
        """The helpers whose calls must go to the helper, though the user has that name."""

    def entered(self, declared_global: list[str]) -> Any:
        """A context manager around one step."""


class CellScope:
    """The live namespace. Helpers are lent to it for a step, under the names that are free."""

    def __init__(self, namespace: dict[str, Any], extra: Mapping[str, Any] | None = None) -> None:
        self.names = namespace
        self._lent = {**HELPERS, **(extra or {})}

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def variables(self) -> Mapping[str, Any]:
        return self.names

    def shadowed(self) -> list[str]:
        return [
            name
            for name, helper in HELPERS.items()
            if (theirs := self.names.get(name, helper)) is not helper
            and (name == "return_result" or not callable(theirs))
        ]

    @contextmanager
    def entered(self, declared_global: list[str]) -> Iterator[None]:
        lent = {name: value for name, value in self._lent.items() if name not in self.names}
        self.names.update(lent)
        try:
            yield
        finally:
            for name, value in lent.items():
                if self.names.get(name) is value:
                    del self.names[name]


class _Layered(dict[str, Any]):
    """Private names over the live globals of a module. Python looks in `__missing__` for the rest."""

    def __init__(self, module: dict[str, Any], own: Mapping[str, Any]) -> None:
        super().__init__(own)
        self.module = module

    def __missing__(self, name: str) -> Any:
        if name in self.module and not is_hidden_global(self.module, name):
            return self.module[name]
        return vars(builtins)[name]

    def copy(self) -> dict[str, Any]:
        """`df.query("@x")` looks names up in a copy of its caller's globals."""
        return {**self.module, **self}

    def write_through(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self:
                self.module[name] = self.pop(name)


class CallScope:
    """A function's view: its arguments and the live globals. Assignments stay private."""

    def __init__(self, module: dict[str, Any], own: Mapping[str, Any]) -> None:
        # Class bodies and the interpreter itself skip `__missing__` of globals, and look here.
        needed = {name: vars(builtins)[name] for name in ("__import__", "__build_class__")}
        fallback = _Layered(module, needed)
        self._helpers = {
            name: helper
            for name, helper in HELPERS.items()
            if name == "return_result" or name not in module
        }
        private = {"__builtins__": fallback, "__name__": module.get("__name__", "__main__")}
        self._layered = _Layered(module, {**private, **self._helpers, **own})
        self.names: dict[str, Any] = self._layered

    def __contains__(self, name: object) -> bool:
        return name in self.names or name in self._layered.module

    def variables(self) -> Mapping[str, Any]:
        module = self._layered.module
        visible = {
            name: value
            for name, value in tuple(module.items())
            if not is_hidden_global(module, name)
        }
        own = {
            name: value
            for name, value in self.names.items()
            if self._helpers.get(name, self) is not value
        }
        return visible | own

    def shadowed(self) -> list[str]:
        return [
            name
            for name in HELPERS
            if name in self and not callable(self.names.get(name, self._layered.module.get(name)))
        ]

    @contextmanager
    def entered(self, declared_global: list[str]) -> Iterator[None]:
        try:
            yield
        finally:
            self._layered.write_through(declared_global)
