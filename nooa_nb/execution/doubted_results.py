"""Answers that are more likely a slip than the truth, and so go back to the model."""

import re
from typing import Any

from nooa_nb.core.events import Reply, Task, ToolResult
from nooa_nb.core.run import Run
from nooa_nb.execution.doubted_code import SURE, unless_sure
from nooa_nb.execution.tables import table_kind
from nooa_nb.execution.values import is_a
from nooa_nb.prompts import prompt

_PANDAS = ("pandas.DataFrame", "pandas.Series")
_ASKS_FOR_ONE_NUMBER = re.compile(
    r"((\w+ )?how (many|much)|(what( is| was|'s)|give me) the (\w+est|mean|average|median|total)) "
    r"((?!\b(by|per|each|every|across|all|columns?)\b)[^?\n])*\??\s*",
    re.IGNORECASE,
)
_FEW_FIGURES = 10  # "a and b" may ask for several, but not for a whole column
_FIGURE = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?")
_ASKS_FOR_A_FIGURE = re.compile(
    r"\b(how (many|much)|what (is|was|are|were) the (\w+ )?(mean|average|median|total|sum|number"
    r"|share|percent\w*|correlation|\w+est|m(ax|in)imum))\b",
    re.IGNORECASE,
)


def doubt_about_result(value: Any, code: str, task: str) -> str:
    if SURE in code:
        return ""
    if (is_a(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType"):
        return unless_sure(prompt("result_empty", what="missing (NaN)"))
    if table_kind(value) in _PANDAS and not len(value):
        return unless_sure(prompt("result_empty", what="empty"))
    if table_kind(value) in _PANDAS and _ASKS_FOR_ONE_NUMBER.fullmatch(task):
        is_count = re.match(r"(\w+ )?how ", task, re.IGNORECASE) and " and " not in task
        is_record = not is_count and (len(value) == 1 or getattr(value, "dtype", None) == "object")
        if value.size > (1 if is_count else _FEW_FIGURES) and not is_record:
            return unless_sure(prompt("result_not_one_number"))
    return ""


def states_figure_from_nowhere(text: str, run: Run) -> bool:
    """Whether a first reply to a question on a table has a number that the model never saw."""
    is_first = sum(isinstance(event, Reply) for event in run.events) == 1
    if not (
        is_first and "DataFrame" in run.task.context and _ASKS_FOR_A_FIGURE.search(run.task.prompt)
    ):
        return False
    seen = [run.system()]
    for event in [*(event for turn in run.history for event in turn.events), run.task]:
        if isinstance(event, Task | ToolResult):
            seen.append(event.prompt + event.context if isinstance(event, Task) else event.text)
    return bool(_figures(text) - _figures(" ".join(seen)))


def _figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in _FIGURE.findall(text)}
