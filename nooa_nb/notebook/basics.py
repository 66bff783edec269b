"""The `%agent` commands that show or change a setting."""

import inspect
import os
from typing import Any

from IPython.display import display

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.runs import prompt_text
from nooa_nb.core.text import count
from nooa_nb.execution.approval import approval_policy, set_approval
from nooa_nb.middleware.costs import Spent, costs, parse_budget, set_budget, standing_budget
from nooa_nb.middleware.replay import active_recorder, set_replay
from nooa_nb.models.names import default_model, set_default_model
from nooa_nb.notebook import define
from nooa_nb.notebook.commands import COMMANDS, command_named
from nooa_nb.notebook.magic_line import USAGE, CommandParser, parse_cell_line
from nooa_nb.notebook.session import Session


def show_help(session: Session, rest: str) -> str:
    """[COMMAND]: this list, or more on one command"""

    def described(name: str) -> str:
        text = inspect.getdoc(command_named(name)) or ""
        return f"%agent {name}{'' if text.startswith(':') else ' '}{text}"

    if rest:
        return described(rest)
    lines = (described(name).partition("\n")[0] for name in COMMANDS)
    return "\n".join([USAGE, define.USAGE, *lines])


def model(session: Session, rest: str) -> str:
    """[NAME]: show or set the default model"""
    if rest:
        set_default_model(rest.strip("\"'"))
    return f"Model: {default_model().model}"


def connect(session: Session, rest: str) -> None:
    """[MODEL] [--as ALIAS] [--endpoint URL]: set a model up, check it, and save it as an alias

    It asks for what you leave out, and before paid checks and saving. `--help` lists the options.
    """
    from nooa_nb.models import connecting

    parser = CommandParser("connect [MODEL] [--as ALIAS] [options]")
    connecting.configure(parser)
    if rest in ("-h", "--help"):
        parser.print_help()
    elif alias := connecting.connect(parser.parse_line(rest)):
        print(f"Use it with `%agent model {alias}` or `%%agent --model {alias}`.")


def prompt(session: Session, rest: str) -> str:
    """[AGENT] [TASK]: print what would be sent"""
    word, _, after = rest.partition(" ")
    name, task = (word, after) if isinstance(session.shell.user_ns.get(word), Agent) else ("", rest)
    return prompt_text(session.prepare(parse_cell_line(name), task or "(your task)"))


def reset(session: Session, rest: str) -> str:
    """[AGENT]: forget the conversation"""
    session.agent_named(rest or None)._log.clear()
    return "The conversation is forgotten. Your variables are as they were."


def approve(session: Session, rest: str) -> str:
    """[ask|every|deny|allow [KINDS]]: show or set what needs your yes"""
    if rest:
        set_approval(rest)
    return str(approval_policy())


def cost(session: Session, rest: str) -> str:
    """: tokens and money of every request in this kernel, by model"""
    CommandParser("cost").parse_line(rest)
    rows = list(costs().items())
    if len(rows) > 1:
        rows.append(("Total", sum((spent for _, spent in rows), Spent())))
    lines = [f"{name}: {count(spent.requests, 'request')} · {spent}" for name, spent in rows]
    limit = [f"Budget: {standing_budget()} spent."] if standing_budget() else []
    return "\n".join([*(lines or ["No model has been asked yet."]), *limit])


def budget(session: Session, rest: str) -> str:
    """[$0.50|200k|off]: show or set a limit, in money or tokens, on all requests from now on

    For one cell, use `%%agent --budget $0.05`. A request that is under way is not cut off.
    """
    if rest:
        set_budget(*(() if rest == "off" else parse_budget(rest)))
    return f"Budget: {standing_budget()} spent." if standing_budget() else "There is no budget."


def replay(session: Session, rest: str) -> str:
    """[PATH [--strict]|off]: record replies to PATH, and serve them when a request recurs

    The code in them runs again. With --strict, a request that is not recorded is an error.
    """
    parser = CommandParser("replay [PATH [--strict]|off]")
    parser.add_argument("path", nargs="?")
    parser.add_argument("--strict", action="store_true")
    options = parser.parse_line(rest)
    if options.strict and options.path in (None, "off"):
        parser.error("--strict needs a path")
    if options.path:
        set_replay(None if options.path == "off" else options.path, strict=options.strict)
    return str(active_recorder() or "Replay is off.")


def trace(session: Session, rest: str) -> None:
    """[AGENT|PATH]: browse what was done"""
    from nooa_nb.notebook import widgets

    named: Any = session.shell.user_ns.get(rest)
    is_source = isinstance(named, Agent | str | os.PathLike | type)
    display(widgets.trace(named if is_source else rest.strip("\"'") or None))
