"""A request as the list of messages that hooks read and change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nooa_nb.core.events import Answer, Event, Feedback, Reply, Task, ToolCall, ToolResult
from nooa_nb.core.secrets import mask


@dataclass(eq=False)
class Message:
    """`role` is system, user, assistant or tool."""

    role: str
    content: str
    _event: Event | None = field(default=None, repr=False)

    def get_text_content(self) -> str:
        return self.content

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return self._event.calls if isinstance(self._event, Reply) else ()

    def event(self) -> Event:
        match self._event:
            case None:
                return (Reply if self.role == "assistant" else Feedback)(mask(self.content))
            case event if _text(event) == self.content:
                return event
            case Task() as task:
                return replace(task, prompt=mask(self.content))
            case event:
                return replace(event, text=mask(self.content))


def as_messages(system: str, events: Iterable[Event]) -> list[Message]:
    roles: dict[type, str] = {Reply: "assistant", ToolResult: "tool"}
    said = [
        Message(roles.get(type(e), "user"), _text(e), e) for e in events if type(e) is not Answer
    ]
    return [Message("system", system), *said] if system else said


def from_messages(messages: Iterable[Any]) -> tuple[str, list[Event]]:
    """The system prompt and the events. A message may also be a dict with a role and content."""
    given = [Message(m["role"], m["content"]) if isinstance(m, dict) else m for m in messages]
    system = "\n\n".join(message.content for message in given if message.role == "system")
    return mask(system), [message.event() for message in given if message.role != "system"]


def paired(events: Sequence[Event]) -> list[Event]:
    """Without calls and results that have lost each other, which providers refuse."""
    kept: list[Event] = []
    for place, event in enumerate(events):
        if isinstance(event, Reply) and event.calls:
            end = place + 1
            while end < len(events) and not isinstance(events[end], Reply):
                end += 1
            results = {e.call_id: e for e in events[place:end] if isinstance(e, ToolResult)}
            calls = tuple(call for call in event.calls if call.id in results)
            kept.append(event if calls == event.calls else replace(event, calls=calls))
            kept += (results[call.id] for call in calls)
        elif not isinstance(event, ToolResult):
            kept.append(event)
    return kept


def _text(event: Event) -> str:
    return event.prompt if isinstance(event, Task) else event.text
