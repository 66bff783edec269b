"""The steps and the trace of a generated method, folded under the cell that called it."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from nooa_nb.agents.runs import standing_interceptors
from nooa_nb.core.events import Reply, ToolResult
from nooa_nb.core.protocols import Interceptor
from nooa_nb.core.run import Run
from nooa_nb.core.text import count
from nooa_nb.core.user import ipython, kernel

MOST_IN_ONE_CELL = 20

# Set by a form, which shows its runs itself.
collected_runs: ContextVar[list[Run] | None] = ContextVar("collected_runs", default=None)


class _ShowSteps(Interceptor):
    def __init__(self) -> None:
        self._cell, self._shown = -1, 0

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        if run.parent is None:
            run.when_over.append(self._show)
        await proceed()

    def _show(self, run: Run) -> None:
        from nooa_nb.notebook import markup
        from nooa_nb.notebook.cards import show_as_cards
        from nooa_nb.notebook.pieces import media_displays, pieces_of
        from nooa_nb.notebook.saved import folded_trace
        from nooa_nb.notebook.view import publish

        show_as_cards(run.value, ipython())
        if run.stream or run.quiet or run.span is None:
            return
        if (collected := collected_runs.get()) is not None:
            collected.append(run)
            return
        cell = ipython().execution_count
        self._cell, self._shown = cell, self._shown + 1 if cell == self._cell else 1
        if self._shown == MOST_IN_ONE_CELL + 1:
            publish(markup.bundle([markup.status("Further calls in this cell are not shown.")]))
        if self._shown > MOST_IN_ONE_CELL:
            return
        steps = sum(isinstance(event, Reply) for event in run.events)
        acted = any(isinstance(event, ToolResult) for event in run.events)
        pieces = [piece for event in run.events for piece in pieces_of(event)]
        folded = folded_trace(run.span, f"{run.name} · {count(steps, 'step')}", pieces)
        # As plain text, a reply that is the result would only be said twice.
        publish(markup.bundle([folded]) | ({} if acted else {"text/plain": ""}))
        for bundle in media_displays(run.events):
            publish(bundle)


_show_steps = _ShowSteps()


def show_in_cells() -> None:
    if kernel() and _show_steps not in standing_interceptors:
        standing_interceptors.insert(0, _show_steps)
