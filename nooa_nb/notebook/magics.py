"""Registers `%agent` and `%%agent`. What they do loads on first use."""

import re
from typing import Any

from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

_CELL = re.compile(r"\s*%%agent(?:[ \t]+([^\n]*))?(?:\n(.*))?", re.DOTALL)
_QUESTION = re.compile(r"%agent[ \t]+([^\n]*\?)\s*")

# For `%agent fix`: by shell, the last cell that failed and its error.
last_failure: dict[Any, tuple[str, BaseException]] = {}
_registered: set[Any] = set()


@magics_class
class AgentMagics(Magics):
    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str | None = None) -> None:
        """Ask an agent to work on your variables.

        %%agent [NAME] [--model M] [--max-steps N] [--budget B] [--kernel K] [-> VAR[: TYPE]]
            The cell's text is the task. NAME is an agent of yours. B is money, as $0.05, or
            tokens, as 50k. With K, the code runs in that other kernel. The result goes to VAR,
            checked against TYPE. A last line says what changed.
        %%agent define NAME [--model M] [--tools a,b] [--yaml]
            Make an agent. The cell's text is its system prompt, or agent YAML.
        %agent undo | code | fix
            Take the last turn back; make it a plain cell; repair the cell that just failed.

        Run `%agent` alone for all the commands, and `%agent help COMMAND` for one.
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


def _note_failure(shell: Any, result: Any) -> None:
    cell = getattr(getattr(result, "info", None), "raw_cell", None)
    if not cell or re.match(r"\s*%{1,2}agent\b", cell):
        return
    if isinstance(error := result.error_before_exec or result.error_in_exec, Exception):
        last_failure[shell] = cell, error
    elif last_failure.get(shell, ("",))[0] == cell:
        del last_failure[shell]


def _complete(shell: Any, event: Any) -> list[str]:
    from nooa_nb.notebook.completion import completions

    return completions(shell.user_ns, event.text_until_cursor)


def register(shell: Any) -> None:
    shell.register_magics(AgentMagics)
    if shell not in _registered:
        _registered.add(shell)
        shell.set_hook("complete_command", _complete, re_key=r"\s*%{1,2}agent\s")
        shell.events.register("post_run_cell", lambda result: _note_failure(shell, result))
        _note_failure(shell, shell.last_execution_result)
    # In a terminal, this would make the first line look like a whole cell.
    if hasattr(shell, "kernel") and _keep_as_typed not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.insert(0, _keep_as_typed)
