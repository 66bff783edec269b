"""`Middleware`, and what its hooks take and return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from nooa_nb.core.events import Json, Reply, TextDelta
from nooa_nb.middleware.messages import Message
from nooa_nb.tools.state import AgentState


@dataclass
class ParsedCall:
    tool_name: str
    parameters: Json
    tool_call_id: str = ""


@dataclass
class ParsedResponse:
    tool_calls: list[ParsedCall] = field(default_factory=list)


@dataclass
class HookInput:
    """What a hook or a wrapper is given. Fields that do not apply to it keep their defaults."""

    agent_state: AgentState
    messages: list[Message] = field(default_factory=list)
    current_iteration: int = 0
    max_iterations: int = 0
    api_params: Json = field(default_factory=dict)
    original_response: str = ""
    parsed_response: ParsedResponse = field(default_factory=ParsedResponse)
    force_continue: bool = False
    tool_name: str = ""
    tool_call_id: str = ""
    tool_input: Json = field(default_factory=dict)
    tool_output: Any = None
    llm_tool_output: Any = None
    agent_response: str = ""
    stop_reason: str = ""


@dataclass(frozen=True)
class HookResult:
    changes: Json = field(default_factory=dict)

    @classmethod
    def no_changes(cls) -> Self:
        return cls()

    @classmethod
    def with_modifications(cls, **changes: Any) -> Self:
        return cls({name: value for name, value in changes.items() if value is not None})


class Middleware:
    """Override any of these. Each but `stream_chunk` may be async."""

    def before_agent(self, hook_input: HookInput) -> HookResult | None:
        """May set `messages`."""

    def before_model(self, hook_input: HookInput) -> HookResult | None:
        """May set `messages`."""

    def after_model(self, hook_input: HookInput) -> HookResult | None:
        """May set `messages`, `parsed_response` and `force_continue`."""

    def before_tool(self, hook_input: HookInput) -> HookResult | None:
        """May set `tool_input`."""

    def after_tool(self, hook_input: HookInput) -> HookResult | None:
        """May set `tool_output` and `llm_tool_output`."""

    def after_agent(self, hook_input: HookInput) -> HookResult | None:
        """May set `messages` and `agent_response`."""

    def wrap_model_call(
        self, params: HookInput, call_next: Callable[[HookInput], Any]
    ) -> Reply | str:
        """Return a Reply or a text. May change `params.messages` and `params.api_params`."""
        return call_next(params)  # type: ignore[no-any-return]

    def wrap_tool_call(self, params: HookInput, call_next: Callable[[HookInput], Any]) -> Any:
        """Return the tool's output. May change `params.tool_input`."""
        return call_next(params)

    def stream_chunk(self, chunk: TextDelta, params: HookInput) -> TextDelta | None:
        """Return the chunk, another one, or None to drop it."""
        return chunk
