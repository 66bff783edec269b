"""Blocking calls over the async implementation, also where an event loop is running."""

import asyncio
import atexit
import os
import sys
from collections import defaultdict
from collections.abc import Coroutine
from typing import Any, TypeVar

from nooa_nb.core.stop import Stoppable, foreground

T = TypeVar("T")

# Making a loop costs a tenth of a typed call. By process, as a forked child shares its parent's
# selectors and must neither run nor close them.
_spare_loops: defaultdict[int, list[asyncio.AbstractEventLoop]] = defaultdict(list)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on a private loop on this thread, where the user's objects live."""
    outer = asyncio._get_running_loop()
    outer_task = asyncio.current_task(outer) if outer and sys.version_info >= (3, 14) else None
    was_busy, foreground.busy = foreground.busy, False
    if outer and outer_task:
        asyncio.tasks._leave_task(outer, outer_task)
    asyncio._set_running_loop(None)
    loop = _take_loop()
    try:
        return loop.run_until_complete(_stoppable(coroutine))
    except asyncio.CancelledError:
        raise _stopped() from None
    finally:
        try:
            _end_leftover_tasks(loop)
            _spare_loops[os.getpid()].append(loop)
        finally:
            asyncio._set_running_loop(outer)
            if outer and outer_task:
                asyncio.tasks._enter_task(outer, outer_task)
            foreground.busy = was_busy


def _take_loop() -> asyncio.AbstractEventLoop:
    try:
        return _spare_loops[os.getpid()].pop()
    except IndexError:
        return asyncio.new_event_loop()


def _stopped() -> KeyboardInterrupt:
    interrupt = KeyboardInterrupt()
    # One line in IPython, in place of a traceback through the event loop.
    vars(interrupt)["_render_traceback_"] = lambda: ["Stopped. The work done so far is kept."]
    return interrupt


async def _stoppable(coroutine: Coroutine[Any, Any, T]) -> T:
    with Stoppable():
        return await coroutine


def _end_leftover_tasks(loop: asyncio.AbstractEventLoop) -> None:
    if tasks := asyncio.all_tasks(loop):
        for task in tasks:
            task.cancel()
        loop.run_until_complete(asyncio.wait(tasks, timeout=5))


@atexit.register
def _close_spare_loops() -> None:
    for loop in _spare_loops.pop(os.getpid(), ()):
        loop.close()
