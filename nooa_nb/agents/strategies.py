"""Strategies: each turns a call into a run of the one loop."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from nooa_nb.agents.calls import Call, definitions_for, fields_of, methods_of
from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Json, Task
from nooa_nb.core.results import ResultType
from nooa_nb.core.run import MAX_RETRIES, MAX_STEPS, Run
from nooa_nb.core.text import paragraphs
from nooa_nb.execution.python_tool import STEP_SECONDS, PythonTool
from nooa_nb.execution.scopes import CallScope
from nooa_nb.execution.values import names_in
from nooa_nb.execution.variables import describe_variables, pandas_frames
from nooa_nb.models.names import is_local
from nooa_nb.prompts import prompt

if TYPE_CHECKING:
    from nooa_nb.execution.isolated.kernel import IsolatedKernel


class Strategy(Protocol):
    def prepare(self, call: Call) -> Run: ...


@dataclass(frozen=True, kw_only=True)
class PredictConfig:
    max_retries: int = MAX_RETRIES
    max_tokens: int | None = None
    temperature: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            may_be_zero = name in ("max_retries", "temperature")
            if value is None and name in ("max_tokens", "temperature"):
                continue
            if not isinstance(value, int | float) or not (
                0 < value < 1e9 or (may_be_zero and value == 0)
            ):
                raise ConfigError(f"{name} is {value!r}. Give a positive, finite number.")

    @property
    def params(self) -> Json:
        given = {"max_tokens": self.max_tokens, "temperature": self.temperature}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class CodeActConfig(PredictConfig):
    max_iterations: int = MAX_STEPS
    cell_timeout: float = STEP_SECONDS


@dataclass(frozen=True)
class PredictStrategy:
    """One structured reply, with no tools. With `history`, it sees the agent's earlier calls."""

    config: PredictConfig = PredictConfig()
    history: bool = False

    def prepare(self, call: Call) -> Run:
        result = call.result
        schema = (
            None if result.takes_text and result.annotation != str | None else result.reply_schema
        )
        task = call.task()
        if schema:
            task += "\n" + prompt("predict_json", schema=result.schema_text)
        # What is the same for every call comes first, for providers' caches.
        text = paragraphs(task, fields_of(call.agent), call.arguments_in_full())
        remembers = self.history and call.agent is not None and not call.alone
        return Run(
            name=call.title,
            model=call.model,
            system=call.system(""),
            task=Task(text, media=call.media()),
            conclude=result.from_json if schema else result.from_text,
            schema=schema,
            params=self.config.params,
            max_steps=self.config.max_retries + 1,
            max_retries=self.config.max_retries,
            log=call.agent._log if call.agent is not None and remembers else None,
            owner=call.agent,
        )


@dataclass(frozen=True)
class CodeActStrategy:
    """The default: the model runs Python until it has the result. Variables last for one call.

    With `kernel` (a kernelspec's name, a connection file or an IsolatedKernel), code runs there.
    """

    config: CodeActConfig = CodeActConfig()
    kernel: "str | os.PathLike[str] | IsolatedKernel | None" = None

    def prepare(self, call: Call) -> Run:
        agent, result, task = call.agent, call.result, call.task()
        scope = CallScope(
            call.module, call.variables if agent is None else {"self": agent, **call.variables}
        )
        # Told of the function that it is to carry out, a model calls it or writes it anew.
        itself = {"self", call.title.partition(".")[0]} - call.variables.keys()
        namespace = {name: value for name, value in scope.variables().items() if name not in itself}
        variables = describe_variables(namespace, call.docstring, call.variables)
        tool = PythonTool(scope, result, self.config.cell_timeout)
        run = Run(
            name=call.title,
            model=call.model,
            system=call.system(paragraphs(prompt("codeact"), methods_of(agent, but=call.name))),
            task=Task(
                paragraphs(task, result_request(result)),
                paragraphs(fields_of(agent), variables and f"Variables:\n{variables}"),
                media=call.media(),
            ),
            conclude=lambda text: conclude_in_words(result, text),
            tools={tool.spec.name: tool},
            needs_action=not result.takes_text,
            params=self.config.params,
            max_steps=self.config.max_iterations,
            max_retries=self.config.max_retries,
            limit_advice="Split the task, or raise max_iterations in CodeActConfig.",
            log=None if agent is None or call.alone else agent._log,
            owner=agent,
        )
        if len(pandas_frames(call.variables)) == len(
            call.variables
        ):  # a draft heeds no other argument
            named = {name: namespace[name] for name in names_in(task) if name in namespace}
            add_draft(run, task.partition(": ")[2], {**named, **call.variables})
        if self.kernel is not None:
            from nooa_nb.agents.isolated import isolate_call

            isolate_call(run, call, self.kernel, self.config.cell_timeout)
        return run


def add_draft(run: Run, task: str, variables: Mapping[str, Any]) -> None:
    """Only a local model is small enough to gain from one."""
    if is_local(run.model.model) and (frames := pandas_frames(variables)):
        from nooa_nb.execution.drafts.drafting import draft_for

        with suppress(Exception):  # a table too odd to read: the model works from its description
            draft = draft_for(task, frames, run.history)
            libraries = re.findall(r"\b(pd|np|stats)\.", draft)
            if all(isinstance(variables.get(name, re), ModuleType) for name in libraries):
                run.task = replace(run.task, draft=draft)


def result_request(result: ResultType) -> str:
    if result.takes_text:
        return ""
    return f"{prompt('wants_result', type=result.name)}\n{definitions_for(result)}".strip()


def conclude_in_words(result: ResultType, text: str) -> Any:
    if not result.takes_text:
        raise ValidationError(prompt("needs_result", type=result.name))
    return result.from_text(text)
