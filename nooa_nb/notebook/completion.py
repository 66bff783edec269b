"""Tab completion on the first line of `%agent` and `%%agent`."""

import glob
import os
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.core.errors import ConfigError
from nooa_nb.execution.approval import KINDS, POLICIES
from nooa_nb.execution.values import is_a
from nooa_nb.models.aliases import aliases
from nooa_nb.models.keys import in_colab
from nooa_nb.notebook.commands import COMMANDS

_CELL_OPTIONS = ("--model", "--max-steps", "--budget", "--kernel")
_OPTIONS = {
    "undo": ["--keep", "--force", "--memory"],
    "budget": ["off"],
    "approve": list(POLICIES),
    "connect": ["--as", "--endpoint", "--api-style", "--api-key-env", "--no-probe", "--yes"],
    "help": list(COMMANDS),
}


def completions(namespace: dict[str, Any], typed: str) -> list[str]:
    """The words that can follow `typed`, the line up to the cursor. Empty leaves it to IPython."""
    magic, *words = typed.split()
    started = "" if typed[-1].isspace() else words.pop()
    agents = [n for n, value in tuple(namespace.items()) if is_a(value, Agent) and n[:1] != "_"]
    match [magic, *words]:
        case [*_, "--model"] | ["%agent", "model"]:
            return _models()
        case ["%%agent"]:
            return [*agents, "define", *_CELL_OPTIONS]
        case ["%%agent", "define", *_]:
            return ["--model", "--tools", "--yaml"]
        case ["%%agent", *_]:
            return [] if "->" in typed else [*_CELL_OPTIONS]
        case ["%agent"]:
            return list(COMMANDS)
        case ["%agent", "approve", "allow", *_]:
            return list(KINDS)
        case ["%agent", "reset" | "prompt" | "trace"]:
            return agents
        case ["%agent", "replay", *_]:
            paths = glob.glob(f"{glob.escape(started)}*")
            return ["off", "--strict", *(p + os.sep if os.path.isdir(p) else p for p in paths)]
        case ["%agent", command, *_]:
            return _OPTIONS.get(command, [])
    return []


def _models() -> list[str]:
    try:
        named = list(aliases())
    except ConfigError:  # its message comes when the model is used
        named = []
    return [*named, "local", *(["colab"] if in_colab() else [])]
