"""The steps of a generated method, folded under the cell that called it."""

from collections.abc import Awaitable, Callable

from nooa_nb.agents.runs import standing_interceptors
from nooa_nb.core.events import Reply, ToolResult
from nooa_nb.core.protocols import Interceptor
from nooa_nb.core.run import Run
from nooa_nb.core.text import count
from nooa_nb.core.user import ipython, kernel

MOST_IN_ONE_CELL = 20


class _ShowSteps(Interceptor):
    def __init__(self) -> None:
        self._cell, self._shown = -1, 0

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        try:
            await proceed()
        finally:
            if run.tools and run.parent is None and not (run.stream or run.quiet):
                self._show(run)

    def _show(self, run: Run) -> None:
        from nooa_nb.notebook import markup
        from nooa_nb.notebook.pieces import pieces_of
        from nooa_nb.notebook.view import publish

        if not (results := [event for event in run.events if isinstance(event, ToolResult)]):
            return
        cell = ipython().execution_count
        self._cell, self._shown = cell, self._shown + 1 if cell == self._cell else 1
        if self._shown == MOST_IN_ONE_CELL + 1:
            publish(markup.bundle([markup.status("Further calls in this cell are not shown.")]))
        if self._shown > MOST_IN_ONE_CELL:
            return
        steps = sum(isinstance(event, Reply) for event in run.events)
        pieces = [piece for event in run.events for piece in pieces_of(event)]
        publish(markup.bundle([markup.folded(f"{run.name} · {count(steps, 'step')}", pieces)]))
        for result in results:
            for bundle in result.displays:
                if "image/png" in bundle:
                    publish(bundle)


_show_steps = _ShowSteps()


def show_in_cells() -> None:
    if kernel() and _show_steps not in standing_interceptors:
        standing_interceptors.insert(0, _show_steps)
