"""Threads inherit no context, so work handed to one would lose its step and its parent span."""

import contextvars
import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nooa_nb.core.spans import Span, current_span
from nooa_nb.execution.step import running_step


@functools.cache
def follow_into_threads() -> None:
    """From the first step or plain method on. Outside those, threads are as they were."""
    submit: Any = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @functools.wraps(submit)
    def submitting(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (carry := _carrier()) is None:
            return submit(pool, function, *args, **kwargs)
        # A worker that starts now serves later jobs too, so only the job gets the context.
        return contextvars.Context().run(submit, pool, carry, function, *args, **kwargs)

    @functools.wraps(start)
    def starting(thread: Any) -> None:
        if carry := _carrier():
            thread.run = functools.partial(carry, thread.run)
        start(thread)

    ThreadPoolExecutor.submit = submitting  # type: ignore[method-assign]
    threading.Thread.start = starting  # type: ignore[method-assign,assignment]


def _carrier() -> Callable[..., Any] | None:
    """What calls a function as if from here. A step needs all, or its prints and effects pass unseen."""
    if running_step():
        return contextvars.copy_context().run
    span = current_span.get()
    return functools.partial(_under, span) if span else None


def _under(span: Span, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    token = current_span.set(span)
    try:
        return function(*args, **kwargs)
    finally:
        current_span.reset(token)
