"""Tool calls as XML in a reply's text. It is read by hand, as models leave `<` and `&` raw."""

import html
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nooa_nb.core.events import Json, Reply, ToolCall, ToolResult
from nooa_nb.core.protocols import CODE_TOOL, TextActions, ToolSpec
from nooa_nb.models.fences import FencedActions
from nooa_nb.models.replies import new_call_id
from nooa_nb.prompts import prompt

_FIRST = re.compile(r"<(?:use_parallel_tool_calls|tool_use|parallel_tool)>")
_CALL = re.compile(
    r"(?:\s|</?use_parallel_tool_calls>|```(?:xml)?)*+<(?:tool_use|parallel_tool)>\s*"
    r"(?:<tool_name>([^<]*)</tool_name>\s*(?:<parameters?\s*/?>)?)?"
)
_END = re.compile(r"\s*(?:</parameters?>\s*)?</(?:tool_use|parallel_tool)>")
_ARGUMENT = re.compile(r"\s*<([^\s<>/]+)\s*(/?)>")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_ONLY_CDATA = re.compile(r"\s*(?:<!\[CDATA\[(?>.*?\]\]>))++\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class SpecWithUsage(ToolSpec):
    """`usage` is shown in place of the schema."""

    usage: str = ""


def actions_for(tools: Sequence[ToolSpec]) -> TextActions:
    """How a model without native tools calls these."""
    return FencedActions() if all(tool.name == CODE_TOOL for tool in tools) else XmlActions()


class XmlActions:
    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        return prompt("xml_actions", tools="\n\n".join(map(_usage, tools)))

    def write_call(self, call: ToolCall) -> str:
        return _call(call.name, {name: _written(value) for name, value in call.arguments.items()})

    def write_result(self, result: ToolResult) -> str:
        return prompt("xml_result", name=result.name, output=result.text)

    def parse(self, reply: Reply, tools: Sequence[ToolSpec]) -> Reply:
        """What follows the calls is dropped: it was written without seeing their results."""
        text, first = reply.text, _FIRST.search(reply.text)
        if first is None or reply.cut_short:
            return reply
        schemas = {tool.name: tool.parameters for tool in tools}
        calls, position = [], first.start()
        while opening := _CALL.match(text, position):
            name = (opening[1] or "").strip()
            read = _arguments(text, opening.end()) if name else None
            if read is None:
                calls.append(_broken(name))
                break
            schema, (values, position) = schemas.get(name, {}), read
            arguments = {
                key: _typed(value, schema.get("properties", {}).get(key), schema)
                for key, value in values.items()
            }
            calls.append(ToolCall(new_call_id(), name, arguments))
        prose = text[: first.start()].strip().removesuffix("```xml").strip()
        return replace(reply, text=prose, calls=tuple(calls or [_broken("")]))


def _broken(name: str) -> ToolCall:
    return ToolCall(new_call_id(), name or "unnamed", {}, prompt("xml_broken"))


def _arguments(text: str, position: int) -> tuple[dict[str, str], int] | None:
    """The arguments that start at `position`, and where their call ends."""
    values = {}
    while not (end := _END.match(text, position)):
        if not (opening := _ARGUMENT.match(text, position)):
            return None
        name, start = opening[1], opening.end()
        if opening[2]:
            values[name], position = "", start
        elif closing := _closing(name, text, start):
            values[name], position = _text(text[start : closing.start()]), closing.end()
        else:
            return None
    return values, end.end()


def _closing(name: str, text: str, start: int) -> re.Match[str] | None:
    """The tag that ends a value, past any elements of the same name inside it."""
    if quoted := _ONLY_CDATA.match(text, start):
        start = quoted.end()
    depth, fitting = 1, None
    for tag in re.compile(rf"<(/?){re.escape(name)}(?:\s[^<>]*)?>").finditer(text, start):
        depth += -1 if tag[1] else 1
        ends_call = _END.match(text, tag.end())
        if tag[1] and (ends_call or _ARGUMENT.match(text, tag.end())):
            if depth <= 0:
                return tag
            fitting = fitting or tag
            if ends_call:
                break
    return fitting


def _text(raw: str) -> str:
    """Entities count only in a value with nothing raw, so that HTML and code arrive as written."""
    if _ONLY_CDATA.fullmatch(raw):
        return "".join(_CDATA.findall(raw))
    is_raw = "<" in raw or "&" in _ENTITY.sub("", raw)
    return raw.strip() if is_raw else html.unescape(raw.strip())


def _typed(text: str, schema: Any, root: Json) -> Any:
    types = _types(schema, root)
    if not types or "string" in types:
        return None if text == "null" and "null" in types else text
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text, strict=False)
    except ValueError:
        return text  # checking the arguments tells the model what is wrong


def _types(schema: Any, root: Json, depth: int = 0) -> set[str]:
    if not isinstance(schema, dict) or depth > 10:
        return set()
    given = schema.get("type", [])
    types = {given} if isinstance(given, str) else set(given)
    types |= {"string" if isinstance(item, str) else "other" for item in schema.get("enum", ())}
    target: Any = root if "$ref" in schema else None
    for part in str(schema.get("$ref", "")).split("/")[1:]:
        target = target.get(part, {})
    options = [
        target,
        *(item for key in ("anyOf", "oneOf", "allOf") for item in schema.get(key, ())),
    ]
    return types.union(*(_types(option, root, depth + 1) for option in options))


def _written(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if "<" not in text and _text(text) == text:
        return text
    return f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>"


def _call(name: str, values: dict[str, str]) -> str:
    inner = "".join(f"<{key}>{value}</{key}>" for key, value in values.items())
    return f"<tool_use><tool_name>{name}</tool_name><parameter>{inner}</parameter></tool_use>"


def _usage(tool: ToolSpec) -> str:
    heading = f"{tool.name}: {tool.description}".strip()
    if isinstance(tool, SpecWithUsage):
        return f"{heading}\n{tool.usage}"
    example = _call(tool.name, dict.fromkeys(tool.parameters.get("required", ()), "…"))
    return f"{heading}\nParameters: {json.dumps(tool.parameters, ensure_ascii=False)}\n{example}"
