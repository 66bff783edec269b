"""The built-in tools that read, list and search files. Their docstrings are read by models."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from nooa_nb.core.text import shorten
from nooa_nb.tools.finding import entries, matching
from nooa_nb.tools.sandbox import ToolError, path_patterns, sandbox
from nooa_nb.tools.textfiles import lines_of, located_file, located_folder, text_encoding

_MOST_CHARACTERS = 40_000
_MOST_LISTED = 500
_MOST_MATCHES = 200
_LINE_SECONDS = 2
_USUALLY_UNWANTED = "node_modules/ __pycache__/ .venv/ venv/ .ipynb_checkpoints/ .env".split()


def read_file(file_path: str, offset: int = 0, limit: int = 2000) -> str:
    """Read a text file: up to `limit` lines, from line `offset` (the first is 0)."""
    if offset < 0 or limit < 1:
        raise ToolError("offset starts at 0, and limit at 1.")
    return _part(located_file(file_path), int(offset), int(limit), _MOST_CHARACTERS)


def list_directory(
    dir_path: str = ".",
    ignore: list[str] | None = None,
    show_hidden: bool = True,
    file_filtering_options: dict[str, bool] | None = None,
) -> str:
    """List a folder. Names of folders end in a slash. `ignore` holds glob patterns."""
    ignored = _for_ignored(file_filtering_options)
    found = entries(located_folder(dir_path), False, ignored)
    names = (
        entry.name + "/" * entry.is_dir()
        for entry in found
        if (show_hidden or entry.name[0] != ".")
        and not any(fnmatch(entry.name, pattern.rstrip("/")) for pattern in ignore or ())
    )
    listed = _listing(names, _MOST_LISTED, "The folder is empty, apart from ignored files.")
    return listed + _left_out(ignored)


def glob(
    pattern: str, dir_path: str = ".", case_sensitive: bool = False, respect_git_ignore: bool = True
) -> str:
    """Find files by a pattern such as `*.py` (at any depth) or `src/**/*.{ts,js}`."""
    ignored: list[str] | None = [] if respect_git_ignore else None
    found = matching(located_folder(dir_path), [pattern], ignored, case_sensitive)
    listed = _listing(map(sandbox().name_of, found), _MOST_LISTED, "")
    return listed or f"No file matches.{_left_out(ignored)}"


def search_file_content(pattern: str, dir_path: str = ".", include: str | None = None) -> str:
    """Find lines by a regular expression, as path:line:text. `include` is a glob, such as `*.py`."""
    import regex  # unlike `re`, it has a time limit

    try:
        expression = regex.compile(pattern)
    except regex.error as error:
        raise ToolError(f"The pattern is no regular expression: {error}.") from None
    place = sandbox()
    start = place.resolve(dir_path or ".")
    ignored: list[str] = []
    wanted = [include or "*"]
    files = [start] if start.is_file() else matching(located_folder(dir_path), wanted, ignored)

    def matches() -> Iterator[str]:
        for file in filter(_is_text, files):
            for number, line in enumerate(lines_of(file, longest=1_000_000), 1):
                if expression.search(line, timeout=_LINE_SECONDS, concurrent=True):
                    yield f"{place.name_of(file)}:{number}:{shorten(line, 300)}"

    try:
        return _listing(matches(), _MOST_MATCHES, "") or f"No line matches.{_left_out(ignored)}"
    except TimeoutError:
        raise ToolError("The pattern takes too long on one line. Simplify it.") from None


def read_many_files(
    include: list[str],
    exclude: list[str] | None = None,
    recursive: bool = True,
    useDefaultExcludes: bool = True,  # noqa: N803
    file_filtering_options: dict[str, bool] | None = None,
) -> str:
    """Read every text file that matches one of the paths or glob patterns in `include`."""
    place, parts, left_out, room = sandbox(), [], [], _MOST_CHARACTERS
    unwanted = path_patterns(*(exclude or ()), *(_USUALLY_UNWANTED if useDefaultExcludes else ()))
    ignored = _for_ignored(file_filtering_options)
    for file in matching(place.folder, include, ignored, recursive=recursive):
        if unwanted.match_file(name := place.name_of(file)):
            continue
        if room > 0 and _is_text(file):
            parts.append(f"--- {name} ---\n{_part(file, 0, 2000, room)}")
            room -= len(parts[-1])
        else:
            left_out.append(name)
    if left_out:
        parts.append(f"Not read, as too much or not text:\n{_listing(left_out, 50, '')}")
    return "\n\n".join(parts) or f"No file matches.{_left_out(ignored)}"


def _part(file: Path, offset: int, limit: int, room: int) -> str:
    lines: list[str] = []
    for line in islice(lines_of(file), offset, None):
        if len(lines) == limit or room <= 0:
            end = offset + len(lines)
            lines.append(
                f"[Lines {offset + 1} to {end}. There is more: read on with offset={end}.]"
            )
            break
        lines.append(line)
        room -= len(line) + 1
    if not lines:
        return f"The file has no line at offset {offset}." if offset else "The file is empty."
    text = "\n".join(lines)
    return text + "\n[\ufffd stands for bytes that are not UTF-8.]" * ("\ufffd" in text)


def _is_text(file: Path) -> bool:
    try:
        return text_encoding(file) is not None
    except OSError:
        return False


def _for_ignored(options: dict[str, bool] | None) -> list[str] | None:
    return [] if (options or {}).get("respect_git_ignore", True) else None


def _left_out(ignored: list[str] | None) -> str:
    """Data is often ignored, and must not seem absent."""
    names = shorten(", ".join(ignored or ()), 500)
    return names and f"\n[Left out by .gitignore, unless given as dir_path or file_path: {names}]"


def _listing(lines: Iterable[str], most: int, if_none: str) -> str:
    first = list(islice(lines, most + 1))
    if len(first) > most:
        first[-1] = f"[Only the first {most} are shown. Narrow the search.]"
    return "\n".join(first) or if_none
