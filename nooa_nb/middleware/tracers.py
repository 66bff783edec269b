"""The tracers that an agent's configuration can name."""

import base64
import os
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.secrets import remember_secret
from nooa_nb.tools.outputs import as_json

_KEPT_TRACES = 1_000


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
