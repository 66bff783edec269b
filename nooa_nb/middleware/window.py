"""Keeping requests inside the model's window. The log stays whole; only the request is shortened."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from nooa_nb.core.errors import ContextOverflowError
from nooa_nb.core.events import Answer, Event, Feedback, Reply, Task, ToolResult
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.run import Run
from nooa_nb.core.text import keep_ends
from nooa_nb.prompts import prompt

HISTORY_TOKENS = 32_000
_CHARACTERS_PER_TOKEN = 3  # code and tables are denser than prose
_ROOM_FOR_REPLY = 0.2
_SHORTENED_OUTPUT = 600
_MOST_SHRINKS = 4
_MEDIA_TOKENS = 1_500


def tokens_in(event: Event) -> int:
    """An estimate, on the high side."""
    match event:
        case Task():
            size = len(event.prompt) + len(event.context)
        case Reply():
            size = len(event.text)
            for call in event.calls:
                size += len(str(call.arguments))
        case Answer():
            return 0
        case _:
            size = len(event.text)
    return size // _CHARACTERS_PER_TOKEN + 4 + _MEDIA_TOKENS * len(getattr(event, "media", ()))


def fit(request: Request, window: int, history: int = HISTORY_TOKENS) -> Request:
    """Drop the oldest turns, then the oldest steps of this one, then shorten its newest outputs."""
    if len(request.events) < 2:
        return request
    room = int(window * (1 - _ROOM_FOR_REPLY)) - fixed_tokens(request)
    *earlier, current = _split(request.events, Task)
    needed = sum(map(tokens_in, current))
    if needed > room:
        return replace(request, events=_shortened(current, room))
    if not earlier:
        return request
    kept = _newest(earlier, min(history, room))
    if needed + sum(map(tokens_in, kept)) > room:
        kept = _newest(_split(kept, Task), room - needed)
    return replace(request, events=[*kept, *current])


class Condenser(Protocol):
    """A gentler first stage, which says less of old events in place of dropping them."""

    async def condense(self, run: Run, request: Request, window: int) -> Request: ...


@dataclass(frozen=True)
class Window:
    """An agent's `_window`: how much a request may hold, and how much of that earlier turns."""

    tokens: int = sys.maxsize
    history_tokens: int = HISTORY_TOKENS
    condenser: Condenser | None = None


class StayInWindow(Interceptor):
    """The one place where requests are shortened, for every kind of run."""

    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        window, refused_size = run.model.context_window, None
        own = getattr(run.owner, "_window", None) or Window()
        if own.condenser:
            request = await own.condenser.condense(run, request, min(window, own.tokens))
        for _ in range(_MOST_SHRINKS):
            fitted = fit(request, min(window, own.tokens), own.history_tokens)
            if refused_size is not None and request_tokens(fitted) >= refused_size:
                break
            try:
                reply = await proceed(fitted)
            except ContextOverflowError as error:
                overflow, refused_size = error, request_tokens(fitted)
                window = int(refused_size * 0.75)
            else:
                run.model.context_window = window
                return reply
        raise ContextOverflowError(
            f"{overflow} The task does not fit, even without earlier turns. Pass less text, "
            "or use a model with a larger window.",
            overflow.status,
        )


def fixed_tokens(request: Request) -> int:
    tools = sum(len(spec.description) + len(str(spec.parameters)) for spec in request.tools)
    return (len(request.system) + tools) // _CHARACTERS_PER_TOKEN


def request_tokens(request: Request) -> int:
    return fixed_tokens(request) + sum(map(tokens_in, request.events))


def _split(events: Sequence[Event], starter: type) -> list[list[Event]]:
    groups: list[list[Event]] = []
    for event in events:
        if not groups or isinstance(event, starter):
            groups.append([])
        groups[-1].append(event)
    return groups


def _newest(groups: list[list[Event]], room: int) -> list[Event]:
    """The newest groups that fit.

    A full window drops to half at once, and the cut depends only on what came before, so most
    requests start as the last one did and providers' caches hit.
    """
    sizes = [sum(map(tokens_in, group)) for group in groups]
    start = total = 0
    for end, size in enumerate(sizes):
        total += size
        if total > room:
            while start <= end and total > (room // 2 if start < end else room):
                total -= sizes[start]
                start += 1
    return [event for group in groups[start:] for event in group]


def _shortened(turn: list[Event], room: int) -> list[Event]:
    opening, *steps = _split(turn, Reply)
    if not steps:
        return turn
    kept = _newest(steps, room - sum(map(tokens_in, opening))) or [
        replace(event, text=keep_ends(event.text, _SHORTENED_OUTPUT))
        if isinstance(event, ToolResult)
        else event
        for event in steps[-1]
    ]
    dropped = len(opening) + len(kept) < len(turn)
    return [*opening, *([Feedback(prompt("earlier_steps_dropped"))] if dropped else []), *kept]
