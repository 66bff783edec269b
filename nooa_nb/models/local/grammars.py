"""The forms that a local model's reply may take, as regular expressions for its engine."""

import re
from collections.abc import Iterable

from nooa_nb.core.events import BLANK

QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
CHOICES = re.compile(rf"'{BLANK}([^']*)'")
_NO_FENCE = r"([^`]|`[^`]|``[^`])*"
ACTION = rf"```python\n{_NO_FENCE}```"
WORDS_OR_ACTION = f"{_NO_FENCE}({ACTION})?"
# The engine drops a grammar that is too large, as one that counted characters would be.
SHORT_ACTION = r"```python\n([^#`…\n]+\n\n?){1,12}```"
# The usual imports are at hand, and once it starts on imports or functions it forgets the task.
PREAMBLE = r"(?s:.*)\n(import|from|def|async)(?s:.*)"


def literal(text: str) -> str:
    """The engine refuses some of what `re.escape` writes."""
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", text)


def quoting_only(texts: Iterable[str]) -> str:
    """Short code in which every quoted text is one of `texts`, or has no letter."""
    known = "|".join([*(literal(t) for t in sorted(texts) if BLANK not in t), r"'[ -&(-@]+'"])
    return rf"```python\n(([^#`'\"…\n]|{known})+\n){{1,6}}```"


def filling(draft: str) -> str:
    """`draft`, with one of its choices in each blank."""
    parts = list(map(literal, CHOICES.split(draft)))
    parts[1::2] = (f"'({choices.replace(BLANK, '|')})'" for choices in parts[1::2])
    return rf"```python\n{''.join(parts)}\n```"
