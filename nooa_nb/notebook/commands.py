"""What `%%agent` and each `%agent` command do."""

from collections.abc import Callable
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.runs import prompt_text
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.secrets import mask
from nooa_nb.execution.approval import approval_policy, set_approval
from nooa_nb.models.names import default_model, set_default_model
from nooa_nb.notebook import method_calls
from nooa_nb.notebook.define import define_agent
from nooa_nb.notebook.magic_line import USAGE, parse_cell_line
from nooa_nb.notebook.session import Session, session_of

method_calls.show_in_cells()


def run_cell(shell: Any, line: str, text: str) -> None:
    word, _, rest = line.strip().partition(" ")
    if word == "define":
        define_agent(shell, rest, text.strip())
        return
    parsed = parse_cell_line(line)
    if not text.strip():
        raise ConfigError(f"Write the task below the first line.\nUsage: {USAGE}")
    session_of(shell).ask(parsed, text.strip("\n").rstrip())


def run_command(shell: Any, line: str) -> None:
    word, _, rest = line.strip().partition(" ")
    if word and word not in COMMANDS:
        raise ConfigError(
            f"%agent has no command {word!r}. To ask something, start the cell with %%agent and "
            f"write below that line.\nCommands: {', '.join(COMMANDS)}"
        )
    if said := COMMANDS[word or "help"](session_of(shell), rest.strip()):
        print(mask(said))


def _help(session: Session, rest: str) -> str:
    """this list"""
    return "\n".join(
        [USAGE, *(f"%agent {name} {command.__doc__}" for name, command in COMMANDS.items())]
    )


def _model(session: Session, rest: str) -> str:
    """[NAME]: show or set the default model"""
    if rest:
        set_default_model(rest.strip("\"'"))
    return f"Model: {default_model().model}"


def _prompt(session: Session, rest: str) -> str:
    """[AGENT] [TASK]: print what would be sent"""
    word, _, after = rest.partition(" ")
    name, task = (word, after) if isinstance(session.shell.user_ns.get(word), Agent) else ("", rest)
    return prompt_text(session.prepare(parse_cell_line(name), task or "(your task)"))


def _reset(session: Session, rest: str) -> str:
    """[AGENT]: forget the conversation"""
    session.agent_named(rest or None)._log.clear()
    return "The conversation is forgotten. Your variables are as they were."


def _approve(session: Session, rest: str) -> str:
    """[ask|every|deny|allow [KINDS]]: show or set what needs your yes"""
    if rest:
        set_approval(rest)
    return str(approval_policy())


# Each takes the rest of its line, and returns what to print. Its docstring is its help.
COMMANDS: dict[str, Callable[[Session, str], str | None]] = {
    "model": _model,
    "prompt": _prompt,
    "reset": _reset,
    "approve": _approve,
    "help": _help,
}
