"""The `tracers` of a configured agent: each is told of its runs, requests and tool calls."""

import base64
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json, Reply, ToolCall, ToolResult
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask, mask_data, remember_secret
from nooa_nb.middleware.chain import log_failure
from nooa_nb.middleware.messages import as_messages
from nooa_nb.tools.outputs import as_json
from nooa_nb.tools.state import holding

T = TypeVar("T")

_KEPT_TRACES = 1_000
_open_spans: ContextVar[dict[int, Any] | None] = ContextVar("tracer_spans", default=None)


@dataclass
class TracerSpan:
    """`type` is AGENT, SUB_AGENT, LLM or TOOL."""

    name: str
    type: str
    inputs: Json
    attributes: Json
    start_time: float = field(default_factory=time.time)
    end_time: float | None = None
    outputs: Any = None
    error: str | None = None
    children: list["TracerSpan"] = field(default_factory=list)


class BaseTracer:
    """Subclass this. What `start_span` returns comes back as `span` and as `parent_span`."""

    def start_span(
        self,
        name: str,
        span_type: str,
        inputs: Json | None = None,
        parent_span: Any = None,
        attributes: Json | None = None,
    ) -> Any:
        return TracerSpan(name, span_type, inputs or {}, dict(attributes or {}))

    def end_span(
        self, span: Any, outputs: Any = None, error: Any = None, attributes: Json | None = None
    ) -> None:
        span.end_time, span.outputs, span.error = time.time(), outputs, error and str(error)
        span.attributes |= attributes or {}


class InMemoryTracer(BaseTracer):
    def __init__(self) -> None:
        self._roots: list[TracerSpan] = []

    def start_span(
        self,
        name: str,
        span_type: str,
        inputs: Json | None = None,
        parent_span: Any = None,
        attributes: Json | None = None,
    ) -> Any:
        span = super().start_span(name, span_type, inputs, parent_span, attributes)
        (parent_span.children if parent_span else self._roots).append(span)
        del self._roots[:-_KEPT_TRACES]
        return span

    def dump_traces(self) -> list[Json]:
        """The newest runs, each with its `children`."""
        return [asdict(span) for span in self._roots]


class LangfuseTracer(BaseTracer):
    """Sends spans to Langfuse's OpenTelemetry endpoint. It needs the `otlp` extra."""

    def __init__(
        self,
        public_key: str | None = None,
        secret_key: str | None = None,
        host: str | None = None,
        tags: list[str] | None = None,
        metadata: Json | None = None,
    ) -> None:
        public_key = public_key or os.environ.get("LANGFUSE_PUBLIC_KEY")
        secret_key = secret_key or os.environ.get("LANGFUSE_SECRET_KEY")
        if not public_key or not secret_key:
            raise ConfigError("LangfuseTracer needs public_key and secret_key.")
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
        except ImportError:
            raise ConfigError("LangfuseTracer needs `pip install nooa_nb[otlp]`.") from None
        remember_secret(secret_key)
        host = host or os.environ.get("LANGFUSE_HOST") or "https://cloud.langfuse.com"
        login = base64.b64encode(f"{public_key}:{secret_key}".encode()).decode()
        address = f"{host.rstrip('/')}/api/public/otel/v1/traces"
        exporter = OTLPSpanExporter(address, headers={"Authorization": f"Basic {login}"}, timeout=5)
        self._provider = TracerProvider()
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._of_trace: Json = {"langfuse.trace.tags": tags or []} | {
            f"langfuse.trace.metadata.{key}": str(value) for key, value in (metadata or {}).items()
        }

    def start_span(
        self,
        name: str,
        span_type: str,
        inputs: Json | None = None,
        parent_span: Any = None,
        attributes: Json | None = None,
    ) -> Any:
        from opentelemetry.context import Context
        from opentelemetry.trace import set_span_in_context

        kind = {"LLM": "generation", "TOOL": "tool"}.get(span_type, "agent")
        own = {"langfuse.observation.type": kind, "langfuse.observation.input": as_json(inputs)}
        if model := (attributes or {}).get("model"):
            own["langfuse.observation.model.name"] = model
        parent = set_span_in_context(parent_span) if parent_span else Context()
        tracer = self._provider.get_tracer("nooa_nb")
        return tracer.start_span(name, parent, attributes=own | self._of_trace)

    def end_span(
        self, span: Any, outputs: Any = None, error: Any = None, attributes: Json | None = None
    ) -> None:
        span.set_attribute("langfuse.observation.output", as_json(outputs))
        if usage := (attributes or {}).get("usage"):
            span.set_attribute("langfuse.observation.usage_details", as_json(usage))
        if error:
            span.set_attribute("langfuse.observation.level", "ERROR")
            span.set_attribute("langfuse.observation.status_message", str(error))
        span.end()

    def flush(self) -> None:
        self._provider.force_flush()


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
