"""A task that leans on earlier ones, written out so that it stands alone."""

import re
from collections.abc import Sequence

from nooa_nb.core.events import Answer, Task
from nooa_nb.core.log import Turn

INSTEAD = "instead"
_VARIES = re.compile(
    r"(?i)^((ok,? )?and(?! (what|how|which|who|when))|(and )?(what|how) about|same|now|redo|repeat)\b"
    r"|^(do the same|(restrict|limit|narrow) (that|this|it))\b"
    r"|\b(of|among) (those|these)(?! (who|with|that|in)\b)"
)
_NAMES_ONE = re.compile(r"(?i)\b(which|who|when|where|what (year|month|day|date)|name|title)\b")
_THAT_ONE = re.compile(
    r"(?i)\bthat (?P<kind>year|month|hour)\b|\bthat (day|date|one)\b|(?<=\b(in|on|of) )that \w+"
    r"|(?<!are )(?<!is )(?<!were )(?<!was )\bthere\b|\b(?P<asked>was|is|were|are|many of|of) (its|their)\b"
    r"|\b(?P<verb>does|did|is|was|in) (it|he|she|they)\b(?! .*\bits\b)"
)
_UNCLEAR = re.compile(r"(?i)^and\b|\b(is|was) that\b|\b(did|in|do|were|are) (those|these)\b")


def standing_alone(task: str, history: Sequence[Turn]) -> str:
    """What a later task varies is put after the word INSTEAD. Nothing, if it cannot be told."""
    if not history:
        return task
    asked, ending = history[-1].events[0], history[-1].events[-1]
    if not isinstance(asked, Task):
        return task
    answer = getattr(ending, "text", "").strip("'")
    if back := _THAT_ONE.search(task):
        if not _NAMES_ONE.search(asked.words) or not isinstance(ending, Answer):
            return "" if back[0].startswith("that") or back["verb"] else task
        value = answer[:10] if re.fullmatch(r"[\d.-]+( [\d:]+)?", answer) else f"'{answer}'"
        named = f"{back['asked'] or back['verb'] or ''} {back['kind'] or ''} {value}"
        return re.sub("(?i)^and ", "", task[: back.start()]) + named + task[back.end() :]
    if _VARIES.search(task):
        return f"{standing_alone(asked.words, history[-4:-1])} ; {INSTEAD} {task}"
    return "" if _UNCLEAR.search(task) else task
