"""The one request builder: events become OpenAI-shaped messages."""

import json
import re
from typing import assert_never

from nooa_nb.core.events import Answer, Event, Feedback, Json, Reply, Task, ToolResult
from nooa_nb.core.media import Media
from nooa_nb.core.protocols import Request, TextActions, ToolSpec
from nooa_nb.core.secrets import mask
from nooa_nb.core.spans import current_span
from nooa_nb.models.media_inputs import message_part

_VARIABLES = "Variables:\n"
_DETAILED_VARIABLE = re.compile(r"^((\w++): .*+)(?:\n  .*+)+", re.MULTILINE)
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def build_body(request: Request, params: Json, actions: TextActions | None) -> Json:
    system = request.system
    if actions:
        system = f"{system}\n\n{actions.instructions(request.tools)}".strip()
    messages: list[Json] = [{"role": "system", "content": system}] if system else []
    told: dict[str, str] = {}
    waiting: list[Media] = []  # only a user's message may hold media, and results must adjoin
    for event in request.events:
        if waiting and not isinstance(event, ToolResult):
            _attach(messages, waiting)
        if isinstance(event, Task) and event.context:
            event = Task(event.prompt, _without_repeats(event.context, told), event.media)
        if message := _message(event, actions):
            _append(messages, message)
        waiting += getattr(event, "media", ())
    if waiting:
        _attach(messages, waiting)
    body: Json = {"messages": messages}
    if request.tools and not actions:
        body["tools"] = [_tool(spec) for spec in request.tools]
    if request.schema is not None:
        # Never strict: that forbids the free keys of a dict field.
        schema = {"name": "result", "schema": request.schema, "strict": False}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    body |= params | request.params
    if (span := current_span.get()) and span.sending:
        span.request = body  # a client changes it in place, so the trace has what was sent
    return body


def _attach(messages: list[Json], waiting: list[Media]) -> None:
    parts = [part for m in waiting for part in (*_parts(mask(repr(m))), message_part(m))]
    _append(messages, {"role": "user", "content": parts})
    waiting.clear()


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _without_repeats(context: str, told: dict[str, str]) -> str:
    """Leave out the variables if none has changed, or else the columns of each unchanged table."""

    def once(found: re.Match[str]) -> str:
        if told.get(found[2]) == found[0]:
            return f"{found[1]}, as above"
        told[found[2]] = found[0]
        return found[0]

    parts = []
    for part in context.split("\n\n"):
        if part.startswith(_VARIABLES):
            if told.get(_VARIABLES) == part:
                continue
            told[_VARIABLES] = part
        parts.append(_DETAILED_VARIABLE.sub(once, part) if "\n  " in part else part)
    return "\n\n".join(parts)


def _append(messages: list[Json], message: Json) -> None:
    # Many chat templates refuse two user messages in a row.
    if messages and messages[-1]["role"] == message["role"] == "user":
        first, second = messages[-1]["content"], message["content"]
        both_text = isinstance(first, str) and isinstance(second, str)
        messages[-1]["content"] = (
            f"{first}\n\n{second}" if both_text else _parts(first) + _parts(second)
        )
    else:
        messages.append(message)


def _message(event: Event, actions: TextActions | None) -> Json | None:
    match event:
        case Task(prompt, context):
            return {"role": "user", "content": f"{context}\n\n{prompt}" if context else prompt}
        case Feedback(text):
            return {"role": "user", "content": text}
        case Reply():
            return _assistant(event, actions)
        case ToolResult() if actions:
            return {"role": "user", "content": actions.write_result(event)}
        case ToolResult():
            return {"role": "tool", "tool_call_id": event.call_id, "content": event.text}
        case Answer():
            return None
        case _:
            assert_never(event)


def _assistant(reply: Reply, actions: TextActions | None) -> Json | None:
    if not reply.calls:
        return {"role": "assistant", "content": reply.text} if reply.text.strip() else None
    if actions:
        parts = [reply.text, *map(actions.write_call, reply.calls)]
        return {"role": "assistant", "content": "\n".join(filter(None, parts))}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {
                "name": call.name,
                "arguments": _as_json(call.arguments),
            },
            **reply.provider_fields.get("calls", {}).get(call.id, {}),
        }
        for call in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls}
    return {**message, **reply.provider_fields.get("message", {})}


def _tool(spec: ToolSpec) -> Json:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}


def as_text(body: Json) -> str:
    """A request body for a person to read."""
    parts = []
    for message in body["messages"]:
        calls = [call["function"] for call in message.get("tool_calls", ())]
        said = [part.get("text") for part in _parts(message["content"] or "")]
        lines = [*said, *(f"{call['name']}({call['arguments']})" for call in calls)]
        parts.append(f"── {message['role']} ──\n" + "\n".join(map(str, filter(None, lines))))
    if tools := body.get("tools"):
        parts.append("── tools ──\n" + "\n".join(json.dumps(tool["function"]) for tool in tools))
    return "\n\n".join(parts)
