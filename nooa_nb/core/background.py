"""The one background loop, where connections live so that they outlast cells and loops."""

import asyncio
import atexit
import contextvars
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

# Awaited on the background loop when the process ends.
closers: set[Callable[[], Awaitable[None]]] = set()
_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()


def background_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            thread = threading.Thread(target=_loop.run_forever, name="nooa_nb", daemon=True)
            contextvars.Context().run(thread.start)
        return _loop


def submit(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    # An empty context, or the guard would take our own traffic for the running step's.
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, coroutine, background_loop())


async def in_background(coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine` on the background loop. Cancelling the caller cancels it."""
    return await asyncio.wrap_future(submit(coroutine))


@contextmanager
def relay(callback: Callable[[T], None]) -> Iterator[Callable[[T], None]]:
    """A function for the background loop that runs `callback` on this one, until the block ends."""
    loop, context, is_open = asyncio.get_running_loop(), contextvars.copy_context(), True

    def deliver(item: T) -> None:
        if is_open:
            callback(item)

    def post(item: T) -> None:
        if is_open:
            loop.call_soon_threadsafe(deliver, item, context=context)

    try:
        yield post
    finally:
        is_open = False


@atexit.register
def _close_all() -> None:
    async def close() -> None:
        await asyncio.gather(*(closer() for closer in tuple(closers)), return_exceptions=True)

    if closers:
        with suppress(TimeoutError):
            submit(close()).result(timeout=5)


def _forget_parents_loop() -> None:
    global _loop
    _loop = None
    closers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_loop)
