"""One piece of generated code while it runs, and how code inside it finds that out."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from nooa_nb.core.text import BoundedText
from nooa_nb.core.user import addressing_user

OUTPUT_LIMIT = 6_000
FILE_PREFIX = "<agent step"

_current: ContextVar["Step | None"] = ContextVar("step", default=None)
_trusted: ContextVar[bool] = ContextVar("trusted", default=False)


class StepEnded(BaseException):
    """Unwinds a step that has its result or ran out of time. `except Exception` lets it pass."""

    def __init__(self, step: "Step") -> None:
        self.step = step


@dataclass(eq=False)
class Effects:
    """What a run's code did outside the namespace, and what the user has allowed it."""

    created: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    allowed_kinds: set[str] = field(default_factory=set)


@dataclass(eq=False, repr=False)
class Step:
    seconds: float
    effects: Effects
    accept_result: Callable[[Any], None]
    on_output: Callable[[str], None] | None = None

    output: BoundedText = field(default_factory=lambda: BoundedText(OUTPUT_LIMIT))
    displays: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    answers: dict[tuple[str, str], bool] = field(default_factory=dict)
    figures: OrderedDict[int, Any] = field(default_factory=OrderedDict)
    tasks: set["asyncio.Future[Any]"] = field(default_factory=set)
    parent: "Step | None" = field(default_factory=lambda: running_step())
    stopped: bool = False
    closed: bool = False
    questions_open: int = 0

    def __post_init__(self) -> None:
        self.deadline = time.monotonic() + self.seconds

    def write(self, text: str) -> None:
        self.output.write(text)
        if self.on_output:
            self.on_output(text)

    def note(self, text: str) -> None:
        """Tell the model something about this step, once."""
        if text not in self.notes and len(self.notes) < 10:
            self.notes.append(text)

    def lineage(self) -> Iterator["Step"]:
        step: Step | None = self
        while step:
            yield step
            step = step.parent

    @property
    def overdue(self) -> bool:
        return not self.questions_open and time.monotonic() >= self.deadline

    @contextmanager
    def running(self) -> Iterator[None]:
        step_token, trust_token = _current.set(self), _trusted.set(False)
        try:
            yield
        finally:
            self.closed = True
            _trusted.reset(trust_token)
            _current.reset(step_token)

    @contextmanager
    def clock_paused(self) -> Iterator[None]:
        """The time that a person takes to answer is not the step's."""
        started = time.monotonic()
        for step in self.lineage():
            step.questions_open += 1
        try:
            yield
        finally:
            for step in self.lineage():
                step.deadline += time.monotonic() - started
                step.questions_open -= 1


def running_step() -> Step | None:
    """The step that this code runs in, unless the toolkit is addressing the user."""
    step = _current.get()
    return None if step is None or step.closed or addressing_user.get() else step


def guarded_step() -> Step | None:
    """The running step, unless it has called into code that the user gave the agent."""
    step = running_step()
    return None if step is None or _trusted.get() else step


@contextmanager
def trusted() -> Iterator[None]:
    """The agent's own methods and tools are the user's code: they do not ask."""
    token = _trusted.set(True)
    try:
        yield
    finally:
        _trusted.reset(token)
