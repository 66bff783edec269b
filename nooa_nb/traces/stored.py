"""The browser's index of a trace file, a folder of them, or a saved notebook."""

import gc
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.text import count
from nooa_nb.traces.embedded import lines_in_notebook
from nooa_nb.traces.files import DETAIL, PART, encode, swap_parts
from nooa_nb.traces.index import Index, searchable
from nooa_nb.traces.records import VERSION

_KEY = slice(len(PART), len(PART) + 16)
_BOM = b"\xef\xbb\xbf"
_Number = Annotated[float, Field(allow_inf_nan=False)]


class _Head(TypedDict):
    v: Literal[1]
    trace_id: str
    id: str
    parent: str | None
    kind: str
    name: str
    start: _Number
    end: _Number | None
    usage: NotRequired[tuple[int, int, int, _Number | None]]
    error: NotRequired[str]
    summary: NotRequired[str]
    session: NotRequired[str]


_read_head: Any = TypeAdapter(_Head).validator.validate_json


@dataclass(eq=False)
class _File:
    """Only heads and searchable text stay in memory. The rest is read again when it is shown."""

    path: Path
    unpacked: bytes | None = None
    stamp: tuple[int, int, int] = (0, 0, 0)
    offset: int = 0
    last_line: bytes = b""
    skipped: int = 0
    parts: dict[bytes, int] = field(default_factory=dict)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.unpacked is None else io.BytesIO(self.unpacked)

    def has_only_grown(self) -> bool:
        try:
            with self.open() as file:
                file.seek(self.offset - len(self.last_line))
                return file.read(len(self.last_line)) == self.last_line
        except OSError:
            return False

    def new_spans(self) -> Iterator[Json]:
        with self.open() as file:
            file.seek(self.offset)
            for line in file:
                at, is_whole = self.offset, line[-1] == 10
                if is_whole:  # any other is still being written, or was cut
                    self.offset, self.last_line = at + len(line), line
                try:
                    if line.startswith(PART):
                        self.parts[line[_KEY]] = at
                        continue
                    head, _, rest = line.partition(DETAIL)
                    if not is_whole:
                        raise ValueError
                    span = _read_head(head + b"}")
                except ValueError:
                    span, rest = self._slowly(line, at, is_whole)
                    if not span:
                        continue
                if span["kind"] == "request":  # its messages repeat what other spans say
                    rest = rest.rpartition(b',"request":')[0] or rest
                labels = f'"{span["name"]} {span.get("error", "")} {span.get("session", "")}"'
                span["words"], span["file"], span["at"] = (
                    searchable(labels.encode() + rest),
                    self,
                    at,
                )
                yield span

    def _slowly(self, line: bytes, at: int, is_whole: bool) -> tuple[Any, bytes]:
        """A line that another program has spaced or ordered in its own way, or a broken one."""
        try:
            found = json.loads(line)
            if "part" in found:
                self.parts[str(found["part"]).encode()] = at
                return None, b""
            if "trace_id" in found and found["v"] > VERSION:
                raise ConfigError(
                    f"{self.path} was written by a newer nooa_nb. Upgrade to read it."
                )
            rest = encode(found["detail"])
            return _read_head(encode(found)), rest
        except (ValueError, TypeError, KeyError, RecursionError):
            # An unfinished line may yet be completed, unless it is many that end in CR alone.
            is_final = is_whole or b"\r" in line.rstrip()
            self.skipped += is_final and bool(line.removeprefix(_BOM).strip())
            return None, b""

    def detail(self, span: Json) -> Json:
        with self.open() as file:

            def line_at(offset: int) -> Any:
                file.seek(offset)
                return json.loads(file.readline(), parse_constant=str)

            return swap_parts(
                line_at(span["at"])["detail"],
                lambda key: line_at(self.parts[key.encode()])["value"],
            )


class StoredIndex(Index):
    """Follows its files as they grow, appear and go."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self._path = Path(path).expanduser().absolute()
        self.title = self._path.name
        self._files: dict[Path, _File] = {}
        if not self._path.exists():
            raise ConfigError(
                f"There is no {self._path}. Give a trace folder, a .jsonl file from one, "
                "or a saved notebook."
            )
        self.refresh()
        if self.notes and not self.traces and not self._path.is_dir():
            raise ConfigError(self.notes[0])

    def refresh(self) -> None:
        stamps = dict(self._stamps())
        if any(_was_replaced(file, stamps.get(path)) for path, file in self._files.items()):
            self._files, self.traces, self.notes = {}, {}, []
            self.add([])
        for path, stamp in stamps.items():
            file = self._files.setdefault(path, _File(path))
            if file.stamp != stamp:
                file.stamp = stamp
                self._read(file)

    def detail(self, span: Json) -> Json:
        try:
            return dict(span["file"].detail(span))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {"events": [], "error": f"This span is damaged in {span['file'].path}."}

    def _stamps(self) -> Iterator[tuple[Path, tuple[int, int, int]]]:
        for path in sorted(self._path.rglob("*.jsonl")) if self._path.is_dir() else [self._path]:
            try:
                status = path.stat()
            except OSError:  # it went just now
                continue
            yield path, (status.st_ino, status.st_size, status.st_mtime_ns)

    def _read(self, file: _File) -> None:
        skipped = file.skipped
        try:
            if file.path.suffix.lower() == ".ipynb":
                file.unpacked = b"".join(lines_in_notebook(file.path))
            with _no_collection():
                self.add(list(file.new_spans()))
        except OSError as error:
            self.notes.append(f"{file.path} cannot be read: {error.strerror}.")
        except ConfigError as error:
            self.notes.append(str(error))
        if file.skipped > skipped:
            self.notes.append(
                f"{file.path.name}: left out {count(file.skipped, 'line')} that held no span. "
                "A trace is UTF-8 JSON lines that end in LF, as exporters.jsonl writes them."
            )


def _was_replaced(file: _File, stamp: tuple[int, int, int] | None) -> bool:
    if stamp is None or stamp == file.stamp:
        return stamp is None
    has_grown = stamp[0] == file.stamp[0] and stamp[1] > file.stamp[1] and file.has_only_grown()
    return not has_grown or file.path.suffix.lower() == ".ipynb"


@contextmanager
def _no_collection() -> Iterator[None]:
    """Collecting again and again over so many new objects would double the time to open."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
