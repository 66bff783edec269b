"""A conversation: the events of finished runs, one turn for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Event, Reply, Task, ToolCall, ToolResult, masked
from nooa_nb.core.secrets import mask
from nooa_nb.prompts import prompt

MAX_TURNS = 2_000


@dataclass(frozen=True, eq=False, slots=True)
class Turn:
    """The events of one run. A later turn with the same `key` replaces it."""

    events: tuple[Event, ...]
    key: str | None = None


class EventLog:
    """What an agent remembers. Each event has a lasting tag, such as "3": `events[tag]` finds it."""

    def __init__(self) -> None:
        # Runs join whole, so parallel ones never interleave.
        self.turns: list[Turn] = []
        self.watchers: list[Callable[[], None]] = []  # called after each change
        self._tags: dict[Turn, list[str]] = {}
        self._last_tag = 0
        self._collapsed: dict[str, Event] = {}

    def __iter__(self) -> Iterator[Event]:
        return (event for turn in self.turns for event in turn.events)

    def __len__(self) -> int:
        return sum(len(turn.events) for turn in self.turns)

    def __getitem__(self, tag: str | int) -> Event:
        return {**self._collapsed, **dict(self.items())}[str(tag)]

    def items(self) -> list[tuple[str, Event]]:
        """Each tag with its event, oldest first."""
        self._tags = {turn: self._tags.get(turn) or self._new_tags(turn) for turn in self.turns}
        return [
            pair for turn in self.turns for pair in zip(self._tags[turn], turn.events, strict=True)
        ]

    def query(
        self, type: str | type | None = None, query: str | None = None, limit: int | None = None
    ) -> list[Event]:
        """The newest `limit` events of a `type`, such as "Task", whose text holds `query`."""
        name = getattr(type, "__name__", type)
        found = [
            event
            for event in self
            if name in (None, event.__class__.__name__)
            and (not query or query.casefold() in text_of(event).casefold())
        ]
        return found if limit is None else found[max(len(found) - limit, 0) :]

    def add(self, event: Event) -> str:
        """Append one event, such as `Task(prompt=...)`, and return its tag."""
        if not isinstance(event, Event) or isinstance(event, ToolResult) or _calls_of(event):
            raise ConfigError("Add a Task(prompt=...), or a Reply(text=...) without calls.")
        self.append(Turn((masked(event),)))
        return self.items()[-1][0]

    def collapse(self, start: str | int, end: str | int, summary_text: str = "") -> str:
        """Put a summary in place of the events from tag `start` to tag `end`, and return its tag.

        A tool call and its result go together. The events stay readable by their tags.
        """
        items = self.items()
        tags = [tag for tag, _ in items]
        if str(start) not in tags or str(end) not in tags[tags.index(str(start)) :]:
            raise ConfigError(f"There are no events from {start!r} to {end!r}. See events.items().")
        first, after = tags.index(str(start)), tags.index(str(end)) + 1
        while first and isinstance(items[first][1], ToolResult):
            first -= 1
        while after < len(items) and isinstance(items[after][1], ToolResult):
            after += 1
        tag = f"{tags[first].partition('..')[0]}..{tags[after - 1].rpartition('..')[2]}"
        gone = dict(items[first:after])
        summary = Turn((Task(prompt("summary_of_earlier", summary=mask(summary_text) or "none")),))
        self._tags[summary] = [tag]
        turns: list[Turn] = []
        for turn in self.turns:
            places = [place for place, own in enumerate(self._tags[turn]) if own in gone]
            if not places:
                turns.append(turn)
                continue
            turns += self._part(turn, slice(places[0]))
            turns += [summary] if tags[first] in self._tags[turn] else []
            turns += self._part(turn, slice(places[-1] + 1, None))
        self._collapsed |= gone
        self.rewrite(turns)
        return tag

    def append(self, turn: Turn) -> None:
        self.turns.append(turn)
        if len(self.turns) > MAX_TURNS:
            del self.turns[: MAX_TURNS // 4]  # many at once, so that prompts keep their prefix
        self._changed()

    def remove(self, turn: Turn) -> None:
        self.rewrite([kept for kept in self.turns if kept is not turn])

    def forget(self, key: str) -> None:
        self.rewrite([kept for kept in self.turns if kept.key != key])

    def clear(self) -> None:
        self._collapsed = {}
        self.rewrite([])

    def rewrite(self, turns: list[Turn]) -> None:
        self.turns = turns
        self._changed()

    def _changed(self) -> None:
        for watch in self.watchers:
            watch()

    def _new_tags(self, turn: Turn) -> list[str]:
        first, self._last_tag = self._last_tag + 1, self._last_tag + len(turn.events)
        return [str(number) for number in range(first, self._last_tag + 1)]

    def _part(self, turn: Turn, places: slice) -> list[Turn]:
        part = replace(turn, events=turn.events[places])
        self._tags[part] = self._tags[turn][places]
        return [part] if part.events else []


def text_of(event: Event) -> str:
    if isinstance(event, Task):
        return event.prompt
    calls = (f"{call.name}({call.arguments})" for call in _calls_of(event))
    return "\n".join(filter(None, [event.text, *calls]))


def _calls_of(event: Event) -> tuple[ToolCall, ...]:
    return event.calls if isinstance(event, Reply) else ()
