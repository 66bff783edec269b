"""Registers `%agent` and `%%agent`. What they do loads on first use."""

import re
from typing import Any

from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

_CELL = re.compile(r"\s*%%agent(?:[ \t]+([^\n]*))?(?:\n(.*))?", re.DOTALL)
_QUESTION = re.compile(r"%agent[ \t]+([^\n]*\?)\s*")


@magics_class
class AgentMagics(Magics):
    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str | None = None) -> None:
        """Ask an agent to work on your variables.

        %%agent [NAME] [--model M] [--max-steps N] [-> VAR[: TYPE]]
            The cell's text is the task. The result goes to VAR, checked against TYPE.
        %%agent define NAME [--model M]
            Make an agent. The cell's text is its system prompt.

        Run `%agent` alone for the line commands.
        """
        from nooa_nb.notebook.commands import run_cell, run_command

        if cell is None:
            run_command(self.shell, line)
        else:
            run_cell(self.shell, line, cell)


def _keep_as_typed(lines: list[str]) -> list[str]:
    """IPython would strip `>>>` from a task, and take a closing `?` as a call for help."""
    text = "".join(lines)
    if found := _CELL.fullmatch(text):
        return [f"get_ipython().run_cell_magic('agent', {found[1] or ''!r}, {found[2] or ' '!r})\n"]
    if found := _QUESTION.fullmatch(text):
        return [f"get_ipython().run_line_magic('agent', {found[1]!r})\n"]
    return lines


def register(shell: Any) -> None:
    shell.register_magics(AgentMagics)
    # In a terminal, this would make the first line look like a whole cell.
    if hasattr(shell, "kernel") and _keep_as_typed not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.insert(0, _keep_as_typed)
