"""Finding the files that a tool may read, by glob patterns and by .gitignore."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from nooa_nb.tools.permissions import is_denied
from nooa_nb.tools.sandbox import path_patterns, real_path, sandbox
from nooa_nb.tools.textfiles import lines_of, text_encoding

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")


def entries(folder: Path, recursive: bool, ignored: list[str] | None) -> Iterator[Path]:
    """What is in `folder` and may be read, in order. Links to folders are listed, not entered.

    With a list as `ignored`, the names that .gitignore leaves out go there instead.
    """
    place = sandbox()
    root = place.folder

    def rules_in(folder: Path) -> list[tuple[Path, Any]]:
        file = folder / ".gitignore"
        is_usable = ignored is not None and file.is_file() and text_encoding(file)
        return [(folder, path_patterns(*lines_of(file)))] if is_usable else []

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


def matching(
    folder: Path,
    wanted: list[str],
    ignored: list[str] | None,
    case_sensitive: bool = True,
    recursive: bool = True,
) -> Iterator[Path]:
    """The files among `entries` that fit one of the `wanted` patterns."""
    fold: Any = str if case_sensitive else str.lower
    relative = [re.sub(rf"^(?:\.|{re.escape(folder.as_posix())})/", "/", one) for one in wanted]
    lines = (fold(line) for one in relative for line in islice(_spelled_out(one), 100))
    rules = path_patterns(*lines)
    return (
        entry
        for entry in entries(folder, recursive, ignored)
        if rules.match_file(fold(entry.relative_to(folder).as_posix())) and entry.is_file()
    )


def _spelled_out(pattern: str) -> Iterator[str]:
    """`*.{a,b}` as `*.a` and `*.b`."""
    if not (choice := _CHOICE.search(pattern)):
        yield pattern
        return
    for option in choice[1].split(","):
        yield from _spelled_out(pattern[: choice.start()] + option + pattern[choice.end() :])
