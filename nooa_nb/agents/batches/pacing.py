"""How fast a batch asks: a window that narrows on 429, and limits on requests and tokens a minute."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from nooa_nb.core.errors import NooaError, TransientModelError
from nooa_nb.core.events import Reply
from nooa_nb.core.protocols import Request
from nooa_nb.middleware.window import tokens_in
from nooa_nb.models.client import gate, on_retry

T = TypeVar("T")
Send = Callable[[], Awaitable[Reply]]
Reserve = Callable[[int, int], Awaitable[float]]

_LONGEST_PAUSE = 60
_GROWTH = 0.2
NOT_ASKED = "The job ended before this row was asked."


class Window:
    """The requests under way. A 429 halves their number, and successes widen it again."""

    def __init__(self, widest: int) -> None:
        self.widest, self.width = widest, float(widest)
        self._open, self._narrowed_at, self._paused_until = 0, 0.0, 0.0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._loop = asyncio.get_running_loop()

    async def through(self, send: Callable[[], Awaitable[T]]) -> T:
        if asyncio.get_running_loop() is not self._loop:
            return await send()  # a blocking call inside a row: no other row can make room for it
        entered = False
        try:
            while self._open >= int(self.width):
                self._waiting.append(turn := self._loop.create_future())
                await turn
            self._open, entered = self._open + 1, True
            while (pause := self._paused_until - (started := time.monotonic())) > 0:
                await asyncio.sleep(pause)
            try:
                result = await send()
            except TransientModelError as error:
                if error.status == 429:
                    self.narrow(started, error.retry_after)
                raise
            if started > self._narrowed_at:
                self.width = min(self.widest, self.width + _GROWTH)
            return result
        finally:
            self._open -= entered
            self._admit()

    def narrow(self, sent_at: float, retry_after: float | None) -> None:
        now = time.monotonic()
        if retry_after and retry_after <= _LONGEST_PAUSE:
            self._paused_until = max(self._paused_until, now + retry_after)
        if sent_at > self._narrowed_at:  # those sent at the old width tell nothing new
            self.width, self._narrowed_at = max(1.0, self.width / 2), now

    def _admit(self) -> None:
        room = int(self.width) - self._open
        while room > 0 and self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                room -= 1


class Limits:
    """Spaces requests evenly, so that no minute has more than its share."""

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._request_seconds = 60 / requests_per_minute if requests_per_minute else 0.0
        self._token_seconds = 60 / tokens_per_minute if tokens_per_minute else 0.0
        self._next_request = self._next_token = 0.0

    async def reserve(self, requests: int, tokens: int) -> float:
        """Seconds to wait before sending. With no `requests`, it corrects an estimate of tokens."""
        if not requests:
            self._next_token += tokens * self._token_seconds
            return 0.0
        now = time.monotonic()
        start = max(now, self._next_request, self._next_token)
        self._next_request = start + self._request_seconds
        self._next_token = start + tokens * self._token_seconds
        return start - now


class Pacer:
    """Wraps each try of each request of a batch, those of nested calls too."""

    def __init__(self, concurrency: int, reserve: Reserve | None) -> None:
        self.window, self._reserve, self._outer = Window(concurrency), reserve, gate.get()
        self._unforeseen = 0  # tokens of the last request beyond its estimate: the reply, mostly
        self.last_wait = ""
        self._naps: set[asyncio.Future[None]] = set()
        self._is_halted = False

    def halt(self) -> None:
        """Requests that a limit still holds back are not sent."""
        self._is_halted = True
        for nap in tuple(self._naps):
            nap.get_loop().call_soon_threadsafe(nap.cancel)

    @contextmanager
    def installed(self) -> Iterator[None]:
        gate_token, retry_token = gate.set(self), on_retry.set(self._note_wait)
        try:
            yield
        finally:
            on_retry.reset(retry_token)
            gate.reset(gate_token)

    def __call__(self, request: Request, send: Send) -> Awaitable[Reply]:
        return self.window.through(lambda: self._within_limits(request, send))

    async def _within_limits(self, request: Request, send: Send) -> Reply:
        if self._reserve:
            written = len(request.system) // 3 + sum(map(tokens_in, request.events))
            estimate = written + self._unforeseen
            await self._wait(await self._reserve(1, estimate))
        reply = await (self._outer(request, send) if self._outer else send())
        self.last_wait = ""
        if self._reserve and (used := reply.usage.input_tokens + reply.usage.output_tokens):
            self._unforeseen = used - written
            await self._reserve(0, used - estimate)
        return reply

    async def _wait(self, seconds: float) -> None:
        if not self._is_halted:
            self._naps.add(nap := asyncio.ensure_future(asyncio.sleep(seconds)))
            try:
                await asyncio.wait([nap])
            finally:
                self._naps.remove(nap)
                nap.cancel()
        if self._is_halted:
            raise NooaError(NOT_ASKED)

    def _note_wait(self, error: TransientModelError, seconds: float) -> None:
        self.last_wait = f"{error} Trying again in {seconds:.1f} s."
