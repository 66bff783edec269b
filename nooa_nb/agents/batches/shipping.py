"""A method and its agent as bytes for the workers of the user's own cluster. They are never stored."""

import io
import pickle
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

import cloudpickle

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.decisions.models import ChatDecisions, DecisionClient, hosted
from nooa_nb.agents.methods import Generated
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.log import EventLog
from nooa_nb.core.protocols import Model
from nooa_nb.execution.hiding import is_hidden_global
from nooa_nb.models.client import LLMClient
from nooa_nb.models.names import client_for

_WORD = re.compile(r"[^\W\d]\w*")
_BRACES = re.compile(r"\{[^{}]*\}")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves connections and history behind, and sends the notebook's namespace as a stand-in."""

    def __init__(self, file: io.BytesIO, namespace: dict[str, Any]) -> None:
        super().__init__(file)
        self._namespace = namespace
        self.methods: list[Generated] = []

    def persistent_id(self, value: Any) -> str | None:
        return "namespace" if value is self._namespace else None

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is Generated:
            self.methods.append(value)
        if kind is LLMClient:
            return client_for, (value.settings,)
        if kind is DecisionClient:
            return hosted, (value.settings,)
        if kind is ChatDecisions:
            return ChatDecisions, (value.llm,)
        if isinstance(value, EventLog):
            return EventLog, ()
        if isinstance(value, Agent):
            # Its model goes along, as a worker's default is another.
            state = vars(value) | {"_llm": value.llm, "_builder": None}
            return Agent.__new__, (kind,), state
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.namespace: dict[str, Any] = {}

    def persistent_load(self, _: Any) -> dict[str, Any]:
        return self.namespace


def pack(method: Generated, shared: dict[str, Any], model: Model) -> bytes:
    namespace, file = method.__wrapped__.__globals__, io.BytesIO()
    pickler = _Pickler(file, namespace)
    try:
        pickler.dump((method, shared, model))
        is_notebook = namespace.get("__name__") == "__main__"
        names = dict(_wanted(namespace, method, pickler.methods)) if is_notebook else {}
        pickler.dump(
            (names, [one for one in pickler.methods if one.__wrapped__.__globals__ is namespace])
        )
    except (TypeError, pickle.PicklingError) as error:
        raise ConfigError(
            f"{method.__name__} cannot go to the Dask workers: {error}. Its agent, its keywords and the "
            "variables that its docstrings name must hold no connection, lock or open file."
        ) from None
    return file.getvalue()


def unpack(data: bytes) -> tuple[Generated, dict[str, Any], Model]:
    unpickler = _Unpickler(data)
    method, shared, model = unpickler.load()
    names, methods = unpickler.load()
    functions = [one.__wrapped__.__globals__ for one in methods]
    for namespace in (unpickler.namespace, *functions):
        namespace.update(names)
    if not names and (module := sys.modules.get(method.__wrapped__.__module__)):
        unpickler.namespace.update(vars(module))
    return method, shared, model


def _wanted(
    namespace: dict[str, Any], method: Generated, methods: list[Generated]
) -> Iterator[tuple[str, Any]]:
    """The notebook's modules, and the variables that templates, annotations and code tasks name."""
    agent, texts = method.agent, []
    blocks = [*(agent._context.values() if agent else ())]
    for cls in type(agent).__mro__ if agent else ():
        texts += _BRACES.findall(vars(cls).get("__doc__") or "")
    for one in methods:
        function = one.__wrapped__
        runs_code = hasattr(getattr(one.choices.strategy, "config", None), "max_iterations")
        words = function.__doc__ or ""
        found = _WORD.findall(" ".join(_BRACES.findall(words)))
        if runs_code:
            found += [
                w
                for w in _WORD.findall(words)
                if w in namespace and not is_hidden_global(namespace, w)
            ]
        texts += set(found) - set(one._signature.parameters)
        texts += [text for text in function.__annotations__.values() if isinstance(text, str)]
        blocks += one.choices.context.values()
    texts += [getattr(block, "expr", None) or "" for block in blocks]
    named = set(_WORD.findall(" ".join(texts)))
    for name, value in tuple(namespace.items()):
        is_module = isinstance(value, types.ModuleType) and not name.startswith("_")
        if (name in named or is_module) and name not in ("In", "Out", "exit", "quit", "open"):
            yield name, value
