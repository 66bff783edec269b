"""`Tool`: a function with a name, a description and a schema, for a model or its code to call."""

import inspect
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import Field

from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError, FatalError
from nooa_nb.core.events import Json, ToolCall
from nooa_nb.core.files import read_yaml
from nooa_nb.core.options import Options, as_mapping, located
from nooa_nb.core.protocols import ToolSpec
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_secrets
from nooa_nb.execution.hiding import hidden
from nooa_nb.execution.step import trusted
from nooa_nb.models.xml_actions import SpecWithUsage
from nooa_nb.prompts import prompt
from nooa_nb.tools.arguments import INJECTED, SchemaArguments, SignatureArguments, signature_of
from nooa_nb.tools.calling import call_within
from nooa_nb.tools.imports import imported, is_own
from nooa_nb.tools.outputs import (
    FORMATTERS,
    FormatterInput,
    Outcome,
    as_output_dict,
    failure,
    is_failure,
    outcome,
)
from nooa_nb.tools.permissions import Permissions, current_permissions
from nooa_nb.tools.sandbox import Sandbox, current_sandbox
from nooa_nb.tools.state import current_context, holding

F = TypeVar("F", bound=Callable[..., Any])

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class ToolOptions(Options):
    """The keys of a tool file, and those of its entry in an agent file."""

    type: Literal["tool"] = "tool"
    name: str
    description: str = ""
    input_schema: dict[str, Any] | None = None
    binding: Any = None
    extra_kwargs: dict[str, Any] = Field(default_factory=dict, repr=False)
    lazy: bool = False
    defer_loading: bool = False
    search_hint: str = ""
    as_skill: bool = False
    skill_description: str = ""
    disable_parallel: bool = False
    template_override: str = ""
    formatter: Any = None
    permissions: Permissions | None = None
    timeout: float | None = Field(default=None, gt=0)
    sandbox_config: Sandbox | None = None


def one_at_a_time(function: F) -> F:
    """As a tool, this never runs beside other calls, whatever its file says."""
    vars(function)["_nooa_serial"] = True
    return function


class Tool:
    """`implementation` is a function or an import string. With no `input_schema`, its signature counts.

    `options` are the other keys of a tool file. Generated code calls a Tool as a plain function.
    """

    aliases: tuple[str, ...] = ()  # further names for it in permission rules

    def __init__(
        self,
        name: str,
        description: str = "",
        input_schema: Json | None = None,
        implementation: Callable[..., Any] | str | None = None,
        *,
        folder: Path | None = None,
        **options: Any,
    ) -> None:
        given = {"name": name, "description": description, "input_schema": input_schema}
        self.options = own = ToolOptions(**{"binding": implementation, **given, **options})
        self.name, self.description = own.name, own.description
        self._folder = folder or Path.cwd()
        if not _NAME.fullmatch(self.name):
            raise ConfigError(
                f"The name {self.name!r} does not suit providers. Use up to 64 letters, digits, _ or -."
            )
        if not (isinstance(own.binding, str) or callable(own.binding)):
            raise ConfigError(f"{self.name} has no binding. Give a function, or module:function.")
        if own.as_skill and not own.skill_description:
            raise ConfigError(f"{self.name} is used as_skill. Give it a skill_description.")
        learn_secrets(own.extra_kwargs)
        if own.sandbox_config and folder:
            own.sandbox_config = own.sandbox_config.starting_at(folder)
        self.parallel = not own.disable_parallel
        if own.lazy and (callable(own.binding) or is_own(own.binding)):
            own.lazy = False  # the function tells whether it may run beside others
        if not own.lazy:
            self.parallel &= not hasattr(self.implementation, "_nooa_serial")
        self._arguments = (
            SignatureArguments(self.implementation, own.extra_kwargs)
            if own.input_schema is None
            else SchemaArguments(own.input_schema, own.extra_kwargs)
        )
        self.input_schema: Json = self._arguments.schema
        with located("formatter"):
            self._formatter = FORMATTERS.get(own.formatter) or self._function(own.formatter)
        self.spec = self._spec()
        # With these, `doc()` and prompts describe it as a function.
        self.__name__, self.__doc__, self.__wrapped__ = self.name, self.description, self.__call__

    @classmethod
    def from_yaml(
        cls, path: str | Path, binding: Callable[..., Any] | str | None = None, **entry_keys: Any
    ) -> Self:
        """The tool of a file. `binding` and `entry_keys` win over the file's."""
        path = Path(path).expanduser().absolute()
        data = read_yaml(path)
        with located(path):
            given = {"binding": binding, **entry_keys}
            keys = as_mapping(data) | {k: v for k, v in given.items() if v is not None}
            keys["input_schema"] = keys.get("input_schema") or {}
            folder = keys.pop("folder", path.parent)
            if (place := data.get("sandbox_config")) and not entry_keys.get("sandbox_config"):
                keys["sandbox_config"] = Sandbox.of(place).starting_at(path.parent)
            ToolOptions(**keys)  # so that a missing name is told as a missing key
            return cls(**keys, folder=folder)

    @classmethod
    def from_function(cls, function: Callable[..., Any], **options: Any) -> Self:
        """The tool with the function's name, docstring and annotations."""
        named = function.func if isinstance(function, partial) else function
        own = {"name": getattr(named, "__name__", type(named).__name__)}
        own["description"] = inspect.getdoc(named) or ""
        return cls(**{**own, **options}, implementation=function)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @cached_property
    def implementation(self) -> Callable[..., Any]:
        with located("binding"):
            return self._function(self.options.binding)

    @cached_property
    def __signature__(self) -> inspect.Signature:
        return signature_of(self.input_schema)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call it from code: the binding's own result, or its exception."""
        return run_blocking(self.call_async(*args, **kwargs))

    @hidden
    async def call_async(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = self.__signature__.bind_partial(*args).arguments
        if twice := arguments.keys() & kwargs.keys():
            raise TypeError(f"{self.name}() got two values for {twice.pop()!r}")
        return await self._invoke(ToolCall("", self.name, {**arguments, **kwargs}), here=True)

    @hidden
    async def execute(self, call: ToolCall, run: Run) -> Outcome:
        try:
            output = as_output_dict(await self._invoke(call, here=not self.parallel))
            return self.outcome(call, output)
        except FatalError:
            raise
        except (Exception, SystemExit) as error:
            return self.outcome(call, failure(self.name, error), FORMATTERS[None])

    @hidden
    def outcome(self, call: ToolCall, output: Json, formatter: Any = None) -> Outcome:
        given = FormatterInput(self.name, call.arguments, output, call.id, is_failure(output))
        return outcome(call.id, self.name, output, str((formatter or self._formatter)(given)))

    async def _invoke(self, call: ToolCall, here: bool) -> Any:
        own, context = self.options, current_context.get()
        sent = {
            name: value
            for name, value in call.arguments.items()
            if name not in own.extra_kwargs and name not in INJECTED
        }
        arguments = self._arguments.checked(sent) | own.extra_kwargs
        state = context.agent_state
        offered = {"agent_state": state, "global_storage": state.global_storage, "ctx": context}
        arguments |= {name: offered[name] for name in self._injected}
        with ExitStack() as stack, trusted():
            if own.sandbox_config:
                stack.enter_context(holding(current_sandbox, own.sandbox_config))
            if own.timeout:
                stack.enter_context(holding(current_context, replace(context, timeout=own.timeout)))
            stack.enter_context(holding(current_permissions, own.permissions))
            if own.permissions:
                await own.permissions.check(replace(call, arguments=sent), *self.aliases)
            bound = partial(self.implementation, **arguments)
            return await call_within(own.timeout or context.timeout, bound, here)

    @cached_property
    def _injected(self) -> list[str]:
        try:
            return [n for n in inspect.signature(self.implementation).parameters if n in INJECTED]
        except ValueError:  # written in C
            return []

    def _function(self, given: Any) -> Callable[..., Any]:
        function = imported(given, self._folder) if isinstance(given, str) else given
        if not callable(function):
            raise ConfigError(f"{given!r} cannot be called. Name a function.")
        return function  # type: ignore[no-any-return]

    def _spec(self) -> ToolSpec:
        own, description = self.options, self.description
        if own.as_skill:
            description = prompt("tool_as_skill", about=own.skill_description, name=self.name)
        schema = {key: value for key, value in self.input_schema.items() if key != "$schema"}
        if own.template_override:
            return SpecWithUsage(self.name, description, schema, own.template_override)
        return ToolSpec(self.name, description, schema)
