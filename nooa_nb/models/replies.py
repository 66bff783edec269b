"""The one reply parser: OpenAI-shaped chunks, or a whole reply, become a `Reply`."""

import json
import os
import re
from dataclasses import dataclass, field

from nooa_nb.core.errors import ModelError, TransientModelError
from nooa_nb.core.events import CallDelta, Json, Reply, TextDelta, ToolCall, Usage
from nooa_nb.core.protocols import Listener
from nooa_nb.core.text import shorten
from nooa_nb.models.failures import failure
from nooa_nb.prompts import prompt

# On its own at the start or end of a line, so that the tag inside a string is left alone.
_THINKING_END = re.compile(r"^[ \t]*</think>|</think>(?=[ \t]*(?:$|```))", re.MULTILINE)
_CUT_SHORT = ("length", "max_tokens", "model_length")
_SIGNED_CALL_FIELDS = ("extra_content", "provider_specific_fields")


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning and the rest. Some chat templates leave out the opening tag."""
    if text.lstrip().startswith("<think>"):
        reasoning, _, rest = text.lstrip().removeprefix("<think>").partition("</think>")
        return reasoning.strip(), rest.lstrip()
    if "</think>" in text:
        for end in _THINKING_END.finditer(text):
            if text.count("```", 0, end.start()) % 2 == 0:
                return text[: end.start()].strip(), text[end.end() :].lstrip()
    return "", text


def new_call_id() -> str:
    return os.urandom(5).hex()[:9]  # nine letters and digits: the one form that all providers take


@dataclass
class _OpenCall:
    id: str
    name: str = ""
    arguments: str = ""
    signed: Json = field(default_factory=dict)


class ReplyParser:
    def __init__(self, model: str, listener: Listener | None) -> None:
        self.cache_writes = 0  # input tokens written to the provider's cache, at their own price
        self._model = model
        self._listener = listener
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._thinking_blocks: list[Json] = []
        self._logprobs: list[Json] = []
        self._calls: list[_OpenCall] = []
        self._at_index: dict[int, _OpenCall] = {}
        self._finish_reason: str | None = None
        self._usage = Usage(cost=None)
        self._error: ModelError | None = None

    def feed(self, chunk: Json) -> None:
        """Never raises, as it may run as a loop's callback; `finish` does."""
        try:
            self._read(chunk)
        except (AttributeError, TypeError, KeyError, IndexError):
            self._error = ModelError(
                f"{self._model} did not answer in OpenAI's chat format: {shorten(str(chunk), 200)} "
                "Check api_base."
            )

    def finish(self) -> Reply:
        if self._error:
            raise self._error
        if self._finish_reason is None:
            raise TransientModelError(f"The reply of {self._model} broke off before its end.")
        if self._finish_reason == "content_filter":
            raise ModelError(f"{self._model} withheld its reply (content filter). Reword the task.")
        thought, text = split_thinking("".join(self._text))
        cut_short = self._finish_reason in _CUT_SHORT
        return Reply(
            text=text,
            calls=() if cut_short else self._finished_calls(),
            usage=self._usage,
            model=self._model,
            cut_short=cut_short,
            reasoning="".join(self._reasoning) or thought,
            logprobs=tuple(self._logprobs),
            provider_fields=self._signed_parts(),
        )

    def _read(self, chunk: Json) -> None:
        if error := chunk.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            self._error = failure(
                self._model, code if isinstance(code, int) else 500, json.dumps(chunk)
            )
            return
        if usage := chunk.get("usage"):
            cost = usage.get("cost")
            self._usage = Usage(
                usage.get("prompt_tokens") or 0,
                usage.get("completion_tokens") or 0,
                (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
                cost if isinstance(cost, int | float) else None,
            )
            if isinstance(written := usage.get("cache_creation_input_tokens"), int):
                self.cache_writes = written or self.cache_writes
        for choice in (chunk.get("choices") or ())[:1]:
            whole = choice.get("message")
            self._read_message(whole or choice.get("delta") or {}, bool(whole))
            self._logprobs += (choice.get("logprobs") or {}).get("content") or ()
            ended = "stop" if whole is not None else None
            self._finish_reason = choice.get("finish_reason") or self._finish_reason or ended

    def _read_message(self, message: Json, whole: bool) -> None:
        if refusal := message.get("refusal"):
            self._error = ModelError(f"{self._model} refused the task: {shorten(refusal, 300)}")
        content = message.get("content")
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        if content:
            self._text.append(str(content))
            if self._listener:
                self._listener(TextDelta(self._text[-1]))
        if reasoning := message.get("reasoning_content") or message.get("reasoning"):
            self._reasoning.append(str(reasoning))
        self._thinking_blocks += message.get("thinking_blocks") or ()
        for piece in message.get("tool_calls") or ():
            self._read_call(piece, whole)

    def _read_call(self, piece: Json, whole: bool) -> None:
        index, given_id = piece.get("index") or 0, piece.get("id")
        call = None if whole else self._at_index.get(index)
        if call and given_id and given_id != call.id:  # some servers number every call 0
            call = next((known for known in self._calls if known.id == given_id), None)
        if call is None:
            call = _OpenCall(given_id or new_call_id())
            self._calls.append(call)
        self._at_index[index] = call
        function = piece.get("function") or {}
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.signed |= {key: piece[key] for key in _SIGNED_CALL_FIELDS if piece.get(key)}
        if self._listener:
            self._listener(CallDelta(call.name, call.arguments))

    def _finished_calls(self) -> tuple[ToolCall, ...]:
        seen: set[str] = set()
        for call in self._calls:
            call.id = new_call_id() if call.id in seen else call.id
            seen.add(call.id)
        return tuple(map(_parsed_call, self._calls))

    def _signed_parts(self) -> Json:
        parts: Json = {}
        if signed := {call.id: call.signed for call in self._calls if call.signed}:
            parts["calls"] = signed
        if self._thinking_blocks:
            parts["message"] = {"thinking_blocks": _joined(self._thinking_blocks)}
        return parts


def _joined(pieces: list[Json]) -> list[Json]:
    """Streamed thinking comes in pieces, and a signature ends each block."""
    blocks, text = [], ""
    for piece in pieces:
        if piece.get("type") == "redacted_thinking":
            blocks.append(piece)
        elif piece.get("signature"):
            last = piece.get("thinking") or ""
            blocks.append({**piece, "thinking": last if last.startswith(text) else text + last})
            text = ""
        else:
            text += piece.get("thinking") or ""
    return blocks


def _parsed_call(call: _OpenCall) -> ToolCall:
    try:
        arguments = json.loads(call.arguments.strip() or "{}", strict=False)
        if not isinstance(arguments, dict):
            raise ValueError(f"got a {type(arguments).__name__}")
    except (ValueError, RecursionError) as error:
        problem = prompt("bad_arguments", problem=error, arguments=shorten(call.arguments, 300))
        return ToolCall(call.id, call.name or "unnamed", {}, problem)
    return ToolCall(call.id, call.name or "unnamed", arguments)
