"""Calling users' hooks and wrappers, in their order, whether plain or async."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.secrets import mask
from nooa_nb.middleware.hooks import HookInput, Middleware
from nooa_nb.middleware.messages import from_messages
from nooa_nb.tools.calling import in_thread

_MAY_SET = {
    "before_agent": {"messages"},
    "before_model": {"messages"},
    "after_model": {"messages", "parsed_response", "force_continue"},
    "before_tool": {"tool_input"},
    "after_tool": {"tool_output", "llm_tool_output"},
    "after_agent": {"messages", "agent_response"},
}
_NAMES = (*_MAY_SET, "wrap_model_call", "wrap_tool_call", "stream_chunk")
logger = logging.getLogger("nooa_nb")


def log_failure(what: str, error: Exception) -> None:
    logger.error("%s failed: %s", what, mask(f"{type(error).__name__}: {error}"))


def check_middleware(middleware: Any) -> Any:
    if isinstance(middleware, type) or not any(hasattr(middleware, hook) for hook in _NAMES):
        raise ConfigError(
            f"{middleware!r} is no middleware. Give an instance of a Middleware class."
        )
    return middleware


class Hooks(dict[str, list[Any]]):
    """Under each name, the hooks that the middleware overrides. Those `after_` are reversed."""

    def __init__(self, middlewares: Sequence[Any]) -> None:
        for name in _NAMES:
            self[name] = [
                hook
                for middleware in (middlewares[::-1] if name.startswith("after") else middlewares)
                if (hook := getattr(middleware, name, None))
                and getattr(hook, "__func__", None) is not getattr(Middleware, name)
            ]

    async def run(self, name: str, given: HookInput) -> None:
        for hook in self[name]:
            await run_hook(name, hook, given)

    def wrapped(self, name: str, call_next: Any) -> Callable[[HookInput], Awaitable[Any]]:
        for wrapper in reversed(self[name]):
            call_next = partial(_wrap, wrapper, call_next)
        return call_next  # type: ignore[no-any-return]


async def run_hook(name: str, hook: Callable[[HookInput], Any], given: HookInput) -> Json:
    """Apply its changes to `given`, and return them. Its error is only logged."""
    try:
        result = hook(given)
        result = await result if inspect.isawaitable(result) else result
        changes: Json = {} if result is None else result.changes
        if wrong := changes.keys() - _MAY_SET[name]:
            raise ConfigError(f"It may set {sorted(_MAY_SET[name])}, not {sorted(wrong)}.")
        from_messages(changes.get("messages", ()))  # so that a wrong message fails here
    except Exception as error:
        log_failure(f"The {name} hook {getattr(hook, '__qualname__', hook)}", error)
        return {}
    vars(given).update(changes)
    return changes


async def _wrap(
    wrapper: Any, call_next: Callable[[HookInput], Coroutine[Any, Any, Any]], params: HookInput
) -> Any:
    if inspect.iscoroutinefunction(wrapper):
        return await wrapper(params, call_next)
    # A plain wrapper waits for `call_next`, so it needs a thread while the loop goes on.
    loop, started, is_over = asyncio.get_running_loop(), [], False

    def blocking(params: HookInput) -> Any:
        if is_over:
            raise asyncio.CancelledError
        started.append(asyncio.run_coroutine_threadsafe(call_next(params), loop))
        return started[-1].result()

    try:
        return await in_thread(lambda: wrapper(params, blocking))
    finally:
        is_over = True
        for future in started:
            future.cancel()
