"""`event_handlers`: each gets every event of a run, in order, and cannot break it."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from nooa_nb.core.events import Event, Progress, Reply
from nooa_nb.middleware.dispatch import log_failure


class Handlers:
    def __init__(self, handlers: Iterable[Callable[[Any], Any]]) -> None:
        self._handlers = list(handlers)
        self._last: asyncio.Task[None] | None = None

    def __call__(self, event: Event | Progress) -> None:
        for item in (event, *event.calls) if isinstance(event, Reply) else (event,):
            for handler in self._handlers:
                try:
                    if inspect.isawaitable(waiting := handler(item)):
                        self._last = asyncio.create_task(_after(self._last, waiting))
                except Exception as error:
                    log_failure("An event handler", error)

    async def finished(self) -> None:
        if self._last:
            await self._last


async def _after(earlier: asyncio.Task[None] | None, waiting: Awaitable[Any]) -> None:
    if earlier:
        await earlier
    try:
        await waiting
    except Exception as error:
        log_failure("An event handler", error)
