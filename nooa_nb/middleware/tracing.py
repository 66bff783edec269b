"""Telling a configured agent's `tracers` of its runs, requests and tool calls."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import asdict
from typing import Any, TypeVar

from nooa_nb.core.events import Json, Reply, ToolCall, ToolResult
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask, mask_data
from nooa_nb.middleware.dispatch import log_failure
from nooa_nb.middleware.messages import as_messages
from nooa_nb.tools.state import holding

T = TypeVar("T")

_open_spans: ContextVar[dict[int, Any] | None] = ContextVar("tracer_spans", default=None)


class Tracing(Interceptor):
    def __init__(self, tracers: Sequence[Any]) -> None:
        self._tracers = tracers

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        def ending(_: None) -> tuple[Any, Any, Json]:
            return {"response": run.answer and run.answer.text}, None, {}

        kind = "SUB_AGENT" if _open_spans.get() else "AGENT"
        await self._span(run.name, kind, {"message": run.task.prompt}, {}, proceed, ending)

    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        def ending(reply: Reply) -> tuple[Any, Any, Json]:
            usage = {"input": reply.usage.input_tokens, "output": reply.usage.output_tokens}
            calls = [asdict(call) for call in reply.calls]
            return {"content": reply.text, "tool_calls": calls}, None, {"usage": usage}

        messages = as_messages(request.system, request.events)
        inputs = {"messages": [{"role": one.role, "content": one.content} for one in messages]}
        name, work = run.model.model, lambda: proceed(request)
        return await self._span(name, "LLM", inputs, {"model": name}, work, ending)

    async def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        def ending(result: ToolResult) -> tuple[Any, Any, Json]:
            return {"result": result.text}, result.text if result.failed else None, {}

        return await self._span(
            call.name, "TOOL", call.arguments, {}, lambda: proceed(call), ending
        )

    async def _span(
        self,
        name: str,
        kind: str,
        inputs: Json,
        attributes: Json,
        work: Callable[[], Awaitable[T]],
        ending: Callable[[T], tuple[Any, Any, Json]],
    ) -> T:
        parents, inputs = _open_spans.get() or {}, mask_data(inputs)
        spans = {
            id(tracer): _safely(
                tracer.start_span, name, kind, inputs, parents.get(id(tracer)), attributes
            )
            for tracer in self._tracers
        }
        end: Any = (None, "Stopped", {})
        try:
            with holding(_open_spans, spans):
                value = await work()
            end = mask_data(ending(value))
            return value
        except Exception as error:
            end = (None, mask(f"{type(error).__name__}: {error}"), {})
            raise
        finally:
            for tracer in self._tracers:
                _safely(tracer.end_span, spans[id(tracer)], *end)


def _safely(method: Any, *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except Exception as error:
        log_failure(method.__qualname__, error)
        return None
