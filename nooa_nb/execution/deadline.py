"""The step deadline: a signal breaks into busy code, and a timer cancels code that awaits."""

import _signal  # type: ignore[import-not-found]  # `signal` is slowed by its enums
import asyncio
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType
from typing import Any

from nooa_nb.core.stop import foreground, on_main_thread
from nooa_nb.execution.step import Step, StepEnded, running_step

_REPEAT_SECONDS = 0.2

_watched: list[Step] = []
_replaced: list[Any] = []  # the user's handler and timer, and when we took them


def _on_alarm(number: int, frame: FrameType | None) -> None:
    if foreground.busy and (step := running_step()):
        for outermost_first in reversed(list(step.lineage())):
            if outermost_first.overdue:
                raise StepEnded(outermost_first)


def _arm() -> None:
    soonest = min(step.deadline for step in _watched) - time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, max(soonest, 1e-3), _REPEAT_SECONDS)


def _watch(step: Step) -> None:
    if not _watched:
        timer = signal.setitimer(signal.ITIMER_REAL, 0)
        _replaced[:] = _signal.signal(signal.SIGALRM, _on_alarm), timer, time.monotonic()
    _watched.append(step)
    _arm()


def _unwatch(step: Step) -> None:
    _watched.remove(step)
    if _watched:
        _arm()
        return
    handler, (delay, interval), since = _replaced
    signal.setitimer(signal.ITIMER_REAL, 0)
    _signal.signal(signal.SIGALRM, handler or _signal.SIG_DFL)
    if delay:
        signal.setitimer(
            signal.ITIMER_REAL, max(delay - (time.monotonic() - since), 1e-3), interval
        )


@asynccontextmanager
async def deadline(step: Step) -> AsyncIterator[None]:
    """Raise StepEnded in the block once `step` is overdue."""
    loop = asyncio.get_running_loop()
    has_alarm = hasattr(signal, "setitimer") and on_main_thread()

    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if step.overdue:
            timeout.reschedule(loop.time())
        else:  # a question to the user moved it
            timer = loop.call_later(max(step.deadline - time.monotonic(), _REPEAT_SECONDS), check)

    timer = loop.call_later(step.seconds, check)
    if has_alarm:
        _watch(step)
    try:
        async with asyncio.timeout(None) as timeout:
            yield
    except TimeoutError:
        if timeout.expired():
            raise StepEnded(step) from None
        raise
    finally:
        timer.cancel()
        if has_alarm:
            _unwatch(step)
