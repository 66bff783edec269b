"""The built-in `apply_patch` tool."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from nooa_nb.tools.sandbox import ToolError, sandbox
from nooa_nb.tools.textfiles import TextFile
from nooa_nb.tools.tool import one_at_a_time

_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File:(.*)\n", re.MULTILINE)
_MOVE, _END_OF_FILE = "*** Move to:", "*** End of File"
_STRICTEST_FIRST: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip)


@one_at_a_time
def apply_patch(input: str) -> str:
    """Change files with a patch. If any part does not fit, no file changes.

    *** Begin Patch
    *** Add File: new.txt
    +a line
    *** Update File: app.py
    *** Move to: main.py (optional)
    @@ a line above the change (optional)
     unchanged line
    -old line
    +new line
    *** Delete File: old.txt
    *** End Patch
    """
    whole = re.fullmatch(
        r"\*\*\* Begin Patch\s*\n(.*\n)\*\*\* End Patch", input.replace("\r\n", "\n").strip(), re.S
    )
    before, *parts = _HEADER.split(whole[1]) if whole else ["none"]
    if before.strip() or not parts:
        raise ToolError(
            "A patch is `*** Begin Patch`, sections such as `*** Update File: PATH`, `*** End Patch`."
        )
    files: dict[Path, TextFile] = {}
    deleted: list[Path] = []
    moved: dict[Path, Path] = {}
    report = []
    for verb, name, body in zip(parts[::3], map(str.strip, parts[1::3]), parts[2::3], strict=True):
        lines, path = body.split("\n")[:-1], sandbox().resolve(name, writing=True)
        if verb == "Add":
            if any(line[:1] not in ("+", "") for line in lines):
                raise ToolError(f"Each line of the new file {name} must start with +.")
            files[path] = _new_file(name, files, deleted)
            files[path].text = "".join(f"{line[1:]}\n" for line in lines)
        elif verb == "Delete":
            if not path.is_file():
                raise ToolError(f"There is no file {name}.")
            files.pop(path, None)
            deleted.append(_itself(name))
        else:
            file = files[path] = files.get(path) or TextFile.open(name)
            if lines and lines[0].startswith(_MOVE):
                target = _new_file(lines.pop(0).removeprefix(_MOVE).strip(), files, deleted).path
                deleted.append(_itself(name))
                file.path, files[target], moved[target] = target, files.pop(path), path
            file.text = _patched(file.text, lines, name)
        report.append(f"{verb.removesuffix('e')}ed {name}")
    for file in files.values():
        file.encoded()  # any refusal comes before the first change
    for path, file in files.items():
        file.save()
        if path in moved and moved[path].exists():
            shutil.copymode(moved[path], path)
    for path in set(deleted) - files.keys():
        path.unlink(missing_ok=True)
    return "\n".join(report)


def _itself(name: str) -> Path:
    """For a link, the link and not its target."""
    return sandbox().resolve(Path(name).parent, writing=True) / Path(name).name


def _new_file(name: str, files: dict[Path, TextFile], deleted: list[Path]) -> TextFile:
    file = TextFile.open(name, must_exist=False)
    if file.path in files or (file.path.exists() and file.path not in deleted):
        raise ToolError(f"{name} exists already. Update it, or delete it first.")
    return file


def _patched(text: str, patch: list[str], name: str) -> str:
    lines, position = text.removesuffix("\n").split("\n") if text else [], 0
    hunks: list[tuple[str, list[str]]] = [("", [])]
    for line in patch:
        if line.startswith("@@"):
            hunks.append((re.sub(r"^@@(?: -\d[\d,]* \+\d[\d,]* @@.*)?", "", line).strip(), []))
        elif line[:1] in " +-" or line == _END_OF_FILE:
            hunks[-1][1].append(line)
        else:
            raise ToolError(f"In {name}, start this line with a space, + or -: {line[:200]}")
    for anchor, hunk in hunks:
        while hunk and not hunk[-1]:
            hunk.pop()
        at_end = hunk[-1:] == [_END_OF_FILE]
        hunk = hunk[: len(hunk) - at_end]
        old = [line[1:] for line in hunk if line[:1] != "+"]
        if anchor:
            position = _find(lines, [anchor], position, name)
            position += not old or old[0].strip() != anchor
        if not hunk:
            continue
        if old:
            start = max(position, len(lines) - len(old)) if at_end else position
            position = _find(lines, old, start, name)
        elif at_end or not anchor:
            position = len(lines)
        kept, new = iter(lines[position : position + len(old)]), []
        for line in hunk:
            found = line[1:] if line[:1] == "+" else next(kept)
            new += [] if line[:1] == "-" else [found]
        lines[position : position + len(old)] = new
        position += len(new)
    return "\n".join(lines) + "\n" * bool(lines and (text.endswith("\n") or not text))


def _find(lines: list[str], wanted: list[str], start: int, name: str) -> int:
    for tidy in _STRICTEST_FIRST:
        have, want = list(map(tidy, lines)), list(map(tidy, wanted))
        for place in range(start, len(lines) - len(want) + 1):
            if have[place] == want[0] and have[place : place + len(want)] == want:
                return place
    raise ToolError(f"Nothing changed: {name} lacks these lines:\n" + "\n".join(wanted[:20]))
