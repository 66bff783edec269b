"""`permissions`: which calls of a tool go ahead, which are refused, and which need a yes."""

import inspect
import json
import os
import re
import shlex
from collections.abc import Iterator
from contextvars import ContextVar
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field

from nooa_nb.core.events import Json, ToolCall
from nooa_nb.core.options import Options
from nooa_nb.core.text import keep_ends
from nooa_nb.core.user import ask
from nooa_nb.execution.approval import approval_policy
from nooa_nb.tools.sandbox import ToolError, path_patterns, real_path, sandbox
from nooa_nb.tools.state import current_context

_PATH_ARGUMENTS = ("file_path", "dir_path", "path")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$", re.MULTILINE)
_BETWEEN_COMMANDS = re.compile(r"[;&|()`\n]+")
_HIDDEN_EFFECT = re.compile(r"[<>`]|\$\(")
_HARMLESS_REDIRECT = re.compile(r"\d?>(?:&\d|\s*/dev/null)(?=[\s;&|]|$)")


class Permissions(Options):
    """A rule is the tool's name, `*`, or a pattern for the call's command, path, host or text."""

    allow: list[str] = Field(default_factory=list)
    deny: list[str] = Field(default_factory=list)

    async def check(self, call: ToolCall, *aliases: str) -> None:
        """Return if `call` may go ahead."""
        whole = {"*", "**", call.name, *aliases}
        subjects = list(_subjects(call.arguments))
        for rule in self.deny:
            if rule in whole or any(_denies(rule, *subject) for subject in subjects):
                raise ToolError(f"Not run: the rule {rule!r} denies this. Do not try another way.")
        if whole.intersection(self.allow) or (
            subjects
            and not _HIDDEN_EFFECT.search(_command(call.arguments))
            and all(any(_matches(rule, *subject) for rule in self.allow) for subject in subjects)
        ):
            return
        answer = (current_context.get().approve or _ask_at_keyboard)(call)
        if not (await answer if inspect.isawaitable(answer) else answer):
            raise ToolError("Not run: the user did not approve this. Do not try another way.")


# Those of the running tool, for the files and hosts that it comes to by itself.
current_permissions: ContextVar[Permissions | None] = ContextVar("permissions", default=None)


def is_denied(kind: str, subject: str) -> bool:
    permissions = current_permissions.get()
    return any(_matches(rule, kind, subject) for rule in (permissions.deny if permissions else ()))


def _ask_at_keyboard(call: ToolCall) -> bool:
    if (mode := approval_policy().mode) in ("allow", "deny"):
        return mode == "allow"
    shown = keep_ends(json.dumps(call.arguments, ensure_ascii=False, default=repr), 4000)
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)
    answer = ask(f"The agent wants to call {call.name} with {printable}. Allow? [y]es, [N]o: ")
    if answer is None:
        raise ToolError("Not run: this needs the user's approval, and nobody is there to give it.")
    return answer.lower() in ("y", "yes")


def _command(arguments: Json) -> str:
    return _HARMLESS_REDIRECT.sub("", str(arguments.get("command", "")))


def _subjects(arguments: Json) -> Iterator[tuple[str, str]]:
    """What a call is about, as pairs of a kind and a text."""
    paths = [str(arguments[name]) for name in _PATH_ARGUMENTS if name in arguments]
    paths += _PATCHED_FILE.findall(str(arguments.get("input", "")))
    if "command" in arguments:
        parts = _BETWEEN_COMMANDS.split(_command(arguments))
        yield from (("command", " ".join(part.split())) for part in parts if part.strip())
    elif paths:
        place = sandbox()
        yield from (("path", place.name_of(real_path(p.strip(), place.folder))) for p in paths)
    elif "url" in arguments:
        yield "host", (urlsplit(str(arguments["url"])).hostname or "").rstrip(".")
    else:
        yield from (("text", value) for value in arguments.values() if isinstance(value, str))


def _matches(rule: str, kind: str, subject: str) -> bool:
    if kind == "path":
        whole = sandbox().folder / subject
        is_full = Path(rule := os.path.expanduser(rule)).is_absolute()
        names = [subject, whole.as_posix()] if is_full else [subject]
        ending = "/" if whole.is_dir() else ""
        pattern = path_patterns(re.sub(r"^\./", "/", rule))
        return any(pattern.match_file(name + ending) for name in names)
    if kind == "host":
        return fnmatchcase(subject, rule.lower())
    return fnmatchcase(subject, rule) or (kind == "command" and subject.startswith(f"{rule} "))


def _denies(rule: str, kind: str, subject: str) -> bool:
    """A denied command also counts behind `sudo`, `xargs` or a folder, and in quotes."""
    if kind != "command":
        return _matches(rule, kind, subject)
    try:
        words = " ".join(shlex.split(subject)).split()
    except ValueError:
        words = re.sub(r"['\"\\]", "", subject).split()
    return _matches(rule, kind, subject) or any(
        _matches(rule, kind, " ".join([os.path.basename(word), *words[place + 1 : place + 50]]))
        for place, word in enumerate(words)
    )
