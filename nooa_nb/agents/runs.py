"""Starting a run, with what every run gets."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from nooa_nb.core.errors import GenerationError
from nooa_nb.core.loop import carry_out
from nooa_nb.core.protocols import Interceptor, Model
from nooa_nb.core.run import Run
from nooa_nb.execution.step import trusted
from nooa_nb.middleware.costs import Meter
from nooa_nb.middleware.replay import active_recorder
from nooa_nb.middleware.window import StayInWindow, Window, fit
from nooa_nb.models.client import LLMClient
from nooa_nb.models.messages import as_text, build_body

MAX_DEPTH = 10


class Caller(Protocol):
    """Whoever's method is running. Agents built meanwhile take their model from it."""

    @property
    def llm(self) -> Model: ...


@dataclass(frozen=True)
class _RunningWith:
    llm: Model
    _decision_model: Any = None


caller: ContextVar[Caller | None] = ContextVar("caller", default=None)
# Inside the interceptors of each run itself, outermost first.
standing_interceptors: list[Interceptor] = []
_innermost = (StayInWindow(), Meter())


async def execute(run: Run) -> Any:
    depth, ancestor = 0, run.parent
    while ancestor:
        depth, ancestor = depth + 1, ancestor.parent
    if depth >= MAX_DEPTH:
        raise GenerationError(
            f"Agent calls are nested {MAX_DEPTH} deep, the limit. Do this work directly."
        )
    run.interceptors += [*getattr(run.owner, "_interceptors", ()), *standing_interceptors]
    # Outside the window's cut, so that a recording fits whichever model stands in on replay.
    if recorder := active_recorder():
        run.interceptors.append(recorder)
        run.model = recorder.stand_in_for(run.model)
    run.interceptors += _innermost
    token = caller.set(_RunningWith(run.model, getattr(run.owner, "_decision_model", None)))
    try:
        with trusted():
            return await carry_out(run)
    finally:
        caller.reset(token)


def prompt_text(run: Run) -> str:
    """The first request of `run`, as it would be sent."""
    own = getattr(run.owner, "_window", None) or Window()
    request = fit(run.request(), min(run.model.context_window, own.tokens), own.history_tokens)
    if isinstance(run.model, LLMClient):
        return as_text(run.model.body(request))
    return as_text(build_body(request, {}, None))
