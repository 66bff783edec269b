"""Spans for OpenTelemetry, named by its conventions for generative AI."""

import json
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from nooa_nb import __version__
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.secrets import mask, remember_secret

_OPERATIONS = {"run": "invoke_agent", "request": "chat", "tool": "execute_tool"}
_NAMES = {"run": "gen_ai.agent.name", "request": "gen_ai.request.model", "tool": "gen_ai.tool.name"}
_SCOPE = InstrumentationScope("nooa_nb", __version__)
_IN_ONE_REQUEST = 50  # receivers refuse large bodies


class Otlp:
    def __init__(self, url: str | None, headers: dict[str, str] | None, content: bool) -> None:
        if url is not None:
            if not url.startswith(("http://", "https://")):
                raise ConfigError(
                    f"{mask(url)!r} is no OTLP address. Start it with http:// or https://."
                )
            if not urlsplit(url).path.strip("/"):
                url = url.rstrip("/") + "/v1/traces"
        for name, value in (headers or {}).items():
            if any(word in name.lower() for word in ("auth", "key", "token")):
                remember_secret(value)
        self._url, self._content = url, content
        self._sender = OTLPSpanExporter(endpoint=url, headers=headers)
        self._resource = Resource.create()
        if str(self._resource.attributes["service.name"]).startswith("unknown_service"):
            self._resource = self._resource.merge(Resource({"service.name": "nooa_nb"}))

    def __repr__(self) -> str:
        return mask(f"exporters.otlp({self._url!r})")

    def export(self, records: list[Json]) -> None:
        for start in range(0, len(records), _IN_ONE_REQUEST):
            spans = [self._span(record) for record in records[start : start + _IN_ONE_REQUEST]]
            if self._sender.export(spans) is not SpanExportResult.SUCCESS:
                raise ConnectionError("the receiver took no spans. Check its address and headers.")

    def _span(self, record: Json) -> ReadableSpan:
        def context(span_id: str) -> SpanContext:
            sampled = TraceFlags(TraceFlags.SAMPLED)
            return SpanContext(int(record["trace_id"], 16), int(span_id, 16), False, sampled)

        attributes = _facts(record) | (_content(record) if self._content else {})
        error = record.get("error")
        return ReadableSpan(
            name=f"{_OPERATIONS.get(record['kind'], '')} {record['name']}".lstrip(),
            context=context(record["id"]),
            parent=context(record["parent"]) if record["parent"] else None,
            resource=self._resource,
            attributes={name: value for name, value in attributes.items() if value is not None},
            kind=SpanKind.CLIENT if record["kind"] == "request" else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, error if self._content else None)
            if error
            else Status(),
            start_time=int(record["start"] * 1e9),
            end_time=int(record["end"] * 1e9),
            instrumentation_scope=_SCOPE,
        )


def _facts(record: Json) -> Json:
    kind, request = record["kind"], record["detail"].get("request", {})
    tokens_in, tokens_out, cached, cost = record.get("usage") or [None] * 4
    provider, has_provider, _ = record["name"].partition("/")
    return {
        "gen_ai.operation.name": _OPERATIONS.get(kind),
        _NAMES.get(kind, "code.function.name"): record["name"],
        "gen_ai.provider.name": provider if has_provider and kind == "request" else None,
        "gen_ai.conversation.id": record.get("session"),
        "gen_ai.request.temperature": request.get("temperature"),
        "gen_ai.request.max_tokens": request.get("max_tokens"),
        "gen_ai.usage.input_tokens": tokens_in,
        "gen_ai.usage.output_tokens": tokens_out,
        "gen_ai.usage.cache_read.input_tokens": cached,
        "gen_ai.tool.call.id": record["detail"].get("call", {}).get("id"),
        "nooa_nb.cost_usd": cost,
        "error.type": _error_type(record["error"]) if "error" in record else None,
    }


def _error_type(error: str) -> str:
    """Never free text, which may quote the user's data."""
    name = error.partition(":")[0]
    return name if name.isidentifier() and name.endswith("Error") else "_OTHER"


def _content(record: Json) -> Json:
    detail = record["detail"]
    events = {kind: fields for event in detail["events"] for kind, fields in event.items()}
    found: Json = {}
    if "request" in detail:
        found["gen_ai.input.messages"] = [_sent(m) for m in detail["request"].get("messages", ())]
    elif "task" in events:
        found["gen_ai.input.messages"] = [
            {"role": "user", "parts": _text(events["task"].get("text"))}
        ]
    if (said := events.get("reply", events.get("answer"))) is not None:
        calls = [{"type": "tool_call", **call} for call in said.get("calls", ())]
        finish = "length" if said.get("cut_short") else "tool_call" if calls else "stop"
        parts = _text(said.get("text")) + calls
        found["gen_ai.output.messages"] = [
            {"role": "assistant", "parts": parts, "finish_reason": finish}
        ]
    if "call" in detail:
        found["gen_ai.tool.call.arguments"] = detail["call"]["arguments"]
    encoded: Json = {name: json.dumps(value, ensure_ascii=False) for name, value in found.items()}
    encoded["gen_ai.tool.call.result"] = events.get("result", {}).get("text")
    return {name: text and text.encode(errors="replace").decode() for name, text in encoded.items()}


def _sent(message: Json) -> Json:
    content = message.get("content")
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": content}]
    elif isinstance(content, list):  # media stays here; the text before each says what it was
        parts = [text for part in content for text in _text(part.get("text"))]
    else:
        parts = _text(content)
    calls = [
        {"type": "tool_call", "id": c["id"], **c["function"]} for c in message.get("tool_calls", ())
    ]
    return {"role": message["role"], "parts": parts + calls}


def _text(text: Any) -> list[Json]:
    return [{"type": "text", "content": text}] if text else []
