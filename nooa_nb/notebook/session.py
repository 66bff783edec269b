"""The notebook's own conversation, and running one `%%agent` cell in it."""

from functools import cache
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.cells import Cell, cell_run
from nooa_nb.agents.runs import execute
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.run import MAX_STEPS, Run
from nooa_nb.core.user import kernel
from nooa_nb.notebook.magic_line import USAGE, CellLine, evaluate_type
from nooa_nb.notebook.view import RunView


class Session:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.agent = Agent()
        self.agent._builder = None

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
            options.max_steps or MAX_STEPS,
            annotation,
            _cell_id(),
            options.kernel,
        )
        return cell_run(self.agent_named(options.name), cell, namespace)

    def ask(self, line: CellLine, text: str) -> None:
        run = self.prepare(line, text)
        with RunView(run) as view:
            value = run_blocking(execute(run))
            if line.variable:
                self.shell.user_ns[line.variable] = value
            view.show_result(value, line.variable)


@cache
def session_of(shell: Any) -> Session:
    return Session(shell)


def _cell_id() -> str | None:
    metadata = running.get_parent().get("metadata", {}) if (running := kernel()) else {}
    found: str | None = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return found
