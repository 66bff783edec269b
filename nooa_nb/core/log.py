"""A conversation: the events of finished runs, one turn for each."""

from collections.abc import Iterator
from dataclasses import dataclass

from nooa_nb.core.events import Event

MAX_TURNS = 2_000


@dataclass(frozen=True, eq=False, slots=True)
class Turn:
    """The events of one run. A later turn with the same `key` replaces it."""

    events: tuple[Event, ...]
    key: str | None = None


class EventLog:
    """What an agent remembers. Runs join it whole, so parallel ones never interleave."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []

    def __iter__(self) -> Iterator[Event]:
        return (event for turn in self.turns for event in turn.events)

    def __len__(self) -> int:
        return sum(len(turn.events) for turn in self.turns)

    def append(self, turn: Turn) -> None:
        self.turns.append(turn)
        if len(self.turns) > MAX_TURNS:
            del self.turns[: MAX_TURNS // 4]  # many at once, so that prompts keep their prefix

    def remove(self, turn: Turn) -> None:
        self.turns = [kept for kept in self.turns if kept is not turn]

    def forget(self, key: str) -> None:
        self.turns = [kept for kept in self.turns if kept.key != key]

    def clear(self) -> None:
        self.turns = []
