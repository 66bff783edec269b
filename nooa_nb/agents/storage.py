"""History and snapshots of agents in one SQLite file."""

import hashlib
import json
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.snapshots import apply_state, dump_state, dump_turn, load_state, load_turn
from nooa_nb.core.database import Database, Format, StorageError
from nooa_nb.core.errors import NooaError
from nooa_nb.core.log import EventLog, Turn
from nooa_nb.core.packing import SerializationError
from nooa_nb.core.user import notify

# A turn is kept once, under its digest, however many snapshots hold it.
FORMAT = Format(
    "nooa_nb storage",
    b"nnbS",
    1,
    (
        "CREATE TABLE turns (digest TEXT PRIMARY KEY, data TEXT NOT NULL)",
        "CREATE TABLE history (id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL,"
        " position REAL NOT NULL, digest TEXT NOT NULL)",
        "CREATE INDEX history_in_order ON history (owner, position)",
        "CREATE INDEX history_by_turn ON history (digest)",
        "CREATE TABLE snapshots (id TEXT UNIQUE NOT NULL, name TEXT NOT NULL, created REAL NOT NULL,"
        " automatic INTEGER NOT NULL, left_out TEXT NOT NULL, digest TEXT NOT NULL,"
        " state TEXT NOT NULL)",
    ),
)


class SnapshotNotFoundError(NooaError):
    """The file has no snapshot of that id."""


@dataclass(frozen=True)
class Snapshot:
    """`left_out` says what could not be stored, and why. An `automatic` one precedes a restore."""

    id: str
    name: str
    created_at: datetime
    automatic: bool
    left_out: dict[str, str]


class SQLiteStorageManager:
    """Keeps agents in the file at `path`. Pass it as `Agent(storage=...)` to keep their history.

    An agent's history and snapshots go under `name`, by default that of its class.
    """

    def __init__(self, path: str | os.PathLike[str], *, name: str | None = None) -> None:
        self._database = Database(path, FORMAT)
        self._name = name
        self.path = self._database.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Nothing is open between calls, and all is written already."""

    def attach(self, agent: Agent) -> None:
        """Give `agent` the stored history, and store each change to it from now on."""
        agent._log.watchers.append(_History(self._database, self._name_of(agent), agent._log))

    def save_snapshot(self, agent: Agent, *, strict: bool = False) -> str:
        """Store the fields, context and history. Names what it leaves out, or raises if `strict`."""
        state, left_out = dump_state(agent)
        if left_out and strict:
            raise SerializationError(f"No snapshot was saved, since {_reasons(left_out)}.")
        snapshot_id = self._save(agent, state, left_out, automatic=False)
        if left_out:
            notify(f"Left out of the snapshot: {_reasons(left_out)}.")
        return snapshot_id

    def restore_snapshot(self, snapshot_id: str, agent: Agent) -> None:
        """Bring back the fields, context and history: all of them or, with an error, none."""
        with self._database.reading() as connection, _parsing(self._database):
            query = "SELECT digest, state, left_out FROM snapshots WHERE id = ?"
            if not (row := connection.execute(query, (snapshot_id,)).fetchone()):
                raise self._not_found(snapshot_id)
            fields, context = load_state(_intact(row[0], row[1]), agent)
            turns = list(_read_turns(connection, f"snapshot:{snapshot_id}"))
            left_out = json.loads(row[2])
        if any(isinstance(watcher, _History) for watcher in agent._log.watchers):
            if {*map(dump_turn, agent._log.turns)} - {dump_turn(turn) for turn in turns}:
                self._save(agent, *dump_state(agent), automatic=True)  # or later turns are lost
        lacking = apply_state(agent, fields, context, left_out)
        agent._log.rewrite(turns)
        if lacking:
            notify(f"Not in the snapshot, so set them yourself: {_reasons(lacking)}.")

    def restore_latest_snapshot(self, agent: Agent) -> bool:
        """Restore the newest snapshot saved under this agent's name. False if there is none."""
        name = self._name_of(agent)
        saved = [found for found in self.snapshots() if found.name == name and not found.automatic]
        if saved:
            self.restore_snapshot(saved[-1].id, agent)
        return bool(saved)

    def snapshots(self) -> list[Snapshot]:
        """All in the file, oldest first."""
        query = "SELECT id, name, created, automatic, left_out FROM snapshots ORDER BY rowid"
        with self._database.reading() as connection, _parsing(self._database):
            return [
                Snapshot(key, name, datetime.fromtimestamp(when, UTC), bool(auto), json.loads(left))
                for key, name, when, auto, left in connection.execute(query)
            ]

    def delete_snapshot(self, snapshot_id: str) -> None:
        with self._database.writing() as connection:
            if not connection.execute(
                "DELETE FROM snapshots WHERE id = ?", (snapshot_id,)
            ).rowcount:
                raise self._not_found(snapshot_id)
            query = "SELECT id FROM history WHERE owner = ?"
            for (row,) in connection.execute(query, (f"snapshot:{snapshot_id}",)).fetchall():
                _delete_turn(connection, row)

    def _save(self, agent: Agent, state: str, left_out: dict[str, str], automatic: bool) -> str:
        snapshot_id, turns = uuid.uuid4().hex, list(agent._log.turns)
        about = (snapshot_id, self._name_of(agent), time.time(), automatic, json.dumps(left_out))
        with self._database.writing() as connection:
            connection.execute(
                "INSERT INTO snapshots VALUES (?, ?, ?, ?, ?, ?, ?)",
                (*about, _digest(state), state),
            )
            for position, turn in enumerate(turns):
                _insert_turn(connection, f"snapshot:{snapshot_id}", position, turn)
        return snapshot_id

    def _name_of(self, agent: Agent) -> str:
        configured = agent._configured
        return self._name or (configured.config.name if configured else type(agent).__name__)

    def _not_found(self, snapshot_id: str) -> SnapshotNotFoundError:
        return SnapshotNotFoundError(
            f"{self.path} has no snapshot {snapshot_id!r}. `snapshots()` lists those that it has."
        )


class _History:
    """Writes a log's changes. It deletes only rows that it has seen, so writers can share a name."""

    def __init__(self, database: Database, name: str, log: EventLog) -> None:
        self._database, self._owner, self._log = database, f"agent:{name}", log
        self._lock = threading.Lock()
        with database.reading() as connection, _parsing(database):
            self._stored = _read_turns(connection, self._owner)
        log.turns = [*self._stored, *log.turns]

    def __call__(self) -> None:
        try:
            with self._lock:
                self._write(list(self._log.turns))
        except StorageError as error:  # raising would cost the caller a result that is paid for
            notify(f"The newest history is not stored yet; the next turn tries again. {error}")

    def _write(self, turns: list[Turn]) -> None:
        stored = {turn: self._stored[turn] for turn in turns if turn in self._stored}
        if len(stored) == len(turns) == len(self._stored):
            return
        with self._database.writing() as connection:
            for turn in self._stored.keys() - stored.keys():
                _delete_turn(connection, self._stored[turn][0])
            query = "SELECT coalesce(max(position), 0) FROM history WHERE owner = ?"
            after = connection.execute(query, (self._owner,)).fetchone()[0] + len(turns) + 1
            positions = _positions([stored[t][1] if t in stored else None for t in turns], after)
            for turn, position in zip(turns, positions, strict=True):
                if turn not in stored:
                    stored[turn] = _insert_turn(connection, self._owner, position, turn), position
        self._stored = stored


def _positions(known: list[float | None], end: float) -> list[float]:
    """Fill the gaps in rising order. New turns at the end go after those of other writers."""
    filled: list[float] = []
    gap = 0
    for position in known:
        if position is None:
            gap += 1
            continue
        low = filled[-1] if filled else position - gap - 1
        filled += [low + (position - low) * (n + 1) / (gap + 1) for n in range(gap)] + [position]
        gap = 0
    return filled + [end - gap + n for n in range(gap)]


def _read_turns(connection: sqlite3.Connection, owner: str) -> dict[Turn, tuple[int, float]]:
    """In order, each with its row and position."""
    rows = connection.execute(
        "SELECT id, position, digest, data FROM history LEFT JOIN turns USING (digest)"
        " WHERE owner = ? ORDER BY position, id",
        (owner,),
    )
    return {load_turn(_intact(digest, data)): (row, place) for row, place, digest, data in rows}


def _insert_turn(connection: sqlite3.Connection, owner: str, position: float, turn: Turn) -> int:
    digest = _digest(data := dump_turn(turn))
    connection.execute("INSERT OR IGNORE INTO turns VALUES (?, ?)", (digest, data))
    query = "INSERT INTO history (owner, position, digest) VALUES (?, ?, ?)"
    return connection.execute(query, (owner, position, digest)).lastrowid or 0


def _delete_turn(connection: sqlite3.Connection, row: int) -> None:
    found = connection.execute("SELECT digest FROM history WHERE id = ?", (row,)).fetchall()
    connection.execute("DELETE FROM history WHERE id = ?", (row,))
    connection.executemany(
        "DELETE FROM turns WHERE digest = ?"
        " AND NOT EXISTS (SELECT 1 FROM history WHERE history.digest = turns.digest)",
        found,
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _intact(digest: str, text: str) -> str:
    """SQLite checks its own structure, but not what the rows hold."""
    if _digest(text) != digest:
        raise ValueError("a record does not match its checksum")
    return text


@contextmanager
def _parsing(database: Database) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise database.damaged(error) from None


def _reasons(left_out: dict[str, str]) -> str:
    return "; ".join(f"{name} {reason}" for name, reason in left_out.items())
