"""Handing spans to exporters. Each has its own thread and queue, so none can hold up a run."""

import atexit
import contextvars
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Protocol

from nooa_nb.core import spans
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.spans import Span
from nooa_nb.core.text import count, shorten
from nooa_nb.core.user import notify
from nooa_nb.traces.records import field, record

MAX_WAITING = 100_000_000  # characters, with _EACH_SPAN for a span's fixed part
_EACH_SPAN = 1_000
_GATHER_SECONDS = 0.1
_BATCH = 500
_SECONDS_AT_EXIT = 5


class Exporter(Protocol):
    """`export` gets closed spans as plain data. With `takes_open = True`, also those under way."""

    def export(self, records: list[Json]) -> None: ...


class _Channel:
    def __init__(self, exporter: Exporter) -> None:
        self.exporter = exporter
        self._takes_open = getattr(exporter, "takes_open", False)
        self._queue: deque[tuple[Span | Json, int, bool]] = deque()
        self._waiting = self._lost = 0
        self._problem = ""
        self._has_told = False
        self._lock = threading.RLock()
        self._hurry = threading.Event()
        self._thread: threading.Thread | None = None

    def put(self, span: Span | Json) -> None:
        is_open = field(span, "end") is None
        if is_open and not self._takes_open:
            return
        size = _EACH_SPAN + (span.size if isinstance(span, Span) else len(str(span)))
        with self._lock:
            if self._waiting > MAX_WAITING:
                self._lose(not is_open, "it cannot keep up")
                return
            self._waiting += size
            self._queue.append((span, size, is_open))
            if self._thread is None or not self._thread.is_alive():  # a fork leaves it dead
                self._thread = threading.Thread(
                    target=self._work, name="nooa_nb traces", daemon=True
                )
                contextvars.Context().run(self._thread.start)

    def flush(self, deadline: float) -> bool:
        if thread := self._thread:
            self._hurry.set()
            thread.join(max(deadline - time.monotonic(), 0))
        with self._lock:
            lost, self._lost = self._lost, 0
        if lost:
            notify(f"{self.exporter!r} lost {count(lost, 'span')}: {self._problem}")
        if is_busy := bool(thread and thread.is_alive()):
            notify(f"{self.exporter!r} is still at work, so its newest spans are not out yet.")
        return not (lost or is_busy)

    def _work(self) -> None:
        self._hurry.wait(_GATHER_SECONDS)
        while True:
            with self._lock:
                if not self._queue:
                    self._thread = None
                    self._hurry.clear()
                    return
                batch = [self._queue.popleft() for _ in range(min(_BATCH, len(self._queue)))]
            self._send([s for s, _, was_open in batch if not was_open or field(s, "end") is None])
            with self._lock:
                self._waiting -= sum(size for _, size, _ in batch)
            if not self._queue:
                self._hurry.wait(_GATHER_SECONDS)

    def _send(self, batch: list[Span | Json]) -> None:
        try:
            if batch:
                self.exporter.export([record(span) for span in batch])
        except Exception as error:
            with self._lock:
                self._lose(len(batch), shorten(f"{type(error).__name__}: {error}", 300))
            if not self._has_told:
                self._has_told = True
                notify(f"{self.exporter!r} failed, and runs go on without it: {self._problem}")

    def _lose(self, number: int, problem: str) -> None:
        self._lost, self._problem = self._lost + number, problem


_channels: dict[str, list[_Channel]] = {}


def enable_tracing(exporters: Iterable[Exporter] | None = None) -> None:
    """Send spans to `exporters` from now on, in place of those of an earlier call."""
    given = [exporters] if hasattr(exporters, "export") else list(exporters or ())
    for exporter in given:
        if isinstance(exporter, type) or not hasattr(exporter, "export"):
            raise ConfigError(
                f"{exporter!r} is no exporter. Use one like exporters.jsonl('traces')."
            )
    export_to("tracing", given)  # type: ignore[arg-type]


def export_to(purpose: str, exporters: list[Exporter]) -> None:
    global _channels
    if _observe not in spans.observers:
        spans.observers.append(_observe)
        atexit.register(flush_traces, _SECONDS_AT_EXIT)
    earlier = _channels.get(purpose, [])
    _channels = _channels | {purpose: [_Channel(exporter) for exporter in exporters]}
    _flush(earlier, _SECONDS_AT_EXIT)


def flush_traces(timeout: float = 30) -> bool:
    """Wait for the exporters. False, with the reason printed, if any span is late or was lost."""
    return _flush([channel for group in _channels.values() for channel in group], timeout)


def _flush(channels: list[_Channel], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    outcomes = [channel.flush(deadline) for channel in channels]
    return all(outcomes)


def _observe(span: Span | Json) -> None:
    for group in _channels.values():
        for channel in group:
            channel.put(span)
