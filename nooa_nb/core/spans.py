"""Where and when events happened: nested spans, handed to whoever observes them."""

import random
import time
from collections.abc import Callable
from contextvars import ContextVar, Token
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias

from nooa_nb.core.events import Event
from nooa_nb.core.secrets import mask

SpanKind: TypeAlias = Literal["run", "method", "request", "tool"]

current_span: ContextVar["Span | None"] = ContextVar("current_span", default=None)
# Each is called when a span opens and again when it closes; it must be quick and not raise.
observers: list[Callable[["Span"], None]] = []
_ids = random.SystemRandom()  # the user's seeded generator must not advance


class Span:
    """A timed piece of work, as a context manager. Its parent is the span open around it."""

    __slots__ = (
        "_token",
        "attributes",
        "end",
        "error",
        "events",
        "id",
        "kind",
        "name",
        "parent",
        "start",
    )

    def __init__(self, kind: SpanKind, name: str, **attributes: Any) -> None:
        self.id = _ids.getrandbits(64)
        self.kind = kind
        self.name = name
        self.attributes = attributes
        self.parent = current_span.get()
        self.events: list[Event] = []
        self.start = time.time()
        self.end: float | None = None
        self.error = ""

    def __enter__(self) -> Self:
        self._token: Token[Span | None] = current_span.set(self)
        for observe in observers:
            observe(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.end = time.time()
        if isinstance(error, Exception):
            self.error = mask(f"{type(error).__name__}: {error}")
        elif error is not None:
            self.error = "Stopped"
        current_span.reset(self._token)
        for observe in observers:
            observe(self)
