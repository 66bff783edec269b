"""An agent's ordinary methods: traced, free of the guard, and lending their agent's model."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from nooa_nb.agents.runs import caller
from nooa_nb.core.spans import Span
from nooa_nb.execution.step import FILE_PREFIX, trusted
from nooa_nb.execution.threads import follow_into_threads

F = TypeVar("F", bound=Callable[..., Any])


def no_trace(method: F) -> F:
    """Give this plain method no span of its own."""
    vars(method)["_nooa_untraced"] = True
    return method


@contextmanager
def as_method_of(agent: Any, function: Any) -> Iterator[None]:
    token = caller.set(caller.get() if agent is None else agent)
    written_by_model = function.__code__.co_filename.startswith(FILE_PREFIX)
    try:
        with nullcontext() if written_by_model else trusted():
            yield
    finally:
        caller.reset(token)


def plain_method(function: Any, takes_self: bool = True) -> Any:
    traced = function.__name__ != "__init__" and not getattr(function, "_nooa_untraced", False)

    @contextmanager
    def around(args: tuple[Any, ...]) -> Iterator[None]:
        agent = args[0] if takes_self and args else None
        name = function.__name__ if agent is None else f"{type(agent).__name__}.{function.__name__}"
        follow_into_threads()
        with (
            as_method_of(agent, function),
            Span("method", name, agent) if traced else nullcontext(),
        ):
            yield

    def call(*args: Any, **kwargs: Any) -> Any:
        with around(args):
            return function(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        with around(args):
            return await function(*args, **kwargs)

    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return function  # its body runs in its consumer's context
    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)
