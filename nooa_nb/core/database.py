"""A versioned SQLite file that several processes share. Each change is one transaction."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from nooa_nb.core.errors import NooaError

_WAIT_SECONDS = 30


class StorageError(NooaError):
    """A stored file cannot be read or written."""


@dataclass(frozen=True)
class Format:
    """`mark` is the four bytes in a file's header that say whose it is."""

    name: str
    mark: bytes
    version: int
    schema: tuple[str, ...]


class Database:
    """Holds no connection between transactions, so any thread may use it and none must close it.

    It keeps SQLite's rollback journal: a write-ahead log does not work on network drives.
    """

    def __init__(self, path: str | os.PathLike[str], kind: Format) -> None:
        if path == ":memory:":
            path = Path(tempfile.mkdtemp(prefix="nooa_nb")) / "passing.db"
            weakref.finalize(self, shutil.rmtree, path.parent, ignore_errors=True)
        self.path = Path(path).expanduser().absolute()
        self._kind, self._mark = kind, int.from_bytes(kind.mark)
        if not self.path.exists():
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(0o600)
            except OSError as error:
                raise StorageError(f"Cannot create {self.path}: {error.strerror}.") from None
        with self._transaction("BEGIN") as connection:
            is_new = self._is_empty(connection)
            if not is_new:
                self._check_format(connection)
                if (found := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise self.damaged(found)
        if is_new:
            self._create()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as connection:
            self._check_format(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            self._check_format(connection)
            yield connection

    def damaged(self, how: object) -> StorageError:
        return StorageError(
            f"{self.path} is damaged, or is no {self._kind.name} file ({' '.join(str(how).split())[:200]}). "
            "It was left as it is. Restore a copy of it, or name another file."
        )

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=_WAIT_SECONDS, uri=True)) as connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute(begin)
                yield connection
                connection.commit()
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise self.damaged(error) from None
            raise StorageError(
                f"Cannot use {self.path}: {error}. Nothing in it was changed. Check that it is a "
                "file that you may write, that the disk has room, and that no program holds it."
            ) from None

    def _is_empty(self, connection: sqlite3.Connection) -> bool:
        connection.execute("SELECT 1 FROM sqlite_master").close()  # undoes a write that was cut off
        return self.path.stat().st_size == 0

    def _create(self) -> None:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            if self._is_empty(connection):  # unless another process came first
                for statement in self._kind.schema:
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {self._mark}")
                connection.execute(f"PRAGMA user_version = {self._kind.version}")

    def _check_format(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchone()[0] != self._mark:
            raise self.damaged("it lacks that format's mark")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version != self._kind.version:
            raise StorageError(
                f"{self.path} has format version {version}, and this nooa_nb reads version "
                f"{self._kind.version}. It was left as it is. Upgrade nooa_nb to use it."
            )
