"""The `Agent` class."""

import inspect
import sys
from typing import Any, Self

from nooa_nb.agents.bodies import closing_ellipsis
from nooa_nb.agents.context import Context
from nooa_nb.agents.methods import Choices, Generated, nearby_names
from nooa_nb.agents.plain_methods import plain_method
from nooa_nb.agents.runs import Caller, caller
from nooa_nb.agents.templates import fill
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.log import EventLog
from nooa_nb.core.protocols import Interceptor, Model
from nooa_nb.execution.class_source import CLASS_SOURCE, ClassSource
from nooa_nb.execution.hiding import hidden
from nooa_nb.models.names import as_model, default_model


class Agent:
    """Subclass this. The docstring is the system prompt; a model carries out methods that end in `...`.

    The model is `llm=`, from the constructor or else the class line; or that of the agent whose
    method built this one; or the default model.
    """

    _llm: Model | str | None = None
    _instructions: str | None = None  # a system prompt that is no docstring, and no template
    _module: dict[str, Any] = {}  # noqa: RUF012
    _decision_model: Any = None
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
        self, *, llm: Model | str | None = None, decision_model: Any = None, storage: Any = None
    ) -> None:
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
        return default_model() if self._builder is None else self._builder.llm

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

    def _persona(self) -> str:
        if self._instructions is not None:
            return self._instructions
        for cls in type(self).__mro__:
            is_ours = (
                cls.__module__.partition(".")[0] in ("builtins", "abc", "typing") or cls is Agent
            )
            text = vars(cls).get("__doc__")
            if (
                text and not is_ours and not text.startswith(f"{cls.__name__}(")
            ):  # made by dataclass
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
            seen.add(name)


def _wrapped(member: Any, names: dict[str, Any]) -> Any:
    is_static = isinstance(member, staticmethod)
    function = member.__func__ if is_static else member
    if not inspect.isfunction(function) or getattr(function, "__isabstractmethod__", False):
        return member
    if function.__name__ != "__init__" and (ending := closing_ellipsis(function)):
        return Generated(function, ending, Choices(), names)
    if (
        (inner := inspect.unwrap(function)) is not function
        and inspect.isfunction(inner)
        and closing_ellipsis(inner)
    ):
        raise ConfigError(
            f"{function.__name__} ends in `...` under a decorator, which would run the empty body. "
            "Put @strategy() between that decorator and the `def`."
        )
    return staticmethod(plain_method(function, False)) if is_static else plain_method(function)
