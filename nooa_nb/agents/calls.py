"""One call of a generated method: its arguments, its model, and the text that tells its task."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nooa_nb.agents.arguments import in_full
from nooa_nb.agents.context import Blocks, render_blocks
from nooa_nb.agents.templates import fill, names_filled_whole
from nooa_nb.core.media import Media
from nooa_nb.core.protocols import Model
from nooa_nb.core.results import ResultType
from nooa_nb.core.secrets import MASK, is_secret, learn_secrets
from nooa_nb.execution.api_docs import api, doc, is_function, members, types_in
from nooa_nb.execution.find_media import media_in

if TYPE_CHECKING:
    from nooa_nb.agents.agent import Agent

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
            f"{name}: {MASK if is_secret(name, value) else in_full(name, value)}"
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
    return (f"Methods of self:\n{api(agent, methods)}" if methods else "") + _toolkits_in(found)


def _toolkits_in(found: dict[str, Any]) -> str:
    """The API of the skills, servers and shells among these members, to save a `doc()` step."""
    return "".join(
        f"\n\nself.{name} is {member._for_prompt()}"
        for name, member in found.items()
        if hasattr(type(member), "_for_prompt")
    )


def definitions_for(result: ResultType) -> str:
    return "\n".join(doc(kind) for kind in types_in([result.annotation]))
