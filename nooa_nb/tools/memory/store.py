"""The memory file: rows, a full-text index over them, and their vectors."""

import hashlib
import math
import os
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nooa_nb.core.database import Database, Format, StorageError
from nooa_nb.tools.memory.records import Memory, MemoryType
from nooa_nb.tools.memory.wording import gist, keywords

# A row's text and vector never change and its number is never reused, so vectors can be cached.
FORMAT = Format(
    "nooa_nb memory",
    b"nnbM",
    1,
    (
        "CREATE TABLE embedder (name TEXT NOT NULL)",
        "CREATE TABLE memories (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE NOT NULL,"
        " content TEXT NOT NULL, type TEXT NOT NULL, importance REAL NOT NULL, created REAL NOT NULL,"
        " accessed REAL NOT NULL, reinforced INTEGER NOT NULL, gist BLOB NOT NULL,"
        " vector BLOB NOT NULL)",
        "CREATE INDEX memories_by_gist ON memories (gist)",
        "CREATE VIRTUAL TABLE words USING fts5"
        "(content, content=memories, content_rowid=number, tokenize='porter unicode61')",
        "CREATE TRIGGER added AFTER INSERT ON memories BEGIN"
        " INSERT INTO words (rowid, content) VALUES (new.number, new.content); END",
        "CREATE TRIGGER deleted AFTER DELETE ON memories BEGIN"
        " INSERT INTO words (words, rowid, content) VALUES ('delete', old.number, old.content); END",
    ),
)
_COLUMNS = "id, content, type, importance, created, accessed, reinforced"
_STORED_AS = np.dtype("<f2")
_BLOCK = 4096
_TOO_COMMON = 500  # a word in more memories than this tells nothing, and is slow to rank
_KEYWORD_WEIGHT = 0.5
_LEAST_SCORE = 0.2


class MemoryStore:
    def __init__(self, path: str | os.PathLike[str], embedder: str) -> None:
        self.database = Database(path, FORMAT)
        self._blocks: list[Any] = []
        self._numbers = np.empty(0, np.int64)
        self._lock = threading.Lock()
        with self.database.writing() as connection:
            found = connection.execute("SELECT name FROM embedder").fetchone()
            if found is None:
                connection.execute("INSERT INTO embedder VALUES (?)", (embedder,))
            elif found[0] != embedder:
                raise StorageError(
                    f"{self.database.path} was made with the embedder {found[0]}, and those vectors "
                    f"mean nothing to {embedder}. Use that embedder, or another file."
                )

    def select(self, connection: sqlite3.Connection, clause: str, *values: Any) -> list[Memory]:
        rows = connection.execute(f"SELECT {_COLUMNS} FROM memories {clause}", values)
        return [self._memory(row) for row in rows]

    def same_as(self, connection: sqlite3.Connection, memory: Memory) -> list[Memory]:
        clause = "WHERE gist = ? AND type = ? LIMIT 1"
        return self.select(connection, clause, _gist_digest(memory.content), memory.type)

    def with_vectors(self, connection: sqlite3.Connection) -> Iterator[tuple[Memory, Any]]:
        """Newest first."""
        query = f"SELECT {_COLUMNS}, vector FROM memories ORDER BY created DESC"
        for *row, vector in connection.execute(query):
            yield self._memory(row), np.frombuffer(vector, _STORED_AS)

    def insert(self, connection: sqlite3.Connection, memory: Memory, vector: Any) -> None:
        times = (memory.created_at.timestamp(), memory.last_accessed_at.timestamp())
        connection.execute(
            f"INSERT INTO memories ({_COLUMNS}, gist, vector) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(memory.id, memory.content, memory.type, memory.importance, *times),
                memory.reinforcement_count,
                _gist_digest(memory.content),
                vector.astype(_STORED_AS).tobytes(),
            ),
        )

    def reinforce(self, connection: sqlite3.Connection, kept: Memory, again: Memory) -> None:
        connection.execute(
            "UPDATE memories SET reinforced = reinforced + ?, importance = max(importance, ?),"
            " created = max(created, ?), accessed = max(accessed, ?) WHERE id = ?",
            (
                1 + again.reinforcement_count,
                again.importance,
                again.created_at.timestamp(),
                again.last_accessed_at.timestamp(),
                kept.id,
            ),
        )

    def delete(self, connection: sqlite3.Connection, memory_id: str) -> bool:
        return connection.execute("DELETE FROM memories WHERE id = ?", (memory_id,)).rowcount > 0

    def search(self, query: str, vector: Any, most: int) -> list[Memory]:
        """The best by cosine similarity plus the share of the query's rare words that they hold."""
        with self._lock, self.database.reading() as connection:
            self._load_new_vectors(connection)
            if not self._blocks:
                return []
            # Not `@`: on a busy machine, BLAS's threads spend longer waiting for each other.
            scores = np.concatenate([np.einsum("ij,j->i", block, vector) for block in self._blocks])
            for number, share in self._keyword_shares(connection, query).items():
                scores[np.searchsorted(self._numbers, number)] += _KEYWORD_WEIGHT * share
            found: list[Memory] = []
            while len(found) < most and scores[best := scores.argmax()] >= _LEAST_SCORE:
                scores[best] = -1
                found += (
                    row := self.select(connection, "WHERE number = ?", int(self._numbers[best]))
                )
                if not row:  # deleted since it was loaded, here or in another process
                    self._blocks[best // _BLOCK][best % _BLOCK] = 0
            return found

    def _load_new_vectors(self, connection: sqlite3.Connection) -> None:
        newest = int(self._numbers[-1]) if self._blocks else 0
        query = "SELECT number, vector FROM memories WHERE number > ? ORDER BY number"
        cursor = connection.execute(query, (newest,))
        while rows := cursor.fetchmany(_BLOCK):
            numbers, vectors = zip(*rows, strict=True)
            try:
                block = np.frombuffer(b"".join(vectors), _STORED_AS).reshape(len(rows), -1)
            except (ValueError, TypeError) as error:
                raise self.database.damaged(error) from None
            joined = np.concatenate([*self._blocks[-1:], block], dtype=np.float32)
            self._blocks[-1:] = [
                part.copy() for part in np.split(joined, range(_BLOCK, len(joined), _BLOCK))
            ]
            self._numbers = np.append(self._numbers, numbers)

    def _keyword_shares(self, connection: sqlite3.Connection, query: str) -> dict[int, float]:
        weights: dict[int, float] = defaultdict(float)
        total = 0.0
        for word in keywords(query):
            rows = connection.execute(
                "SELECT rowid FROM words WHERE words MATCH ? LIMIT ?",
                (f'"{word}"', _TOO_COMMON + 1),
            ).fetchall()
            if len(rows) <= _TOO_COMMON:
                total += (rarity := math.log(1 + len(self._numbers) / max(len(rows), 1)))
                for (number,) in rows:
                    weights[number] += rarity
        return {number: weight / total for number, weight in weights.items()}

    def _memory(self, row: Any) -> Memory:
        memory_id, content, kind, importance, created, accessed, reinforced = row
        try:
            times = datetime.fromtimestamp(created, UTC), datetime.fromtimestamp(accessed, UTC)
            return Memory(memory_id, content, MemoryType(kind), importance, *times, reinforced)
        except (ValueError, TypeError, OverflowError) as error:
            raise self.database.damaged(error) from None


def _gist_digest(content: str) -> bytes:
    return hashlib.sha256(gist(content).encode()).digest()[:16]
