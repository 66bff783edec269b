"""A `%%agent` cell as a run: the task as typed, on the live namespace."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.calls import fields_of, methods_of, system_prompt
from nooa_nb.agents.strategies import add_draft, conclude_in_words, result_request
from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Task
from nooa_nb.core.protocols import Model
from nooa_nb.core.results import ResultType, result_type
from nooa_nb.core.run import Run
from nooa_nb.core.text import paragraphs
from nooa_nb.execution.doubted_results import states_figure_from_nowhere
from nooa_nb.execution.find_media import media_named
from nooa_nb.execution.python_tool import PythonTool
from nooa_nb.execution.scopes import CellScope
from nooa_nb.execution.variables import describe_variables, pandas_frames, visible_variables
from nooa_nb.models.names import as_model, is_local
from nooa_nb.prompts import prompt

_UNSET = object()


@dataclass(frozen=True)
class Cell:
    """What one cell asks. `id` is the front end's name for the cell, where it sends one."""

    text: str
    model: str | None = None
    max_steps: int | None = None
    annotation: Any = Any
    id: str | None = None
    kernel: str | None = None
    variable: str | None = None


def cell_run(agent: Agent, cell: Cell, namespace: dict[str, Any]) -> Run:
    result = result_type(cell.annotation)
    result.check_usable()
    model = as_model(cell.model) if cell.model else agent.llm
    if agent._configured:
        if cell.kernel:
            raise ConfigError("A configured agent runs no code of its own. Leave out --kernel.")
        run = agent._configured.prepare(agent, cell.text, model, result=result)
        run.task = replace(run.task, media=media_named(cell.text, namespace, model))
    else:
        run = _code_run(agent, cell, namespace, model, result)
    run.key, run.max_steps = cell.id, cell.max_steps or run.max_steps
    run.limit_advice = f"Say how to go on in a new cell, or use --max-steps {2 * run.max_steps}."
    if cell.kernel:
        from nooa_nb.agents.isolated import isolate_cell

        isolate_cell(run, agent, cell.kernel, cell.text, namespace, result, cell.variable)
    return run


def _code_run(
    agent: Agent, cell: Cell, namespace: dict[str, Any], model: Model, result: ResultType
) -> Run:
    fields, methods = fields_of(agent), methods_of(agent)
    scope = CellScope(namespace, {"self": agent} if fields or methods else {})
    tool = PythonTool(scope, result, doubts_results=True)
    variables = describe_variables(namespace, cell.text)
    before = namespace.get(cell.variable or "", _UNSET)

    def conclude(text: str) -> Any:
        if states_figure_from_nowhere(text, run):
            raise ValidationError(prompt("figure_not_computed"))
        # "I stored it in monthly" must not replace what the code stored there.
        if (bound := namespace.get(cell.variable or "", _UNSET)) is before or bound is _UNSET:
            return conclude_in_words(result, text)
        return result.validate(bound)

    run = Run(
        name="%%agent",
        model=model,
        system=system_prompt(agent, paragraphs(prompt("notebook"), methods), {}, namespace),
        task=Task(
            paragraphs(cell.text, result_request(result)),
            paragraphs(fields, variables and f"Variables:\n{variables}"),
            media_named(cell.text, namespace, model),
        ),
        conclude=conclude,
        tools={tool.spec.name: tool},
        needs_action=not result.takes_text,
        log=agent._log,
        owner=agent,
    )
    if is_local(model.model):
        _coach(run, cell.text, visible_variables(namespace))
    return run


def _coach(run: Run, task: str, variables: dict[str, Any]) -> None:
    """A small model seldom mends a step, and no answer is better than a wrong one."""
    if frames := pandas_frames(variables):
        from nooa_nb.execution.drafts.omissions import HeedTheTask

        add_draft(run, task, variables)
        run.max_retries = 1
        with suppress(Exception):  # as for the draft
            run.interceptors += [] if run.task.draft else [HeedTheTask(task, frames)]
