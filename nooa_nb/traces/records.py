"""A span as plain data: a small head, and a `detail` that is read only on demand."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, assert_never

from nooa_nb.core.events import Answer, Event, Feedback, Json, Reply, Task, ToolCall, ToolResult
from nooa_nb.core.media import Media
from nooa_nb.core.secrets import MASK, is_secret, mask
from nooa_nb.core.spans import Span, current_span, observers, store
from nooa_nb.core.text import shorten
from nooa_nb.models.messages import build_body

VERSION = 1
_PICTURES = ("image/png", "image/jpeg", "application/pdf")
_SENT = ("messages", "tools", "response_format")


def spans_of(trace_id: str, since: float = 0) -> list[Json]:
    """The spans of a trace that are still in memory, as JSON data. `since` shortens the search."""
    return [record(span) for span in store.spans(since) if field(span, "trace_id") == trace_id]


def merge_spans(records: Iterable[Json]) -> None:
    """Take in spans from another process. Its outermost ones go under the span open here."""
    records, parent = list(records), current_span.get()
    if not records:
        return
    # A cluster of threads shares this store, so its spans are here already.
    known = {field(span, "id") for span in store.spans(min(r["start"] for r in records))}
    for item in records:
        if item["id"] not in known:
            if parent:
                item = item | {"trace_id": parent.trace_id, "parent": item["parent"] or parent.id}
            store.close(item, len(str(item)))
            for observe in observers:
                observe(item)


def field(span: Span | Json, name: str) -> Any:
    return span[name] if isinstance(span, dict) else getattr(span, name)


def record(span: Span | Json) -> Json:
    return span if isinstance(span, dict) else head(span) | {"detail": detail(span)}


def head(span: Span | Json) -> Json:
    if isinstance(span, dict):
        return span
    found: Json = {
        "v": VERSION,
        "trace_id": span.trace_id,
        "id": span.id,
        "parent": span.parent and span.parent.id,
        "kind": span.kind,
        "name": mask(span.name),
        "start": span.start,
        "end": span.end,
    }
    error, summary = span.error, ""
    if call := span.attributes.get("call"):
        summary = str(next(iter(call.arguments.values()), ""))
    for event in tuple(span.events):
        if isinstance(event, Task):
            summary = event.prompt
        elif isinstance(event, Reply):
            usage, summary = event.usage, event.text
            found["usage"] = [
                usage.input_tokens,
                usage.output_tokens,
                usage.cached_tokens,
                usage.cost,
            ]
        elif isinstance(event, ToolResult) and event.failed and not error:
            error = shorten(event.text.strip().rpartition("\n")[2], 300) or "Failed"
    summary = " ".join(shorten(summary, 100).split())
    optional = {"error": error, "summary": summary, "session": span.session, "agent": span.agent}
    return found | {name: mask(text) for name, text in optional.items() if text}


def detail(span: Span | Json) -> Json:
    if isinstance(span, dict):
        return dict(span["detail"])
    found: Json = {"events": [_event(event) for event in tuple(span.events)]}
    if call := span.attributes.get("call"):
        found["call"] = _call(call)
    if request := span.request:
        body = request if isinstance(request, dict) else build_body(request, {}, request.actions)
        # Other settings may be headers or clients, which can hold keys.
        found["request"] = {
            name: MASK if is_secret(name, value) else value
            for name, value in body.copy().items()
            if name in _SENT or isinstance(value, str | int | float)
        }
    cleaned: Json = _plain(found)
    return cleaned


def _event(event: Event) -> Json:
    match event:
        case Task():
            return _tagged(
                "task", text=event.prompt, context=event.context, media=_all(event.media)
            )
        case Reply():
            calls = [_call(call) for call in event.calls]
            return _tagged(
                "reply",
                text=event.text,
                reasoning=event.reasoning,
                calls=calls,
                cut_short=event.cut_short,
            )
        case ToolResult():
            media = _all(event.media)
            sources = {item["source"] for item in media}
            media += [
                m for m in map(displayed_media, event.displays) if m and m["source"] not in sources
            ]
            return _tagged("result", text=event.text, call_id=event.call_id, media=media)
        case Feedback():
            return _tagged("feedback", text=event.text)
        case Answer():
            return _tagged("answer", text=event.text)
        case _:
            assert_never(event)


def _tagged(kind: str, **fields: Any) -> Json:
    return {kind: {name: value for name, value in fields.items() if value}}


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "name": call.name, "arguments": call.arguments}


def _all(media: Iterable[Media]) -> list[Json]:
    return [{"label": repr(item), "source": item._source} for item in media]


def displayed_media(bundle: Mapping[str, Any]) -> Json | None:
    label = str(bundle.get("text/plain", ""))[:200]
    for mime in _PICTURES:
        if mime in bundle:
            return {"label": label, "source": f"data:{mime};base64,{bundle[mime]}"}
    _, is_player, rest = bundle.get("text/html", "").partition(' src="data:')
    return {"label": label, "source": "data:" + rest.partition('"')[0]} if is_player else None


def _plain(value: Any) -> Any:
    """Valid JSON, masked once more: a secret may have become known since."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int) or (type(value) is float and math.isfinite(value)):
        return value
    return mask(str(value))
