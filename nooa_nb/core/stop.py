"""Stop at any moment: SIGINT cancels the runs, and breaks into the user's code if it is busy.

In a cell that awaits, the kernel only schedules a cancel, which a busy loop never sees.
"""

import _signal  # type: ignore[import-not-found]  # `signal` spends a tenth of a call on enums
import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class _Foreground(threading.local):
    # Whether this thread is in code that a signal handler may raise in. Raising anywhere else,
    # inside an event loop above all, could end the kernel.
    busy = False


foreground = _Foreground()
_tasks: list[asyncio.Task[Any]] = []


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Handler:
    def __init__(self, previous: Any) -> None:
        self.previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self.previous) and self.previous is not signal.default_int_handler:
            self.previous(number, frame)
        for task in tuple(_tasks):
            if not task.done() and not task.cancelling():
                task.cancel()
                task.get_loop().call_soon_threadsafe(int)  # wakes a loop that is waiting
        if foreground.busy or asyncio._get_running_loop() is None:
            raise KeyboardInterrupt


class Stoppable:
    """While this is open, Stop cancels the current task."""

    def __enter__(self) -> None:
        self._task = asyncio.current_task() if on_main_thread() else None
        if self._task is None:
            return
        _tasks.append(self._task)
        # The kernel puts its own handler back for each cell, so look every time.
        installed = _signal.getsignal(signal.SIGINT)
        if not isinstance(installed, _Handler) and installed is not None:
            _signal.signal(signal.SIGINT, _Handler(installed))

    def __exit__(self, *_: object) -> None:
        if self._task is None:
            return
        _tasks.remove(self._task)
        if not _tasks and isinstance(installed := _signal.getsignal(signal.SIGINT), _Handler):
            _signal.signal(signal.SIGINT, installed.previous)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Stop break into this synchronous block, and end the task as a cancel would."""
    was_busy = foreground.busy
    try:
        try:
            foreground.busy = True
            yield
        finally:
            foreground.busy = was_busy
    except KeyboardInterrupt:
        if was_busy or asyncio._get_running_loop() is None:
            raise
        raise asyncio.CancelledError from None
