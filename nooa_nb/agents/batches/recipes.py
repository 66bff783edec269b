"""When a stored result may stand for a call: the same model, prompt, type and arguments."""

import dis
import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nooa_nb.agents.batches.spelling import PLAIN, digest, spell
from nooa_nb.agents.calls import fields_of
from nooa_nb.agents.methods import Generated
from nooa_nb.agents.templates import fill
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.run import Run
from nooa_nb.execution.api_docs import members
from nooa_nb.execution.tables import is_array, table_kind
from nooa_nb.execution.values import base_container, is_record


@dataclass(frozen=True)
class Recipe:
    """What all the calls of a batch share: the method's name, and digests that give nothing away.

    `live` are the shared objects, such as connections, that are known only by their address.
    """

    method: str
    model: str
    prompt: str
    type: str
    live: list[Any] = field(default_factory=list, repr=False)

    @property
    def id(self) -> str:
        return digest(repr(self)).hex()


class Keys:
    """The key of each row within a recipe: its arguments, and the task as they fill it in."""

    def __init__(self, method: Generated, shared: Mapping[str, Any]) -> None:
        parameters = method.__signature__.parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        self._method, self._fixed = method, {**defaults, **shared}
        self._live: list[Any] = []
        self._start = digest(spell(self._fixed, self._by_address)).hex()
        self._template = method.__wrapped__.__doc__ or ""

    def __call__(self, row: dict[str, Any]) -> bytes:
        task = ""
        if "{" in self._template:
            names = {"self": self._method.agent, **self._fixed, **row}
            with suppress(ConfigError):  # it may need what the statements before `...` set
                task = fill(self._template, self._method.__wrapped__.__globals__, names, "map")
        return digest(f"{self._start}{spell(row)}{task}")

    def recipe(self, outline: Run, salt: str = "") -> Recipe:
        method, function = self._method, self._method.__wrapped__
        settings = getattr(outline.model, "settings", None)
        address = getattr(settings, "api_base", "") or ""
        model = outline.model.model, address, getattr(settings, "params", None)
        watched = {
            name: value
            for name in function.__code__.co_names
            if type(value := function.__globals__.get(name)) in PLAIN
        }
        if method.has_prefill:  # then a row's key cannot fill the template in
            watched |= {n: spell(v, self._by_address) for n, v in _in_template(method).items()}
        if outline.tools:  # code reads the whole of a field, where the prompt has only its start
            watched |= {n: spell(v, _by_type) for n, v in _data_fields(method.agent).items()}
        params = {name: value for name, value in outline.params.items() if name != "questions"}
        prompt = (
            *(outline.system(), fields_of(method.agent), list(outline.tools), params),
            *(function.__doc__, function.__code__, watched, salt),
        )
        kind = method.result.name, method.result.json_schema, outline.params.get("questions")
        digests = {"model": model, "prompt": prompt, "type": kind}
        parts = {name: digest(spell(part)).hex() for name, part in digests.items()}
        return Recipe(outline.name, **parts, live=self._live)

    def _by_address(self, value: Any) -> str:
        self._live.append(value)
        return str(id(value))


def _by_type(value: Any) -> str:
    return type(value).__name__


def _in_template(method: Generated) -> dict[str, Any]:
    function = method.__wrapped__
    fields = " ".join(re.findall(r"\{[^{}]*\}", function.__doc__ or ""))
    names = set(re.findall(r"\w+", fields)) - set(function.__code__.co_varnames)
    values = {
        name: function.__globals__[name] for name in sorted(names & set(function.__globals__))
    }
    set_anew = {op.argval for op in dis.get_instructions(function) if op.opname == "STORE_ATTR"}
    for name in sorted(set(re.findall(r"\bself\.(\w+)", fields)) - set_anew):
        values[f"self.{name}"] = inspect.getattr_static(method.agent, name, None)
    return values


def _data_fields(agent: Any) -> dict[str, Any]:
    kinds = (base_container, is_record, is_array, table_kind)
    return {
        f"self.{name}": value
        for name, value in ({} if agent is None else members(agent)).items()
        if type(value) in PLAIN or any(is_kind(value) for is_kind in kinds)
    }
