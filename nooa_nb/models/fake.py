"""A scripted model for tests, on the same builder and parser as every real one."""

import json
from collections.abc import Iterable
from typing import Any

from nooa_nb.core.errors import ModelError
from nooa_nb.core.events import Json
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
    if hasattr(response, "model_dump_json"):
        response = response.model_dump_json()
    text = response if isinstance(response, str) else json.dumps(response, default=str)
    message: Json = {"role": "assistant", "content": text}
    prose, code = split_action(text)
    if code is not None and any(t["function"]["name"] == CODE_TOOL for t in body.get("tools", ())):
        function = {"name": CODE_TOOL, "arguments": json.dumps({"code": code})}
        call = {"id": f"call{len(body['messages']):05}", "type": "function", "function": function}
        message |= {"content": prose or None, "tool_calls": [call]}
    return {"index": 0, "message": message, "finish_reason": "stop"}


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
    as JSON), an OpenAI choice with `message` and `finish_reason`, an exception to raise, or a
    function from the request body to any of these.
    """

    def __init__(self, scripted_responses: Iterable[Any] | None = None, **settings: Any) -> None:
        sender = _ScriptedSender(scripted_responses or ())
        super().__init__(
            ModelSettings.from_keywords(settings.pop("model", "fake"), settings), sender
        )
        self.requests = sender.bodies
