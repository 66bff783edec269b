"""One call of a generated method: its arguments, its model, and the text that tells its task."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pydantic_core

from nooa_nb.agents.context import Blocks, render_blocks
from nooa_nb.agents.templates import fill, names_filled_whole
from nooa_nb.agents.toolkits import toolkits_in
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.media import Media, as_media
from nooa_nb.core.protocols import Model
from nooa_nb.core.results import ResultType
from nooa_nb.core.secrets import MASK, is_secret, learn_secrets
from nooa_nb.execution.api_docs import api, doc, is_function, members, types_in
from nooa_nb.execution.describe import describe
from nooa_nb.execution.find_media import media_in
from nooa_nb.execution.tables import is_array, table_kind
from nooa_nb.execution.values import is_record, library_of, visible_fields

if TYPE_CHECKING:
    from nooa_nb.agents.agent import Agent

MAX_ARGUMENT_CHARACTERS = 4_000_000
# An agent and the text of its fields, while a batch whose rows cannot change them runs.
steady_fields: ContextVar[tuple[object, str] | None] = ContextVar("steady_fields", default=None)


@dataclass(eq=False, repr=False)
class Call:
    """`variables` are the arguments, and whatever the statements before `...` set.

    A call that is `alone` neither sees nor joins its agent's history.
    """

    name: str
    docstring: str
    module: dict[str, Any]
    agent: "Agent | None"
    variables: dict[str, Any]
    result: ResultType
    model: Model
    context: Blocks
    alone: bool = False
    _told_in_full: bool = field(default=False, init=False)

    @property
    def title(self) -> str:
        return self.name if self.agent is None else f"{type(self.agent).__name__}.{self.name}"

    def task(self) -> str:
        names = self.variables if self.agent is None else {"self": self.agent, **self.variables}
        text = fill(self.docstring, self.module, names, f"the docstring of {self.title}")
        return f"Task ({self.name}): {text}" if text else f"Task: {self.name.replace('_', ' ')}"

    def media(self) -> tuple[Media, ...]:
        return media_in(self.variables, whole=self._told_in_full)

    def system(self, instructions: str) -> Callable[[], str]:
        return system_prompt(self.agent, instructions, self.context, self.module)

    def arguments_in_full(self) -> str:
        """For a model that runs no code, so it must not be left with samples."""
        self._told_in_full = True
        learn_secrets(self.variables)
        filled = names_filled_whole(self.docstring)
        return "\n".join(
            f"{name}: {MASK if is_secret(name, value) else _in_full(name, value)}"
            for name, value in self.variables.items()
            if not (name in filled and isinstance(value, str | int | float))
        )


def system_prompt(
    agent: "Agent | None", instructions: str, context: Blocks, module: dict[str, Any]
) -> Callable[[], str]:
    """Made anew for each request, as context blocks may change between them."""
    fixed = "\n\n".join(filter(None, [agent._persona() if agent is not None else "", instructions]))

    def current() -> str:
        blocks = context if agent is None else {**agent._context, **context}
        return f"{fixed}\n\n{render_blocks(blocks, module, agent)}".strip() if blocks else fixed

    return current


def fields_of(agent: "Agent | None") -> str:
    if agent is None:
        return ""
    if (steady := steady_fields.get()) and steady[0] is agent:
        return steady[1]
    learn_secrets(vars(agent))
    fields = {name: member for name, member in members(agent).items() if not is_function(member)}
    return f"Fields of self:\n{api(agent, fields)}" if fields else ""


def methods_of(agent: "Agent | None", but: str = "") -> str:
    found = {} if agent is None else members(agent)
    methods = {
        name: member for name, member in found.items() if is_function(member) and name != but
    }
    return (f"Methods of self:\n{api(agent, methods)}" if methods else "") + toolkits_in(found)


def definitions_for(result: ResultType) -> str:
    return "\n".join(doc(kind) for kind in types_in([result.annotation]))


def _in_full(name: str, value: Any) -> str:
    def refuse(size: int) -> ConfigError:
        return ConfigError(
            f"The argument {name} is too big to put in a prompt ({size:,} characters or more; the "
            f"limit is {MAX_ARGUMENT_CHARACTERS:,}). Use CodeActStrategy(), which works on it in place."
        )

    def as_data(item: Any) -> Any:
        kind = table_kind(item)
        if not kind and library_of(item) == "pandas":
            if type(item).__name__ in ("NaTType", "NAType"):
                return None
            if hasattr(item, "tolist") and hasattr(
                item, "__len__"
            ):  # an index or a column's values
                if 2 * len(item) > MAX_ARGUMENT_CHARACTERS:
                    raise refuse(2 * len(item))
                return as_data(item.tolist())
        if (kind and kind != "polars.LazyFrame") or is_array(item):
            cells = item.shape[0] * item.shape[-1] ** (len(item.shape) > 1) if item.shape else 1
            if 2 * cells > MAX_ARGUMENT_CHARACTERS:
                raise refuse(2 * cells)
            if is_array(item) or kind == "polars.Series":
                return as_data(item.tolist() if is_array(item) else item.to_list())
            if kind == "polars.DataFrame":
                return item.write_csv()
            return item.to_csv(index=type(item.index).__name__ != "RangeIndex")
        if is_record(item):
            return {key: as_data(part) for key, part in visible_fields(item).items()}
        if type(item) in (list, tuple, set, frozenset):
            return [as_data(element) for element in item]
        if type(item) is dict:
            return {key: as_data(element) for key, element in item.items()}
        return item

    def unknown(item: Any) -> Any:
        if media := as_media(item):
            return repr(media)
        return item.item() if type(item).__module__ == "numpy" else describe(item)

    data = as_data(value)
    if table_kind(value) and isinstance(data, str):
        text = f"\n{data}"
    else:
        text = json.dumps(
            pydantic_core.to_jsonable_python(data, fallback=unknown, bytes_mode="base64"),
            ensure_ascii=False,
        )
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise refuse(len(text))
    return text
