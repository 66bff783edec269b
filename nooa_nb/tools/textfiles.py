"""Finding, reading and writing text files inside the sandbox. Every file tool is built on this."""

import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from nooa_nb.core.files import encoding_of
from nooa_nb.core.secrets import MASK, learn_secrets, mask
from nooa_nb.tools.permissions import is_denied
from nooa_nb.tools.sandbox import ToolError, real_path, sandbox

MAX_EDITED_BYTES = 20_000_000
LONGEST_LINE = 2_000
_UNDECODED = re.compile("[\udc80-\udcff]")
_SETTING = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")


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
    holds_keys = path.name.startswith(".env") or path.suffix == ".env"
    with path.open(encoding=encoding, errors="replace") as file:
        while line := file.readline(longest + 4000):
            if holds_keys and (setting := _SETTING.match(line)):
                learn_secrets({setting[1]: setting[2] or setting[3] or setting[4]})
            rest, text = line, line.removesuffix("\n")
            while rest and not rest.endswith("\n"):
                rest = file.readline(1_000_000)
            yield text if len(text) <= longest else f"{mask(text)[:longest]} [… line cut]"


def learn_keys_in(folder: Path) -> None:
    """So that they are masked if a command prints them."""
    for path in folder.glob(".env*"):
        with suppress(OSError, ToolError):
            deque(islice(lines_of(path), 10_000) if path.is_file() else (), maxlen=0)


def patterns(lines: Iterable[str]) -> Any:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(lines)


def entries(folder: Path, recursive: bool, ignored: list[str] | None) -> Iterator[Path]:
    """What is in `folder` and may be read, in order. Links to folders are listed, not entered.

    With a list as `ignored`, the names that .gitignore leaves out go there instead.
    """
    place = sandbox()
    root = place.folder

    def rules_in(folder: Path) -> list[tuple[Path, Any]]:
        file = folder / ".gitignore"
        is_usable = ignored is not None and file.is_file() and text_encoding(file)
        return [(folder, patterns(lines_of(file)))] if is_usable else []

    def walk(folder: Path, rules: list[tuple[Path, Any]]) -> Iterator[Path]:
        try:
            found, rules = sorted(folder.iterdir()), rules_in(folder) + rules
        except OSError:
            return
        for entry in found:
            is_link, is_folder = entry.is_symlink(), entry.is_dir()
            real = real_path(entry) if is_link else entry
            if entry.name == ".git":
                continue
            name = str(real.relative_to(root) if real.is_relative_to(root) else real)
            if (is_link and not place.holds(real)) or is_denied("path", name):
                continue
            if ignored is not None and _is_ignored(entry, is_folder, rules):
                ignored.append(place.name_of(entry) + "/" * is_folder)
                continue
            yield entry
            if recursive and is_folder and not is_link:
                yield from walk(entry, rules)

    above = [parent for parent in folder.parents if parent.is_relative_to(root)]
    inherited = [rule for parent in above for rule in rules_in(parent)]
    # Whoever names an ignored folder wants what is in it.
    return walk(folder, [] if _is_ignored(folder, True, inherited) else inherited)


def _is_ignored(entry: Path, is_folder: bool, nearest_first: list[tuple[Path, Any]]) -> bool:
    for base, rules in nearest_first:
        name = entry.relative_to(base).as_posix() + "/" * is_folder
        if (verdict := rules.check_file(name).include) is not None:
            return bool(verdict)
    return False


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
        draft = self.path.with_name(f".{os.urandom(6).hex()}.tmp")
        try:
            draft.touch(exist_ok=False)
            if self.path.exists():
                shutil.copymode(self.path, draft)
            draft.write_bytes(data)
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
