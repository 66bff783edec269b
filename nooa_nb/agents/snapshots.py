"""An agent's fields, context and turns as JSON text, and back."""

import dataclasses
import enum
import json
import sys
import types
import typing
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.context import Context
from nooa_nb.core.events import Event, Json
from nooa_nb.core.log import Turn
from nooa_nb.core.packing import Packer, SerializationError
from nooa_nb.core.secrets import learn_environment_secrets, learn_secrets, mask, mask_data
from nooa_nb.core.wire import Decoder, NotDataError, is_record_class
from nooa_nb.execution.api_docs import types_in
from nooa_nb.execution.attributes import annotations_of, own_attributes

_EVENTS = {kind.__name__: kind for kind in typing.get_args(Event)}


def dump_turn(turn: Turn) -> str:
    events = []
    for event in turn.events:
        kind = type(event).__name__
        (data,) = _adapter(kind).dump_python(
            (event,), exclude={0: {"media"}}, exclude_defaults=True
        )
        events.append([kind, mask_data(data)])
    return json.dumps({"key": turn.key, "events": events})


def load_turn(text: str) -> Turn:
    data = json.loads(text)
    events = (_adapter(kind).validate_python([rest])[0] for kind, rest in data["events"])
    return Turn(tuple(events), data["key"])


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    kind: Any = _EVENTS[name]
    # Inside a tuple, because pydantic takes no config for a bare dataclass.
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))


def dump_state(agent: Agent) -> tuple[str, dict[str, str]]:
    """The fields and context, and why each that is missing from them cannot be stored."""
    learn_environment_secrets()
    learn_secrets(vars(agent))
    packer, fields, left_out = _FieldPacker(agent), {}, {}
    for name, value in _fields(agent).items():
        try:
            fields[name] = packer.pack(name, value)
        except NotDataError as error:
            left_out[name] = str(error)
    context: Json = {}
    for name, block in agent._context.items():
        if isinstance(block, Context) and block.expr is not None:
            left_out[_block_label(name)] = "is an expression, and stored code is never run"
        elif isinstance(block, Context):
            context[name] = {"text": mask(str(block.text)), "prefix": block.prefix}
        else:
            context[name] = None if block is None else mask(str(block))
    return json.dumps({"fields": fields, "context": context}), left_out


def load_state(text: str, agent: Agent) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields and context that `text` holds. Nothing is changed yet."""
    data, decoder, fields = json.loads(text), _FieldDecoder(agent), {}
    for name, packed in data["fields"].items():
        try:
            if not _is_field(name):
                raise NotDataError("belongs to the toolkit")
            fields[name] = decoder.decode(json.loads(packed))
        except (NotDataError, ImportError) as error:
            reason = error if isinstance(error, NotDataError) else f"needs {error.name}"
            raise SerializationError(
                f"The field {name} cannot be restored: it {reason}. The agent was not changed."
            ) from None
    context = {
        name: Context(block["text"], prefix=block["prefix"]) if isinstance(block, dict) else block
        for name, block in data["context"].items()
    }
    return fields, context


def apply_state(
    agent: Agent, fields: dict[str, Any], context: dict[str, Any], left_out: dict[str, str]
) -> dict[str, str]:
    """Set them. What was left out stays as the agent has it; returns that which it lacks."""
    vars(agent).update(fields)
    kept = {
        name: block
        for name, block in agent._context.items()
        if isinstance(block, Context) and block.expr is not None and name not in context
    }
    agent._context.clear()
    agent._context.update(context | kept)
    present = {*vars(agent), *map(_block_label, kept)}
    return {name: reason for name, reason in left_out.items() if name not in present}


def _block_label(name: str) -> str:
    return f"context[{name!r}]"


def _fields(agent: Agent) -> dict[str, Any]:
    fields = {name: value for name, value in vars(agent).items() if _is_field(name)}
    if agent._configured and fields.get("config") is agent._configured.config:
        del fields["config"]  # its definition, as a class is to other agents
    return fields


def _is_field(name: str) -> bool:
    is_ours = hasattr(Agent, name) or name in annotations_of(Agent)
    return not (name.startswith("_nooa") or (name.startswith("_") and is_ours))


def _find_class(agent: Agent, class_name: str) -> Any:
    """A class of data that the program has already defined. Nothing is imported for it."""
    module, _, path = class_name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = own_attributes(found).get(part)
    if found is None:  # defined in a function, or in a notebook that has since become a module
        declared = [hint for cls in type(agent).__mro__ for hint in annotations_of(cls).values()]
        nearby = [*types_in(declared), agent._module.get(path)]
        found = next((k for k in nearby if getattr(k, "__name__", "") == path.split(".")[-1]), None)
    if not isinstance(found, type):
        raise NotDataError(f"holds a {path}, and no such class is imported or declared")
    is_data = is_record_class(found) or issubclass(found, enum.Enum)
    if not is_data or issubclass(found, Agent) or found.__module__.partition(".")[0] == "nooa_nb":
        raise NotDataError(f"holds a {path}, which is not data")
    return found


class _FieldPacker(Packer):
    def __init__(self, agent: Agent) -> None:
        self._find = cache(lambda name: _find_class(agent, name))

    def class_name(self, kind: type) -> str:
        self._find(name := super().class_name(kind))
        return name

    def fields(self, record: Any) -> dict[str, Any]:
        """Also private attributes, and what `__post_init__` added."""
        private = getattr(record, "__pydantic_private__", None) or {}
        return {**own_attributes(record), **super().fields(record), **private}


class _FieldDecoder(Decoder):
    def __init__(self, agent: Agent) -> None:
        self._find = cache(lambda name: _find_class(agent, name))

    def member(self, class_name: str, value: Any) -> Any:
        kind = self._find(class_name)
        with suppress(ValueError):
            if issubclass(kind, enum.Enum):
                return kind(value)
        raise NotDataError(f"holds {value!r}, which is no {kind.__name__} now")

    def record(self, class_name: str, fields: dict[str, Any]) -> Any:
        """Values are set as they were: validators and `__post_init__` have run on them once."""
        kind = self._find(class_name)
        if lacking := _required_fields(kind) - fields.keys():
            raise NotDataError(f"holds a {kind.__name__} from before it had {min(lacking)}")
        if issubclass(kind, tuple | types.SimpleNamespace):
            return kind(**fields)
        if hasattr(kind, "model_construct"):
            record = kind.model_construct(**{k: v for k, v in fields.items() if k[0] != "_"})
            for name in fields.keys() & kind.__private_attributes__:
                setattr(record, name, fields[name])
            return record
        record = object.__new__(kind)
        for name, value in fields.items():
            object.__setattr__(record, name, value)
        return record


def _required_fields(kind: Any) -> set[str]:
    if hasattr(kind, "model_fields"):
        return {name for name, field in kind.model_fields.items() if field.is_required()}
    if issubclass(kind, tuple):
        return set(kind._fields) - set(kind._field_defaults)
    declared = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {field.name for field in declared if field.default is dataclasses.MISSING}
