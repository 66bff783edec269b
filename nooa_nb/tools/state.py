"""What tools and hooks know of the agent that they work for."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from nooa_nb.tools.processes import Process

T = TypeVar("T")

TOOL_SECONDS = 300.0


class GlobalStorage(dict[str, Any]):
    """Values that an agent shares with its sub-agents."""

    def set(self, key: str, value: Any) -> None:
        self[key] = value


@dataclass(eq=False, repr=False)
class AgentState:
    """Given to a binding that names `agent_state`, and to every hook."""

    agent_name: str = "agent"
    agent_id: str = field(default_factory=lambda: os.urandom(4).hex())
    context: dict[str, Any] = field(default_factory=dict)
    global_storage: GlobalStorage = field(default_factory=GlobalStorage)
    background_tasks: "dict[int, Process]" = field(default_factory=dict)

    def get_context_value(self, key: str, default: Any = None) -> Any:
        return self.context.get(key, default)

    def set_context_value(self, key: str, value: Any) -> None:
        self.context[key] = value

    def get_global_value(self, key: str, default: Any = None) -> Any:
        return self.global_storage.get(key, default)

    def set_global_value(self, key: str, value: Any) -> None:
        self.global_storage[key] = value


@dataclass(eq=False, repr=False)
class ToolContext:
    """One run, as given to a binding that names `ctx`. `tools.add(tool=)` offers a further tool."""

    agent_state: AgentState = field(default_factory=AgentState)
    tools: Any = None
    timeout: float = TOOL_SECONDS
    approve: Callable[..., Any] | None = None
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def agent_name(self) -> str:
        return self.agent_state.agent_name


# Outside a configured agent, all tools share one context.
current_context = ContextVar("tool_context", default=ToolContext())  # noqa: B039


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
