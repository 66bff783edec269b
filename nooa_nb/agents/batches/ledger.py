"""The rows that are done: for equal inputs, for the same call after Stop, and in a checkpoint."""

import asyncio
import os
import sqlite3
import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from nooa_nb.agents.batches.outcomes import Outcome, Reader
from nooa_nb.agents.batches.recipes import Recipe
from nooa_nb.core.database import Database, Format
from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Usage

MOST_UNFINISHED = 64
_COLUMNS = "key, result, input_tokens, output_tokens, cost, seconds, trace"
CHECKPOINT = Format(
    "checkpoint",
    b"nbcp",
    1,
    (
        "CREATE TABLE recipes (id TEXT PRIMARY KEY, method, model, prompt, type)",
        f"CREATE TABLE rows (recipe, {_COLUMNS}, UNIQUE (recipe, key))",
    ),
)
_ADD = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_REMEMBER = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"


class _Done:
    """In a nameless temporary database, so that a million keys take no memory."""

    def __init__(self) -> None:
        self.rows = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self.rows.close)
        self.rows.execute("PRAGMA journal_mode = OFF")
        self.rows.execute(
            f"CREATE TABLE rows ({_COLUMNS}, used_by, made_by, PRIMARY KEY (key)) WITHOUT ROWID"
        )
        self.live: dict[bytes, Outcome] = {}  # results that have no form as text
        self.recipes: list[Recipe] = []  # kept, so that no new object gets a live one's address
        self.is_in_a_file = False  # all that has a form as text


_unfinished: dict[str, _Done] = {}


class Ledger:
    def __init__(
        self, recipe: Recipe, reader: Reader, checkpoint: str | os.PathLike[str] | None
    ) -> None:
        if checkpoint is not None and recipe.live:
            raise ConfigError(
                f"The rows of {recipe.method} share a {type(recipe.live[0]).__name__}, and a "
                "checkpoint cannot tell whether a later one is the same. Nothing was asked. Pass "
                "what it was made from, such as a path, or keep it in a field of the agent."
            )
        self._recipe, self._reader = recipe.id, reader
        self._file = None if checkpoint is None else Database(checkpoint, CHECKPOINT)
        earlier = _unfinished.pop(self._recipe, None)  # put back last, as the newest
        self._done = _unfinished[self._recipe] = earlier or _Done()
        while len(_unfinished) > MOST_UNFINISHED:
            del _unfinished[next(iter(_unfinished))]
        self._done.recipes.append(recipe)
        self._batch, self._rows = len(self._done.recipes), self._done.rows
        self._unsaved: list[tuple[Any, ...]] = []
        self.kept_only_here = 0  # results that the checkpoint cannot hold
        self.changed: list[str] = []  # since the checkpoint was written
        if self._file:
            self._merge(self._file, recipe)

    def __bool__(self) -> bool:
        return self._rows.execute("SELECT 1 FROM rows").fetchone() is not None

    def is_repeat(self, key: bytes) -> bool:
        """Whether this batch has had a result for `key` already."""
        query = "SELECT 1 FROM rows WHERE key = ? AND used_by = ?"
        return self._rows.execute(query, (key, self._batch)).fetchone() is not None

    def get(self, key: bytes) -> Outcome | None:
        query = f"SELECT {_COLUMNS}, used_by FROM rows WHERE key = ?"
        if (row := self._rows.execute(query, (key,)).fetchone()) is None:
            return None
        _, text, sent, received, cost, seconds, trace, used_by = row
        if used_by != self._batch:
            self._rows.execute("UPDATE rows SET used_by = ? WHERE key = ?", (self._batch, key))
        if text is None:
            return replace(live, reused=True) if (live := self._done.live.get(key)) else None
        try:
            value = self._reader.value(text)
        except (ValidationError, ValueError, TypeError, AttributeError):
            return None  # a validator has changed, or the file was edited
        return Outcome(value, None, text, Usage(sent, received, 0, cost), seconds, trace, True)

    async def put(self, key: bytes, outcome: Outcome) -> None:
        """When this returns, the row is in the checkpoint."""
        spent = outcome.usage.input_tokens, outcome.usage.output_tokens, outcome.usage.cost
        row = key, outcome.text, *spent, outcome.seconds, outcome.trace
        self._rows.execute(_REMEMBER, (*row, self._batch, self._batch))
        _unfinished.setdefault(self._recipe, self._done)  # a batch beside this one may have ended
        if outcome.text is None:
            self._done.live[key] = outcome
            self.kept_only_here += self._file is not None
        elif self._file:
            self._unsaved.append((self._recipe, *row))
            try:
                await asyncio.sleep(0)  # rows that end together share one write
            finally:
                self._save(self._file)
        else:
            self._done.is_in_a_file = False

    def release(self) -> None:
        """The results are handed over. Forget them, but for those of an unfinished batch."""
        unsaved = "AND result IS NULL" if self._file else ""
        others = f"SELECT 1 FROM rows WHERE used_by != ? {unsaved}"
        if not self._rows.execute(others, (self._batch,)).fetchone():
            _unfinished.pop(self._recipe, None)
        else:
            self._rows.execute(
                "DELETE FROM rows WHERE made_by = used_by AND used_by = ?", (self._batch,)
            )

    def _save(self, file: Database) -> None:
        if self._unsaved:
            self._done.is_in_a_file = False
            with file.writing() as stored:
                stored.executemany(_ADD, self._unsaved)
            self._unsaved, self._done.is_in_a_file = [], True

    def _merge(self, file: Database, recipe: Recipe) -> None:
        with file.writing() as stored:
            earlier = stored.execute(
                "SELECT model, prompt, type FROM recipes WHERE method = ? AND EXISTS "
                "(SELECT 1 FROM rows WHERE recipe = id) ORDER BY rowid",
                (recipe.method,),
            ).fetchall()
            parts = recipe.id, recipe.method, recipe.model, recipe.prompt, recipe.type
            stored.execute("REPLACE INTO recipes VALUES (?, ?, ?, ?, ?)", parts)
            if self._done.is_in_a_file:  # so another file, or a deleted one, starts anew
                self._rows.execute("DELETE FROM rows WHERE result IS NOT NULL")
            ours = f"SELECT ?, {_COLUMNS} FROM rows WHERE result IS NOT NULL"
            stored.executemany(_ADD, self._rows.execute(ours, (self._recipe,)))
            theirs = f"SELECT {_COLUMNS}, 0, 0 FROM rows WHERE recipe = ?"
            self._rows.executemany(_REMEMBER, stored.execute(theirs, (self._recipe,)))
        self._done.is_in_a_file = True
        self.changed = _changes(recipe, earlier)


def _changes(recipe: Recipe, earlier: Iterable[tuple[str, ...]]) -> list[str]:
    """The parts in which `recipe` differs from the nearest earlier one."""
    parts = ("model", "prompt", "type")
    differences = [
        [part for part, old in zip(parts, one, strict=True) if getattr(recipe, part) != old]
        for one in earlier
    ]
    return min(differences, key=len, default=[])
