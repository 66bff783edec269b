"""A `%%agent` cell as a run: the task as typed, on the live namespace."""

from dataclasses import dataclass
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.calls import fields_of, methods_of, system_prompt
from nooa_nb.agents.strategies import conclude_in_words, paragraphs, result_request
from nooa_nb.core.events import Task
from nooa_nb.core.results import result_type
from nooa_nb.core.run import MAX_STEPS, Run
from nooa_nb.execution.python_tool import PythonTool
from nooa_nb.execution.scopes import CellScope
from nooa_nb.execution.variables import describe_variables
from nooa_nb.models.names import as_model
from nooa_nb.prompts import prompt


@dataclass(frozen=True)
class Cell:
    """What one cell asks. `id` is the front end's name for the cell, where it sends one."""

    text: str
    model: str | None = None
    max_steps: int = MAX_STEPS
    annotation: Any = Any
    id: str | None = None
    kernel: str | None = None


def cell_run(agent: Agent, cell: Cell, namespace: dict[str, Any]) -> Run:
    result = result_type(cell.annotation)
    result.check_usable()
    fields, methods = fields_of(agent), methods_of(agent)
    tool = PythonTool(CellScope(namespace, {"self": agent} if fields or methods else {}), result)
    variables = describe_variables(namespace, cell.text)
    return Run(
        name="%%agent",
        model=as_model(cell.model) if cell.model else agent.llm,
        system=system_prompt(agent, paragraphs(prompt("notebook"), methods), {}, namespace),
        task=Task(
            paragraphs(cell.text, result_request(result)),
            paragraphs(fields, variables and f"Variables:\n{variables}"),
        ),
        conclude=lambda text: conclude_in_words(result, text),
        tools={tool.spec.name: tool},
        needs_action=not result.takes_text,
        max_steps=cell.max_steps,
        limit_advice=f"Say how to go on in a new cell, or use --max-steps {2 * cell.max_steps}.",
        log=agent._log,
        key=cell.id,
        owner=agent,
    )
