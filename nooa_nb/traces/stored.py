"""The browser's index of a trace file, a folder of them, or a saved notebook."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.text import count
from nooa_nb.traces.index import Index
from nooa_nb.traces.reader import Stamp, TraceFile


class StoredIndex(Index):
    """Follows its files as they grow, appear and go."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self._path = Path(path).expanduser().absolute()
        self.title = self._path.name
        self._files: dict[Path, TraceFile] = {}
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
        if not all(
            path in stamps and file.can_go_on(stamps[path]) for path, file in self._files.items()
        ):
            self._files, self.traces, self.notes = {}, {}, []
            self.add([])
        for path, stamp in stamps.items():
            file = self._files.setdefault(path, TraceFile(path))
            if file.stamp != stamp:
                file.stamp = stamp
                self._read(file)

    def detail(self, span: Json) -> Json:
        try:
            return dict(span["file"].detail(span))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {"events": [], "error": f"This span is damaged in {span['file'].path}."}

    def _stamps(self) -> Iterator[tuple[Path, Stamp]]:
        for path in sorted(self._path.rglob("*.jsonl")) if self._path.is_dir() else [self._path]:
            try:
                status = path.stat()
            except OSError:  # it went just now
                continue
            yield path, Stamp(status.st_ino, status.st_size, status.st_mtime_ns)

    def _read(self, file: TraceFile) -> None:
        skipped = file.skipped
        try:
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
