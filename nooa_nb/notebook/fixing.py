"""`%agent fix`: a corrected cell for the one that just failed. Nothing is run."""

import ast
import re
import traceback
from functools import partial

from nooa_nb.agents.runs import execute
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ValidationError
from nooa_nb.core.events import Task
from nooa_nb.core.run import MAX_RETRIES, Run
from nooa_nb.core.secrets import MASK, learn_secrets, mask
from nooa_nb.core.text import keep_ends, paragraphs
from nooa_nb.execution.compiling import parse
from nooa_nb.execution.guard import is_installed
from nooa_nb.execution.tracebacks import short_traceback
from nooa_nb.execution.variables import describe_variables
from nooa_nb.models.fences import split_action
from nooa_nb.models.names import is_local
from nooa_nb.notebook.magics import last_failure
from nooa_nb.notebook.session import Session, metered
from nooa_nb.notebook.view import RunView
from nooa_nb.prompts import prompt

_MOST_FRAMES = 4
# A small model that starts with the cell copies it unchanged.
_REASON_FIRST = r"[^`\n]{20,300}\n\nCorrected cell:\n```python\n[^`]+```"
_NAMED_TEXT = re.compile(r"""([\w-]+)["'\]]*\s*[=:]\s*["']([^"'\n]+)["']""")


def fix(session: Session, rest: str) -> str:
    """[HINT]: offer a corrected cell for the one that just failed

    The model reads the cell, its traceback and your variables' descriptions. Nothing is run.
    """
    if (failure := last_failure.get(session.shell)) is None:
        return "No cell has failed. Run %agent fix after one does."
    (cell, error), namespace = failure, session.shell.user_ns
    for name, value in _NAMED_TEXT.findall(cell):  # the cell may have failed before it set them
        learn_secrets({name: value})
    variables = describe_variables(namespace, cell)
    task = prompt("fix_task", cell=cell.strip("\n"), traceback=_traceback(error, namespace, cell))
    run = Run(
        name="%agent fix",
        model=session.agent.llm,
        system=partial(prompt, "fix"),
        task=Task(paragraphs(task, rest), variables and f"Variables:\n{variables}"),
        conclude=partial(_corrected_cell, failed=mask(cell)),
        params={"regex": _REASON_FIRST} if is_local(session.agent.llm.model) else {},
        max_steps=MAX_RETRIES + 1,
    )
    with RunView(run) as view, metered(view):
        corrected = run_blocking(execute(run))
    session.offer_cell(corrected)
    secrets = f" Put your own value where it has {MASK}." if MASK in corrected else ""
    return f"The corrected cell is below. It has not been run.{secrets}"


def _traceback(error: BaseException, namespace: dict[str, object], cell: str) -> str:
    """The user's own lines, and the message."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.line and not is_installed(frame.filename)]
    lines = [f"line {f.lineno}: {keep_ends(f.line or '', 300)}" for f in own[-_MOST_FRAMES:]]
    return "\n".join([*lines, short_traceback(error, namespace, cell)])


def _corrected_cell(reply: str, failed: str) -> str:
    if not (cell := split_action(reply)[1]):
        raise ValidationError(prompt("fix_invalid", problem="There was no such block."))
    try:
        tree = parse(cell)[0]
    except SyntaxError as error:
        raise ValidationError(prompt("fix_invalid", problem=f"That one has {error!r}.")) from None
    try:
        is_same = ast.dump(tree) == ast.dump(parse(failed)[0])
    except SyntaxError:
        is_same = False
    if is_same:
        raise ValidationError(prompt("fix_invalid", problem="That was the cell that failed."))
    return cell
