"""A run under its cell: it streams as it goes, and ends as static HTML."""

import contextvars
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import pydantic_core
from IPython.display import display

from nooa_nb.core.events import (
    CallDelta,
    Event,
    Notice,
    OutputDelta,
    Progress,
    Reply,
    TextDelta,
    ToolResult,
)
from nooa_nb.core.media import is_figure
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask_data
from nooa_nb.core.text import BoundedText
from nooa_nb.core.user import addressing_user, kernel
from nooa_nb.execution.displays import rich_bundle
from nooa_nb.execution.python_tool import describe_result
from nooa_nb.execution.tables import is_array, table_kind
from nooa_nb.execution.values import as_output
from nooa_nb.models.fences import split_action
from nooa_nb.models.replies import split_thinking
from nooa_nb.notebook import markup
from nooa_nb.notebook.cards import card
from nooa_nb.notebook.markup import Piece
from nooa_nb.notebook.pieces import pieces_of
from nooa_nb.notebook.saved import saved_trace

_REFRESH_SECONDS = 0.1
_LIVE_OUTPUT = 4_000


def publish(bundle: Mapping[str, Any], **options: Any) -> None:
    """Display for the user, also from inside a step."""
    token = addressing_user.set(True)
    try:
        display(dict(bundle), raw=True, **options)
    finally:
        addressing_user.reset(token)


class RunView:
    """Text and code share one display that is updated. A plot or table ends it, and the next begins."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._live = kernel() is not None  # a terminal cannot update what it has printed
        self._context = contextvars.copy_context()
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._refreshed = 0.0
        self._display_id: str | None = None
        self._done: list[Piece] = []
        self._closing: list[Piece] = []
        self._begin("Thinking…")

    def __enter__(self) -> Self:
        self._run.listeners.append(self._listen)
        self._run.stream = True
        self._refresh()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._done += [*self._arriving(), *self._closing, *saved_trace(self._run)]
            self._begin("")
            self._refresh()

    def add(self, *pieces: Piece) -> None:
        with self._lock:
            self._done += pieces

    def close_with(self, piece: Piece) -> None:
        """Add a line that goes below everything, however the run ends."""
        self._closing.append(piece)

    def show_result(self, value: Any, variable: str | None) -> None:
        last_reply = next((e for e in reversed(self._run.events) if isinstance(e, Reply)), Reply())
        if not last_reply.calls or (value is None and not variable):
            return  # its words are already there
        if is_figure(value) and self._has_shown(value):
            return
        if shown := card(value):
            self.add(*([markup.result(f"{variable} =")] if variable else []), shown)
        elif rich := rich_bundle(value):
            if variable:
                self.add(markup.result(f"{variable} ="))
            self._interject(mask_data(rich))
        elif is_array(value) or table_kind(value):
            printed = as_output(value)
            self.add(markup.result(f"{variable} =\n{printed}" if variable else printed))
        elif isinstance(value, str) and not variable:
            self.add(markup.prose(describe_result(value)))
        else:
            text = (
                repr(describe_result(value)) if isinstance(value, str) else describe_result(value)
            )
            self.add(markup.result(f"{variable} = {text}" if variable else text))

    def _has_shown(self, figure: Any) -> bool:
        results = [event for event in self._run.events if isinstance(event, ToolResult)]
        return any(bundle.get("text/plain") == repr(figure) for bundle in results[-1].displays)

    def _begin(self, status: str) -> None:
        self._status, self._text, self._arguments = status, "", ""
        self._printed = BoundedText(_LIVE_OUTPUT)

    def _listen(self, event: Event | Progress) -> None:
        if isinstance(event, OutputDelta):
            # Only the timer draws this: Stop may break into a step at any line.
            self._printed.write(event.text)
            self._refresh_later()
            return
        with self._lock:
            is_first_word = not (self._text.strip() or self._arguments)
            match event:
                case TextDelta(text):
                    self._text, self._status = self._text + text, ""
                case CallDelta(_, arguments):
                    self._arguments, self._status = arguments, ""
                case Notice(text):
                    self._status, self._text, self._arguments = text, "", ""
                case _:
                    self._append(event)
                    return
            if is_first_word or time.monotonic() - self._refreshed >= _REFRESH_SECONDS:
                self._refresh()
            else:
                self._refresh_later()

    def _append(self, event: Event) -> None:
        self._done += pieces_of(event)
        acts = isinstance(event, Reply) and bool(event.calls)
        self._begin("Running…" if acts else "" if self._run.finished else "Thinking…")
        for bundle in event.displays if isinstance(event, ToolResult) else ():
            self._interject(bundle)
        if acts:  # on screen before it runs or asks, even if it then holds the interpreter
            self._refresh()
        elif self._done:
            self._refresh_later()

    def _interject(self, bundle: Mapping[str, Any]) -> None:
        with self._lock:
            status, self._status = self._status, ""
            self._refresh()
            publish(bundle)
            self._display_id, self._done, self._status = None, [], status

    def _refresh_later(self) -> None:
        if self._timer is None and self._live:
            timer = threading.Timer(_REFRESH_SECONDS, self._context.copy().run, [self._refresh])
            timer.daemon, self._timer = True, timer
            contextvars.Context().run(timer.start)

    def _refresh(self) -> None:
        with self._lock:
            if timer := self._timer:
                self._timer = None
                timer.cancel()
            self._refreshed = time.monotonic()
            if not self._live:
                if self._done:
                    publish(markup.bundle(self._done))
                self._done = []
                return
            pieces = [
                *self._done,
                *self._arriving(),
                *([markup.status(self._status)] if self._status else []),
            ]
            if self._display_id:
                publish(markup.bundle(pieces), display_id=self._display_id, update=True)
            elif pieces:
                self._display_id = os.urandom(8).hex()
                publish(markup.bundle(pieces), display_id=self._display_id)

    def _arriving(self) -> list[Piece]:
        said, source = split_action(split_thinking(self._text)[1])
        with suppress(ValueError, AttributeError):
            source = pydantic_core.from_json(self._arguments, allow_partial="trailing-strings").get(
                "code"
            )
        printed = str(self._printed)
        return [
            *([markup.prose(said)] if said.strip() else []),
            *(
                [markup.code(source, highlighted=False)]
                if isinstance(source, str) and source
                else []
            ),
            *([markup.output(printed)] if printed else []),
        ]
