"""The built-in tools that plan, ask, remember and finish. Models read these docstrings."""

from pathlib import Path
from typing import Any

from nooa_nb.core.files import read_text
from nooa_nb.core.saving import locked
from nooa_nb.core.secrets import mask
from nooa_nb.tools.sandbox import ToolError, sandbox
from nooa_nb.tools.state import current_context

MEMORY_FILE = Path(".nooa_nb", "memory.md")
_MEMORY_HEADING = "<!-- nooa_nb saved facts, version 1 -->\n"
_MOST_MEMORY = 20_000
_MARKS = {"pending": " ", "in_progress": ">", "completed": "x", "cancelled": "-"}


def write_todos(todos: list[dict[str, Any]]) -> str:
    """Replace your to-do list. Each item has a `description`, and a `status`: pending,
    in_progress, completed or cancelled."""
    lines = []
    for todo in todos:
        text, status = todo.get("description") or todo.get("content"), todo.get("status", "pending")
        if not text or status not in _MARKS:
            raise ToolError(f"Each item needs a description, and a status of: {', '.join(_MARKS)}.")
        lines.append(f"[{_MARKS[status]}] {text}")
    current_context.get().agent_state.set_context_value("todos", todos)
    return "\n".join(lines) or "The list is empty."


def ask_user(questions: list[dict[str, Any]]) -> str:
    """Ask the user and stop; their next message answers. Each item has a `question`, and may have
    a `header`, a list of `options` and `multiSelect`."""
    if not questions or not all(item.get("question") for item in questions):
        raise ToolError("Give at least one item, each with a `question`.")
    return "\n\n".join(map(_question, questions))


def _question(item: dict[str, Any]) -> str:
    hints = {
        "yes or no": item.get("type") == "yesno",
        "choose any": item.get("multiSelect"),
        str(item.get("placeholder")): item.get("placeholder"),
    }
    lines = [": ".join(filter(None, [item.get("header"), item["question"]]))]
    lines[0] += "".join(f" ({hint})" for hint, applies in hints.items() if applies)
    for option in item.get("options") or ():
        parts = map(option.get, ("label", "description")) if isinstance(option, dict) else [option]
        lines.append(f"- {': '.join(str(part) for part in parts if part is not None)}")
    return "\n".join(lines)


def save_memory(fact: str) -> str:
    """Save a short fact, which you will be told in later conversations."""
    if not (line := " ".join(mask(fact).split())):
        raise ToolError("The fact is empty.")
    path = sandbox().resolve(MEMORY_FILE, writing=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path):
        known = read_text(path) if path.exists() else ""
        if len(known) + len(line) > _MOST_MEMORY:
            raise ToolError(f"The memory is full. The user can shorten {MEMORY_FILE}.")
        if f"- {line}" not in known.splitlines():
            start = _MEMORY_HEADING if not known else "" if known.endswith("\n") else "\n"
            with path.open("a", encoding="utf-8") as file:
                file.write(f"{start}- {line}\n")
    return "Saved."


def saved_facts() -> str:
    path = sandbox().resolve(MEMORY_FILE)
    return read_text(path).removeprefix(_MEMORY_HEADING).strip() if path.exists() else ""


def complete_task(result: str) -> str:
    """Finish the task, with `result` as your whole answer."""
    return result
