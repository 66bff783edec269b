"""When a stored result may stand for a call: the same model, prompt, type and arguments."""

import dis
import enum
import inspect
import os
import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from types import CodeType
from typing import Any

from nooa_nb.agents.calls import fields_of
from nooa_nb.agents.methods import Generated
from nooa_nb.agents.templates import fill
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.media import Media
from nooa_nb.core.run import Run
from nooa_nb.execution.values import is_record, is_scalar

_PLAIN = (str, int, float, bool, bytes, type(None))


@dataclass(frozen=True)
class Recipe:
    """What all the calls of a batch share. All but `method` are digests, so they give nothing away."""

    method: str
    model: str
    prompt: str
    type: str

    @property
    def id(self) -> str:
        return digest(repr(self)).hex()


def recipe_of(method: Generated, outline: Run, salt: str = "") -> Recipe:
    function, settings = method.__wrapped__, getattr(outline.model, "settings", None)
    address = getattr(settings, "api_base", "") or ""
    model = outline.model.model, address, getattr(settings, "params", None)
    constants = {
        name: value
        for name in function.__code__.co_names
        if type(value := function.__globals__.get(name)) in _PLAIN
    }
    if method.has_prefill:  # then a row's key cannot fill the template in
        constants |= _named_in_template(method)
    params = {name: value for name, value in outline.params.items() if name != "questions"}
    prompt = (
        *(outline.system(), fields_of(method.agent), list(outline.tools), params),
        *(function.__doc__, function.__code__, constants, salt),
    )
    kind = method.result.name, method.result.json_schema, outline.params.get("questions")
    return Recipe(outline.name, *(digest(spell(part)).hex() for part in (model, prompt, kind)))


def _named_in_template(method: Generated) -> dict[str, str]:
    function = method.__wrapped__
    fields = " ".join(re.findall(r"\{[^{}]*\}", function.__doc__ or ""))
    names = set(re.findall(r"\w+", fields)) - set(function.__code__.co_varnames)
    values = {
        name: function.__globals__[name] for name in sorted(names & set(function.__globals__))
    }
    set_anew = {op.argval for op in dis.get_instructions(function) if op.opname == "STORE_ATTR"}
    for name in sorted(set(re.findall(r"\bself\.(\w+)", fields)) - set_anew):
        values[f"self.{name}"] = inspect.getattr_static(method.agent, name, None)
    return {name: spell(value, is_shared=True) for name, value in values.items()}


class Keys:
    """The key of each row within a recipe: its arguments, and the task as they fill it in."""

    def __init__(self, method: Generated, shared: Mapping[str, Any]) -> None:
        parameters = method.__signature__.parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        self._method, self._fixed = method, {**defaults, **shared}
        self._start = digest(spell(self._fixed, is_shared=True)).hex()
        self._template = method.__wrapped__.__doc__ or ""

    def __call__(self, row: dict[str, Any]) -> bytes:
        task = ""
        if "{" in self._template:
            names = {"self": self._method.agent, **self._fixed, **row}
            with suppress(ConfigError):  # it may need what the statements before `...` set
                task = fill(self._template, self._method.__wrapped__.__globals__, names, "map")
        return digest(f"{self._start}{spell(row)}{task}")


def digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def spell(value: Any, is_shared: bool = False, depth: int = 0) -> str:
    """Text that differs for values that differ, and is the same in the next kernel."""
    kind = type(value)
    if kind in _PLAIN:
        return repr(value)
    if isinstance(value, enum.Enum) or is_scalar(value):
        return f"{kind.__name__}:{value!r}"
    if isinstance(value, Media):
        return spell([value.url, blake2b(value.data).hexdigest()])
    if kind is CodeType:
        return spell([value.co_code, value.co_names, value.co_consts])
    if inspect.isfunction(value) and is_shared:
        return spell(value.__code__)
    if depth < 50 and (parts := _parts(value)) is not None:
        spelled = [spell(part, is_shared, depth + 1) for part in parts]
        return (
            f"{kind.__name__}({','.join(sorted(spelled) if kind in (set, frozenset) else spelled)})"
        )
    try:
        return blake2b(pickle.dumps(value, 5), digest_size=16).hexdigest()  # never stored or loaded
    except Exception:  # a connection, a lock, a generator: each refuses in a way of its own
        return kind.__name__ if is_shared else os.urandom(16).hex()


def _parts(value: Any) -> Any:
    if type(value) in (list, tuple, set, frozenset):
        return value
    if type(value) is dict:
        return [part for pair in value.items() for part in pair]
    if is_record(value) and hasattr(value, "__dict__"):
        return [vars(value), getattr(value, "__pydantic_extra__", None)]
    return None
