"""The replay file: YAML documents, one for each reply, only ever appended to."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pydantic
import yaml

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.files import MAX_YAML_BYTES, parse_yaml
from nooa_nb.core.saving import locked

FORMAT_VERSION = 1
MAX_BYTES = 500_000_000
_HEADER = f"nooa_nb_replay: {FORMAT_VERSION}\n...\n".encode()
_DOCUMENT_END = re.compile(rb"^\.\.\.[ \t\r]*$\n?", re.MULTILINE)
_NO_CONTENT = re.compile(rb"^\s*(?:#.*)?", re.MULTILINE)
_ADVICE = "Nothing was written to it. Correct or delete that entry, or record to another file."


class _Strict(pydantic.BaseModel, extra="forbid"):
    pass


class Call(_Strict):
    id: str
    name: str
    arguments: Json
    problem: str = ""


class Said(_Strict):
    text: str = ""
    calls: list[Call] = []
    cut_short: bool = False
    reasoning: str = ""
    logprobs: list[Json] = []
    provider_fields: Json = {}


class Entry(_Strict):
    key: str
    model: str
    alias: str = ""
    settings: Json = {}
    media_inputs: list[str] = []
    request: str
    reply: Said

    def has_model_of(self, other: "Entry") -> bool:
        return (self.model, self.settings) == (other.model, other.settings)


class ReplayFile:
    def __init__(self, path: Path, read_only: bool) -> None:
        self.path = path
        self.entries: dict[str, list[Entry]] = {}
        # Of the recorded models: by alias, and under "" those of the latest.
        self.media_inputs: dict[str, list[str]] = {}
        self._read_only = read_only
        self._data = b""
        self._stamp: object = None

    def refresh(self) -> None:
        """Take in what another kernel or an editor has done to the file."""
        if self._stamp != self._present_stamp():
            with self._access():
                self._read()

    def check_writable(self) -> None:
        """Before a reply is paid for."""
        existing = next(path for path in (self.path, *self.path.parents) if path.exists())
        if not os.access(existing, os.W_OK) or (existing != self.path and not existing.is_dir()):
            raise ConfigError(f"Cannot record to {self.path}. Choose a path that you may write to.")

    def append(self, entries: Iterable[Entry]) -> None:
        with self._access():
            self._read()
            new = [
                entry
                for entry in entries
                if not any(map(entry.has_model_of, self.entries.get(entry.key, ())))
            ]
            if not new:
                return
            start = b"\n" if self._data[-1:] not in (b"", b"\n") else b""
            header = b"" if _DOCUMENT_END.search(self._data) else _HEADER
            self._write(data := start + header + b"".join(map(_dump, new)))
            self._data += data
            self._stamp = self._present_stamp()
            self._take_in(new)

    def _take_in(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.entries.setdefault(entry.key, []).append(entry)
            self.media_inputs |= dict.fromkeys(("", entry.alias), entry.media_inputs)

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with nullcontext() if self._read_only else locked(self.path):
                yield
        except OSError as error:
            reason = error.strerror or "another process keeps it locked"
            raise ConfigError(f"Cannot use the replay file {self.path}: {reason}.") from None

    def _write(self, data: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("ab") as file:
                file.write(data)
        except BaseException:  # a full disk or a Stop must not leave half an entry
            if self.path.exists():
                os.truncate(self.path, len(self._data))
            raise

    def _present_stamp(self) -> tuple[int, int, int]:
        if not self.path.exists():
            return 0, 0, 0
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino

    def _read(self) -> None:
        if (stamp := self._present_stamp()) == self._stamp:
            return
        if stamp[0] > MAX_BYTES:
            raise ConfigError(f"{self.path} is over the limit of {MAX_BYTES:,} bytes for replay.")
        data = self.path.read_bytes() if self.path.exists() else b""
        has_grown = bool(self.entries) and data.startswith(self._data)
        found = list(self._parse(data, len(self._data) if has_grown else 0))
        if not has_grown:
            self.entries, self.media_inputs = {}, {}
        self._take_in(found)
        self._data, self._stamp = data, stamp

    def _parse(self, data: bytes, start: int) -> Iterator[Entry]:
        def where() -> str:
            skipped = _NO_CONTENT.match(data, start)
            line = data.count(b"\n", 0, skipped.end() if skipped else start) + 1
            return f"{self.path}, line {line}"

        not_ours = ConfigError(
            f"{self.path}, line 1: this is no replay file, as those start with "
            "`nooa_nb_replay:`. Nothing was written to it. Choose another path."
        )
        if start == 0 and data.strip() and b"nooa_nb_replay" not in data[:10_000]:
            raise not_ours
        for end in _DOCUMENT_END.finditer(data, start):
            document = self._document(data, start, end.end())
            if start == 0 and not (isinstance(document, dict) and "nooa_nb_replay" in document):
                raise not_ours
            if isinstance(document, dict) and document.keys() == {"nooa_nb_replay"}:
                if str(version := document["nooa_nb_replay"]) != str(FORMAT_VERSION):
                    raise ConfigError(f"{where()}: format version {version}. Upgrade nooa_nb.")
            elif document is not None:
                try:
                    yield Entry.model_validate(document)
                except pydantic.ValidationError as error:
                    problem = error.errors()[0]
                    field = ".".join(map(str, problem["loc"])) or "the entry"
                    raise ConfigError(f"{where()}: {field}: {problem['msg']}. {_ADVICE}") from None
            start = end.end()
        if _NO_CONTENT.sub(b"", data[start:]):
            raise ConfigError(f"{where()}: this entry is cut off before its `...`. {_ADVICE}")

    def _document(self, data: bytes, start: int, end: int) -> Any:
        try:
            return parse_yaml(data[start:end], "")
        except ConfigError as error:
            before = data.count(b"\n", 0, start)
            found = re.match(r", line (\d+): ", str(error))
            line = before + (int(found[1]) if found else 1)
            problem = str(error)[found.end() :] if found else f"this entry{error}"
            raise ConfigError(
                f"{self.path}, line {line}: {problem} Nothing was written to it."
            ) from None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    text = text.encode(errors="replace").decode()  # half a surrogate pair cannot be read back
    if not text.replace("\n", "").isprintable():
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"')
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _represent_text)


def _dump(entry: Entry) -> bytes:
    data = yaml.dump(
        entry.model_dump(exclude_defaults=True),
        Dumper=_Dumper,
        explicit_start=True,
        explicit_end=True,
        sort_keys=False,
        allow_unicode=True,
        width=10_000,
    ).encode()
    if len(data) > MAX_YAML_BYTES:  # it could not be read back
        raise ConfigError(
            f"A reply is over replay's limit of {MAX_YAML_BYTES:,} bytes. Turn replay off."
        )
    return data
