"""`%agent undo` and `%agent code`."""

import argparse
import re
import symtable
import types
from collections.abc import Iterable
from contextlib import suppress

from nooa_nb.core.errors import NooaError
from nooa_nb.core.secrets import mask
from nooa_nb.core.text import count, shorten
from nooa_nb.execution.undo.wording import listed
from nooa_nb.notebook.magic_line import CommandParser, positive
from nooa_nb.notebook.session import Session, not_protected

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


class UndoError(NooaError):
    """Undo would discard later work, so it did nothing."""


def undo(session: Session, rest: str) -> str:
    """[N] [--keep|--force] [--memory SIZE]: take back the last turn, or the last N

    If you have since changed what the turn changed, it stops and names it. Then --keep undoes the
    rest, and --force discards your changes too. --memory 4GB sets how much undo may hold.
    """
    parser = CommandParser("undo [N] [--keep|--force] [--memory SIZE]")
    parser.add_argument("levels", nargs="?", type=positive, default=1, metavar="N")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--keep", action="store_true")
    choice.add_argument("--force", action="store_true")
    choice.add_argument("--memory", type=_size)
    options, history = parser.parse_line(rest), session.history
    if options.memory is not None:
        history.chosen_memory = options.memory
        history.trim()
        return f"Undo may hold {options.memory / 1e6:,g} MB. It has {count(len(history.turns), 'turn')}."
    for _ in range(options.levels):
        if not history.turns:
            why = " Earlier turns were dropped to save memory." if history.has_dropped else ""
            return f"There is nothing to undo.{why}"
        print(mask(_undo_one(session, options)))
    return ""


def _undo_one(session: Session, options: argparse.Namespace) -> str:
    past, namespace = session.history.turns[-1], session.shell.user_ns
    task = shorten(" ".join(past.script.task.split()), 60)
    assigned = _names_bound_by(session.cells[past.cells_before :])
    conflicts = past.changes.conflicts(assigned)
    if conflicts and not (options.keep or options.force):
        raise UndoError(
            f"{listed(conflicts)} changed after the turn “{task}”, so it was not undone. "
            "`%agent undo --keep` undoes the rest; `%agent undo --force` discards those changes too."
        )
    imported = [name for name in assigned if isinstance(namespace.get(name), types.ModuleType)]
    past.changes.undo(keep={*imported, *(conflicts if options.keep else ())})
    past.leave_conversation()
    session.history.turns.pop()
    if session.last_script is past.script:
        session.last_script = session.history.turns[-1].script if session.history.turns else None
    lines = [f"Undid “{task}”: {' · '.join(past.changes.report) or 'no variable was changed'}"]
    if conflicts:
        lines.append(
            f"{'Kept' if options.keep else 'Discarded'} your changes to {listed(conflicts)}."
        )
    names = [name for name in past.changes.superseded() if name not in conflicts]
    superseded = [f"{listed(names)} (you have since assigned a new value)"] if names else []
    if left := [*superseded, *past.lasting, *not_protected(past.changes)]:
        lines.append(f"Not undone: {' · '.join(left)}")
    return "\n".join(lines)


def _names_bound_by(cells: Iterable[str]) -> set[str]:
    """After the user's own `n = 5`, nothing in the namespace tells it from the agent's."""
    names = set()
    for source in cells:
        with suppress(SyntaxError, ValueError):
            symbols = symtable.symtable(source, "<cell>", "exec").get_symbols()
            names |= {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    return names


def _size(text: str) -> int:
    found = re.fullmatch(r"(\d*\.?\d+)([kmg]?)(?:i?b)?", text.lower())
    if not found or (not found[2] and float(found[1]) and not text.lower().endswith("b")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500MB, 4GB or 0")
    return int(float(found[1]) * _UNITS[found[2]])


def code(session: Session, rest: str) -> str:
    """: put the last turn in a new cell, as plain code that needs no model"""
    CommandParser("code").parse_line(rest)
    if session.last_script is None:
        return "There is no turn yet. Run a %%agent cell first."
    if not (cell := session.last_script.as_cell(session.shell.user_ns)):
        return "The last turn ran no code."
    session.offer_cell(cell)
    return cell
