"""How an editor is shown a tool call: a title, the place, and for an edit its diff."""

import re
from pathlib import Path

from acp import schema

from nooa_nb.core.events import Json, ToolCall
from nooa_nb.core.secrets import mask

KINDS = {
    "read_file": "read",
    "list_directory": "read",
    "glob": "search",
    "search_file_content": "search",
    "write_file": "edit",
    "replace": "edit",
    "run_shell_command": "execute",
}
_LARGEST_DIFF = 1_000_000


def call_fields(call: ToolCall, folder: Path) -> Json:
    given = {name: value for name, value in call.arguments.items() if isinstance(value, str)}
    named = [given[n] for n in ("command", "file_path", "pattern", "dir_path") if n in given]
    fields: Json = {
        "title": given.get("command") or " ".join([call.name, *named[:1]]),
        "kind": KINDS.get(call.name, "other"),
        "status": "pending",
        "raw_input": call.arguments,
    }
    if "file_path" in given and call.name in KINDS:
        path = folder / given["file_path"]
        fields["locations"] = [schema.ToolCallLocation(path=str(path))]
        if call.name == "replace":
            old, new = given.get("old_string"), given.get("new_string", "")
            fields["content"] = [_diff(path, old, new)]
        elif call.name == "write_file":
            fields["content"] = [_diff(path, _present_text(path), given.get("content", ""))]
    return fields


def text_content(text: str) -> schema.ContentToolCallContent:
    """Fenced, since editors read it as Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    block = schema.TextContentBlock(text=f"{fence}\n{text}\n{fence}")
    return schema.ContentToolCallContent(content=block)


def _diff(path: Path, old: str | None, new: str) -> schema.FileEditToolCallContent:
    return schema.FileEditToolCallContent(path=str(path), old_text=old, new_text=new)


def _present_text(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open(encoding="utf-8", errors="replace") as file:
            return mask(file.read(_LARGEST_DIFF))
    except (OSError, ValueError):
        return "(a file that cannot be read)"
