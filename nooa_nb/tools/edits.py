"""The built-in tools that write and edit files. Their docstrings are read by models."""

from typing import NotRequired

from typing_extensions import TypedDict

from nooa_nb.core.text import count
from nooa_nb.tools.sandbox import ToolError
from nooa_nb.tools.textfiles import TextFile
from nooa_nb.tools.tool import one_at_a_time


class Edit(TypedDict):
    old_string: str
    new_string: str
    replace_all: NotRequired[bool]


@one_at_a_time
def write_file(file_path: str, content: str) -> str:
    """Write a whole text file, making its folders if need be."""
    file = TextFile.open(file_path, must_exist=False)
    file.text = content
    file.save()
    return f"Wrote {count(len(content.splitlines()), 'line')} to {file_path}."


@one_at_a_time
def replace(
    file_path: str,
    old_string: str,
    new_string: str,
    instruction: str = "",
    expected_replacements: int = 1,
) -> str:
    """Replace exact text in a file. `old_string` must occur `expected_replacements` times."""
    file = TextFile.open(file_path, must_exist=bool(old_string))
    made = _replace(file, old_string, new_string, expected_replacements)
    file.save()
    return f"Made {count(made, 'replacement')} in {file_path}."


@one_at_a_time
def multiedit_tool(file_path: str, edits: list[Edit]) -> str:
    """Make several exact replacements in one file, in order. If one fails, none is made."""
    if not edits:
        raise ToolError("Give at least one edit.")
    file, made = TextFile.open(file_path, must_exist=bool(edits[0]["old_string"])), 0
    for number, edit in enumerate(edits, 1):
        expected = None if edit.get("replace_all") else 1
        try:
            made += _replace(file, edit["old_string"], edit["new_string"], expected)
        except ToolError as error:
            raise ToolError(f"Edit {number}: {error}") from None
    file.save()
    return f"Made {count(made, 'replacement')} in {file_path}."


def _replace(file: TextFile, old: str, new: str, expected: int | None) -> int:
    if not old:
        if file.text:
            raise ToolError("An empty old_string makes a new file, but this one has text.")
        file.text = new
        return 1
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old not in file.text:  # a file with both kinds of line end keeps them as they are
        old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    if not (found := file.text.count(old)):
        raise ToolError(
            "Nothing changed: old_string is not there. Read the file, and copy exactly."
        )
    if expected not in (None, found):
        raise ToolError(
            f"Nothing changed: old_string occurs {count(found, 'time')}, not {expected}. "
            "Include more of the lines around it."
        )
    file.text = file.text.replace(old, new)
    return found
