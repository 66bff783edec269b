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
from nooa_nb.models.messages import build_body

_LONGEST_SHOWN = 8_000
_LONGEST_CACHED = 20_000
_DURATION = r"(?<![\w.])\d[\d.]*(?:e-\d+)? ?(?:[nµμum]?s|secs?|seconds?|milliseconds|min)\b"
_ADDRESS = r"at 0x[0-9a-fA-F]{6,16}"
_IN_ANY_OUTPUT = [
    (re.compile(pattern, re.MULTILINE), steady)
    for pattern, steady in (
        (r"<(agent step|ipython-input)[ -][\w-]+>", r"<\1>"),
        (r"\bipykernel_\d+[/\\]\d+\.py|\bCell In\[\d+\]", "<cell>"),
        (r"^(?:.{0,60}?\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?(?:it/s|s/it)\]\r?)+", "<progress>"),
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
_READS_A_CLOCK = re.compile(
    r"\b(?:perf_counter|monotonic|process_time|time|now)(?:_ns)?\(\)|\btimeit\b|%time\b"
)
_TIMED = re.compile(
    rf"(\b(?:took|elapsed|time|taken|runtime|duration|(?:done|finished|completed|ran) in)\b[ :=]*)"
    rf"{_DURATION}|(\belapsed[ :=]*)\d[\d:]*\.\d+(?:e-\d+)?"
    r"|^(CPU times: |Wall time: ).*|^.{1,40}( per loop) \(mean ± std\. dev\. of .*",
    re.IGNORECASE | re.MULTILINE,
)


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
    timed: set[str] = set()
    for event in request.events:
        if isinstance(event, Reply):
            timed = {call.id for call in event.calls if _READS_A_CLOCK.search(str(call.arguments))}
        elif isinstance(event, ToolResult):
            steady = _steady if len(event.text) < _LONGEST_CACHED else _steady.__wrapped__
            event = replace(event, text=steady(event.text, event.call_id in timed))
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
def _steady(text: str, timed: bool) -> str:
    """Unless the code read a clock, "took 3 s" is the user's data."""
    for pattern, steady in (*_IN_ANY_OUTPUT, *_IN_DESCRIPTIONS):
        text = pattern.sub(steady, text)
    return _TIMED.sub(lambda found: f"{found[found.lastindex or 0]}…", text) if timed else text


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
