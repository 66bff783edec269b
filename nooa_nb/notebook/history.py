"""The turns that can still be taken back, newest last, within a memory budget."""

import os
from dataclasses import dataclass, field
from functools import cache

from nooa_nb.core.log import EventLog, Turn
from nooa_nb.execution.undo.changes import Changes
from nooa_nb.notebook.plain_cell import Script

MAX_LEVELS = 100
_MOST_BYTES = 2_000_000_000


@cache
def _default_memory() -> int:
    import psutil

    # JupyterHub and Binder state the container's limit, which psutil does not see.
    limit = os.environ.get("MEM_LIMIT", "")
    total = int(limit) if limit.isdecimal() else psutil.virtual_memory().total
    return min(total // 8, _MOST_BYTES)


@dataclass(eq=False)
class PastTurn:
    """`replaced` is the turn of the same cell that this one took the place of, and where it stood."""

    changes: Changes
    lasting: list[str]
    log: EventLog | None
    turn: Turn | None
    replaced: tuple[int, Turn] | None
    cells_before: int
    script: Script

    def leave_conversation(self) -> None:
        if self.log is None or self.turn not in self.log.turns:
            return
        turns = [turn for turn in self.log.turns if turn is not self.turn]
        if self.replaced:
            turns.insert(*self.replaced)
        self.log.rewrite(turns)


@dataclass
class History:
    turns: list[PastTurn] = field(default_factory=list)
    chosen_memory: int | None = None
    has_dropped: bool = False

    @property
    def memory(self) -> int:
        return _default_memory() if self.chosen_memory is None else self.chosen_memory

    def add(self, turn: PastTurn) -> None:
        self.turns.append(turn)
        # The newest stays even when it is over: what it holds was in memory a moment ago.
        self.trim(spared=1 if self.memory else 0)

    def trim(self, spared: int = 0) -> None:
        size = sum(turn.changes.size for turn in self.turns)
        while len(self.turns) > spared and (
            size > self.memory or len(self.turns) > MAX_LEVELS or not self.memory
        ):
            size -= self.turns.pop(0).changes.size
            self.has_dropped = True
