"""When two requests are the same for replay: all that a model reads, less what varies by run.

Each pattern is narrow. A needless miss costs a request, but a false match gives a stale answer.
"""

import hashlib
import json
import re
import tempfile
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from nooa_nb.core.events import Event, Json, Reply, Task, ToolResult
from nooa_nb.core.protocols import Request
from nooa_nb.core.secrets import mask_data
from nooa_nb.core.text import keep_ends
from nooa_nb.middleware.timings import without_timings
from nooa_nb.models.messages import build_body

_LONGEST_SHOWN = 8_000
_LONGEST_CACHED = 20_000
_ADDRESS = r"at 0x[0-9a-fA-F]{6,16}"
_IN_ANY_OUTPUT = [
    (re.compile(pattern, re.MULTILINE), steady)
    for pattern, steady in (
        (r"<(agent step|ipython-input)[ -][\w-]+>", r"<\1>"),
        (r"\bipykernel_\d+[/\\]\d+\.py|\bCell In\[\d+\]", "<cell>"),
        # Of a bar's redrawings the last counts, with its title and numbers.
        (r"^(?:(.{0,60}?)\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?(?:it/s|s/it)\]\r?)+", r"\1<progress>"),
        (r"(?<=; total time=) *[\d.]+(?:s|min)|\b\d+s \d+[mu]?s(?=/step\b)", "…"),
        # The head of a statsmodels summary.
        (r"^Date: {2,}\w{3}, \d\d \w{3} \d{4}( .*\nTime:) {2,}\d\d:\d\d:\d\d", r"Date: …\1 …"),
    )
]
# Addresses in reprs, and how pandas 2 and 3 spell the same data.
_IN_DESCRIPTIONS = [
    (re.compile(pattern, re.MULTILINE), steady)
    for pattern, steady in (
        (rf"\b{_ADDRESS}(?=>|[;,][^<\n]{{0,200}}>)|(?<=\) ){_ADDRESS}\b", "at 0x…"),
        (r"((?<=['\d]): |values?, |dtype: |dtype=')object(?=[,']|$)", r"\1str"),
        (r", object index\b", ", str index"),
        (r"\b(datetime64|timedelta64)\[[num]?s\b", r"\1["),
        (r"\bpandas\.core\.(?:frame|series)\.", "pandas."),
    )
]


class Asked:
    """A request as replay sees it. `key` is equal for requests that may share a reply."""

    def __init__(self, request: Request) -> None:
        body = build_body(replace(request, events=_steady_events(request)), {}, None)
        messages = [_without_ids(message) for message in body.pop("messages")]
        if request.actions:
            body["actions"] = type(request.actions).__name__
        text = json.dumps([messages, mask_data(body)], default=repr)
        # Numbered, so that a reply which names one gets the path of the present run.
        self._temporary = list(dict.fromkeys(_temporary_name().findall(text)))
        self._messages, self._options = json.loads(self.without_paths(text))
        self.key = _digest([self._messages, dict(sorted(self._options.items()))])

    def without_paths(self, text: str) -> str:
        for number, name in enumerate(self._temporary, 1):
            text = text.replace(name, f"<temporary {number}>")
        return text

    def with_paths(self, text: str) -> str:
        for number, name in enumerate(self._temporary, 1):
            text = text.replace(f"<temporary {number}>", name)
        return text

    def summary(self) -> str:
        """For a person: what is new since the model last spoke, and a digest of the rest."""
        roles = [message["role"] for message in self._messages]
        start = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
        lines = [f"[earlier conversation {_digest(self._messages[:start])[:8]}]"] if start else []
        for message in self._messages[start:]:
            lines += [f"[{message['role']}]", _readable(message["content"])]
        for name, value in self._options.items():
            short = json.dumps(value, ensure_ascii=False)
            lines.append(f"[{name} {short if len(short) < 60 else _digest(value)[:8]}]")
        return "\n".join(line.rstrip() for line in "\n".join(lines).splitlines())


def _steady_events(request: Request) -> list[Event]:
    events: list[Event] = []
    code: dict[str, str] = {}
    for event in request.events:
        if isinstance(event, Reply):
            code = {
                call.id: str(call.arguments.get("code", call.arguments.get("code_block")))
                for call in event.calls
            }
        elif isinstance(event, ToolResult):
            steady = _steady if len(event.text) < _LONGEST_CACHED else _steady.__wrapped__
            event = replace(event, text=steady(event.text, code.get(event.call_id, "")))
        elif isinstance(event, Task) and event.context:
            event = replace(event, context=_steady_context(event.context))
        events.append(event)
    return events


@lru_cache(maxsize=4096)
def _steady_context(text: str) -> str:
    """A timing in a variable or an argument is the user's data."""
    for pattern, steady in _IN_DESCRIPTIONS:
        text = pattern.sub(steady, text)
    return text


@lru_cache(maxsize=4096)
def _steady(text: str, code: str) -> str:
    for pattern, steady in (*_IN_ANY_OUTPUT, *_IN_DESCRIPTIONS):
        text = pattern.sub(steady, text)
    return without_timings(text, code)


@cache
def _temporary_name() -> re.Pattern[str]:
    """In JSON text: the temporary folder and a made-up name in it."""
    folder = re.escape(json.dumps(tempfile.gettempdir())[1:-1])
    slash = r"(?:/|\\\\)"
    made_up = rf"tmp[a-z0-9_]{{8}}\b|pytest-of-\w+{slash}pytest-\d+(?:{slash}popen-gw\d+)?"
    return re.compile(rf"(?:{folder}|/tmp){slash}(?:{made_up})")


def _without_ids(message: Json) -> Json:
    steady = {"role": message["role"], "content": message["content"]}
    if calls := message.get("tool_calls"):
        steady["calls"] = [call["function"] for call in calls]
    return steady


def _readable(content: Any) -> str:
    if not isinstance(content, str):
        return "\n".join(
            _readable(part["text"]) if "text" in part else f"[{part['type']} {_digest(part)[:8]}]"
            for part in content
        )
    if len(content) <= _LONGEST_SHOWN:
        return content
    return f"{keep_ends(content, _LONGEST_SHOWN)}\n[whole text {_digest(content)[:8]}]"


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:32]
