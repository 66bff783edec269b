"""What is evaluated, on one model: a generated method, or a plain one that may call such methods."""

import copy
import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.batches.mapping import CallRow
from nooa_nb.agents.batches.outcomes import Outcome, Reader, call_once
from nooa_nb.agents.batches.pacing import Send
from nooa_nb.agents.batches.recipes import Keys, Recipe
from nooa_nb.agents.batches.spelling import digest, spell
from nooa_nb.agents.methods import Generated
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Reply
from nooa_nb.core.log import EventLog
from nooa_nb.core.protocols import Model, Request
from nooa_nb.core.results import result_type
from nooa_nb.core.spans import Span
from nooa_nb.core.stop import interruptible
from nooa_nb.models.client import gate


@dataclass(frozen=True)
class Subject:
    title: str
    model: str
    call: CallRow
    key: Callable[[dict[str, Any]], bytes]
    recipe: Callable[[str], Recipe] | None  # None where no change could be noticed
    reader: Reader
    repeatable: bool


def subject_of(method: Any, model: Model | None) -> Subject:
    agent = method.agent if isinstance(method, Generated) else getattr(method, "__self__", None)
    if isinstance(method, Generated):
        if agent is not None and model is not None:  # so that the methods it calls use it too
            method = method.__get__(_twin(agent, model))
        outline, keys = method.outline({"llm": model}), Keys(method, {})
        return Subject(
            outline.name,
            outline.model.model,
            lambda row: call_once(method, row, outline.model),
            keys,
            partial(keys.recipe, outline),
            Reader(outline.conclude, method.result),
            not outline.tools,
        )
    if not isinstance(agent, Agent):
        raise ConfigError("evaluate takes a method of an agent, or a function under @strategy.")
    title = f"{type(agent).__name__}.{method.__name__}"
    return Subject(
        title,
        (model or agent.llm).model,
        lambda row: _call_plain(method.__func__.__get__(_twin(agent, model)), title, row),
        lambda row: digest(spell(row)),
        None,
        Reader(str, result_type(Any)),
        False,
    )


def _twin(agent: Agent, model: Model | None) -> Agent:
    """The agent with no history, on `model`."""
    twin = copy.copy(agent)
    twin._log, twin._context = EventLog(), dict(agent._context)
    if model is not None:
        twin.llm = twin._decision_model = model
    return twin


async def _call_plain(method: Any, title: str, arguments: dict[str, Any]) -> Outcome:
    outcome, started, pacer = Outcome(), time.perf_counter(), gate.get()

    async def count(request: Request, send: Send) -> Reply:
        reply = await (pacer(request, send) if pacer else send())
        outcome.usage += reply.usage
        return reply

    token = gate.set(count)
    try:
        with Span("method", f"case of {title}") as span:
            outcome.trace = span.trace_id
            with interruptible():
                value = method(**arguments)
            outcome.value = await value if inspect.isawaitable(value) else value
    except Exception as error:
        outcome.error = error
    finally:
        gate.reset(token)
    outcome.seconds = time.perf_counter() - started
    return outcome
