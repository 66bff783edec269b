"""One task on its way to a result: what the loop works on."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from nooa_nb.core.attachments import events_for
from nooa_nb.core.errors import GenerationError
from nooa_nb.core.events import (
    Answer,
    Event,
    Json,
    Progress,
    Task,
    ToolResult,
    Usage,
    masked,
)
from nooa_nb.core.log import EventLog, Turn
from nooa_nb.core.protocols import Interceptor, Listener, Model, Request, TextActions, Tool
from nooa_nb.core.secrets import mask
from nooa_nb.core.spans import Span, current_span

MAX_STEPS = 20
MAX_RETRIES = 3

current_run: ContextVar["Run | None"] = ContextVar("current_run", default=None)


@dataclass(eq=False, repr=False, kw_only=True)
class Run:
    """A cell, a generated method, a configured agent's task or a Predict call.

    `conclude` turns a reply with no action into the result, or raises ValidationError with what
    to tell the model. A run with a `log` starts from its turns and joins it when it ends.
    """

    name: str
    model: Model
    system: Callable[[], str]
    task: Task
    conclude: Callable[[str], Any] = str
    schema: Json | None = None
    tools: dict[str, Tool] = field(default_factory=dict)
    params: Json = field(default_factory=dict)
    needs_action: bool = False
    actions: TextActions | None = None
    max_steps: int = MAX_STEPS
    max_retries: int = MAX_RETRIES
    limit_advice: str = "Split the task, or allow more steps."
    log: EventLog | None = None
    key: str | None = None
    owner: object = None
    interceptors: list[Interceptor] = field(default_factory=list)
    listeners: list[Listener] = field(default_factory=list)
    stream: bool = False
    quiet: bool = False  # one of a batch, so not shown under the cell
    when_over: list[Callable[["Run"], None]] = field(default_factory=list)  # after its span ends

    parent: "Run | None" = field(default_factory=current_run.get, init=False)
    history: Sequence[Turn] = field(default=(), init=False)
    events: list[Event] = field(default_factory=list, init=False)
    turn: Turn | None = field(default=None, init=False)
    usage: Usage = field(default=Usage(), init=False)
    finished: bool = field(default=False, init=False)
    value: Any = field(default=None, init=False)
    answer: Answer | None = field(default=None, init=False)
    span: Span | None = field(default=None, init=False)
    _retries: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.log is not None:
            self.history = [
                turn for turn in self.log.turns if self.key is None or turn.key != self.key
            ]

    @property
    def trace_id(self) -> str:
        """Shared by all spans under one outermost call. Empty until the run starts."""
        return self.span.trace_id if self.span else ""

    def request(self) -> Request:
        """What the model is asked next."""
        earlier = [event for turn in self.history for event in events_for(self.model, turn)]
        return Request(
            mask(self.system()),
            [*earlier, *(self.events or [masked(self.task)])],
            [tool.spec for tool in self.tools.values()],
            self.schema,
            self.params,
            self.needs_action,
            self.actions,
        )

    def record(self, event: Event) -> None:
        """Append `event`, without secrets, to the log and to the open span."""
        event = masked(event)
        self.events.append(event)
        if span := current_span.get():
            span.events.append(event)
        self.announce(event)

    def announce(self, event: Event | Progress) -> None:
        for listen in self.listeners:
            listen(event)

    def finish(self, value: Any, description: str) -> None:
        self.finished, self.value, self.answer = True, value, Answer(description)

    def count_retry(self, problem: str, result: ToolResult | None = None) -> None:
        """Spend one retry on a reply or result that was not accepted.

        If that ends the run, the log still gets the step's `result`, and not that it was cut off.
        """
        self._retries += 1
        if self._retries > self.max_retries:
            if result:
                self.record(replace(result, media=()))
            raise GenerationError(
                f"{self.model.model} gave no usable result for {self.name} in {self._retries} "
                f"tries. Reword the task or use a stronger model. The last problem: {mask(problem)}"
            ) from None
