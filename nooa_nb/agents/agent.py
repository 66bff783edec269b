"""The `Agent` class."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from nooa_nb.agents.bodies import closing_ellipsis
from nooa_nb.agents.context import Context
from nooa_nb.agents.methods import Choices, Generated
from nooa_nb.agents.plain_methods import plain_method
from nooa_nb.agents.return_types import nearby_names
from nooa_nb.agents.runs import Caller, caller
from nooa_nb.agents.templates import fill
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.log import EventLog
from nooa_nb.core.protocols import Interceptor, Model
from nooa_nb.execution.attributes import own_attributes
from nooa_nb.execution.class_source import CLASS_SOURCE, ClassSource
from nooa_nb.execution.hiding import hidden, spec
from nooa_nb.middleware.window import Window
from nooa_nb.models.names import as_model, default_model

if TYPE_CHECKING:
    from nooa_nb.agents.configured.config import AgentConfig
    from nooa_nb.agents.configured.runner import Configured

# Names that a user's own class may well use, and that it wins, even from a mixin.
_YIELDING = ("run", "run_async", "close")


class Agent:
    """Subclass this. The docstring is the system prompt; a model carries out methods that end in `...`.

    The model is `llm=`, from the constructor or else the class line; or that of the agent whose
    method built this one; or the default model. `tools` become fields that generated code calls.

    `Agent(config=...)` makes a configured agent, which calls tools and answers `run(message)`.
    """

    _llm: Model | str | None = None
    _instructions: str | None = None  # a system prompt that is no docstring, and no template
    _module: dict[str, Any] = {}  # noqa: RUF012
    _decision_model: Any = None
    _configured: "Configured | None" = None
    _window: Window | None = None
    _log: EventLog
    _interceptors: list[Interceptor]  # around each run of this agent
    _context: dict[str, str | Context | None]
    _builder: Caller | None

    def __init_subclass__(
        cls, llm: Model | str | None = None, decision_model: Any = None, **options: Any
    ) -> None:
        super().__init_subclass__(**options)
        frame: Any = sys._getframe(1)
        while frame.f_code.co_name in ("__new__", "__init_subclass__"):
            frame = frame.f_back
        if llm is not None:
            cls._llm = llm
        if decision_model is not None:
            cls._decision_model = decision_model
        cls._module = frame.f_globals
        setattr(cls, CLASS_SOURCE, ClassSource.at(frame))
        _adopt_methods(cls, nearby_names(frame))

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Here, so that fields can be set before `super().__init__()`, and `@dataclass` works.
        agent = super().__new__(cls)
        agent._log, agent._context, agent._builder = EventLog(), {}, caller.get()
        agent._interceptors = []
        return agent

    def __init__(
        self,
        *,
        llm: Model | str | None = None,
        decision_model: Any = None,
        storage: Any = None,
        config: "AgentConfig | None" = None,
        tools: Iterable[Any] | Mapping[str, Any] = (),
        middlewares: Iterable[Any] = (),
    ) -> None:
        if config is not None:
            from nooa_nb.agents.configured.runner import Configured

            self._configured = Configured(config)
            if not hasattr(self, "config"):
                self.config = config
                spec(self, "config", hidden=True)
        if tools or middlewares:
            from nooa_nb.agents.equipment import equip

            equip(self, tools, middlewares)
        if llm is not None:
            self.llm = llm
        if decision_model is not None:
            self._decision_model = decision_model
        if storage is not None:
            storage.attach(self)

    @property
    @hidden
    def llm(self) -> Model:
        if self._llm is not None:
            return as_model(self._llm)
        if self._configured and (own := self._configured.own_model()):
            return own
        inherited = default_model() if self._builder is None else self._builder.llm
        return self._configured.with_retries(inherited) if self._configured else inherited

    @llm.setter
    def llm(self, model: Model | str) -> None:
        self._llm = as_model(model)

    @property
    @hidden
    def context(self) -> dict[str, str | Context | None]:
        """Named blocks of the prompt. Set one to text, a Context, or None to drop it."""
        return self._context

    @context.setter
    def context(self, blocks: dict[str, str | Context | None]) -> None:
        if not isinstance(blocks, dict):
            raise ConfigError(
                "`context` holds an agent's prompt blocks, as a dict. Give your field another name."
            )
        self._context = blocks

    @property
    @hidden
    def events(self) -> EventLog:
        """The history of this agent."""
        return self._log

    @property
    @hidden
    def event_manager(self) -> EventLog:
        """The history again, for `event_manager.add(Task(prompt=...))`."""
        return self._log

    @hidden
    def run(
        self,
        message: str,
        context: Mapping[str, Any] | None = None,
        event_handlers: Iterable[Callable[[Any], Any]] = (),
        approve: Callable[[Any], Any] | None = None,
    ) -> str:
        """A configured agent's answer to `message`.

        `context` holds template values, and each of `event_handlers` gets every event. `approve`
        takes a ToolCall that needs a yes and decides, in place of the person at the keyboard.
        """
        return run_blocking(Agent.run_async(self, message, context, event_handlers, approve))

    @hidden
    async def run_async(
        self,
        message: str,
        context: Mapping[str, Any] | None = None,
        event_handlers: Iterable[Callable[[Any], Any]] = (),
        approve: Callable[[Any], Any] | None = None,
    ) -> str:
        """`run`, to be awaited."""
        if self._configured is None:
            raise ConfigError(
                f"run() is for Agent(config=...). Call a method of {type(self).__name__}, or talk "
                "to it with %%agent NAME."
            )
        return await self._configured.answer(self, message, context, event_handlers, approve)

    @hidden
    def close(self) -> None:
        """End a configured agent's MCP connections and background commands. It can still run."""
        if self._configured:
            run_blocking(self._configured.close())

    def _persona(self) -> str:
        if self._instructions is not None:
            return self._instructions
        for cls in type(self).__mro__:
            is_ours = (
                cls.__module__.partition(".")[0] in ("builtins", "abc", "typing") or cls is Agent
            )
            text = vars(cls).get("__doc__")
            # A dataclass without a docstring is given its signature as one.
            if text and not is_ours and not text.startswith(f"{cls.__name__}("):
                module = vars(cls).get("_module") or getattr(
                    sys.modules.get(cls.__module__), "__dict__", {}
                )
                return fill(text, module, {"self": self}, f"the docstring of {cls.__name__}")
        return ""


def _adopt_methods(cls: type[Agent], names: dict[str, Any]) -> None:
    """Wrap the class's own functions, and those that it gets from mixins that are no agents."""
    seen: set[str] = set()
    for source in cls.__mro__:
        needs_wrapping = source is cls or not (
            issubclass(source, Agent) or source.__module__ in ("builtins", "typing")
        )
        for name, member in tuple(vars(source).items()):
            is_special = name.startswith("__") and name not in ("__init__", "__call__")
            if needs_wrapping and name not in seen and not is_special:
                if (wrapped := _wrapped(member, names)) is not member:
                    setattr(cls, name, wrapped)
            if source is not Agent or name not in _YIELDING:
                seen.add(name)


def _decorated(member: Any) -> Any:
    """The function right under a decorator, if `member` is one."""
    if isinstance(member, classmethod | staticmethod):
        return member.__func__
    if isinstance(member, property | cached_property):
        return member.fget if isinstance(member, property) else member.func
    return own_attributes(member).get("__wrapped__")


def _wrapped(member: Any, names: dict[str, Any]) -> Any:
    is_static = isinstance(member, staticmethod)
    function = member.__func__ if is_static else member
    inner = function
    while not isinstance(inner, Generated) and (deeper := _decorated(inner)):
        inner = deeper
    if inspect.isfunction(inner) and not getattr(member, "__isabstractmethod__", False):
        if inner.__name__ != "__init__" and (ending := closing_ellipsis(inner)):
            if inner is function:
                return Generated(function, ending, Choices(), names)
            raise ConfigError(
                f"{inner.__name__} ends in `...` under a decorator, which would run the empty "
                "body. Remove the decorator, or put @strategy() between it and the `def`."
            )
    if not inspect.isfunction(function) or getattr(function, "__isabstractmethod__", False):
        return member
    return staticmethod(plain_method(function, False)) if is_static else plain_method(function)
