"""Actions as fenced Python blocks, for models without native tools."""

import io
import re
import textwrap
import tokenize
from collections.abc import Sequence
from dataclasses import replace

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Reply, ToolCall, ToolResult
from nooa_nb.core.protocols import CODE_TOOL, ToolSpec
from nooa_nb.models.replies import new_call_id
from nooa_nb.prompts import prompt

_OPENING = re.compile(
    r"(?:^[ \t]*|(?<=[:.] )|(?<=[:.]))(`{3,}|~{3,})[ \t]*([\w+-]*)[^\n`]*\n", re.MULTILINE
)
_PYTHON = ("python", "py", "python3", "ipython", "ipython3")
_MOST_INNER_FENCES = 50


def split_action(text: str) -> tuple[str, str | None]:
    """The prose before the first Python block, and that block's code if there is one.

    What follows the block is dropped: it was written without seeing the output.
    """
    text, position = text.replace("\r\n", "\n"), 0
    while opening := _OPENING.search(text, position):
        fence, start = opening[1], opening.end()
        closing = re.compile(rf"[ \t]*(?<!{fence[0]}){fence}{fence[0]}*[ \t]*$", re.MULTILINE)
        if opening[2].lower() in _PYTHON:
            end = len(text)
            for _, found in zip(
                range(_MOST_INNER_FENCES), closing.finditer(text, start), strict=False
            ):
                if not _ends_inside_string(text[start : found.start()]):
                    end = found.start()
                    break
            return text[: opening.start()].strip(), textwrap.dedent(text[start:end]).strip("\n")
        if not (closed := closing.search(text, start)):
            break
        position = closed.end()
    return text, None


def _ends_inside_string(code: str) -> bool:
    if "'''" not in code and '"""' not in code:
        return False
    try:
        for _ in tokenize.generate_tokens(io.StringIO(textwrap.dedent(code)).readline):
            pass
    except (tokenize.TokenError, SyntaxError) as error:
        return "multi-line string" in str(error) or "triple-quoted" in str(error)
    return False


class FencedActions:
    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        if others := [spec.name for spec in tools if spec.name != CODE_TOOL]:
            raise ConfigError(f"This model has no native tools, so it cannot call {others[0]}.")
        return prompt("fenced_actions")

    def write_call(self, call: ToolCall) -> str:
        return f"```python\n{call.arguments.get('code', '')}\n```"

    def write_result(self, result: ToolResult) -> str:
        return prompt("fenced_result", output=result.text)

    def parse(self, reply: Reply, tools: Sequence[ToolSpec]) -> Reply:
        prose, code = split_action(reply.text)
        if code is None or reply.cut_short:
            return reply
        return replace(
            reply, text=prose, calls=(ToolCall(new_call_id(), CODE_TOOL, {"code": code}),)
        )
