"""One row's call, and all that it came to."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nooa_nb.agents.decisions.questions import Questions
from nooa_nb.agents.methods import Generated, Returned
from nooa_nb.agents.runs import execute
from nooa_nb.core.events import Reply, Usage
from nooa_nb.core.protocols import Model
from nooa_nb.core.results import ResultType
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import MASK, mask_data

_REPLY, _VALUE = "reply:", "value:"


@dataclass(slots=True)
class Outcome:
    """`text` is the value in a form that can be stored, where it has one."""

    value: Any = None
    error: Exception | None = None
    text: str | None = None
    usage: Usage = Usage()
    seconds: float = 0.0
    trace: str = ""
    reused: bool = False


async def call_once(method: Generated, arguments: dict[str, Any], model: Model) -> Outcome:
    outcome, started, run = Outcome(), time.perf_counter(), None
    try:
        prepared = await method.prepare((), arguments, alone=True, model=model)
        if isinstance(prepared, Returned):
            outcome.value = prepared.value
        else:
            run, prepared.quiet = prepared, True
            outcome.value = await execute(run)
        outcome.text = _as_text(outcome.value, run, method.result)
    except Exception as error:
        outcome.error = error
    if run:
        outcome.usage, outcome.trace = run.usage, run.trace_id
    outcome.seconds = time.perf_counter() - started
    return outcome


def _as_text(value: Any, run: Run | None, result: ResultType) -> str | None:
    """The reply where that says it all: reading it again runs the type's validators just once."""
    if run and not run.tools:
        reply = next((event for event in reversed(run.events) if isinstance(event, Reply)), None)
        if reply and MASK not in reply.text:
            return _REPLY + reply.text
    if (text := result.to_json(value)) is None:
        return None
    data = json.loads(text)  # escapes would hide a secret that has quotes or accents
    return _VALUE + text if mask_data(data) == data else None


class Reader:
    """Turns an outcome's text into a new object of the result's type."""

    def __init__(self, conclude: Callable[[str], Any], result: ResultType) -> None:
        self._conclude, self.result = conclude, result
        self.questions = conclude if isinstance(conclude, Questions) else None

    def value(self, text: str) -> Any:
        if text.startswith(_REPLY):
            return self._conclude(text.removeprefix(_REPLY))
        return self.result.from_json(text.removeprefix(_VALUE))

    def sureness(self, text: str | None) -> float | None:
        if not (self.questions and text and text.startswith(_REPLY)):
            return None
        return self.questions.sureness(text.removeprefix(_REPLY))

    @property
    def may_abstain(self) -> bool:
        return self.questions is not None and self.questions.has_threshold

    @property
    def expected(self) -> ResultType:
        """The type of a right answer."""
        return ResultType(self.questions.plain_annotation) if self.questions else self.result
