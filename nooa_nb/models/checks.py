"""Small real requests that show what a model can do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import pydantic

from nooa_nb.core.errors import NooaError
from nooa_nb.core.events import Reply, Task, Usage
from nooa_nb.core.protocols import CODE_TOOL, Request, ToolSpec
from nooa_nb.core.results import result_type
from nooa_nb.core.text import shorten
from nooa_nb.models.client import LLMClient
from nooa_nb.models.sample_media import SAMPLES
from nooa_nb.prompts import prompt

_CACHED_LINES = 450  # about 4,500 tokens, as providers do not cache short prompts
_CODE = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}


@dataclass(frozen=True)
class Finding:
    passed: bool
    text: str


class _Sum(pydantic.BaseModel):
    total: int


class Checks:
    """`route` and `typed answer` must pass. The others are advice."""

    REQUIRED = ("route", "typed answer")

    def __init__(self, client: LLMClient, media: list[str]) -> None:
        self.usage = Usage()
        self._client = client
        self._texts = prompt("connect_checks").split("\n---\n")
        self.all: dict[str, Callable[[], Awaitable[Finding]]] = {
            "route": self._route,
            "typed answer": self._typed_answer,
            "tools": self._tools,
            "reasoning": self._reasoning,
            "caching": self._caching,
            **{kind: partial(self._media, kind) for kind in media},
        }

    async def run(self, name: str) -> Finding:
        try:
            return await self.all[name]()
        except NooaError as error:
            return Finding(False, shorten(" ".join(str(error).split()), 500))

    async def _ask(self, request: Request) -> Reply:
        reply = await self._client.reply(request)
        self.usage += reply.usage
        return reply

    async def _route(self) -> Finding:
        reply = await self._ask(Request("", [Task(self._texts[0])]))
        if reply.text.strip():
            return Finding(True, "it answers")
        return Finding(False, "the reply was empty" + "; raise --max-tokens" * reply.cut_short)

    async def _typed_answer(self) -> Finding:
        result = result_type(_Sum)
        reply = await self._ask(Request("", [Task(self._texts[1])], schema=result.reply_schema))
        total = result.from_json(reply.text).total
        return Finding(True, "valid JSON" + ("" if total == 42 else ", though its sum is wrong"))

    async def _tools(self) -> Finding:
        tool = ToolSpec(CODE_TOOL, prompt("execute_python"), _CODE)
        request = Request("", [Task(self._texts[2])], [tool])
        reply = await self._ask(request)
        if "tools" not in self._client.body(request):
            return Finding(False, "none of its own, so code is read from fenced blocks")
        if any(call.name == CODE_TOOL and not call.problem for call in reply.calls):
            return Finding(True, "it calls them")
        return Finding(False, "it made no call; if code never runs, set tool_call_mode: text")

    async def _reasoning(self) -> Finding:
        reply = await self._ask(Request("", [Task(self._texts[3])]))
        shown = bool(reply.reasoning or reply.provider_fields.get("message"))
        return Finding(shown, "it shows its reasoning" if shown else "none was shown")

    async def _caching(self) -> Finding:
        lines = min(_CACHED_LINES, self._client.context_window // 25)
        system = "\n".join(f"Note {n}: nothing needs doing here." for n in range(lines))
        request = Request(system, [Task(self._texts[0])])
        await self._ask(request)
        cached = (await self._ask(request)).usage.cached_tokens
        return Finding(bool(cached), f"{cached:,} tokens of a repeated prompt were cached")

    async def _media(self, kind: str) -> Finding:
        if kind not in SAMPLES:
            return Finding(False, "not checked, as there is no sample to send")
        reply = await self._ask(Request("", [Task(self._texts[4], media=(SAMPLES[kind](),))]))
        return Finding(True, f"accepted; it said {shorten(reply.text.strip(), 40)!r}")
