"""Reading one trace file, or the runs in one notebook, and going on as the file grows."""

import codecs
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal, NamedTuple, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.traces.embedded import lines_in_notebook
from nooa_nb.traces.files import DETAIL, PART, encode, swap_parts
from nooa_nb.traces.records import VERSION
from nooa_nb.traces.search import searchable

_KEY = slice(len(PART), len(PART) + 16)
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


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int


@dataclass(eq=False)
class TraceFile:
    """Only heads and searchable text stay in memory. The rest is read again when it is shown."""

    path: Path
    unpacked: bytes | None = None
    stamp: Stamp = Stamp(0, 0, 0)
    offset: int = 0
    last_line: bytes = b""
    skipped: int = 0
    parts: dict[bytes, int] = field(default_factory=dict)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.unpacked is None else io.BytesIO(self.unpacked)

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix.lower() == ".ipynb"

    def can_go_on(self, now: Stamp) -> bool:
        """Whether all that has been read is still there."""
        if now == self.stamp:
            return True
        if self.is_notebook or now.inode != self.stamp.inode or now.size <= self.stamp.size:
            return False
        try:
            with self.open() as file:
                file.seek(self.offset - len(self.last_line))
                return file.read(len(self.last_line)) == self.last_line
        except OSError:
            return False

    def new_spans(self) -> Iterator[Json]:
        if self.is_notebook:
            self.unpacked = b"".join(lines_in_notebook(self.path))
        with self.open() as file:
            file.seek(self.offset)
            for line in file:
                at, is_whole = self.offset, line.endswith(b"\n")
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
                labels = encode(f"{span['name']} {span.get('error', '')} {span.get('session', '')}")
                span["words"] = searchable(labels + rest)
                span["file"], span["at"] = self, at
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
            self.skipped += is_final and bool(line.removeprefix(codecs.BOM_UTF8).strip())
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
