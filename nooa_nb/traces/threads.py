"""Threads inherit no context, so work that a method hands to one would lose its parent span."""

import contextvars
import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nooa_nb.core.spans import Span, current_span


@functools.cache
def carry_spans_into_threads() -> None:
    """From the first call of a plain method on. Outside a span, threads are as they were."""
    submit: Any = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @functools.wraps(submit)
    def submitting(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (span := current_span.get()) is None:
            return submit(pool, function, *args, **kwargs)
        # A worker that starts now serves later jobs too, so only the job gets the span.
        return _under(None, submit, pool, _under, span, function, *args, **kwargs)

    @functools.wraps(start)
    def starting(thread: Any) -> None:
        if span := current_span.get():
            thread.run = functools.partial(_under, span, thread.run)
        start(thread)

    ThreadPoolExecutor.submit = submitting  # type: ignore[method-assign]
    threading.Thread.start = starting  # type: ignore[method-assign,assignment]


def _under(span: Span | None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    token: contextvars.Token[Span | None] = current_span.set(span)
    try:
        return function(*args, **kwargs)
    finally:
        current_span.reset(token)
