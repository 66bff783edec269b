"""A scripted model for tests, on the same builder and parser as every real one."""

import json
from collections.abc import Iterable
from typing import Any

from nooa_nb.core.errors import ModelError
from nooa_nb.core.events import Json, ToolCall
from nooa_nb.core.protocols import CODE_TOOL
from nooa_nb.models.client import LLMClient
from nooa_nb.models.fences import split_action
from nooa_nb.models.settings import ModelSettings, OnChunk


def scripted_choice(response: Any, body: Json) -> Json:
    """The OpenAI-shaped choice for one scripted response to `body`."""
    if callable(response):
        response = response(body)
    if isinstance(response, BaseException):
        raise response
    if isinstance(response, dict) and "message" in response and "finish_reason" in response:
        return response
    calls = response if isinstance(response, list) else [response]
    if calls and all(isinstance(call, ToolCall) for call in calls):
        return _choice(None, calls)
    if hasattr(response, "model_dump_json"):
        response = response.model_dump_json()
    text = response if isinstance(response, str) else json.dumps(response, default=str)
    prose, code = split_action(text)
    if code is not None and any(t["function"]["name"] == CODE_TOOL for t in body.get("tools", ())):
        call = ToolCall(f"call{len(body['messages']):05}", CODE_TOOL, {"code": code})
        return _choice(prose or None, [call])
    return _choice(text, [])


def _choice(text: str | None, calls: list[ToolCall]) -> Json:
    message: Json = {"role": "assistant", "content": text}
    for call in calls:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        made = {"id": call.id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    return {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}


class _ScriptedSender:
    def __init__(self, responses: Iterable[Any]) -> None:
        self._responses = iter(responses)
        self.bodies: list[Json] = []

    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        self.bodies.append(body)
        for response in self._responses:
            return on_chunk({"choices": [scripted_choice(response, body)], "usage": {"cost": 0}})
        raise ModelError(
            f"FakeLLMClient has no scripted response left for request {len(self.bodies)}."
        )

    async def aclose(self) -> None:
        """Nothing is open."""


class FakeLLMClient(LLMClient):
    """An offline client that gives `scripted_responses` in order, and keeps its `requests`.

    A response is text (a fenced Python block in it is an action), data or a pydantic model (sent
    as JSON), a ToolCall or a list of them, an OpenAI choice with `message` and `finish_reason`, an
    exception to raise, or a function from the request body to any of these.
    """

    def __init__(self, scripted_responses: Iterable[Any] | None = None, **settings: Any) -> None:
        sender = _ScriptedSender(scripted_responses or ())
        super().__init__(
            ModelSettings.from_keywords(settings.pop("model", "fake"), settings), sender
        )
        self.requests = sender.bodies
