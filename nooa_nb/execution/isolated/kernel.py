"""`IsolatedKernel`: which kernel runs generated code, within which limits, and its spare processes."""

import asyncio
import os
import threading
import weakref
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nooa_nb.core.background import background_loop, submit
from nooa_nb.core.errors import ConfigError

if TYPE_CHECKING:
    from nooa_nb.execution.isolated.process import KernelProcess

_IDLE_SECONDS = 120


class IsolatedKernel:
    """`name` is a kernelspec's, or the path of a running kernel's connection file (`*.json`).

    With `contain`, the kernel has no network, writes only to `folder`, and reads only that, the
    system, its Python and `readable`. `memory_mb` is half of the machine's unless given.
    `timeout` is the seconds for a step, in place of `cell_timeout`.
    """

    def __init__(
        self,
        name: str | os.PathLike[str] = "python3",
        *,
        contain: bool = False,
        folder: str | os.PathLike[str] | None = None,
        readable: Iterable[str | os.PathLike[str]] = (),
        memory_mb: float | None = None,
        timeout: float | None = None,
        max_kernels: int = 4,
    ) -> None:
        self.name = os.fspath(name)
        self.is_joined = self.name.endswith(".json")
        self.contain, self.timeout, self._memory_mb = contain, timeout, memory_mb
        self.folder = None if folder is None else Path(folder).expanduser().resolve()
        paths = [readable] if isinstance(readable, str | os.PathLike) else readable
        self.readable = [Path(path).expanduser().absolute() for path in paths]
        limits = {"memory_mb": memory_mb, "timeout": timeout, "max_kernels": max_kernels}
        for setting, value in limits.items():
            if value is not None and not (isinstance(value, int | float) and 0 < value < 1e9):
                raise ConfigError(f"{setting} is {value!r}. Give a positive, finite number.")
        if missing := [path for path in self.readable if not path.exists()]:
            raise ConfigError(f"`readable` names {missing[0]}, which does not exist.")
        if self.is_joined and (contain or folder or memory_mb):
            raise ConfigError(
                "A kernel that is already running cannot be contained, moved or limited from here. "
                "Name a kernelspec in place of the connection file."
            )
        self._slots = threading.Semaphore(1 if self.is_joined else max_kernels)
        self._spare: list[KernelProcess] = []
        self._all: weakref.WeakSet[KernelProcess] = weakref.WeakSet()
        self._uses = 0

    def __repr__(self) -> str:
        return f"IsolatedKernel({self.name!r}, contain={self.contain})"

    @property
    def memory_bytes(self) -> int:
        import psutil

        return int(
            self._memory_mb * 10**6 if self._memory_mb else psutil.virtual_memory().total / 2
        )

    def close(self) -> None:
        """End its kernels now. Later work starts new ones."""
        for process in tuple(self._all):
            submit(process.close()).result()

    def new_process(self) -> "KernelProcess":
        from nooa_nb.execution.isolated.process import KernelProcess

        self._all.add(process := KernelProcess(self))
        return process

    @asynccontextmanager
    async def lend(self) -> AsyncIterator["KernelProcess"]:
        """A process for one call alone. Calls past `max_kernels` wait."""
        while not self._slots.acquire(blocking=False):  # callers are on different loops
            await asyncio.sleep(0.02)
        try:
            process = self._spare.pop()
        except IndexError:
            process = self.new_process()
        try:
            yield process
        finally:
            self._uses += 1
            self._spare.append(process)
            self._slots.release()
            loop = background_loop()
            loop.call_soon_threadsafe(loop.call_later, _IDLE_SECONDS, self._end_spares, self._uses)

    def _end_spares(self, uses: int) -> None:
        while uses == self._uses and self._spare:
            submit(self._spare.pop().close())


def as_kernel(kernel: Any) -> IsolatedKernel:
    if isinstance(kernel, str | os.PathLike):
        return _named(os.fspath(kernel))
    if not isinstance(kernel, IsolatedKernel):
        raise ConfigError(
            f"A {type(kernel).__name__} is no kernel. Give a kernelspec's name such as 'python3', "
            "a connection file, or an IsolatedKernel."
        )
    return kernel


@cache
def _named(name: str) -> IsolatedKernel:
    return IsolatedKernel(name)
