"""Where and when events happened: nested spans, the newest of which are always kept."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar, Token
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Event, Json, Reply, Task, ToolResult
from nooa_nb.core.text import keep_ends

SpanKind: TypeAlias = Literal["run", "method", "request", "tool"]

MAX_SPANS = 20_000
MAX_CHARACTERS = 100_000_000

current_span: ContextVar["Span | None"] = ContextVar("current_span", default=None)
# Each is called when a span opens and again when it closes; it must be quick and not raise.
observers: list[Callable[["Span | Json"], None]] = []
_session = ""


def set_session(name: str | None) -> None:
    """Label the runs that start from now on, in this whole process. None ends the label."""
    global _session
    if not isinstance(name, str | None):
        raise ConfigError(f"set_session takes a name as text, not {type(name).__name__}.")
    _session = name or ""


class Span:
    """A timed piece of work, as a context manager. Its parent is the span open around it.

    It keeps neither its owner nor any argument or result alive.
    """

    __slots__ = (
        "_token agent attributes end error events id kind name owner parent request sending "
        "session size start trace_id"
    ).split()

    def __init__(self, kind: SpanKind, name: str, owner: object = None, **attributes: Any) -> None:
        parent = self.parent = current_span.get()
        ids = os.urandom(24).hex()  # the user's seeded generator must not advance
        self.id = ids[:16]
        self.trace_id: str = parent.trace_id if parent else ids[16:]
        self.session: str = parent.session if parent else _session
        self.kind = kind
        self.name = name
        self.owner = weakref.ref(owner) if hasattr(owner, "__weakref__") else None
        self.agent = "" if owner is None else type(owner).__name__
        self.attributes = attributes
        self.request: Any = None  # the body as it was sent, or else the Request
        self.sending = False
        self.events: list[Event] = []
        self.start = time.time()
        self.end: float | None = None
        self.error = ""
        self.size = 0

    def __enter__(self) -> Self:
        self._token: Token[Span | None] = current_span.set(self)
        store.open(self)
        for observe in observers:
            observe(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            self.error = keep_ends(f"{type(error).__name__}: {error}", 4_000)
        elif error is not None:
            # Code that has its result leaves its step by an exception.
            self.error = "" if type(error).__name__ == "StepEnded" else "Stopped"
        self.size = len(self.error) + sum(map(_characters, self.events)) + _sent(self.request)
        self.end = time.time()
        store.close(self, self.size)
        current_span.reset(self._token)
        del self._token  # it holds the whole context, and so the run's variables
        for observe in observers:
            observe(self)


class Store:
    """The open spans, and the newest closed ones. A span from another process is its record."""

    def __init__(self) -> None:
        self.changes = 0
        self._open: dict[str, Span] = {}
        self._closed: deque[Span | Json] = deque()
        self._sizes: deque[int] = deque()
        self._size = 0
        self._lock = threading.RLock()

    def open(self, span: Span) -> None:
        self._open[span.id] = span
        self.changes += 1

    def close(self, span: Span | Json, size: int) -> None:
        size = min(size, MAX_CHARACTERS // 2)  # or one call with two videos would empty the store
        with self._lock:
            self._closed.append(span)
            self._sizes.append(size)
            self._size += size
            if isinstance(span, Span):
                self._open.pop(span.id, None)
            while len(self._sizes) > MAX_SPANS or (self._size > MAX_CHARACTERS and self._sizes):
                self._closed.popleft()
                self._size -= self._sizes.popleft()
            self.changes += 1

    def spans(self, since: float = 0) -> list[Span | Json]:
        """The closed spans that ended at `since` or later, oldest first; then the open ones."""
        with self._lock:
            closed = []
            for span in reversed(self._closed):
                if isinstance(span, Span) and (span.end or 0) < since:
                    break
                closed.append(span)
            return [*closed[::-1], *self._open.copy().values()]

    def clear(self) -> None:
        with self._lock:
            self._closed.clear()
            self._sizes.clear()
            self._size = 0
            self.changes += 1


store = Store()


def _characters(event: Event) -> int:
    if isinstance(event, Reply):
        calls = sum(100 + len(str(call.arguments)) for call in event.calls)
        return len(event.text) + len(event.reasoning) + calls + 2_000 * len(event.logprobs)
    if not isinstance(event, Task | ToolResult):
        return len(event.text)
    media = sum(3 * len(item.data) for item in event.media)  # as bytes and as base64
    if isinstance(event, Task):
        return len(event.prompt) + len(event.context) + media
    shown = sum(len(str(data)) for bundle in event.displays for data in bundle.values())
    return 2 * len(event.text) + shown + media


def _sent(request: Any) -> int:
    if not isinstance(request, dict):
        return len(request.system) + 8 * len(request.events) if request else 0
    size = 0
    for message in request.get("messages", ()):
        content = message.get("content") or ""
        if not isinstance(content, str):  # its media is counted with the event that brought it
            content = "".join(part.get("text", "") for part in content)
        size += 200 + len(content)
        for call in message.get("tool_calls", ()):
            size += 400 + len(call["function"]["arguments"])
    return size
