"""Reading and writing text files inside the sandbox. Every file tool is built on this."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nooa_nb.core.files import encoding_of
from nooa_nb.core.saving import replace_file
from nooa_nb.core.secrets import MASK, learn_secrets, mask
from nooa_nb.tools.sandbox import ToolError, sandbox

MAX_EDITED_BYTES = 20_000_000
LONGEST_LINE = 2_000
_UNDECODED = re.compile("[\udc80-\udcff]")
_ENV_FILE = re.compile(r"\.env.*|.+\.env")
_SETTING = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(\S+))""", re.M)


def located_file(path: str, writing: bool = False) -> Path:
    real = sandbox().resolve(path, writing)
    if real.exists() and not real.is_file():  # a pipe would never end
        raise ToolError(f"{path} is no plain file. For a folder, list it.")
    if not writing and not real.exists():
        raise ToolError(f"There is no file {path}.")
    return real


def located_folder(path: str | None) -> Path:
    if not (real := sandbox().resolve(path or ".")).is_dir():
        raise ToolError(f"There is no folder {path or real}.")
    return real


def text_encoding(path: Path) -> str | None:
    """None for a file that is not text."""
    with path.open("rb") as file:
        encoding = encoding_of(start := file.read(8192))
    return None if b"\0" in start and encoding != "utf-16" else encoding


def lines_of(path: Path, longest: int = LONGEST_LINE) -> Iterator[str]:
    """In bounded memory, without line ends. The rest of a line past `longest` is left out."""
    if (encoding := text_encoding(path)) is None:
        raise ToolError(f"{sandbox().name_of(path)} is not text ({path.stat().st_size:,} bytes).")
    _learn_keys(path)
    with path.open(encoding=encoding, errors="replace") as file:
        while line := file.readline(longest + 4000):
            rest, text = line, line.removesuffix("\n")
            while rest and not rest.endswith("\n"):
                rest = file.readline(1_000_000)
            yield text if len(text) <= longest else f"{mask(text)[:longest]} [… line cut]"


def learn_keys_in(folder: Path) -> None:
    """So that they are masked if a command prints them."""
    for path in folder.glob("*.env*"):
        with suppress(OSError):
            _learn_keys(path)


def _learn_keys(path: Path) -> None:
    if _ENV_FILE.fullmatch(path.name) and path.is_file():
        with path.open(encoding=text_encoding(path) or "utf-8", errors="replace") as file:
            for name, *values in _SETTING.findall(file.read(1_000_000)):
                learn_secrets({name: "".join(values)})


def _accents(text: str) -> set[str]:
    return {character for character in set(text) if not character.isascii()}


@dataclass
class TextFile:
    """A file to change. `text` has plain line ends, and saving puts back the file's own."""

    path: Path
    text: str = ""
    encoding: str = "utf-8"
    newline: str = "\n"
    _before: str = ""

    @classmethod
    def open(cls, name: str, must_exist: bool = True) -> Self:
        path = located_file(name, writing=True)
        if not path.exists():
            if must_exist:
                raise ToolError(f"There is no file {name}.")
            return cls(path)
        if path.stat().st_size > MAX_EDITED_BYTES:
            raise ToolError(f"{name} is over the limit of {MAX_EDITED_BYTES:,} bytes for editing.")
        if (encoding := text_encoding(path)) is None:
            raise ToolError(f"{name} is not text, so it is left as it is.")
        text = path.read_bytes().decode(encoding, "surrogateescape")
        newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        text = text.replace(newline, "\n")
        return cls(path, text, encoding, newline, text)

    def encoded(self) -> bytes:
        """What saving would write, or the reason why it cannot."""
        nearest = next(filter(Path.exists, [self.path, *self.path.parents]))
        if nearest != self.path and not nearest.is_dir():
            raise ToolError(f"Not written: {nearest.name} is a file, not a folder.")
        folder = nearest.parent if nearest == self.path else nearest
        if locked := [place for place in (nearest, folder) if not os.access(place, os.W_OK)]:
            raise ToolError(f"Not written: {locked[0].name} is read-only.")
        if _UNDECODED.search(self._before) and _accents(self.text) - _accents(self._before):
            if _UNDECODED.search(self.text) or "\ufffd" in self.text:
                raise ToolError(
                    f"Not written: {self.path.name} is not UTF-8, so this would spoil its "
                    "non-ASCII characters. Add only ASCII, or convert the file first."
                )
        if self.text.count(MASK) > self._before.count(MASK) and mask(self._before) != self._before:
            raise ToolError(
                f"Not written: {MASK} stands for a value that is hidden from you, and would "
                "overwrite it. Change only the other lines."
            )
        text = self.text if self.newline == "\n" else re.sub(r"\r?\n", self.newline, self.text)
        return text.encode(self.encoding, "surrogateescape")

    def save(self) -> None:
        """Whole or not at all."""
        data = self.encoded()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self.path, data)
