"""The notebook's own conversation, and running one `%%agent` cell in it."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.cells import Cell, cell_run
from nooa_nb.agents.runs import execute
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask
from nooa_nb.core.stop import on_main_thread
from nooa_nb.core.user import kernel
from nooa_nb.execution.undo.changes import Changes
from nooa_nb.execution.undo.wording import listed
from nooa_nb.middleware.costs import Budget, Spent
from nooa_nb.notebook import markup, method_calls
from nooa_nb.notebook.history import History, PastTurn
from nooa_nb.notebook.magic_line import USAGE, CellLine, evaluate_type
from nooa_nb.notebook.plain_cell import Script
from nooa_nb.notebook.view import RunView
from nooa_nb.notebook.watching import Watcher

_UNSET = object()


class Session:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.agent = Agent()
        self.agent._builder = None
        self.history = History()
        self.last_script: Script | None = None
        method_calls.show_in_cells()

    @property
    def cells(self) -> list[str]:
        """The Python of every cell that has run."""
        cells: list[str] = self.shell.history_manager.input_hist_parsed
        return cells

    def agent_named(self, name: str | None) -> Agent:
        if name is None:
            return self.agent
        found = self.shell.user_ns.get(name)
        if isinstance(found, Agent):
            return found
        if isinstance(found, type) and issubclass(found, Agent):
            raise ConfigError(f"{name} is a class. Make an agent first, as in `helper = {name}()`.")
        raise ConfigError(
            f"There is no agent named {name}. Make one with `%%agent define {name}`. "
            f"A task goes below the first line.\nUsage: {USAGE}"
        )

    def prepare(self, line: CellLine, text: str) -> Run:
        namespace, options = self.shell.user_ns, line.options
        annotation = evaluate_type(line.type_text, namespace) if line.type_text else Any
        cell = Cell(
            text,
            options.model,
            options.max_steps,
            annotation,
            _cell_id(),
            options.kernel,
            line.variable,
        )
        return cell_run(self.agent_named(options.name), cell, namespace)

    def ask(self, line: CellLine, text: str) -> None:
        run = self.prepare(line, text)
        script = Script(text, line.options.name, line.variable, line.type_text)
        with (
            RunView(run) as view,
            metered(view, line.options.budget),
            self._undoable(run, script, view),
        ):
            namespace, name = self.shell.user_ns, line.variable or ""
            before = namespace.get(name, _UNSET)
            value = run_blocking(execute(run))
            if name:
                stored = namespace.get(name, before)
                script.end_with(value, None if stored is before else stored)
                namespace[name] = value
            view.show_result(value, line.variable)

    def offer_cell(self, source: str) -> None:
        self.shell.set_next_input(mask(source), replace=False)

    @contextmanager
    def _undoable(self, run: Run, script: Script, view: RunView) -> Iterator[None]:
        turns = run.log.turns if run.log is not None and run.key is not None else []
        replaced = next(((n, turn) for n, turn in enumerate(turns) if turn.key == run.key), None)
        watcher = Watcher(run, self.shell.user_ns, self.history.memory, script)
        try:
            with watcher:
                yield
        finally:
            with _second_stop_ignored():
                changes, lasting = Changes(watcher.checkpoint), watcher.lasting_effects()
                self.history.add(
                    PastTurn(changes, lasting, run.log, run.turn, replaced, len(self.cells), script)
                )
                self.last_script = script
            if report := [*changes.report, *lasting, *not_protected(changes)]:
                view.close_with(markup.status(" · ".join(report)))


@contextmanager
def metered(view: RunView, limit: tuple[float | None, int | None] | None = None) -> Iterator[None]:
    """Hold the block to `limit`, and end the view with what it cost."""
    started = time.monotonic()
    with Budget(*(limit or ())) as budget:
        try:
            yield
        finally:
            if budget.spent != Spent():
                view.close_with(
                    markup.status(f"{budget.spent} · {time.monotonic() - started:.1f} s")
                )


@contextmanager
def _second_stop_ignored() -> Iterator[None]:
    """Stop is often pressed twice, and the second must not cost the chance to undo."""
    if not on_main_thread() or (previous := signal.getsignal(signal.SIGINT)) is None:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def not_protected(changes: Changes) -> list[str]:
    names = [f"{name} ({why})" for name, why in changes.unprotected.items()]
    return [f"not protected: {listed(names)}"] if names else []


@cache
def session_of(shell: Any) -> Session:
    return Session(shell)


def _cell_id() -> str | None:
    metadata = running.get_parent().get("metadata", {}) if (running := kernel()) else {}
    found: str | None = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return found
