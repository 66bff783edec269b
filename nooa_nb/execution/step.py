"""One piece of generated code while it runs, and how code inside it finds that out."""

import asyncio
import os
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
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


@dataclass(frozen=True)
class Outcome:
    """How far a step got. `left_at` is the line and column at which an exception took it out."""

    left_at: tuple[int, int] | None
    error: type[BaseException] | None
    was_refused: bool


@dataclass(eq=False)
class Effects:
    """What a run's code did outside the namespace, and what the user has allowed it.

    `done` holds the kinds of risky effect that took place. `outcome` and `returned`, the result
    before it was converted to its type, are those of the latest step.
    """

    created: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    allowed_kinds: set[str] = field(default_factory=set)
    done: set[str] = field(default_factory=set)
    outcome: Outcome | None = None
    returned: Any = None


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
    process: int = field(default_factory=os.getpid)
    stopped: bool = False
    closed: bool = False
    questions_open: int = 0

    def __post_init__(self) -> None:
        self.deadline = time.monotonic() + self.seconds
        self.accept_result = partial(_noting_result, self.effects, self.accept_result)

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
        except BaseException as error:
            self.effects.outcome = Outcome(_place_of(error), type(error), self._was_refused())
            raise
        else:
            self.effects.outcome = Outcome(None, None, self._was_refused())
        finally:
            self.closed = True
            _trusted.reset(trust_token)
            _current.reset(step_token)

    def _was_refused(self) -> bool:
        return not all(self.answers.values())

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


def _noting_result(effects: Effects, accept: Callable[[Any], None], value: Any) -> None:
    effects.returned = value
    accept(value)


def _place_of(error: BaseException) -> tuple[int, int]:
    """In the step's own top level. Before its first line, if it never started."""
    entry = error.__traceback__
    while entry and not entry.tb_frame.f_code.co_filename.startswith(FILE_PREFIX):
        entry = entry.tb_next
    if entry is None:
        return 0, 0
    line, _, column, _ = next(
        islice(entry.tb_frame.f_code.co_positions(), entry.tb_lasti // 2, None)
    )
    return line or 0, column or 0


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
