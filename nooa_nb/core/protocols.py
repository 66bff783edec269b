"""The three seams of the loop: models, tools and interceptors."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypeAlias

from nooa_nb.core.events import Event, Json, Progress, Reply, ToolCall, ToolResult

if TYPE_CHECKING:
    from nooa_nb.core.run import Run

Listener: TypeAlias = Callable[[Event | Progress], None]

CODE_TOOL = "execute_python"


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Json


@dataclass(frozen=True, slots=True)
class Request:
    """One question to a model, in no provider's format.

    `schema` asks for a JSON reply, and `params` are provider settings such as `temperature`.
    `needs_action` says that words alone will not do, for models that can be held to that.
    With `actions`, tool calls are written as text in that way, whatever the model supports.
    """

    system: str
    events: Sequence[Event]
    tools: Sequence[ToolSpec] = ()
    schema: Json | None = None
    params: Json = field(default_factory=dict)
    needs_action: bool = False
    actions: "TextActions | None" = None


class TextActions(Protocol):
    """A way to write tool calls as text, for a model that has no native tools."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str: ...

    def write_call(self, call: ToolCall) -> str: ...

    def write_result(self, result: ToolResult) -> str: ...

    def parse(self, reply: Reply, tools: Sequence[ToolSpec]) -> Reply:
        """`reply` with the calls in its text moved to `calls`."""


class Model(Protocol):
    model: str
    context_window: int

    async def reply(self, request: Request, listener: Listener | None = None) -> Reply:
        """Answer `request`, streaming to `listener` if there is one."""


class Tool(Protocol):
    """A tool that is `parallel` runs together with the other such calls of a reply."""

    spec: ToolSpec
    parallel: bool

    async def execute(self, call: ToolCall, run: "Run") -> ToolResult:
        """Carry out `call`, and report a failure as a result. `run.finish` ends the run."""


class Interceptor:
    """Wraps parts of a run. Each method may change, repeat or skip what `proceed` does."""

    async def around_run(self, run: "Run", proceed: Callable[[], Awaitable[None]]) -> None:
        await proceed()

    async def around_request(
        self, run: "Run", request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        return await proceed(request)

    async def around_tool(
        self, run: "Run", call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        return await proceed(call)
