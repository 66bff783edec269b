"""How each event reads under a cell."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, assert_never

from nooa_nb.core.events import Answer, Event, Feedback, Reply, Task, ToolCall, ToolResult
from nooa_nb.core.protocols import CODE_TOOL
from nooa_nb.core.text import keep_ends, shorten
from nooa_nb.notebook import markup
from nooa_nb.notebook.markup import Piece
from nooa_nb.traces.records import displayed_media

_SHOWN_OUTPUT = 4_000


def pieces_of(event: Event) -> list[Piece]:
    match event:
        case Reply():
            said = [markup.prose(event.text)] if event.text.strip() else []
            return [*said, *map(_call, event.calls)]
        case ToolResult():
            text = event.text if event.shown is None else event.shown
            return [markup.output(keep_ends(text, _SHOWN_OUTPUT), event.failed)] if text else []
        case Feedback():
            return [markup.status(f"Sent back: {shorten(event.text, 300)}")]
        case Task() | Answer():
            return []
        case _:
            assert_never(event)


def _call(call: ToolCall) -> Piece:
    if call.name == CODE_TOOL:
        return markup.code(str(call.arguments.get("code", "")))
    arguments = ", ".join(
        f"{name}={shorten(json.dumps(value, ensure_ascii=False), 200)}"
        for name, value in call.arguments.items()
    )
    return markup.code(f"{call.name}({arguments})")


def media_displays(events: Iterable[Event]) -> Iterator[Mapping[str, Any]]:
    """The plots and other media among what steps displayed."""
    for event in events:
        for bundle in event.displays if isinstance(event, ToolResult) else ():
            if displayed_media(bundle):
                yield bundle
