"""Calling the user's functions so that one that hangs or exits never takes the run with it."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from nooa_nb.core.stop import interruptible
from nooa_nb.execution.deadline import deadline
from nooa_nb.execution.step import Effects, Step, StepEnded, trusted
from nooa_nb.tools.sandbox import ToolError


async def call_within(seconds: float, function: Callable[[], Any], here: bool) -> Any:
    """The value of `function()`, awaited if need be. Unless `here`, it starts on another thread."""
    try:
        async with asyncio.timeout(seconds) as limit:
            if inspect.iscoroutinefunction(function):
                value = function()
            else:
                value = await (_on_this_thread(seconds, function) if here else in_thread(function))
            return await value if inspect.isawaitable(value) else value
    except TimeoutError:
        if limit.expired():
            raise _too_slow(seconds) from None
        raise


async def in_thread(function: Callable[[], Any]) -> Any:
    """As `asyncio.to_thread`, but with no cap on threads, and one that hangs delays no exit."""
    future: Future[Any] = Future()
    context = contextvars.copy_context()

    def job() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(context.run(function))
            except BaseException as error:
                future.set_exception(_ordinary(error))

    threading.Thread(target=job, name="nooa_nb tool", daemon=True).start()
    return await asyncio.wrap_future(future)


def _ordinary(error: BaseException) -> BaseException:
    """asyncio cannot carry these from a thread to a task."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(f"The tool ended with {error!r}.").with_traceback(error.__traceback__)


async def _on_this_thread(seconds: float, function: Callable[[], Any]) -> Any:
    step = Step(seconds, Effects(), lambda _: None)
    if step.parent:  # generated code called it, and gets what it prints and shows
        step.output, step.on_output = step.parent.output, step.parent.on_output
        step.displays, step.figures = step.parent.displays, step.parent.figures
    try:
        with step.running(), trusted():
            async with deadline(step):
                with interruptible():
                    return function()
    except StepEnded as ended:
        if ended.step is step:
            raise _too_slow(seconds) from None
        raise


def _too_slow(seconds: float) -> ToolError:
    return ToolError(
        f"The tool gave no result in {seconds:g} s (the `timeout` setting). "
        "Part of its work may have taken effect."
    )
