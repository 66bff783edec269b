"""A tool call on its way through `before_tool`, `wrap_tool_call` and `after_tool`."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from nooa_nb.core.errors import NooaError
from nooa_nb.core.events import Json, ToolCall, ToolResult
from nooa_nb.middleware.dispatch import Hooks, run_hook
from nooa_nb.middleware.hooks import HookInput
from nooa_nb.tools.outputs import Outcome, as_output_dict, as_text, failure, for_model, outcome
from nooa_nb.tools.sandbox import ToolError
from nooa_nb.tools.state import AgentState
from nooa_nb.tools.tool import Tool


async def through_hooks(
    hooks: Hooks,
    state: AgentState,
    tool: object,
    call: ToolCall,
    proceed: Callable[[ToolCall], Awaitable[ToolResult]],
) -> ToolResult:
    results: list[tuple[ToolResult, Json]] = []

    def result_for(output: Any) -> ToolResult:
        if results and _is_unchanged(output, results[-1][1]):
            return results[-1][0]
        if isinstance(tool, Tool):
            return tool.outcome(call, as_output_dict(output))
        output = as_output_dict(output)
        return outcome(call.id, call.name, output, as_text(for_model(output)))

    async def execute(params: HookInput) -> Json:
        result = await proceed(replace(call, arguments=params.tool_input))
        plain = {"error" if result.failed else "result": result.text}
        results.append((result, result.output if isinstance(result, Outcome) else plain))
        return dict(results[-1][1])

    given = HookInput(state, tool_name=call.name, tool_call_id=call.id)
    given.tool_input = dict(call.arguments)
    await hooks.run("before_tool", given)
    try:
        given.tool_output = await hooks.wrapped("wrap_tool_call", execute)(given)
    except Exception as error:
        if isinstance(error, NooaError) and not isinstance(error, ToolError):
            raise
        given.tool_output = failure(call.name, error)
    result = result_for(given.tool_output)
    given.llm_tool_output = _whole_text(result)
    for hook in hooks["after_tool"]:
        changes = await run_hook("after_tool", hook, given)
        if "tool_output" in changes:
            result = result_for(given.tool_output)
            given.llm_tool_output = changes.get("llm_tool_output", _whole_text(result))
    if given.llm_tool_output is _whole_text(result):
        return result
    text = as_text(for_model(as_output_dict(given.llm_tool_output)))
    return replace(result, text=outcome(call.id, call.name, {}, text).text)


def _is_unchanged(output: Any, original: Json) -> bool:
    """By identity, as `==` on a table gives no yes or no."""
    is_alike = isinstance(output, dict) and output.keys() == original.keys()
    return is_alike and all(output[key] is value for key, value in original.items())


def _whole_text(result: ToolResult) -> str:
    return result.whole_text if isinstance(result, Outcome) else result.text
